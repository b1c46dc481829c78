"""Draw each method's headline score, and one method's lead over the others.

The panels of a figure share their order of methods, and their scale if they share a metric.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...ranking.collections import Collection
from ...ranking.leaderboards import Leaderboard
from ...records.plan import MetricSpec
from ..analysis.findings import Findings
from ..tables.evidence import differences_frame
from ..text.evidence import TOO_FEW, extent, picked_note, unscored_note
from ..wording import sentences, status_words, with_direction
from .canvas import Plot, label_shared_rows, mark, pages, panels, rows_height, wrapped

MAX_PANELS = 12
MAX_COLUMNS = 4
MAX_BOXES = 16
MAX_FIGURES = 4  # of simulated datasets; no section is left out
MIN_FOR_BOX = 4


def score_plots(findings: Findings) -> Iterator[Plot]:
    """Yield each task's figures of scores across sections, by dataset, and in pairs."""
    for task, collections in findings.collections.items():
        real = [each for each in collections if not each.is_simulated]
        boards = [b for b in findings.boards if b.dataset.task == task and b.headline]
        boards = [board for board in boards if board.dataset.label not in findings.harder]
        methods = findings.order(task)
        if sum(len(each.boards) for each in real) > 1:
            for part, shown, _ in pages(real, MAX_BOXES):
                yield _boxes(findings, shown, methods, f"Scores across sections: {task}{part}")
            boards = [board for board in boards if board.dataset.simulator]
        if len(boards) > MAX_PANELS:
            boards = [board for board in boards if findings.is_headline(board)]
        for part, some, omitted in pages(boards, MAX_PANELS, MAX_FIGURES, "datasets"):
            yield _scores(findings, some, methods, f"Scores: {task}{part}", omitted)
        tested = [
            each
            for each in sorted(collections, key=lambda each: each.is_simulated)
            if any(lead.estimate.error is not None for lead in each.leads)
        ]
        for part, shown, omitted in pages(tested, MAX_PANELS, MAX_FIGURES, "collections"):
            yield _leads(findings, shown, methods, f"Paired differences: {task}{part}", omitted)


def _grid(metrics: Sequence[MetricSpec], methods: Sequence[str]) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(len(metrics) / MAX_COLUMNS)
    columns = math.ceil(len(metrics) / rows)
    figure, grid = panels(len(metrics), columns=columns, height=rows_height([methods]), sharey=True)
    label_shared_rows(grid, methods)
    for axes, metric in zip(grid, metrics, strict=True):
        first = grid[metrics.index(metric)]
        if first is not axes:
            axes.sharex(first)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(axis="x")
    return figure, grid


def _title(axes: Axes, name: str, view: str) -> None:
    spec = axes.get_subplotspec()
    assert spec is not None
    width = 96 // max(spec.get_gridspec().ncols, 2)
    axes.set_title(f"{wrapped(name, width)}\n{wrapped(view, width)}".strip())


def _say(axes: Axes, place: int, reason: str) -> None:
    """Write in a method's row why nothing is drawn there."""
    where = axes.get_yaxis_transform()
    axes.text(0.02, place, reason, transform=where, va="center", color="#666666", size="small")


def _boxes(
    findings: Findings, collections: Sequence[Collection], methods: Sequence[str], title: str
) -> Plot:
    figure, grid = _grid([each.metric for each in collections], methods)
    for axes, collection in zip(grid, collections, strict=True):
        samples = collection.samples
        placings = {each.method: each for each in collection.placings}
        # A section lies at the same height in every row.
        heights = np.linspace(-0.22, 0.22, len(samples)) if len(samples) > 1 else np.zeros(1)
        for place, method in enumerate(methods):
            if method not in placings or not placings[method].values:
                _say(axes, place, "no score" if method in placings else "not run")
                continue
            style = findings.styles[method]
            placing = placings[method]
            if len(placing.values) >= MIN_FOR_BOX:
                _box(axes, placing.values, place, style.colour)
            values = [sample.scores.get(method, np.nan) for sample in samples]
            symbol = mark(style, filled=placing.is_complete)
            axes.plot(values, place + heights, linestyle="", ms=2.5, **symbol)
        _title(axes, collection.name, extent(collection))
        axes.set_xlabel(with_direction(collection.metric))
    rows = [
        each.keys
        | {"section": sample.name, "method": method, "metric": each.metric.name, "value": value}
        for each in collections
        for sample in each.samples
        for method, value in sample.scores.items()
    ]
    caption = (
        f"A point is one section's mean over seeds. From {MIN_FOR_BOX} sections, a box has their "
        "median and quartiles, with whiskers to the extremes. Open points are of a method that "
        "did not finish every run. Controls are grey."
    )
    task = collections[0].boards[0].dataset.task
    caption = sentences([caption, picked_note(findings, methods), unscored_note(findings, task)])
    return Plot(title, caption, figure, pd.DataFrame(rows))


