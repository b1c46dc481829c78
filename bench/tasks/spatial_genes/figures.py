"""Draws the calibration of p-values, precision against recall, and the methods' agreement."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...reporting.analysis.findings import Findings
from ...reporting.figures.canvas import (
    IN_CELL,
    Plot,
    legend_below,
    log_scale,
    pages,
    panels,
    wrapped,
)
from .maps import map_plots
from .metrics import LEVEL, precision_and_recall
from .outcomes import Outcome, outcomes_of

PANELS = 9
MOST_FIGURES = 2
THRESHOLDS = np.logspace(-3, 0, 61)
GUIDE: dict[str, Any] = {"color": "#222222", "linewidth": 0.6, "linestyle": ":"}


def gene_plots(findings: Findings, task: str) -> Iterator[Plot]:
    """Yield the task's figures, each of one replicate of the datasets that can have it."""
    outcomes = outcomes_of(findings, task)
    kinds = (
        (_calibration, [each for each in outcomes if "nulls" in each.slide.data.has and each.p]),
        (_precision, [each for each in outcomes if "signal" in each.slide.data.has]),
        (_agreement, [each for each in outcomes if each.spatial is None and len(each.scores) > 1]),
    )
    for draw, suitable in kinds:
        for part, shown, omitted in pages(suitable, PANELS, MOST_FIGURES, "datasets"):
            title, caption, figure, table = draw(findings, shown)
            yield Plot(title + part, caption + omitted, figure, table)
    yield from map_plots(outcomes)


Drawing = tuple[str, str, Figure, pd.DataFrame]  # with its title, its caption and its values


def _calibration(findings: Findings, outcomes: Sequence[Outcome]) -> Drawing:
    figure, grid = panels(len(outcomes), columns=3, height=2.3)
    tables = []
    for axes, each in zip(grid, outcomes, strict=True):
        assert each.spatial is not None
        for method, p in each.p.items():
            of_nulls = np.sort(p[~each.spatial & ~np.isnan(p)])
            shares = np.searchsorted(of_nulls, THRESHOLDS, "right") / max(len(of_nulls), 1)
            seen = np.where(shares > 0, shares, np.nan)  # a log scale has no zero
            axes.plot(THRESHOLDS, seen, color=findings.styles[method].colour)
            curve = {"threshold": THRESHOLDS, "share": shares}
            tables.append(pd.DataFrame({"dataset": each.label, "method": method, **curve}))
        axes.plot(THRESHOLDS, THRESHOLDS, **GUIDE)
        axes.axvline(LEVEL, color="#e8e8e8", zorder=0)
        span = (THRESHOLDS[0], 1.1)
        axes.set(xlim=span, ylim=span, xlabel="Threshold of p", ylabel="Share of null genes below")
        axes.set_title(wrapped(each.label))
        for which in "xy":
            log_scale(axes, which)
    table = pd.concat(tables)
    _legend(findings, figure, table["method"].unique())
    caption = (
        "The p-values of the genes that have no pattern, in one replicate. Honest ones follow the "
        "dotted line. A curve above it promises more than it keeps, and one below it is cautious. "
        f"The upright line is at {LEVEL}."
    )
    return "Calibration", caption, figure, table


def _precision(findings: Findings, outcomes: Sequence[Outcome]) -> Drawing:
    figure, grid = panels(len(outcomes), columns=3, height=2.4)
    tables = []
    for axes, each in zip(grid, outcomes, strict=True):
        assert each.spatial is not None
        for method, scores in each.scores.items():
            precision, recall = precision_and_recall(scores=scores, spatial=each.spatial)
            colour = findings.styles[method].colour
            axes.step([0, *recall], [precision[0], *precision], color=colour)
            curve = {"recall": recall, "precision": precision}
            tables.append(pd.DataFrame({"dataset": each.label, "method": method, **curve}))
        axes.axhline(each.spatial.mean(), **GUIDE)
        axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
        axes.set_title(wrapped(each.label))
    table = pd.concat(tables)
    _legend(findings, figure, table["method"].unique())
    caption = (
        "Going down each method's ranking in one replicate: the share of the genes so far that are "
        "spatial, against the share of the spatial genes found. The dotted line is chance."
    )
    return "Precision against recall", caption, figure, table


def _agreement(findings: Findings, outcomes: Sequence[Outcome]) -> Drawing:
    side = 1.3 + 0.3 * max(len(each.scores) for each in outcomes)
    figure, grid = panels(len(outcomes), columns=2, height=side)
    tables = []
    for axes, each in zip(grid, outcomes, strict=True):
        pairs = each.agreement()
        names = [wrapped(name, 20) for name in pairs]
        axes.imshow(pairs, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
        for (row, column), value in np.ndenumerate(pairs.to_numpy()):
            if not np.isnan(value):
                ink = "white" if abs(value) > 0.6 else "black"
                axes.text(column, row, f"{value:.2f}", c=ink, **IN_CELL)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        axes.set_title(wrapped(each.label))
        long = pairs.reset_index(names="method").melt("method", None, "other", "spearman")
        tables.append(long.assign(dataset=each.label))
    caption = (
        "Spearman's correlation between the methods' rankings of the genes, where there is no "
        "truth. A method that agrees with highest-mean largely ranks genes by their abundance."
    )
    return "Agreement on genes", caption, figure, pd.concat(tables)


def _legend(findings: Findings, figure: Figure, methods: Sequence[str]) -> None:
    keys = {method: Line2D([], [], color=findings.styles[method].colour) for method in methods}
    legend_below(figure, keys)
