"""Draw the figure for a paper: methods down, collections across, and their costs beside."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.patches import Patch

from ...ranking.collections import Collection, columns_of
from ...ranking.standings import overall
from ..analysis.costs import MEMORY, TIME, Measure, median_over
from ..analysis.findings import Findings
from ..tables.cells import NOTHING, cost_cell, method_cell
from ..tables.evidence import collections_frame
from ..tables.tuning import tuning_note
from ..text.evidence import omitted_note, picked_note
from ..wording import decimals_for, listed, number, sentences, with_direction
from .canvas import (
    IN_CELL,
    PAGE_WIDTH,
    Plot,
    ShownFigure,
    label_shared_rows,
    pages,
    rows_height,
    wrapped,
)

MAX_COLUMNS = 14
MAX_FIGURES = 4
COLUMN = 0.42  # its width, in inches
BAR = 0.85  # its width, in inches
MIN_WIDTH = 3.8  # inches, which the legend needs
SHADING: dict[str, Any] = {"cmap": "Blues", "vmin": -0.05, "vmax": 1.1}
CLUSTERING_COSTS = "They include clustering only where a method gives labels itself."


def overview_plots(findings: Findings) -> Iterator[Plot]:
    """Yield the overview of each task that has two methods and two sections or datasets."""
    for task in findings.tasks:
        columns = columns_of(findings.counted(task), MAX_COLUMNS)
        if sum(len(each.boards) for each in columns) > 1 and len(findings.order(task)) > 1:
            for part, shown, omitted in pages(columns, MAX_COLUMNS, MAX_FIGURES, "datasets"):
                yield _plot(findings, task, shown, f"Overview: {task}{part}", omitted)


def _plot(
    findings: Findings, task: str, columns: Sequence[Collection], title: str, omitted: str
) -> Plot:
    methods = findings.order(task)
    every = findings.counted(task)
    has_mean_ranks = len(every) > 1
    datasets = [board.dataset.label for each in every for board in each.boards]
    costs = {
        measure: [median_over(findings.median_costs, datasets, method) for method in methods]
        for measure in (TIME, MEMORY)
    }
    costs = {measure: own for measure, own in costs.items() if any(own)}
    widths = [COLUMN * len(columns)] + [BAR] * len(costs)
    if has_mean_ranks:
        widths.insert(0, BAR)
    names = [_heading(each, every) for each in columns]
    figure, grid = _grid(findings, methods, names, widths)
    colours = [findings.styles[method].colour for method in methods]
    table = collections_frame(columns)
    if has_mean_ranks:
        ranks = {each.method: each.mean_rank for each in overall(every) if each.rank}
        lengths = [len(methods) + 1 - ranks[m] if m in ranks else 0 for m in methods]
        texts = [f"{ranks[m]:.1f}" if m in ranks else NOTHING for m in methods]
        _bars(grid.pop(0), "Mean rank", lengths, texts, colours)
        table["mean_rank"] = table["method"].map(ranks)
    metrics = listed(dict.fromkeys(with_direction(each.metric) for each in columns))
    grid[0].set_xlabel(wrapped(metrics if has_mean_ranks else f"{metrics} on {every[0].name}", 50))
    _scores(grid.pop(0), columns, names, methods)
    _explain_shading(figure)
    for axes, (measure, medians) in zip(grid, costs.items(), strict=True):
        values = {}
        texts = []
        for method, own in zip(methods, medians, strict=True):
            cell = cost_cell(own, measure)
            is_partial = cell.value and _lacks_some(findings, datasets, method, measure)
            values[method] = cell.value
            texts.append(cell.text.replace("; ", "\n") + ("*" if is_partial else ""))
        lengths = [value or 0 for value in values.values()]
        if len(findings.setups) != 1:  # bars would compare what was timed on other hardware
            lengths = [0] * len(methods)
        _bars(axes, measure.title, lengths, texts, colours)
        table[measure.column] = table["method"].map(values)
    return Plot(title, _caption(findings, task, columns, metrics) + omitted, figure, table)


def _grid(
    findings: Findings, methods: Sequence[str], headings: Sequence[str], widths: Sequence[float]
) -> tuple[Figure, list[Axes]]:
    """Make a row of panels without frames, which share a line for each method."""
    height = rows_height([methods]) - 0.3 + 0.04 * (len(methods) + max(map(len, headings)))
    width = float(np.clip(1.9 + sum(widths), MIN_WIDTH, PAGE_WIDTH))
    figure = ShownFigure((width, height), layout="constrained")
    grid = list(figure.subplots(1, len(widths), squeeze=False, sharey=True, width_ratios=widths)[0])
    label_shared_rows(grid, [method_cell(findings, method).text for method in methods])
    for axes in grid:
        axes.spines[:].set_visible(False)
        axes.xaxis.tick_top()
    return figure, grid


def _caption(findings: Findings, task: str, columns: Sequence[Collection], metrics: str) -> str:
    notes = [f"Mean {metrics}. Each column is shaded on a scale of its own."]
    if any(each.heading != each.name for each in columns):
        notes.append("A number in brackets counts a collection's sections.")
    notes += [
        "Costs are medians over all datasets; ≥ is a lower bound, and * marks a value that lacks "
        "some runs.",
        CLUSTERING_COSTS if task == "clustering" else "",
        omitted_note(findings, task),
        tuning_note(findings.results),
        picked_note(findings, findings.order(task)),
    ]
    return sentences(notes)


def _heading(column: Collection, every: Sequence[Collection]) -> str:
    is_mixed = len({each.metric for each in every}) > 1
    return f"{column.heading}, {column.metric.title}" if is_mixed else column.heading


def _lacks_some(findings: Findings, datasets: Sequence[str], method: str, measure: Measure) -> bool:
    return not all(
        any(measure.column in cost.values for cost in findings.median_costs.get((each, method), []))
        for each in datasets
    )


def _scores(
    axes: Axes, columns: Sequence[Collection], names: Sequence[str], methods: Sequence[str]
) -> None:
    """Draw the table of mean scores, each shaded by its place between its column's extremes."""
    shares = np.full((len(methods), len(columns)), np.nan)
    style: dict[str, Any] = IN_CELL | {"size": 6 if len(columns) < 10 else 5}
    for x, column in enumerate(columns):
        metric = column.metric
        placings = {each.method: each for each in column.placings}
        means = {m: each.estimate.mean for m, each in placings.items() if each.estimate}
        gains = {method: metric.sign * mean for method, mean in means.items()}
        low, high = min(gains.values()), max(gains.values())
        for y, method in enumerate(methods):
            if method not in means:
                axes.text(x, y, NOTHING, color="#666666", **style)
                continue
            share = (gains[method] - low) / (high - low) if high > low else 0.5
            shares[y, x] = share
            text = number(means[method], max(decimals_for(metric, means[method]) - 1, 0))
            axes.text(
                x,
                y,
                text if placings[method].is_complete else f"{text}*",
                color="white" if share > 0.65 else "black",
                weight="bold" if placings[method].rank == 1 else "normal",
                **style,
            )
    edges = (np.arange(count + 1) - 0.5 for count in (len(columns), len(methods)))
    axes.pcolormesh(*edges, shares, edgecolors="white", lw=0.6, **SHADING)
    _headings(axes, range(len(names)), names)


