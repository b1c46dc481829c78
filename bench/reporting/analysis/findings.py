"""Gather everything that the report and the terminal say, so that it is worked out once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ...ranking.ablations import (
    Family,
    ablations_among,
    families,
    with_ablations_below,
    without_ablations,
)
from ...ranking.collections import Collection, collect
from ...ranking.curves import Curve, curves_of, harder_levels
from ...ranking.leaderboards import Leaderboard, make_leaderboards
from ...ranking.selection import boards_that_count, headline_boards
from ...ranking.standings import overall
from ...ranking.statistics import Estimate
from ...records.plan import DatasetSpec, MethodSpec, MetricSpec, Run
from ...records.results import DatasetRecord
from ...results.tables import StoredResults
from ...scoring.metrics import of_truth
from ...scoring.registry import metrics_among, score_groups, task_named
from ..choices import Choices
from ..palette import Style, styles_of
from ..task_report import DatasetDetail, TaskReport
from .costs import MedianCost, cost_frame, median_costs
from .names import short_names, shortened, with_short_names


@dataclass(frozen=True)
class Findings:
    """A study's results with their rankings and costs, as the reader chose to see them."""

    results: StoredResults
    boards: list[Leaderboard]  # without the ablations
    costs: Any  # a row per run
    setups: dict[str, str]  # what each letter stands for
    against: str  # the label of the method that the user chose to compare the others with
    left_out: dict[str, MethodSpec]  # the study's methods that the user did not choose
    full_of: dict[str, str]  # each ablation's full method
    whole_boards: dict[tuple[str, ...], Leaderboard]  # with the ablations, by their `keys`
    stored_labels: dict[str, str]  # of the methods that are shown by a shorter one

    @classmethod
    def of(
        cls, results: StoredResults, choices: Choices | None = None, *, shorten: bool = True
    ) -> Self:
        """Apply the reader's choices to the results, and rank what is left.

        With `shorten`, users' methods go by their functions' names.
        """
        choices = choices or Choices()
        chosen = choices.applied_to(results)
        every = {run.method.label: run.method for run in results.manifest.plan.runs}
        names = short_names(every.values()) if shorten else {}
        labels = {label: shortened(label, names) for label in every}
        against = shortened(choices.subject(chosen), names)
        chosen = with_short_names(chosen, names)
        runs = chosen.manifest.plan.runs
        shown = {run.method.label for run in runs}
        # Without a truth, there is no score by which an ablation could differ.
        scored = (run.method for run in runs if not task_named(run.dataset.task).without_labels)
        full_of = ablations_among(scored, against)
        boards = make_leaderboards(chosen, choices.rank_by)
        costs, setups = cost_frame(chosen)
        return cls(
            results=chosen,
            boards=[without_ablations(board, full_of) for board in boards],
            costs=costs,
            setups=setups,
            against=against,
            left_out={
                labels[label]: method
                for label, method in every.items()
                if labels[label] not in shown
            },
            full_of=full_of,
            whole_boards={_key(board): with_ablations_below(board, full_of) for board in boards},
            stored_labels={short: label for label, short in labels.items() if short != label},
        )

    def with_ablations(self, board: Leaderboard) -> Leaderboard:
        """Give the same board with each ablation, unranked, under its full method."""
        return self.whole_boards[_key(board)]

    def whole(self, collection: Collection) -> Collection:
        """Give the same collection with its ablations."""
        return replace(collection, boards=[self.with_ablations(each) for each in collection.boards])

    def families(self, task: str) -> list[Family]:
        """List the task's methods that have ablations, with their comparisons."""
        return self._families[task]

    @cached_property
    def _families(self) -> dict[str, list[Family]]:
        return {
            task: families([self.whole(each) for each in self.counted(task)], self.full_of)
            for task in self.tasks
        }

    @cached_property
    def headline_boards(self) -> dict[str, Leaderboard]:
        """The board that stands for each dataset, by the dataset's label."""
        return headline_boards(self.boards)

    @cached_property
    def views(self) -> dict[tuple[str, str], list[Leaderboard]]:
        """The board of each clusterer, by dataset and truth."""
        views: dict[tuple[str, str], list[Leaderboard]] = {}
        for board in self.boards:
            views.setdefault((board.dataset.label, board.truth), []).append(board)
        return views

    def is_headline(self, board: Leaderboard) -> bool:
        return _key(self.headline_boards[board.dataset.label]) == _key(board)

    @property
    def datasets(self) -> list[DatasetSpec]:
        return [board.dataset for board in self.headline_boards.values()]

    @cached_property
    def tasks(self) -> dict[str, list[Leaderboard]]:
        """The headline boards of each task."""
        tasks: dict[str, list[Leaderboard]] = {}
        for board in self.headline_boards.values():
            tasks.setdefault(board.dataset.task, []).append(board)
        return tasks

    @cached_property
    def accounts(self) -> dict[str, TaskReport]:
        """The reports of the tasks that report for themselves, by the task's name."""
        found = {task: task_named(task).account(self) for task in self.tasks}
        return {task: account for task, account in found.items() if account}

    @cached_property
    def harder(self) -> set[str]:
        """The datasets that are harder levels of another. They make curves, and rank nothing."""
        return harder_levels(list(self.headline_boards.values()))

    def _mildest(self, boards: Iterable[Leaderboard]) -> list[Leaderboard]:
        return [board for board in boards if board.dataset.label not in self.harder]

    def curves(self, task: str) -> list[Curve]:
        """List the task's curves, starting with those of the headline boards."""
        return self._curves[task]

    @cached_property
    def _curves(self) -> dict[str, list[Curve]]:
        views = {
            task: [own, *self._other_boards[task].values()] for task, own in self.tasks.items()
        }
        return {
            task: [c for boards in own for c in curves_of(boards)] for task, own in views.items()
        }

    def robustness(self, task: str) -> list[list[Curve]]:
        """Group the headline curves that lead from ranked data to harder levels, by those data."""
        groups: dict[tuple[str, ...], list[Curve]] = {}
        for curve in self.curves(task):
            boards = curve.start.collection.boards
            start = tuple(board.dataset.label for board in boards)
            end = curve.ends[0].collection.boards[0].dataset.label
            if self.is_headline(boards[0]) and end in self.harder and start[0] not in self.harder:
                groups.setdefault(start, []).append(curve)
        return list(groups.values())

    @cached_property
    def details(self) -> list[DatasetDetail]:
        """The tasks' own tables of single datasets."""
        return [detail for task in self.tasks for detail in task_named(task).details(self)]

    def ranked(self, task: str) -> list[Leaderboard]:
        """List the boards that count in the task's overall ranking."""
        return boards_that_count(self._mildest(self.tasks[task]))

    @cached_property
    def collections(self) -> dict[str, list[Collection]]:
        """The collections of each task's headline boards, without the harder levels."""
        return {task: collect(self._mildest(own), self.against) for task, own in self.tasks.items()}

    def counted(self, task: str) -> list[Collection]:
        """List the collections that count in the task's overall ranking."""
        labels = {board.dataset.label for board in self.ranked(task)}
        return [each for each in self.collections[task] if each.boards[0].dataset.label in labels]

    @cached_property
    def other_views(self) -> dict[str, dict[str, list[Collection]]]:
        """The collections against other truths or through other clusterers, by task and view."""
        found: dict[str, dict[str, list[Collection]]] = {}
        for task, views in self._other_boards.items():
            every = {view: collect(self._mildest(own), self.against) for view, own in views.items()}
            found[task] = {view: collections for view, collections in every.items() if collections}
        return found

    @cached_property
    def _other_boards(self) -> dict[str, dict[str, list[Leaderboard]]]:
        views: dict[str, dict[str, list[Leaderboard]]] = {task: {} for task in self.tasks}
        for board in self.boards:
            if board.headline and not self.is_headline(board):
                views[board.dataset.task].setdefault(board.view, []).append(board)
        return views

    @cached_property
    def every_collection(self) -> list[Collection]:
        """The collections of every view, and then those of the harder levels."""
        others = (each for views in self.other_views.values() for each in views.values())
        found = [each for group in (*self.collections.values(), *others) for each in group]
        for task, headlines in self.tasks.items():
            for boards in (headlines, *self._other_boards[task].values()):
                harder = [board for board in boards if board.dataset.label in self.harder]
                found += collect(harder, self.against)
        return found

    def order(self, task: str) -> list[str]:
        """List the task's methods, best first, in the order that every figure shares."""
        return self._orders[task]

    def order_with_ablations(self, task: str) -> list[str]:
        """List the task's methods in the same order, each followed by its ablations."""
        place = {method: number for number, method in enumerate(self.order(task))}
        place |= {ablation: place.get(full, len(place)) for ablation, full in self.full_of.items()}
        return sorted(place, key=place.__getitem__)

    @cached_property
    def _orders(self) -> dict[str, list[str]]:
        return {task: self._order(task) for task in self.tasks}

    def _order(self, task: str) -> list[str]:
        ranked = [standing.method for standing in overall(self.counted(task))]
        planned = (entry.method for board in self.tasks[task] for entry in board.entries)
        return list(dict.fromkeys([*ranked, *planned]))

    @cached_property
    def methods(self) -> dict[str, MethodSpec]:
        return {run.method.label: run.method for run in self.results.manifest.plan.runs}

    @cached_property
    def scored_methods(self) -> set[str]:
        """The labels of the methods that have any score, without the ablations."""
        entries = (entry for board in self.boards for entry in board.entries)
        return {entry.method for entry in entries if any(entry.scores.values())}

    @cached_property
    def metrics(self) -> list[MetricSpec]:
        """The metrics that any run has a score of."""
        scored = {metric.name for board in self.boards for metric in board.metrics}
        return [m for m in metrics_among(self.results.manifest.plan.runs) if m.name in scored]

    @cached_property
    def styles(self) -> dict[str, Style]:
        return styles_of(self.methods.values())

    @cached_property
    def median_costs(self) -> dict[tuple[str, str], list[MedianCost]]:
        return median_costs(self.costs)

    @cached_property
    def slide_scores(self) -> dict[tuple[str, str, str], Any]:
        """The rows of `slides.csv`, by dataset, truth and metric."""
        return dict(list(self.results.slides.groupby(["dataset", "truth", "metric"], sort=False)))

    def classes(self, board: Leaderboard) -> int | None:
        """Count the classes of the board's truth."""
        return next((data.classes.get(board.truth) for data in self._data(board)), None)

    def name_of_truth(self, board: Leaderboard) -> str:
        """Name the truth whose own diagnostics stand beside the methods'."""
        return next(iter(next(self._data(board)).matrices), "labels")

    def _data(self, board: Leaderboard) -> Iterator[DatasetRecord]:
        records = (self.results.folder.record(run) for run in board.runs)
        return (record.data for record in records if record and record.data)

    def scores_of_truth(self, board: Leaderboard) -> dict[str, Estimate]:
        """Give the truth's own scores, on the metrics that do not look at the truth."""
        # The last run of a replicate is kept. A published rival may lack the newer metrics.
        finished = {
            replicate: run
            for entry in sorted(board.entries, key=lambda entry: len(entry.scores))
            for replicate, run in entry.runs.items()
            if entry.statuses[replicate] == "ok"
        }
        by_replicate = [self._stored_values(run, board.truth) for run in finished.values()]
        estimates = {}
        for metric in board.metrics:
            values = [each.get(of_truth(metric.key)) for each in by_replicate]
            defined = [value for value in values if value is not None]
            if defined:
                estimates[metric.name] = Estimate.of(defined)
        return estimates

    def _stored_values(self, run: Run, truth: str) -> dict[str, float | None]:
        record = self.results.folder.record(run)
        scores = self.results.folder.scores(run)
        values: dict[str, float | None] = {}
        if record and record.data and scores:
            for group in score_groups(run, record.data):
                if group.truth == truth:
                    values |= scores.groups[group.key].values
        return values


def _key(board: Leaderboard) -> tuple[str, ...]:
    return tuple(board.keys.values())
