"""Rank the methods on one dataset, against one truth and through one clusterer."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..records.plan import DatasetSpec, MetricSpec, Run
from ..records.results import LIMIT_STATUSES
from ..results.meanings import common_clusterers
from ..results.tables import StoredResults
from ..scoring.groups import OWN_LABELS, SLIDES
from ..scoring.registry import metrics_among, task_named
from ..scoring.task import Task
from .order import Merit, best_first, rank_methods
from .shared_datasets import absent_methods
from .statistics import Estimate


@dataclass
class LeaderboardRow:
    """One method's runs and scores on a leaderboard."""

    method: str
    control: bool
    runs: dict[int, Run] = field(default_factory=dict)  # each planned one, by replicate
    statuses: dict[int, str] = field(default_factory=dict)
    scores: dict[str, dict[int, float]] = field(default_factory=dict)  # by metric and replicate
    # If it is tuned, likewise the scores of all its variants.
    variants: dict[str, dict[int, list[float | None]]] = field(default_factory=dict)
    clusters: dict[int, int] = field(default_factory=dict)
    interrupted: int = 0  # runs that the machine or a projection cut short, which say nothing of it
    unfinished: float = 0.0  # the share of its other runs that have no headline score
    rank: int | None = None

    def estimate(self, metric: MetricSpec) -> Estimate | None:
        """Average a metric over the method's replicates, or return None if it has no scores."""
        scores = self.scores.get(metric.name)
        return Estimate.of(scores.values()) if scores else None

    @property
    def failures(self) -> Counter[str]:
        """How many of its runs ended with each status other than `ok`."""
        return Counter(status for status in self.statuses.values() if status != "ok")


