"""Draw what accuracy costs, and where the time goes."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from ...ranking.collections import Collection
from ...worker.reporter import UNNAMED_STAGE
from ..analysis.costs import MEMORY, TIME, median_over
from ..analysis.findings import Findings
from ..wording import duration, with_direction, with_setup
from .canvas import (
    Plot,
    key_of,
    label_rows,
    label_shared_rows,
    left_out,
    legend_below,
    log_scale,
    mark,
    pages,
    panels,
    rows_height,
    spread,
    wrapped,
)

MAX_DATASETS = 4
# Tol's light scheme, which no method has.
STAGE_COLOURS = ("#77aadd", "#ee8866", "#44bb99", "#eedd88", "#ffaabb", "#99ddff", "#aaaa00")
CLUSTERING_STAGE = "cluster: "
REST = "other"
BAR_HEIGHT = 0.7
BAR_KEYS = ["dataset", "method", "setup"]  # what one bar of stages stands for


def cost_plots(findings: Findings) -> Iterator[Plot]:
    """Yield each task's figures of accuracy against cost, and of time by stage."""
    for task, collections in findings.collections.items():
        real = [each for each in collections if not each.is_simulated]
        simulated = [each for each in collections if each.is_simulated]
        every = real + spread(simulated, MAX_DATASETS)
        end = left_out(len(every) - len(real), len(simulated), "simulated datasets")
        for part, shown, _ in pages(every, MAX_DATASETS):
            yield from _tradeoff(findings, shown, f"Accuracy against cost: {task}{part}", end)
        times = _mean_stage_times(findings, every)
        colours = _stage_colours(times)  # the same on every page
        for part, shown, _ in pages(every, MAX_DATASETS):
            table = times[times["dataset"].isin([each.name for each in shown])]
            yield from _stages(table, colours, f"Time by stage: {task}{part}", end)


def _tradeoff_rows(findings: Findings, collection: Collection) -> Iterator[dict[str, Any]]:
    """Yield a row for each method and setup that has a score, a time and a peak of memory."""
    for placing in collection.placings:
        if placing.estimate is None:
            continue
        low, high = placing.estimate.interval(collection.metric.range)
        datasets = collection.scored_on(placing.method)
        for cost in median_over(findings.median_costs, datasets, placing.method):
            values = {measure.column: cost.values.get(measure.column) for measure in (TIME, MEMORY)}
            if all(values.values()) and not cost.stopped:
                yield {
                    **collection.keys,
                    "method": placing.method,
                    "setup": cost.setup,
                    "share_unfinished": placing.unfinished,
                    "metric": collection.metric.name,
                    "mean": placing.estimate.mean,
                    "low": low,
                    "high": high,
                    **values,
                }


def _tradeoff(
    findings: Findings, collections: Sequence[Collection], title: str, end: str
) -> Iterator[Plot]:
    rows = [row for each in collections for row in _tradeoff_rows(findings, each)]
    methods = {row["method"] for row in rows}
    if len(methods) < 2:
        return
    shown = [each for each in collections if any(row["dataset"] == each.name for row in rows)]
    figure, grid = panels(2 * len(shown), columns=2, height=2.3, sharey="row")
    for axes, (collection, measure) in zip(grid, product(shown, [TIME, MEMORY]), strict=True):
        own = [row for row in rows if row["dataset"] == collection.name]
        for row in own:
            style = findings.styles[row["method"]]
            x = row[measure.column]
            if not math.isnan(row["low"]):
                axes.plot([x, x], [row["low"], row["high"]], color=style.colour, linewidth=0.8)
            axes.plot(x, row["mean"], ms=5, **mark(style, filled=not row["share_unfinished"]))
            if row["setup"]:
                axes.annotate(row["setup"], (x, row["mean"]), (4, 2), textcoords="offset points")
        axes.set_xlabel(f"{measure.title} ({'s' if measure.is_time else 'MiB'})")
        if measure.is_time:
            axes.set_ylabel(with_direction(collection.metric))
            axes.set_title(wrapped(collection.title, 60), loc="left")
        log_scale(axes, "x")
        axes.grid()
    legend_below(figure, {m: key_of(style) for m, style in findings.styles.items() if m in methods})
    caption = (
        "Mean score, with its 95% t interval where there are enough independent results, "
        "against the median cost of finished runs. "
        "An open symbol is a method that did not finish every run."
    )
    if len(findings.setups) > 1:
        caption += " Letters are setups."
    yield Plot(title, caption + end, figure, pd.DataFrame(rows))