def _box(axes: Axes, values: Sequence[float], place: int, colour: str) -> None:
    line: dict[str, Any] = {"color": colour, "linewidth": 0.7}
    axes.boxplot(
        values, positions=[place], orientation="horizontal", widths=0.7, whis=(0, 100),
        manage_ticks=False, showcaps=False, patch_artist=True, whiskerprops=line,
        medianprops=line | {"linewidth": 1.4},
        boxprops={"facecolor": (colour, 0.15), "edgecolor": colour, "linewidth": 0.7},
    )  # fmt: skip


def _scores(
    findings: Findings,
    boards: Sequence[Leaderboard],
    methods: Sequence[str],
    title: str,
    omitted: str,
) -> Plot:
    metrics = [board.headline for board in boards if board.headline]
    figure, grid = _grid(metrics, methods)
    rows = []
    has_intervals = False
    for axes, board, metric in zip(grid, boards, metrics, strict=True):
        for entry in board.entries:
            place = methods.index(entry.method)
            style = findings.styles[entry.method]
            estimate = entry.estimate(metric)
            if estimate is None:
                _say(axes, place, ", ".join(map(status_words, entry.failures)) or "no score")
                continue
            values = entry.scores[metric.name]
            interval = estimate.interval(metric.range)
            if estimate.error is not None:
                has_intervals = True
            if len(values) > 1:
                places = np.full(len(values), place)
                axes.plot(list(values.values()), places, "|", color=style.colour, ms=6, mew=0.6)
            axes.plot(interval, [place, place], color=style.colour, linewidth=1.2)
            axes.plot(estimate.mean, place, **mark(style, filled=not entry.unfinished))
            rows += [
                board.keys
                | {"method": entry.method, "metric": metric.name, "replicate": r, "value": value}
                | {"mean": estimate.mean, "low": interval[0], "high": interval[1]}
                for r, value in values.items()
            ]
        _title(axes, board.dataset.label, board.view)
        axes.set_xlabel(with_direction(metric))
    varied = "; or ".join(dict.fromkeys(board.replicates_vary for board in boards))
    caption = "Symbols are means, in the order of the ranking, and ticks are single replicates. "
    if has_intervals:
        caption += f"Lines are 95% t intervals; replicates vary {varied}."
    else:
        caption += TOO_FEW
    if any(entry.rank and entry.unfinished for board in boards for entry in board.entries):
        caption += " An open symbol is a method that did not finish every run."
    caption += f" Controls are grey. {picked_note(findings, methods)}"
    return Plot(title, caption.strip() + omitted, figure, pd.DataFrame(rows))


def _leads(
    findings: Findings,
    collections: Sequence[Collection],
    methods: Sequence[str],
    title: str,
    omitted: str,
) -> Plot:
    figure, grid = _grid([each.metric for each in collections], methods)
    for axes, collection in zip(grid, collections, strict=True):
        axes.axvline(0, color="black", linewidth=0.6)
        for lead in collection.leads:
            place = methods.index(lead.second)
            style = findings.styles[lead.second]
            axes.plot(lead.estimate.interval(), [place, place], color=style.colour, linewidth=1.2)
            axes.plot(lead.estimate.mean, place, **mark(style, filled=lead.is_significant()))
        _title(axes, collection.name, extent(collection))
        quantity = f"{collection.metric.title}: {collection.subject.method} − other"
        axes.set_xlabel(wrapped(quantity, 28))
    caption = (
        "One method against each of the others, paired by donor, section or simulated replicate: "
        "mean and uncorrected 95% t interval. A filled symbol is significant at 5% after Holm's "
        "correction within its panel."
    )
    return Plot(title, caption + omitted, figure, differences_frame(collections))
