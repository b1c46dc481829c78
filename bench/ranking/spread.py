"""Split the variance of a method's score among the section, the seed and the clusterer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

import numpy as np

from ..scoring.groups import OWN_LABELS
from .collections import Collection
from .leaderboards import Leaderboard

SOURCES = "section", "seed", "clusterer"

# By dataset and truth: the board of each clusterer.
Views = Mapping[tuple[str, str], Sequence[Leaderboard]]


@dataclass(frozen=True)
class VarianceComponents:
    """One method's components of variance. A source that did not vary is absent."""

    method: str
    variances: dict[str, float]


def spreads(collection: Collection, views: Views) -> list[VarianceComponents]:
    """Split the variance of each method but the controls."""
    if collection.is_simulated:  # where a replicate changes the slide and the seed together
        return []
    metric = collection.metric.name
    methods = [each.method for each in collection.placings if not each.control]
    found = []
    for method in methods:
        seeds = [
            list(entry.scores[metric].values())
            for board in collection.boards
            for entry in board.entries
            if entry.method == method and metric in entry.scores
        ]
        tables = (
            _by_clusterer(views[board.dataset.label, board.truth], method, metric)
            for board in collection.boards
        )
        variances = components(seeds, tables)
        if variances:
            found.append(VarianceComponents(method, variances))
    return found


def mean_variances(collections: Sequence[Collection], views: Views) -> dict[str, float]:
    """Average each source's variance over the methods and the collections of the first metric."""
    alike = [each for each in collections if each.metric == collections[0].metric]
    found = [spread.variances for each in alike for spread in spreads(each, views)]
    by_source = {source: [each[source] for each in found if source in each] for source in SOURCES}
    return {source: fmean(values) for source, values in by_source.items() if values}


def components(
    seeds: Sequence[Sequence[float]], by_clusterer: Iterable[Sequence[Sequence[float]]]
) -> dict[str, float]:
    """Estimate the components of variance by the method of moments.

    Each section gives its seeds' headline scores, and a table of clusterers by seeds. The variance
    of means is reduced by what the seeds alone would give them.
    """
    found = {}
    within = [variance(each) for each in seeds if len(each) > 1]
    if len(seeds) > 1:
        by_chance = fmean(within) * fmean(1 / len(each) for each in seeds) if within else 0
        found["section"] = variance(map(fmean, seeds)) - by_chance
    if within:
        found["seed"] = fmean(within)
    between = [_variance_of_rows(np.array(table)) for table in by_clusterer if len(table) > 1]
    if between:
        found["clusterer"] = fmean(between)
    return {source: max(value, 0.0) for source, value in found.items()}


def _variance_of_rows(table: np.ndarray) -> float:
    rows, columns = table.shape
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    noise = (residuals**2).sum() / ((rows - 1) * (columns - 1)) if columns > 1 else 0
    return float(table.mean(axis=1).var(ddof=1) - noise / columns)


def _by_clusterer(boards: Sequence[Leaderboard], method: str, metric: str) -> list[list[float]]:
    """Tabulate a method's scores by clusterer and seed.

    Its own clusterer counts once, even if it is also a shared one.
    """
    rows: dict[str, dict[int, float]] = {}
    for board in boards:
        entry = board.entry_of(method)
        if entry is None or metric not in entry.scores:
            continue
        run = next(iter(entry.runs.values()))
        shared = {each.label: each for each in run.clusterers}
        used = run.own_clusterer if board.clusterer == OWN_LABELS else shared.get(board.clusterer)
        if used and run.output != "labels":
            rows[str(used.identity)] = entry.scores[metric]
    if not rows:
        return []
    seeds = sorted(set.intersection(*map(set, rows.values())))
    if not seeds:
        return []
    return [[row[seed] for seed in seeds] for row in rows.values()]
