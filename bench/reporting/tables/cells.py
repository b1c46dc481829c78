"""Make the cells that several tables share."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ...ranking.collections import Collection
from ...ranking.leaderboards import Leaderboard, LeaderboardRow
from ...ranking.statistics import Estimate
from ...records.plan import MetricSpec
from ..analysis.costs import Measure, MedianCost
from ..analysis.findings import Findings
from ..wording import duration, number, score_text, size, with_setup
from .table import Cell

NOTHING = "–"


def method_cell(findings: Findings, method: str) -> Cell:
    suffix = " (control)" if findings.methods[method].control else ""
    if method in findings.full_of:
        suffix = " (ablation)"
    return Cell(method + suffix, colour=findings.styles[method].colour)


def score_cells(board: Leaderboard, metric: MetricSpec) -> list[Cell]:
    """Make a board's column of one metric. The best is bold, among those that lack no run."""
    estimates = [entry.estimate(metric) for entry in board.entries]
    counts = [
        (each.count if each else 0, len(entry.runs))
        for each, entry in zip(estimates, board.entries, strict=True)
    ]
    is_of_accuracy = metric in board.accuracy
    rivals = [is_of_accuracy and not _is_ablation(board, each) for each in board.entries]
    return _column(metric, estimates, counts, rivals)


def _is_ablation(board: Leaderboard, entry: LeaderboardRow) -> bool:
    return entry.rank is None and board.headline is not None and board.headline.name in entry.scores


def mean_cells(collection: Collection, *, has_intervals: bool = True) -> dict[str, Cell]:
    """Make each method's cell of its mean over a collection.

    A lone section's have no interval, since it would cover only the seeds.
    """
    methods = [each.method for each in collection.placings]
    estimates = [each.estimate for each in collection.placings]
    if not has_intervals:
        estimates = [replace(each, error=None) if each else None for each in estimates]
    counts = [_count_runs(collection, method) for method in methods]
    cells = _column(collection.metric, estimates, counts, [True] * len(methods))
    return dict(zip(methods, cells, strict=True))


def _count_runs(collection: Collection, method: str) -> tuple[int, int]:
    """Count a method's runs that have a score, and those that it would need to be complete."""
    entries = collection.entries_of(method)
    scored = sum(len(entry.scores.get(collection.metric.name, {})) for entry in entries)
    planned = [len(entry.runs) for entry in entries]
    absent = len(collection.boards) - len(entries)
    return scored, sum(planned) + absent * max(planned)


def _column(
    metric: MetricSpec,
    estimates: Sequence[Estimate | None],
    counts: Sequence[tuple[int, int]],  # of the runs that have a score, and of those planned
    can_be_best: Sequence[bool],
) -> list[Cell]:
    rows = list(zip(estimates, counts, can_be_best, strict=True))
    whole = (each for each, (scored, planned), can in rows if each and can and scored == planned)
    best = max((metric.sign * each.mean for each in whole), default=None)
    like = min((abs(each.mean) for each in estimates if each and each.mean), default=None)
    cells = []
    for estimate, (scored, planned), can in rows:
        if estimate is None:
            cells.append(Cell(NOTHING))
        elif scored < planned:
            cells.append(Cell(f"{score_text(metric, estimate, like)} ({scored}/{planned})"))
        else:
            bold = can and metric.sign * estimate.mean == best
            cells.append(Cell(score_text(metric, estimate, like), bold))
    return cells


def partial_mean_cell(values: Sequence[float], expected: int) -> Cell:
    """Make the cell of a mean, which says so if it is of fewer values than expected."""
    if not values:
        return Cell(NOTHING)
    text = number(fmean(values), 3)
    if len(values) < expected:
        text += f" ({len(values)}/{expected})"
    return Cell(text)


def range_cell(counts: Sequence[int]) -> Cell:
    """Make the cell of the least and greatest count, as in "7–9", or of their one value."""
    if not counts:
        return Cell(NOTHING)
    low, high = min(counts), max(counts)
    return Cell(str(low) if low == high else f"{low}–{high}")


def cost_cell(medians: Sequence[MedianCost], measure: Measure) -> Cell:
    """Make the cell of one method's cost, with a value for each setup that it ran on."""
    found = [cost for cost in medians if measure.column in cost.values]
    if not found:
        return Cell(NOTHING)
    texts = [_cost_text(cost, measure) for cost in found]
    return Cell("; ".join(texts), value=found[0].values[measure.column])


def _cost_text(cost: MedianCost, measure: Measure) -> str:
    value = cost.values[measure.column]
    text = duration(value) if measure.is_time else size(value)
    if cost.stopped:
        text = f"≥ {text}"
    if cost.projected and measure.is_time:
        text += " (projected)"
    return with_setup(text, cost.setup)