def _mean_stage_times(findings: Findings, collections: Sequence[Collection]) -> Any:
    """Tabulate each stage's mean time over finished runs, by collection, method and setup."""
    costs = findings.costs
    names = {board.dataset.label: each.name for each in collections for board in each.boards}
    runs = costs[costs["status"] == "ok"]
    runs = runs.assign(dataset=runs["dataset"].map(names)).dropna(subset="dataset")
    runs = runs.assign(runs=runs.groupby(BAR_KEYS)["run_id"].transform("size"))
    stages = findings.results.stages.merge(runs[["run_id", *BAR_KEYS, "runs"]], on="run_id")
    # A stage that only some runs went through counts as nothing in the others.
    stages["mean_wall_s"] = stages["wall_s"] / stages["runs"]
    return stages.groupby([*BAR_KEYS, "stage"], sort=False, as_index=False)["mean_wall_s"].sum()


def _own_shares(table: Any) -> Any:
    """Keep the stages of the methods that name some, each with its share of the method's time."""
    own = table[~table["stage"].str.startswith(CLUSTERING_STAGE)]
    totals = own.groupby(BAR_KEYS)["mean_wall_s"].transform("sum")
    own = own.assign(share=100 * own["mean_wall_s"] / totals)
    named = own[~own["stage"].isin([UNNAMED_STAGE, REST])]
    return own[own["method"].isin(named["method"])]


def _stage_colours(table: Any) -> dict[str, str]:
    """Give a colour to each of the largest stages, and one to all the rest."""
    own = _own_shares(table)
    named = own[~own["stage"].isin([UNNAMED_STAGE, REST])]
    largest = named.groupby("stage")["share"].sum().nlargest(len(STAGE_COLOURS)).index
    order = [stage for stage in named["stage"].unique() if stage in largest]
    return dict(zip(order, STAGE_COLOURS, strict=False)) | {REST: "#dddddd"}


def _stages(table: Any, colours: dict[str, str], title: str, end: str) -> Iterator[Plot]:
    own = _own_shares(table)
    if own.empty:
        return
    own = own.assign(stage=own["stage"].where(own["stage"].isin(list(colours)), REST))
    by_dataset = {
        dataset: rows.pivot_table(
            ["share", "mean_wall_s"], ["method", "setup"], "stage", "sum", sort=False
        )
        for dataset, rows in own.groupby("dataset", sort=False)
    }
    labels = [[with_setup(*row) for row in each.index] for each in by_dataset.values()]
    is_alike = all(each == labels[0] for each in labels)
    figure, grid = panels(len(by_dataset), columns=2, height=rows_height(labels), sharey=is_alike)
    if is_alike:
        label_shared_rows(grid, labels[0])
    for axes, (dataset, wide), methods in zip(grid, by_dataset.items(), labels, strict=True):
        _stacked_bars(axes, wide["share"].reindex(columns=list(colours)).fillna(0), colours)
        for place, seconds in enumerate(wide["mean_wall_s"].sum(axis=1)):
            axes.text(102, place, duration(seconds), va="center", fontsize="small")
        if not is_alike:
            label_rows(axes, methods)
        axes.set(title=wrapped(dataset), xlabel="Share of the method's time (%)", xlim=(0, 100))
    legend_below(figure, {stage: Patch(color=colour) for stage, colour in colours.items()})
    caption = (
        "Mean time of finished runs, with the total on the right, for the methods that name their "
        "stages. The shared clustering is not the method's time; it is in the CSV file."
    )
    yield Plot(title, caption + end, figure, table)


def _stacked_bars(axes: Axes, shares: Any, colours: dict[str, str]) -> None:
    """Draw a bar for each row of shares. One collection is much quicker to draw than `barh`."""
    corners = []
    fills = []
    for place, row in enumerate(shares.to_dict("records")):
        left, top, bottom = 0.0, place - BAR_HEIGHT / 2, place + BAR_HEIGHT / 2
        for stage, share in row.items():
            if share > 0:
                right = left + share
                corners.append([(left, top), (right, top), (right, bottom), (left, bottom)])
                fills.append(colours[stage])
                left = right
    axes.add_collection(PolyCollection(corners, facecolors=fills, linewidths=0.4))
