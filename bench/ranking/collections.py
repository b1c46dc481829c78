"""Rank the methods over the sections of one collection and goal, and compare them in pairs.

Seeds are averaged within a section, and sections within a donor. Only what is left is evidence.

A tuned method gets a stricter test, because each donor helps to choose settings for the others.
With n independent results, the variance is multiplied by 1 + n / (n - 1). Its p-value is also at
least that of its best variant times the number of variants.
"""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median
from typing import Any

import pandas as pd

from ..records.plan import DatasetSpec, MetricSpec
from ..study.groups import marks_of, units_of
from ..study.sweeps import as_text, with_settings
from .leaderboards import Leaderboard, LeaderboardRow
from .order import Merit, best_first, rank_methods
from .statistics import MIN_REPLICATES, ROUNDING, SIGNIFICANCE, Estimate, holm

MEAN = "Mean"
LOOSE_SECTIONS = "sections"  # the name of those that belong to no collection


@dataclass(frozen=True)
class Sample:
    """A section with its seeds averaged, or one replicate of a simulation."""

    name: str
    unit: int  # samples that share it are not independent
    scores: dict[str, float]  # by method


@dataclass(frozen=True)
class Placing:
    """One method's rank and mean score in a collection."""

    method: str
    control: bool
    rank: int | None
    estimate: Estimate | None  # over units
    values: list[float]  # of the samples on which it has a score
    unfinished: float  # the share of its runs that have no score
    interrupted: bool  # the machine cut some of its runs short
    judged: bool  # False if that was all of them, or if it is a control for only some sections

    @property
    def is_complete(self) -> bool:
        return self.judged and not (self.unfinished or self.interrupted)

    @property
    def median(self) -> float | None:
        return median(self.values) if self.values else None


@dataclass(frozen=True)
class Difference:
    """The first method's score less the second's, on the samples where both have one."""

    first: str
    second: str
    estimate: Estimate  # over units
    wins: int  # of the first, in samples
    losses: int
    ties: int
    p: float | None
    adjusted_p: float | None

    def is_significant(self, level: float = SIGNIFICANCE) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < level


