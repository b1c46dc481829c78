"""Offers a task the steps of scoring that all tasks share, such as clustering an embedding."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...methods.graphs import Space
from ...methods.numerics.no_fit import NoFit
from ...methods.progress import stage
from ..records.plan import MetricSpec, Run
from ..records.results import DatasetRecord, Scored, Scores, SlideScores
from ..records.storage import read_record, write_record
from ..records.truth import Truth
from ..util.arrays import has_array, load_array, save_array
from ..worker.blame import message_of, status_of
from ..worker.loading import seed_globals
from .clusterers import CLUSTERERS, Clusterer, Clustering
from .groups import ScoreGroup
from .metrics import Metric, of_truth
from .pipeline import clustered
from .users_code import freshly_loaded

Score = Callable[[Metric], float | None]  # calls a metric on its inputs
# Raise this, and no metric's version, if only predictions that lack spots get other scores.
MISSING_SPOTS_VERSION = 2


@dataclass(frozen=True)
class Scoring:
    """One run whose scores are being taken, which a task's `score` adds to."""

    run: Run
    data: DatasetRecord
    dataset: Path  # the dataset's folder
    here: Path  # the run's folder
    notes: Mapping[str, Any]  # the method's
    scores: Scores
    metrics: Mapping[str, Metric]  # the task's own, by name
    command: str  # the same for all runs that may share their work; empty if none may

    def owed(self, group: ScoreGroup) -> list[MetricSpec]:
        """Return the group's metrics that have no stored value yet."""
        return [each for each in group.metrics if each.key not in self._scored(group).values]

    def value(self, metric: MetricSpec, score: Score, where: str = "") -> float | None:
        """Take one metric. If it is a user's and fails, note the failure and return None."""
        seed_globals(self.run.seed)  # so that no score depends on which were taken before it
        if metric.code is None:
            return score(self.metrics[metric.name])
        subject = f"the metric {metric.name}"
        with self._failing_alone(subject, where), freshly_loaded(metric.code, Metric) as loaded:
            return score(replace(loaded, spec=metric))
        return None

    def add(
        self,
        group: ScoreGroup,
        score: Score,
        *,
        labels: Any = None,
        score_truth: Score | None = None,
    ) -> None:
        """Take the scores that the group lacks. `labels` are those that were found, if any."""
        scored = self._scored(group)
        self._note_versions(group)
        if self._lacks_clusters(group):
            scored.values |= dict.fromkeys(metric.key for metric in group.metrics)
        elif labels is not None:
            scored.n_clusters = _count(labels)
        for metric in self.owed(group):
            scored.values[metric.key] = self.value(metric, score)
            own = self.value(metric, score_truth) if metric.ignores_truth and score_truth else None
            if own is not None:
                scored.values[of_truth(metric.key)] = own

    def shared(self, subject: str, score: Score) -> Score:
        """Wrap `score` so that the first run of a command stores its values for the others.

        `subject` must name all that they depend on, other than the dataset and the metric.
        """
        # A step that has users' code may not read what another wrote.
        if self.run.scoring_code or not self.command:
            return score
        file = self.dataset / "scores-of-truth.json"

        def stored_or_new(metric: Metric) -> float | None:
            stored = read_record(file, Scores) or Scores()
            known = stored.groups.get(self.command, Scored())
            key = f"{subject}, {metric.spec.key}"
            if key not in known.values:
                known.values[key] = score(metric)
                write_record(file, Scores(groups={self.command: known}))
            return known.values[key]

        return stored_or_new

    def add_slide(
        self, group: ScoreGroup, name: str, score: Score, *, truth: Any, labels: Any
    ) -> None:
        """Take the scores that one slide lacks. `truth` is that of its labelled spots."""
        counts = SlideScores(
            n_labelled=len(truth),
            n_classes=len(np.unique(truth)),
            n_clusters=_count(labels),
        )
        scored = self._scored(group).slides.setdefault(name, counts)
        # Against a single class, one cluster would be perfect.
        is_defined = counts.n_classes > 1 and not self._lacks_clusters(group)
        for metric in (each for each in group.slide_metrics if each.key not in scored.values):
            where = f" on slide {name} alone"
            scored.values[metric.key] = self.value(metric, score, where) if is_defined else None

    def clusters(self, group: ScoreGroup, embed: Callable[[], Any], rows: Any, truth: Any) -> Any:
        """Cluster `rows`, which are all that `embed` gives. The other spots get -1."""
        file = self.here / group.clusters_file
        if self._scored(group).values and has_array(file):
            return np.asarray(load_array(file))
        file.with_suffix(".npy").unlink(missing_ok=True)
        labels = np.full(self.data.n_spots, -1, np.int32)
        found = self._clustering(group, np.array(embed()), rows, truth)
        if found:
            labels[rows] = found.labels
            self._scored(group).resolution = found.resolution
            save_array(file, labels)
        return labels

    def _clustering(
        self, group: ScoreGroup, embedding: Any, rows: Any, truth: Any
    ) -> Clustering | None:
        spec = group.clusterer
        assert spec is not None

        def through(clusterer: Clusterer) -> Clustering:
            count = self.run.dataset.n_clusters or self.data.classes[group.truth]
            if clusterer.count_classes and truth is not None:
                count = clusterer.count_classes(truth.copy())
            if self.run.dataset.extra_clusters:
                # A clusterer that overlooks tiny classes may have counted fewer than there are.
                count = max(count + self.run.dataset.extra_clusters, 2)
            seed = self.run.seed
            seed_globals(seed)
            stored = Truth.load(self.dataset)
            space = Space(np.asarray(stored.coordinates, dtype=np.float64), stored.slides)[rows]
            with stage(group.key):
                return clustered(clusterer, spec, embedding, space, n_clusters=count, seed=seed)

        # Constant expression is one cluster. A clusterer would only split it by the rows' order.
        if self.run.output != "embedding" and not embedding.any():
            return Clustering(0)
        if spec.code is None:
            try:
                return through(CLUSTERERS[spec.name])
            except NoFit as reason:
                self._scored(group).no_fit = str(reason)
                return None
        subject = f"the clusterer {spec.label}"
        with self._failing_alone(subject), freshly_loaded(spec.code, Clusterer) as loaded:
            return through(loaded)
        return None

    def _note_versions(self, group: ScoreGroup) -> None:
        """Store what the group's scores mean, by which they are merged with other folders'."""
        self.scores.missing_spots_version = MISSING_SPOTS_VERSION
        for metric in self.owed(group):
            if not metric.code:
                self.scores.metric_versions[metric.name] = metric.version
        if group.clusterer and not group.clusterer.code:
            name = group.clusterer.name
            self.scores.clusterer_versions[name] = CLUSTERERS[name].version

    def _lacks_clusters(self, group: ScoreGroup) -> bool:
        return bool(group.clusterer) and not has_array(self.here / group.clusters_file)

    def _scored(self, group: ScoreGroup) -> Scored:
        return self.scores.groups.setdefault(group.key, Scored())

    @contextmanager
    def _failing_alone(self, subject: str, where: str = "") -> Iterator[None]:
        """Note the failure of a metric or clusterer, which empties its scores but fails no run."""
        try:
            yield
        except Exception as error:
            if status_of(error) == "interrupted":
                raise
            traceback.print_exc()
            self.scores.failures.setdefault(
                subject, f"{subject} failed{where}: {message_of(error)}"
            )


def _count(labels: Any) -> int:
    return len(np.unique(labels[labels >= 0]))
