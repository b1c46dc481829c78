"""Finds tasks by name, and with them their metrics."""

from collections.abc import Collection, Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from ..errors import InputError, unknown
from ..records.plan import MetricSpec, Run
from ..records.results import DatasetRecord
from .groups import ScoreGroup
from .metrics import Metric
from .task import Task

OUR_TASKS = "tissuebench.bench.tasks"
ENTRY_POINT_GROUP = "tissuebench.tasks"


def task_names() -> list[str]:
    """Return the names of our tasks, and then those of installed packages."""
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP).names)
    return list(dict.fromkeys([*import_module(OUR_TASKS).NAMES, *installed]))


@cache
def task_named(name: str) -> Task:
    """Load a task. It never comes from a results folder, since opening one must run no code."""
    if is_our_task(name):
        task: Task = import_module(f"{OUR_TASKS}.{name.replace('-', '_')}").TASK
    elif name in task_names():
        task = entry_points(group=ENTRY_POINT_GROUP)[name].load()
    else:
        raise InputError(unknown("task", name, task_names()))
    return task


def is_our_task(name: str) -> bool:
    """Tell our own tasks from those of installed packages."""
    return name in import_module(OUR_TASKS).NAMES


def tasks_for(labels: Collection[str]) -> list[str]:
    """Return the tasks that a simulator with these true labels can serve, its default first."""
    tasks = [task for task in map(task_named, task_names()) if not task.without_labels]
    return [task.name for task in tasks if labels or not task.needs_labels]


def task_of_section(name: str | None, n_clusters: int | None) -> Task:
    """Return a section's task. Only `n_clusters`, never a forgotten label, makes it unlabelled."""
    is_unlabelled = n_clusters is not None
    suitable = (n for n in task_names() if task_named(n).without_labels == is_unlabelled)
    task = task_named(name or next(suitable))
    if task.without_labels and not is_unlabelled:
        raise InputError(f"the task {task.name} needs --n-clusters, or n_clusters in a study")
    if is_unlabelled and not task.without_labels:
        raise InputError(f"n_clusters is for a section without labels; leave out task {task.name}")
    return task


def known_metrics() -> dict[str, Metric]:
    """Return every task's own metrics by name."""
    return {each.name: each for name in task_names() for each in task_named(name).metrics}


def metrics_of(run: Run) -> list[MetricSpec]:
    """Return a run's metrics in the study's order, with users' metrics last."""
    own = {each.name: each.spec for each in task_named(run.dataset.task).metrics}
    return [*(own[name] for name in run.metrics), *run.added_metrics]


def metrics_among(runs: Iterable[Run]) -> list[MetricSpec]:
    """Return the metrics of these runs' tasks, and users' own, the likeliest headline first."""
    runs = list(runs)
    tasks = dict.fromkeys(run.dataset.task for run in runs)
    own = [each.spec for name in tasks for each in task_named(name).metrics]
    added = {each.name: each for run in runs for each in run.added_metrics}
    return sorted([*own, *added.values()], key=lambda each: (each.diagnostic, each.false_signal))


def score_groups(run: Run, data: DatasetRecord) -> list[ScoreGroup]:
    """Return the groups of scores that a run is owed."""
    return task_named(run.dataset.task).groups(run, data, metrics_of(run))