@dataclass(frozen=True)
class Collection:
    """Leaderboards whose scores can be averaged.

    A simulated dataset is a collection too, of its replicates.
    """

    name: str
    boards: list[Leaderboard]
    against: str = ""  # the method that the user chose to compare the others with
    is_mean: bool = False  # it stands beside its own sections

    @property
    def metric(self) -> MetricSpec:
        assert self.boards[0].headline is not None
        return self.boards[0].headline

    @property
    def is_simulated(self) -> bool:
        return bool(self.boards[0].dataset.simulator)

    @property
    def goal(self) -> str:
        return _goal(self.boards[0])

    @property
    def view(self) -> str:
        views = {board.view for board in self.boards}
        return min(views) if len(views) == 1 else "each section's first truth"

    @property
    def title(self) -> str:
        return f"{self.name}: {self.view}"

    @cached_property
    def keys(self) -> dict[str, str]:
        """The columns that name it in a CSV file."""
        keys = {"dataset": self.name}
        for column in ("truth", "clusterer"):
            keys[column] = "; ".join(dict.fromkeys(board.keys[column] for board in self.boards))
        return keys

    @property
    def heading(self) -> str:
        """Its name over a column, with the number of its sections."""
        if len(self.boards) > 1 and not self.is_mean:
            return f"{self.name} ({len(self.boards)})"
        return self.name

    @property
    def sections(self) -> list["Collection"]:
        """Each section as a collection, named without the words that all start with."""
        names = [board.dataset.name for board in self.boards]
        # A hyphen that follows no letter or digit is a minus sign.
        shared = re.match(r".*[^\W_]-", os.path.commonprefix(names))  # noqa: RUF071
        start = shared.end() if shared and len(names) > 1 else 0
        return [
            replace(self, name=name[start:] or name, boards=[board])
            for name, board in zip(names, self.boards, strict=True)
        ]

    @cached_property
    def samples(self) -> list[Sample]:
        """The methods' headline scores on each section, or on each simulated replicate."""
        samples = []
        units = units_of([board.dataset for board in self.boards])
        for board, unit in zip(self.boards, units, strict=True):
            scores = {each.method: each.scores.get(self.metric.name, {}) for each in board.entries}
            if self.is_simulated:
                names = {run.replicate: run.unit for run in board.runs}
                for replicate, name in sorted(names.items()):
                    values = {m: own[replicate] for m, own in scores.items() if replicate in own}
                    samples.append(Sample(name, replicate, values))
            else:
                means = {method: fmean(own.values()) for method, own in scores.items() if own}
                samples.append(Sample(board.dataset.label, unit, means))
        return samples

    @cached_property
    def units(self) -> set[int]:
        """Its independent pieces of evidence: donors, sections or replicates."""
        return {sample.unit for sample in self.samples}

    @property
    def can_be_tested(self) -> bool:
        return len(self.units) >= MIN_REPLICATES

    @cached_property
    def tuned(self) -> set[str]:
        """The methods whose settings were chosen by tuning."""
        return {
            run.method.label for board in self.boards for run in board.runs if run.method.tuning
        }

    @cached_property
    def placings(self) -> list[Placing]:
        """Each method's rank and mean score, with the best first."""
        controls = {entry.method: entry.control for b in self.boards for entry in b.entries}
        placings = [self._placing(method, control) for method, control in controls.items()]
        merits = {
            each.method: Merit(self.metric.sign * each.estimate.mean, each.unfinished)
            for each in placings
            if each.estimate and each.judged
        }
        ranks = rank_methods(merits)
        return best_first(replace(each, rank=ranks.get(each.method)) for each in placings)

    @property
    def subject(self) -> Placing:
        """The method that is compared with each of the others."""
        chosen = (each for each in self.placings if each.method == self.against and each.estimate)
        return next(chosen, self.placings[0])

    @cached_property
    def differences(self) -> list[Difference]:
        """The tested pairs of methods.

        If the data chose the leader, those are all pairs. Otherwise each has the user's choice.
        """
        methods = [each.method for each in self.placings if each.estimate]
        pairs = list(itertools.combinations(methods, 2))
        if self.against in methods:
            pairs = [(self.against, other) for other in methods if other != self.against]
        differences = [self._difference(first, second) for first, second in pairs]
        found = [each for each in differences if each is not None]
        adjusted = holm([each.p for each in found])
        return [replace(each, adjusted_p=p) for each, p in zip(found, adjusted, strict=True)]

    @property
    def leads(self) -> list[Difference]:
        """The subject's differences from each of the other methods."""
        subject = self.subject.method
        return [each for each in self.differences if each.first == subject]

    def scored_on(self, method: str) -> list[str]:
        """List the datasets on which the method has a score."""
        return [
            board.dataset.label
            for board in self.boards
            for entry in board.entries
            if entry.method == method and entry.rank
        ]

    def entries_of(self, method: str) -> list[LeaderboardRow]:
        """List the method's rows on the boards that it was planned for."""
        return [each for board in self.boards for each in board.entries if each.method == method]

    def _placing(self, method: str, control: bool) -> Placing:
        entries = self.entries_of(method)
        absent = len(self.boards) - len(entries)
        values = [
            (each.unit, each.scores[method]) for each in self.samples if method in each.scores
        ]
        was_tried = any(entry.interrupted < len(entry.runs) for entry in entries)
        is_partial_control = control and absent > 0 and self._has_a_method_throughout
        return Placing(
            method=method,
            control=control,
            rank=None,
            estimate=_over_units(values) if values else None,
            values=[value for _, value in values],
            unfinished=(absent + sum(entry.unfinished for entry in entries)) / len(self.boards),
            interrupted=any(entry.interrupted for entry in entries),
            judged=was_tried and not is_partial_control,
        )

    @cached_property
    def _has_a_method_throughout(self) -> bool:
        """Whether some method with a score was planned for every section."""
        ranked = ({entry.method for entry in board.entries if entry.rank} for board in self.boards)
        planned = ({entry.method for entry in board.entries} for board in self.boards)
        return bool(set.union(*ranked) & set.intersection(*planned))

    def _difference(self, first: str, second: str) -> Difference | None:
        values = self._paired(first, second)
        if not values:
            return None
        gains = [self.metric.sign * value for _, value in values]
        wins = sum(gain > ROUNDING for gain in gains)
        losses = sum(gain < -ROUNDING for gain in gains)
        ties = len(gains) - wins - losses
        estimate = _over_units(values)
        is_tuned = first in self.tuned or second in self.tuned
        if is_tuned:
            estimate = estimate.cross_validated()
        p = estimate.p_value
        if is_tuned and p:
            p = max(p, self._p_of_best_variants(first, second, estimate))
        return Difference(first, second, estimate, wins, losses, ties, p, None)

    def _p_of_best_variants(self, first: str, second: str, held_out: Estimate) -> float:
        """Test the best variants, corrected for their number. That bounds false winners exactly."""
        fixed, tried = self._with_best_variants
        values = fixed._paired(first, second)
        if not values:
            return 1.0
        estimate = _over_units(values)
        if estimate.error is None or estimate.mean * held_out.mean <= 0:
            return 1.0
        p = 0.0 if estimate.p_value is None else estimate.p_value  # None: the same gap throughout
        return min(1.0, p * tried.get(first, 1) * tried.get(second, 1))

    @cached_property
    def _with_best_variants(self) -> tuple["Collection", dict[str, int]]:
        """A copy with each tuned method's best variant throughout, and how many each one has."""
        metric = self.metric.name
        best: dict[str, int] = {}
        tried: dict[str, int] = {}
        for method in self.tuned:
            entries = self.entries_of(method)
            rows = [row for entry in entries for row in entry.variants.get(metric, {}).values()]
            if rows:
                gains = self.metric.sign * pd.DataFrame(rows, dtype=float).mean()
                best[method] = int(gains.idxmax())
                tried[method] = len(gains)

        def with_best(entry: LeaderboardRow) -> LeaderboardRow:
            if entry.method not in best:
                return entry
            scores = {}
            for replicate, variants in entry.variants.get(metric, {}).items():
                value = variants[best[entry.method]]
                if value is not None:
                    scores[replicate] = value
            return replace(entry, scores=entry.scores | {metric: scores})

        boards = [
            replace(board, entries=[with_best(entry) for entry in board.entries])
            for board in self.boards
        ]
        return replace(self, boards=boards), tried

    def _paired(self, first: str, second: str) -> list[tuple[int, float]]:
        """Give the unit and the difference of each sample on which both methods have a score."""
        return [
            (sample.unit, sample.scores[first] - sample.scores[second])
            for sample in self.samples
            if first in sample.scores and second in sample.scores
        ]