def _explain_shading(figure: Figure) -> None:
    """Add a legend of the shades, so that the figure can be read without its caption."""
    shade = ScalarMappable(Normalize(SHADING["vmin"], SHADING["vmax"]), SHADING["cmap"])
    steps: Any = tuple(Patch(color=colour) for colour in shade.to_rgba(np.linspace(0, 1, 5)))
    figure.set_figheight(figure.get_figheight() + 0.2)
    figure.legend(
        [steps],
        ["from a column's worst to its best, which is bold"],
        handler_map={tuple: HandlerTuple(ndivide=None, pad=0)},
        handlelength=6,
        loc="outside lower center",
    )


def _bars(
    axes: Axes, name: str, lengths: Sequence[float], texts: Sequence[str], colours: Sequence[str]
) -> None:
    """Draw bars in the panel's left half, with their values in a column to the right."""
    longest = max(lengths) or 1
    axes.barh(range(len(lengths)), np.divide(lengths, longest), 0.6, color=colours, linewidth=0)
    for y, text in enumerate(texts):
        axes.text(1.1, y, text, va="center", size=6)
    axes.set_xlim(0, 2.6)
    _headings(axes, [0.4], [name])


def _headings(axes: Axes, places: Sequence[float], names: Sequence[str]) -> None:
    labels = [wrapped(name, 40) for name in names]
    axes.set_xticks(places, labels, rotation=45, ha="left", rotation_mode="anchor")
    axes.tick_params(axis="x", top=False, length=0)
