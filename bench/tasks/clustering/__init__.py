"""Defines the clustering task, which scores embeddings and labels against true classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....methods.graphs import Space
from ...errors import InputError
from ...records.plan import DatasetSpec, MetricSpec, Run
from ...records.results import DatasetRecord
from ...records.truth import Truth
from ...scoring.groups import OWN_LABELS, SLIDES, ScoreGroup, prediction_files
from ...scoring.metrics import metrics_in
from ...scoring.scoring import Scoring
from ...scoring.task import Task
from ...study.harder import check_extra_clusters
from ...util.arrays import has_array, load_array
from .metrics import agreement, borders, continuity, marker_patterns, mixing
from .metrics.inputs import REFERENCE_PATCH_SIZE, LabelInputs, rows_by_value
from .stored_counts import StoredCounts

if TYPE_CHECKING:
    from anndata import AnnData

    from ....methods.numerics.arrays import Array, Matrix
    from ...readers import Section
    from ...reporting.analysis.findings import Findings
    from ...reporting.figures.canvas import Plot
    from ...reporting.task_report import DatasetDetail

MAX_CLASSES = 500


class ClusteringTask(Task):
    """The task of finding the classes of the true labels, such as domains or cell types."""

    name = "clustering"
    outputs = "embedding", "labels"
    metrics = metrics_in(agreement, borders, continuity, marker_patterns, mixing)
    inputs = (
        "predicted",
        "truth",
        "space",
        "neighbourhoods",
        "patches",
        "embedding",
        "counts",
        "genes",
        "markers",
    )
    features = (SLIDES,)
    needs_labels = True
    useless_output = "Useless labels"

    def check(
        self, dataset: DatasetSpec, section: Section | None, metrics: Sequence[MetricSpec]
    ) -> Iterable[str]:
        if section is None:
            return ()
        if not section.summary["labels"]:
            columns = section.summary["label_candidates"]
            candidates = ", ".join(columns) if columns else "it has none"
            raise InputError(
                f"clustering needs a label column of {dataset.path} as its truth: give --label "
                f"({candidates}), or --n-clusters to run without labels"
            )
        _require_classes(section.summary["labels"], dataset, section.adata.n_obs)
        return ()

    def gives_file_as_it_is(self, dataset: DatasetSpec) -> bool:
        return True

    def take_truths(self, adata: AnnData, dataset: DatasetSpec, seed: int) -> dict[str, Matrix]:
        if dataset.code or dataset.steps:  # whose labels may not have been known until now
            classes = {column: adata.obs[column].nunique() for column in adata.uns["truths"]}
            _require_classes(classes, dataset, adata.n_obs)
            check_extra_clusters(dataset, classes, adata.n_obs)
        # The headline truth is the one that methods are asked for.
        goals = adata.uns.get("simulation", {}).get("goals", {})
        adata.uns["truths"] = sorted(
            adata.uns["truths"], key=lambda truth: goals.get(truth) != dataset.goal
        )
        return {}

    def groups(self, run: Run, data: DatasetRecord, metrics: list[MetricSpec]) -> list[ScoreGroup]:
        metrics = [each for each in metrics if data.slides or SLIDES not in each.needs]
        if run.output == "labels":
            return [
                ScoreGroup(truth, None, OWN_LABELS, metrics, data.slides) for truth in data.classes
            ]
        clusterers = [(each.label, each) for each in run.clusterers]
        if run.own_clusterer:
            clusterers.insert(0, (OWN_LABELS, run.own_clusterer))
        return [
            ScoreGroup(truth, clusterer, label, metrics, data.slides)
            for truth in data.classes
            for label, clusterer in clusterers
        ]

    def score(self, scoring: Scoring, groups: Sequence[ScoreGroup]) -> None:
        stored = Truth.load(scoring.dataset)
        is_stored = scoring.run.prediction is not None
        space = Space(np.asarray(stored.coordinates, dtype=np.float64), stored.slides)
        noted = scoring.notes.get("patch_size")
        # A user's method can note anything under that name.
        patch_size = noted if type(noted) is int and noted > 0 else REFERENCE_PATCH_SIZE
        slides = rows_by_value(stored.slides) if scoring.data.slides else []
        # Truths and clusterers share their inputs, so that each is worked out once.
        inputs = LabelInputs(
            stored.labels[0],
            space,
            patch_size,
            may_lack_spots=is_stored,
            load_counts=cache(lambda: StoredCounts(scoring.dataset)[:]),
            genes=stored.genes,
        )
        for name, own in groupby(groups, key=lambda group: group.truth):
            truth = stored.labels[list(scoring.data.classes).index(name)]
            inputs = inputs.for_truth(truth, _embedding(scoring, name))
            for group in own:
                _score_group(scoring, group, inputs, slides)

    def details(self, findings: Findings) -> Iterable[DatasetDetail]:
        from .marker_tables import marker_details

        return marker_details(findings, self)

    def plots(self, findings: Findings) -> Iterable[Plot]:
        from .maps import map_plots

        return map_plots(findings, self)

    def truth_note(self, dataset: DatasetSpec, truth: str, headline: MetricSpec) -> str:
        if dataset.simulator not in ("twin", "copula"):  # stored results may have the second
            return ""
        return (
            "The simulation was fitted to these classes, which favours any method that made them."
        )

    def how_scored(self, datasets: Sequence[DatasetSpec], views: set[tuple[str, str]]) -> list[str]:
        if not any(dataset.has_slides for dataset in datasets):
            return []
        return ["The slides of a dataset were taken together, and ranked on their pooled spots."]


def _score_group(
    scoring: Scoring, group: ScoreGroup, inputs: LabelInputs, slides: Sequence[Array]
) -> None:
    labels = _labels(scoring, group, inputs)
    score = partial(inputs.score, predicted=labels)
    of_truth = scoring.shared(
        f"{group.truth} in patches of {inputs.patch_size}", inputs.score_truth
    )
    scoring.add(group, score, labels=labels, score_truth=of_truth)
    for name, rows in zip(group.slides, slides, strict=True):
        alone = inputs.of_rows(rows)
        score = partial(alone.score, predicted=labels[rows])
        scoring.add_slide(group, name, score, truth=alone.truth, labels=labels[rows])


def _prediction_file(scoring: Scoring, truth: str) -> Path:
    return scoring.here / prediction_files(scoring.run, scoring.data)[truth]


def _embedding(scoring: Scoring, truth: str) -> Array | None:
    """Load the run's embedding, unless it gave labels or came from a shared folder."""
    file = _prediction_file(scoring, truth)
    return load_array(file) if scoring.run.output == "embedding" and has_array(file) else None


def _labels(scoring: Scoring, group: ScoreGroup, inputs: LabelInputs) -> Array:
    """Load the method's own labels, or cluster its embedding."""
    embedding = inputs.all_embedding
    if not group.clusterer:
        return np.asarray(load_array(_prediction_file(scoring, group.truth)))
    if embedding is None:  # A shared folder keeps only the clusters, if any were found.
        kept = scoring.here / group.clusters_file
        return np.asarray(load_array(kept) if has_array(kept) else [-1] * scoring.data.n_spots)
    rows = np.flatnonzero(~np.isnan(embedding[:, 0]))  # a stored one may lack spots
    embed = partial(embedding.take, rows, axis=0)
    return np.asarray(scoring.clusters(group, embed, rows, inputs.all_labels[rows]))


def _require_classes(classes: dict[str, int], dataset: DatasetSpec, n_spots: int) -> None:
    most = min(MAX_CLASSES, n_spots // 2)
    source = dataset.path if dataset.path else dataset.label
    for column, count in classes.items():
        if not 2 <= count <= most:
            raise InputError(
                f"{column!r} in {source} has {count:,} class(es); a truth needs from 2 to {most}"
            )


TASK = ClusteringTask()