@dataclass
class Leaderboard:
    """The methods' scores on one dataset, against one truth and through one clusterer."""

    dataset: DatasetSpec
    truth: str
    clusterer: str
    entries: list[LeaderboardRow]  # best first
    rank_by: str = ""  # the metric that the user chose, which is the headline wherever it is scored
    absent: Sequence[str] = ()  # methods never asked to run here; with any, it counts in no ranking

    @property
    def runs(self) -> list[Run]:
        return [run for entry in self.entries for run in entry.runs.values()]

    def entry_of(self, method: str) -> LeaderboardRow | None:
        return next((entry for entry in self.entries if entry.method == method), None)

    @cached_property
    def metrics(self) -> list[MetricSpec]:
        """The metrics that any method has a score of, with the user's choice first."""
        scored = {name for entry in self.entries for name in entry.scores}
        found = [metric for metric in metrics_among(self.runs) if metric.name in scored]
        return sorted(found, key=lambda metric: metric.name != self.rank_by)

    @property
    def task(self) -> Task:
        return task_named(self.dataset.task)

    @property
    def truth_note(self) -> str:
        """What a reader must know of this truth before ranking by it."""
        if self.headline is None:
            return ""
        return self.task.truth_note(self.dataset, self.truth, self.headline)

    @cached_property
    def headline(self) -> MetricSpec | None:
        """The metric that ranks this board, if it has one that can."""
        ranking = [metric for metric in self.metrics if not metric.diagnostic]
        if not self.task.ranks_by_false_signal:
            ranking = [metric for metric in ranking if not metric.false_signal]
        return ranking[0] if ranking else None

    @property
    def ranks_by_choice(self) -> bool:
        return self.headline is not None and self.headline.name == self.rank_by

    @property
    def ranks_accuracy(self) -> bool:
        return self.headline is not None and not self.headline.false_signal

    @property
    def accuracy(self) -> list[MetricSpec]:
        """The metrics of accuracy, or the headline alone if all measure false signal."""
        ranking = [metric for metric in self.metrics if not metric.diagnostic]
        of_accuracy = [metric for metric in ranking if not metric.false_signal]
        return of_accuracy if of_accuracy or self.headline is None else [self.headline]

    @property
    def false_signal(self) -> list[MetricSpec]:
        return [m for m in self.metrics if m.false_signal and m is not self.headline]

    @property
    def between_slides(self) -> list[MetricSpec]:
        """The diagnostics that compare slides. They stand beside the ranking."""
        return [metric for metric in self.metrics if metric.diagnostic and SLIDES in metric.needs]

    @property
    def leaders(self) -> list[LeaderboardRow]:
        return [entry for entry in self.entries if entry.rank == 1]

    @property
    def view(self) -> str:
        """The truth and the clusterer, in words."""
        if not self.truth:
            return ""
        return f"truth {self.truth}, {self.through}" if self.through else f"truth {self.truth}"

    @property
    def through(self) -> str:
        """The clusterer in words, or nothing if no output needed one."""
        if self.pipelines:
            return "own pipelines"
        return "" if self.clusterer == OWN_LABELS else self.clusterer

    @property
    def pipelines(self) -> dict[str, str]:
        """The clusterer of each method that needs one, if this is the board of own pipelines."""
        if self.clusterer != OWN_LABELS:
            return {}
        return {run.method.label: run.own_clusterer.label for run in self.runs if run.own_clusterer}

    def shows(self, method: str, clusterer: str) -> bool:
        """Tell whether a method's scores through a clusterer belong here."""
        return clusterer in (self.clusterer, "") or method in self._labelling

    @cached_property
    def _labelling(self) -> set[str]:
        """The methods that give labels themselves, and so are on every board."""
        return {run.method.label for run in self.runs if run.output == "labels"}

    def rows_of(self, scores: Any) -> Any:
        """Select the rows of a table of scores that belong here."""
        return scores.loc[list(map(self.shows, scores["method"], scores["clusterer"]))]

    @property
    def title(self) -> str:
        return f"{self.dataset.label}: {self.view}".removesuffix(": ")

    @property
    def keys(self) -> dict[str, str]:
        """The columns that name this board in a CSV file."""
        return {"dataset": self.dataset.label, "truth": self.truth, "clusterer": self.clusterer}

    @property
    def replicates_vary(self) -> str:
        """What differs between its replicates, in words."""
        if self.dataset.simulator:
            return "the simulated slide and the method's seed"
        steps = []
        if self.dataset.corruption:
            steps.append("corruption")
        if self.task.random_step:
            steps.append(self.task.random_step)
        if steps:
            return f"the {' or '.join(steps)} and the method's seed, on one section"
        return "only the method's seed, on one section"


def method_statuses(runs: Any) -> Any:
    """Give each run's status, or "not started" where its dataset could not be made."""
    blameless = runs["hardware"].isna() & runs["status"].isin(["error", *LIMIT_STATUSES])
    return runs["status"].mask(blameless, "not started")


def make_leaderboards(results: StoredResults, rank_by: str = "") -> list[Leaderboard]:
    """Make each dataset's boards, starting with its headline truth and first clusterer."""
    planned = {run.id: run for run in results.manifest.plan.runs}
    by_dataset = _scores_by_dataset_and_truth(results.metrics)
    absent = absent_methods(list(planned.values()))
    boards = []
    table = results.runs[["dataset", "run_id"]].assign(status=method_statuses(results.runs))
    for label, rows in table.groupby("dataset", sort=False):
        runs = [planned[run_id] for run_id in rows["run_id"]]
        statuses = rows["status"].tolist()
        by_truth = by_dataset.get(label, {})
        for truth, clusterer in _views(runs, by_truth):
            entries = _unscored_entries(runs, statuses, results.interrupted)
            board = Leaderboard(runs[0].dataset, truth, clusterer, entries, rank_by)
            board.absent = absent.get(label, ())
            _add_scores(board, by_truth.get(truth, []), results)
            _rank(board)
            boards.append(board)
    return boards


