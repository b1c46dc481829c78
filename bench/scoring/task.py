"""Defines `Task`, which holds all that differs between tasks. The harness knows no more of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..records.plan import DatasetSpec, MetricSpec, Run
from ..records.results import DatasetRecord
from ..records.truth import Truth
from ..util.arrays import load_array
from .groups import ScoreGroup
from .metrics import Metric
from .scoring import Scoring

if TYPE_CHECKING:
    from anndata import AnnData
    from pydantic import BaseModel

    from ...methods.numerics.arrays import Matrix
    from ..readers import Section
    from ..reporting.analysis.findings import Findings
    from ..reporting.figures.canvas import Plot
    from ..reporting.task_report import DatasetDetail, TaskReport
    from ..results.tables import StoredResults


class Task:
    """The base of every task. By default it scores an output as it is against each true matrix.

    A subclass sets `name`, `outputs` and `metrics`, and overrides the functions that it needs.
    """

    name: str
    outputs: Sequence[str]  # the kinds that it can score, the preferred one first
    metrics: Sequence[Metric]  # the first that a dataset has is its headline metric
    inputs: Sequence[str] = ("predicted", "truth")  # what its metrics can name
    features: Sequence[str] = ()  # what they can ask a dataset to have, as `needs`
    kinds_of_truth: Sequence[str] = ()  # what they can be limited to, as `truths`
    # Dense layers that a simulator may leave in `uns["deferred"]`. As truths they go straight to
    # disk, and `complete_dataset` can read them only by slices of rows.
    deferred_layers: Sequence[str] = ()
    needs_labels = False  # whether labels are its truth
    # Whether it is for real sections that give `n_clusters`. No truth can judge a clusterer there,
    # so an embedding goes through one only.
    without_labels = False
    ranks_by_false_signal = True  # whether that may rank where a dataset has no other score
    random_step = ""  # by which it makes a real section differ between replicates
    useless_output = "A useless output"  # which can win a diagnostic, as the report says

    def simulator_defaults(self, settings: BaseModel) -> dict[str, Any]:
        """Return what it prefers to a simulator's own defaults, given the study's `settings`."""
        return {}

    def check(
        self, dataset: DatasetSpec, section: Section | None, metrics: Sequence[MetricSpec]
    ) -> Iterable[str]:
        """Raise `InputError` if a dataset cannot be scored, or return notes on it.

        Parameters
        ----------
        dataset
            The dataset, before anything has run.
        section
            Its data as they were read, or None if it is simulated.
        metrics
            The study's metrics of this task.
        """
        return ()

    def versions(self, dataset: DatasetSpec, section: Section | None) -> list[DatasetSpec]:
        """Return the datasets to run on for one of a study's, each with its own fingerprint.

        Parameters
        ----------
        dataset, section
            As for `check`.
        """
        return [dataset]

    def is_worth_running(self, dataset: DatasetSpec, named: Sequence[MetricSpec]) -> bool:
        """Say whether one of `versions` feeds a score that ranks, or that the user asked for.

        Parameters
        ----------
        dataset
            The version.
        named
            The metrics that the study or the command named, without those that came by default.
        """
        return True

    def replicates(self, dataset: DatasetSpec, asked: int) -> Sequence[int]:
        """Return the numbers of the replicates to plan, from which their seeds derive.

        Parameters
        ----------
        dataset
            One of those that `versions` gave.
        asked
            The study's number of replicates.
        """
        return range(asked)

    def gives_file_as_it_is(self, dataset: DatasetSpec) -> bool:
        """Tell whether methods get a section's own counts, as those that were run elsewhere did."""
        return False

    def take_truths(self, adata: AnnData, dataset: DatasetSpec, seed: int) -> dict[str, Matrix]:
        """Take the truths out of `adata`, and return them by name, the headline one first.

        Each is a matrix with a row for each spot, or a vector with a value for each gene.

        Parameters
        ----------
        adata
            The whole dataset. What is left in its `X` is what methods get.
        dataset
            Its spec.
        seed
            The replicate's seed for the data.
        """
        return {}

    def complete_dataset(
        self,
        target: Path,
        record: DatasetRecord,
        truth: Truth,
        adata: AnnData,
        matrices: Mapping[str, Matrix],
    ) -> None:
        """Store what the scores of all methods share.

        Parameters
        ----------
        target
            The dataset's folder.
        record
            The dataset's record, to add to.
        truth
            Its labels and coordinates, in the stored order.
        adata
            The dataset in its first order, without its `X`.
        matrices
            The truths and the "input", in the stored order.
        """

    def groups(self, run: Run, data: DatasetRecord, metrics: list[MetricSpec]) -> list[ScoreGroup]:
        """Return the groups of scores that a run is owed.

        Parameters
        ----------
        run, data
            The run, and the record of its dataset.
        metrics
            The study's metrics of this task.
        """
        return [ScoreGroup(truth, None, "", metrics) for truth in data.matrices]

    def score(self, scoring: Scoring, groups: Sequence[ScoreGroup]) -> None:
        """Take a run's missing scores.

        Parameters
        ----------
        scoring
            The run with its folders. Its `add` takes the scores of one group.
        groups
            Those of `groups` that are not yet complete.
        """
        predicted = load_array(scoring.here / "prediction")
        for group in groups:
            truth = load_array(scoring.dataset / "truth" / group.truth)
            scoring.add(group, partial(Metric.of, predicted=predicted, truth=truth))

    def plots(self, findings: Findings) -> Iterable[Plot]:
        """Return the report's figures of single replicates, such as maps, from its `findings`."""
        return ()

    def details(self, findings: Findings) -> Iterable[DatasetDetail]:
        """Return the tables that the page has under single datasets, such as those of markers."""
        return ()

    def account(self, findings: Findings) -> TaskReport | None:
        """Return what the report has in place of leaderboards, if there is no truth to rank by."""
        return None

    def annotated(self, results: StoredResults, dataset: str) -> AnnData:
        """Return an unlabelled dataset of these results as AnnData, with its consensus."""
        raise NotImplementedError

    def ranked_together(self, datasets: Sequence[DatasetSpec]) -> Sequence[DatasetSpec]:
        """Return those of a study's datasets that count in its overall ranking."""
        return datasets

    def truth_note(self, dataset: DatasetSpec, truth: str, headline: MetricSpec) -> str:
        """Return what a reader must know before ranking by `headline` against this truth."""
        return ""

    def how_scored(self, datasets: Sequence[DatasetSpec], views: set[tuple[str, str]]) -> list[str]:
        """Return sentences for the methods paragraph. `views` has each truth and clusterer."""
        return []
