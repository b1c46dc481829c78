"""Lists the modules that our steps import, so that the process they are forked from loads them.

A step is recorded as having used all of these, so keep them to what it needs.
"""

from ...methods.registry import builtin_methods
from ..records.plan import MethodSpec, Run
from ..scoring.registry import is_our_task, task_named

FOR_DATASETS = ("tissuebench.bench.execution.prepare",)
OF_CLUSTERERS = {
    "leiden": "tissuebench.methods.graphs.leiden",
    "kmeans": "sklearn.cluster",
    "mixture": "sklearn.mixture",
    "robust": "tissuebench.methods.numerics.robust_mixture",
    "mclust": "tissuebench.methods.numerics.mclust",
}


def for_method(method: MethodSpec) -> tuple[str, ...]:
    """List the modules to preload for a built-in method.

    Others' code gets none, since it may set variables before it imports NumPy.
    """
    if method.python or method.reference not in builtin_methods():
        return ()
    return "tissuebench.bench.worker.steps", "anndata", "tissuebench.bench.worker.outputs"


def for_scores(run: Run) -> tuple[str, ...]:
    """List the modules to preload for a run's scores.

    A run that gives labels gets the study's clusterers too, which spares a template of its own.
    """
    if not is_our_task(run.dataset.task):
        return ()
    task = type(task_named(run.dataset.task)).__module__
    clusterers = {each.name for each in (*run.clusterers, run.own_clusterer) if each}
    modules = (module for name, module in OF_CLUSTERERS.items() if name in clusterers)
    return "tissuebench.bench.execution.score", task, *modules
