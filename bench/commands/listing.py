"""`tissuebench list`."""

from collections.abc import Iterator
from typing import Literal

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...methods.registry import shipped_methods
from ...simulators import SIMULATORS
from ..scoring.clusterers import CLUSTERERS
from ..scoring.metrics import METRICS
from ..study.schema import load_study, shipped_studies

Rows = Iterator[tuple[str, ...]]


def listing(
    kind: Literal["methods", "simulators", "clusterers", "metrics", "studies"] | None = None, /
) -> None:
    """List the names that studies and commands can use.

    Parameters
    ----------
    kind
        Default: all of them.
    """
    sections = {
        "methods": _methods,
        "simulators": _simulators,
        "clusterers": _clusterers,
        "metrics": _metrics,
        "studies": _studies,
    }
    for title in [kind] if kind else sections:
        table = Table(title=title.capitalize(), title_justify="left", show_header=False, box=None)
        table.add_column(style="bold", no_wrap=True)
        for row in sections[title]():
            table.add_row(*map(Text, row))
        Console().print(table, "")


def _methods() -> Rows:
    from ..study.methods import plugin_methods

    for name, method in sorted(shipped_methods().items(), key=lambda item: item[1].control):
        yield name, ", ".join(method.outputs), "Control. " * method.control + method.summary
    for name, reference in plugin_methods().items():
        yield name, "plugin", reference


def _simulators() -> Rows:
    for name, simulator in SIMULATORS.items():
        yield name, ", ".join(simulator.tasks), simulator.summary


def _clusterers() -> Rows:
    for name, clusterer in CLUSTERERS.items():
        yield name, clusterer.summary


def _metrics() -> Rows:
    for name, metric in METRICS.items():
        low, high = metric.range
        reading = "never ranked" if metric.diagnostic else f"{metric.better} is better"
        yield name, metric.task, f"{reading}, {low:g} to {high:g}", metric.source


def _studies() -> Rows:
    for name, path in shipped_studies().items():
        yield name, load_study(path).content["description"]