def _over_units(values: Iterable[tuple[int, float]]) -> Estimate:
    """Average the values within each unit, and estimate the mean of those averages."""
    units: dict[int, list[float]] = {}
    for unit, value in values:
        units.setdefault(unit, []).append(value)
    return Estimate.of(map(fmean, units.values()))


def _goal(board: Leaderboard) -> str:
    return board.dataset.goal if board.task.needs_labels else ""


def collect(boards: Sequence[Leaderboard], against: str = "") -> list[Collection]:
    """Group boards, one of each dataset, into collections.

    A section that comes again starts another collection, so that it never counts twice in one.
    """
    groups: dict[tuple[object, int], list[Leaderboard]] = {}
    times_seen: Counter[tuple[object, object]] = Counter()
    for board in boards:
        if board.headline is None or board.absent:
            continue
        dataset = board.dataset
        source = dataset.label if dataset.simulator else dataset.collection
        kind = source, dataset.task, _goal(board), board.headline, as_text(_condition(dataset))
        marks = [dataset.name, *marks_of(dataset)]
        occurrence = 1 + max(times_seen[kind, mark] for mark in marks)
        for mark in marks:
            times_seen[kind, mark] = occurrence
        groups.setdefault((kind, occurrence), []).append(board)
    collections = [Collection(_name(members), members, against) for members in groups.values()]
    collections = _told_apart(collections, lambda each: each.goal)
    collections = _told_apart(collections, lambda each: f"by {each.metric.title}")
    return _told_apart(collections, lambda each: each.boards[0].dataset.label)


def _told_apart(
    collections: Sequence[Collection], detail_of: Callable[[Collection], str]
) -> list[Collection]:
    """Add a detail to the names of namesakes that differ in it."""
    details: dict[str, set[str]] = {}
    for each in collections:
        details.setdefault(each.name, set()).add(detail_of(each))
    return [
        replace(each, name=f"{each.name}, {detail_of(each)}")
        if len(details[each.name]) > 1
        else each
        for each in collections
    ]


def columns_of(collections: Sequence[Collection], most: int) -> list[Collection]:
    """Choose the columns of a table of methods. A lone collection shows its sections."""
    if len(collections) == 1 and 1 < len(collections[0].boards) < most:
        sections = collections[0].sections
        name = f"{MEAN} of all" if any(each.name == MEAN for each in sections) else MEAN
        return [*sections, replace(collections[0], name=name, is_mean=True)]
    return list(collections)


def _condition(dataset: DatasetSpec) -> dict[str, Any]:
    """Give the settings that must be equal for sections to be averaged."""
    return dataset.steps | dataset.swept


def _name(boards: Sequence[Leaderboard]) -> str:
    dataset = boards[0].dataset
    if len(boards) == 1:
        return dataset.label
    return with_settings(dataset.collection or LOOSE_SECTIONS, _condition(dataset))