class _Score(NamedTuple):
    """A row of the table of metrics. What was not measured is NaN."""

    dataset: str
    truth: str
    clusterer: str
    run_id: str
    method: str
    replicate: int
    metric: str
    value: float
    n_clusters: float


def _scores_by_dataset_and_truth(metrics: Any) -> dict[str, dict[str, list[_Score]]]:
    """Group the rows in one pass, which is much quicker than selecting each board's in pandas."""
    metrics = metrics.astype({"n_clusters": float})
    columns = [metrics[column].tolist() for column in _Score._fields]
    grouped: dict[str, dict[str, list[_Score]]] = {}
    for score in map(_Score, *columns):
        grouped.setdefault(score.dataset, {}).setdefault(score.truth, []).append(score)
    return grouped


def _views(runs: Sequence[Run], by_truth: dict[str, list[_Score]]) -> list[tuple[str, str]]:
    """List each truth and clusterer that gets a board. Without scores, there is one empty board."""
    views = []
    for truth, scores in by_truth.items():
        clusterers = _clusterers_of(runs) if any(score.clusterer for score in scores) else [""]
        views += [(truth, clusterer) for clusterer in clusterers]
    return views or [("", "")]


def _unscored_entries(
    runs: Sequence[Run], statuses: Sequence[str], interrupted: set[str]
) -> list[LeaderboardRow]:
    entries: dict[str, LeaderboardRow] = {}
    for run, status in zip(runs, statuses, strict=True):
        label = run.method.label
        entry = entries.setdefault(label, LeaderboardRow(label, run.method.control))
        entry.runs[run.replicate] = run
        entry.statuses[run.replicate] = status
        if run.id in interrupted or status == "projected":
            entry.interrupted += 1
    return list(entries.values())


def _add_scores(board: Leaderboard, scores: Sequence[_Score], results: StoredResults) -> None:
    entries = {entry.method: entry for entry in board.entries}
    for score in scores:
        if not board.shows(score.method, score.clusterer) or math.isnan(score.value):
            continue
        entry = entries[score.method]
        entry.scores.setdefault(score.metric, {})[score.replicate] = score.value
        variants = results.variant_scores.get(score.run_id)
        if variants:
            values = [each.get((score.truth, score.clusterer, score.metric)) for each in variants]
            entry.variants.setdefault(score.metric, {})[score.replicate] = values
        if not math.isnan(score.n_clusters):
            entry.clusters[score.replicate] = int(score.n_clusters)


def _clusterers_of(runs: Sequence[Run]) -> list[str]:
    """List the methods' own pipelines, and then each shared clusterer that differs from them.

    In a merged folder, one that some embeddings never went through would rank those last.
    """
    clustered = [run for run in runs if run.output != "labels"]
    common = common_clusterers(runs)
    own = [run.own_clusterer.identity for run in clustered if run.own_clusterer]
    is_own_common = all(run.own_clusterer for run in runs if run.output == "embedding")
    every = [each for run in clustered for each in run.clusterers]
    if common or (own and is_own_common):
        every = common
    shared = {each.label: each.identity for each in every}
    if not own or (common and not is_own_common):
        return list(shared) if shared else [OWN_LABELS]
    others = [label for label, identity in shared.items() if any(each != identity for each in own)]
    return [OWN_LABELS, *others]


def _rank(board: Leaderboard) -> None:
    """Give each method its share of unfinished runs and its rank, and put the best first."""
    metric = board.headline
    if metric is None:
        return
    merits = {}
    for entry in board.entries:
        estimate = entry.estimate(metric)
        tried = len(entry.runs) - entry.interrupted
        if tried:
            entry.unfinished = 1 - (estimate.count if estimate else 0) / tried
        if estimate:
            merits[entry.method] = Merit(metric.sign * estimate.mean, entry.unfinished)
    ranks = rank_methods(merits)
    for entry in board.entries:
        entry.rank = ranks.get(entry.method)
    board.entries = best_first(board.entries)
