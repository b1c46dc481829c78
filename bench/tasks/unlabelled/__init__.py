"""Define the task of clustering a section that has no labels."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....methods.graphs import Space
from ....methods.numerics.arrays import Matrix, is_counts
from ...errors import InputError
from ...readers import Section
from ...records.plan import DatasetSpec, MetricSpec, Run
from ...records.results import DatasetRecord
from ...records.truth import Truth
from ...scoring.groups import OWN_LABELS, ScoreGroup
from ...scoring.metrics import Metric, metrics_in
from ...scoring.scoring import Scoring
from ...scoring.task import Task
from ...scoring.thinning import split_molecules
from ...util.arrays import load_array
from ...util.hashing import derive_seed, digest
from . import metrics as own_metrics

if TYPE_CHECKING:
    from anndata import AnnData

    from ...reporting.analysis.findings import Findings
    from ...reporting.figures.canvas import Plot
    from ...reporting.task_report import TaskReport
    from ...results.tables import StoredResults

HELD_OUT = "held_out"
NO_TRUTH = "none"
HALVES = (1, 2)
FEWEST_SEEDS = 2


def half_of(dataset: DatasetSpec, half: int) -> DatasetSpec:
    """Describe one half of a section's molecules as a dataset.

    It has the whole's data seed, and so the same order of spots and the same split.
    """
    identity = {key: digest(getattr(dataset, key), half) for key in ("fingerprint", "series")}
    label = f"{dataset.label}, half {half}"
    return dataset.model_copy(update={"half": half, "label": label, **identity})


class Unlabelled(Task):
    """Cluster a section that has no labels, and say what can be known without them."""

    name = "unlabelled"
    outputs = "embedding", "labels"
    metrics = metrics_in(own_metrics)
    inputs = "predicted", "space", HELD_OUT
    without_labels = True
    useless_output = "Useless labels"

    def check(
        self, dataset: DatasetSpec, section: Section | None, metrics: Sequence[MetricSpec]
    ) -> Iterable[str]:
        assert section is not None
        assert dataset.n_clusters is not None
        for step in ("dropout", "gaussian_noise"):  # the halves would share what these do
            if step in dataset.corruption:
                raise InputError(f"{step} needs a truth, so not n_clusters")
        most = section.adata.n_obs // 2
        if dataset.n_clusters > most:
            raise InputError(
                f"{dataset.label} has {section.adata.n_obs:,} spots: at most {most} clusters"
            )
        ranking = [each.name for each in metrics if not each.diagnostic]
        if ranking:
            raise InputError(
                f"{ranking[0]} cannot rank methods without labels; declare it with diagnostic=True"
            )
        if all(HELD_OUT in each.inputs for each in metrics):
            raise InputError("metrics lists none for a whole section; add spatial_coherence")
        notes = []
        columns = ", ".join(section.summary["label_candidates"])
        if columns:
            notes.append(f"{dataset.name}: run without labels, though --label could name {columns}")
        if not is_counts(section.adata.X):
            notes.append(
                f"{dataset.name}: its values are not counts, so they are not split in half"
            )
        return notes

    def versions(self, dataset: DatasetSpec, section: Section | None) -> list[DatasetSpec]:
        if section is None or not is_counts(section.adata.X):
            return [dataset]
        return [dataset, *(half_of(dataset, half) for half in HALVES)]

    def is_worth_running(self, dataset: DatasetSpec, named: Sequence[MetricSpec]) -> bool:
        """The halves double a study's time, and only the held-out counts can make them rank."""
        ranks = own_metrics.held_out_bits.name in own_metrics.RANKING_SCORES[dataset.goal]
        return not dataset.half or ranks or any(HELD_OUT in each.inputs for each in named)

    def replicates(self, dataset: DatasetSpec, asked: int) -> Sequence[int]:
        """Give each half a seed of its own, as two experiments would have."""
        return [dataset.half - 1] if dataset.half else range(max(asked, FEWEST_SEEDS))

    def gives_file_as_it_is(self, dataset: DatasetSpec) -> bool:
        return not dataset.half

    def take_truths(self, adata: "AnnData", dataset: DatasetSpec, seed: int) -> dict[str, Matrix]:
        adata.uns["truths"] = []  # which a simulated file has unasked
        if not dataset.half:
            return {}
        first, second = split_molecules(adata.X, 0.5, derive_seed(seed, "halves"))
        given, held_out = (first, second) if dataset.half == 1 else (second, first)
        adata.X = given
        return {HELD_OUT: held_out}

    def complete_dataset(
        self,
        target: Path,
        record: DatasetRecord,
        truth: Truth,
        adata: "AnnData",
        matrices: Mapping[str, Matrix],
    ) -> None:
        codes = np.unique(truth.slides)
        if len(codes) > 1:
            record.slides = [str(name) for name in adata.obs["slide"].cat.categories[codes]]

    def groups(self, run: Run, data: DatasetRecord, metrics: list[MetricSpec]) -> list[ScoreGroup]:
        truth = HELD_OUT if data.matrices else NO_TRUTH
        metrics = [each for each in metrics if data.matrices or HELD_OUT not in each.inputs]
        if run.output == "labels":
            return [ScoreGroup(truth, None, OWN_LABELS, metrics)]
        if run.own_clusterer:
            return [ScoreGroup(truth, run.own_clusterer, OWN_LABELS, metrics)]
        return [ScoreGroup(truth, run.clusterers[0], run.clusterers[0].label, metrics)]

    def score(self, scoring: Scoring, groups: Sequence[ScoreGroup]) -> None:
        (group,) = groups
        stored = Truth.load(scoring.dataset)
        labels = load_array(scoring.here / "prediction")
        if group.clusterer:
            rows = np.flatnonzero(~np.isnan(labels[:, 0]))  # a stored one may lack spots
            labels = scoring.clusters(group, partial(labels.take, rows, axis=0), rows, None)
        inputs: dict[str, Any] = {
            "predicted": np.asarray(labels),
            "space": Space(np.asarray(stored.coordinates, dtype=np.float64), stored.slides),
        }
        if group.truth == HELD_OUT:
            inputs[HELD_OUT] = load_array(scoring.dataset / "truth" / HELD_OUT)
        scoring.add(group, partial(Metric.of, **inputs), labels=labels)

    def account(self, findings: "Findings") -> "TaskReport":
        from .account import account

        return account(findings)

    def plots(self, findings: "Findings") -> Iterable["Plot"]:
        from .maps import map_plots

        return map_plots(findings)

    def annotated(self, results: "StoredResults", dataset: str) -> "AnnData":
        from .comparison import annotated

        return annotated(results, dataset)

    def how_scored(self, datasets: Sequence[DatasetSpec], views: set[tuple[str, str]]) -> list[str]:
        asked = dict.fromkeys(f"{each.n_clusters} clusters ({each.goal})" for each in datasets)
        sentences = [
            f"Sections without labels were clustered into {' or '.join(asked)}; that number, "
            "the user's, stood for the true one. Stability and agreement are adjusted Rand "
            "indices between runs. The consensus is k-means on the indicators of the methods' "
            "clusters, without the controls. Markers were ordered by Welch's t on log-normalised "
            "counts, and not tested."
        ]
        if any(each.half for each in datasets):
            sentences.append(
                "Each method also ran on two halves of the molecules, split by binomial thinning."
            )
        return sentences


TASK = Unlabelled()
