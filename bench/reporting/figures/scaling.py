"""Time and memory against the number of spots."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...results.records import LIMIT_STATUSES
from ...study.specs import DatasetSpec
from ..axes import differing, settings_of
from ..costs import MEASURES, TIME, Measure, growth, size_series
from ..findings import Findings
from ..statistics import MIN_SIZES
from ..wording import listed, number
from .canvas import Plot, key_of, left_out, legend_below, log_scale, mark, panels, spread, wrapped

MAX_FIGURES = 4
SETUP_STYLES = ("-", "--", ":", "-.")
STOPPED: dict[str, Any] = {"marker": "X", "ms": 7, "mec": "white", "mew": 0.4, "linestyle": ""}
CRASHED: dict[str, Any] = {"marker": "x", "ms": 5, "mew": 1.2, "linestyle": ""}
LIMIT: dict[str, Any] = {"color": "black", "linewidth": 0.7, "linestyle": (0, (5, 3))}


def scaling_plots(findings: Findings) -> Iterator[Plot]:
    every = size_series(findings.datasets)
    shown = spread(every, MAX_FIGURES)
    for series in shown:
        runs = findings.costs[findings.costs["dataset"].isin([each.label for each in series])]
        if measures := [measure for measure in MEASURES if (runs[measure.column] > 0).any()]:
            yield _plot(
                findings, series, runs, measures, left_out(len(shown), len(every), "series")
            )


def _plot(
    findings: Findings, series: Sequence[DatasetSpec], runs: Any, measures: list[Measure], end: str
) -> Plot:
    figure, grid = panels(len(measures), columns=2, height=2.8)
    planned = set(runs["run_id"])
    limits = {run.limits for run in findings.results.manifest.plan.runs if run.id in planned}
    keys, tables = {}, []
    for (method, setup), own in runs.groupby(["method", "setup"], sort=False):
        look, exponents = findings.looks[method], {}
        style = SETUP_STYLES[list(findings.setups).index(setup) % 4] if setup else "-"
        finished, stopped = own[own["status"] == "ok"], own[own["status"].isin(LIMIT_STATUSES)]
        for axes, measure in zip(grid, measures, strict=True):
            medians = finished.groupby("dataset")[["spots", measure.column]].median()
            medians = medians[medians[measure.column] > 0].sort_values("spots")
            axes.plot(*medians.to_numpy().T, linestyle=style, linewidth=1, **mark(look))
            bounds = stopped[stopped[measure.column] > 0]
            axes.plot(bounds["spots"], bounds[measure.column], color=look.colour, **STOPPED)
            unmeasured = stopped[TIME.column].isna()
            crashed = pd.concat([own[own["status"] == "error"], stopped[unmeasured]])["spots"]
            _mark_top(axes, crashed.unique(), look.colour, list(findings.looks).index(method))
            exponents[measure.column] = growth(own, measure)[0]
        tables.append(own.assign(**{f"{name}_exponent": b for name, b in exponents.items()}))
        if own["status"].isin(["ok", "error", *LIMIT_STATUSES]).any():
            label = f"{method} [{setup}]" if setup else method
            if any(b is not None for b in exponents.values()):
                label += ": " + ", ".join(
                    "–" if b is None else number(b, 2) for b in exponents.values()
                )
            keys[label] = key_of(look)
            keys[label].set(linestyle=style, linewidth=1)
    for axes, measure in zip(grid, measures, strict=True):
        sizes = list(runs["spots"].dropna().unique())
        for limit in {getattr(each, measure.limit) for each in limits} - {None}:
            level = limit if measure.is_time else limit / 2**20
            axes.axhline(level, **LIMIT)
            axes.update_datalim([(sizes[0], level)])
            keys["limit"] = Line2D([], [], **LIMIT)
        axes.set(xlabel="Spots", ylabel=f"{measure.title} ({'s' if measure.is_time else 'MiB'})")
        axes.update_datalim([(spots, 1) for spots in sizes], updatey=False)
        axes.margins(y=0.1)
        log_scale(axes, "x", sizes)
        log_scale(axes, "y")
        axes.grid()
    if runs["status"].isin(LIMIT_STATUSES).any():
        keys["stopped at a limit"] = Line2D([], [], color="black", **STOPPED)
    if (runs["status"] == "error").any():
        keys["failed, cost unknown"] = Line2D([], [], color="black", **CRASHED)
    legend_below(figure, keys)
    caption = (
        "Medians of finished runs. A stopped run is drawn at its cost until then, a lower bound, "
        "and one that failed otherwise along the top. After each name are the exponents b of "
        f"cost ∝ spots^b, panel by panel, given {MIN_SIZES} sizes that cost enough to measure and "
        "at which no run was stopped. Peak memory's is fitted to what the method added to the "
        "process, so it is steeper than the line."
    )
    if others := [
        key for key in differing([settings_of(each) for each in series]) if key != "spots"
    ]:
        caption += f" These sizes also differ in {listed(others)}."
    title = f"Growth: {series[0].label} to {series[-1].settings['spots']:,} spots"
    figure.suptitle(wrapped(series[0].name, 80), fontsize="medium")
    return Plot(title, caption + end, figure, pd.concat([table.astype(object) for table in tables]))


def _mark_top(axes: Axes, spots: Any, colour: str, method_number: int) -> None:
    """Staggered, so that methods which fail at one size do not hide each other."""
    height = 1.0 - 0.03 * (method_number % 4)
    where = axes.get_xaxis_transform()
    axes.plot(spots, [height] * len(spots), color=colour, transform=where, clip_on=False, **CRASHED)
