"""Which scores a run is owed."""

from dataclasses import dataclass

from ..hashing import digest
from ..results.records import DatasetRecord, Scores
from ..study.specs import ClustererSpec, Run
from .metrics import METRICS

OWN_LABELS = "own"  # in the `clusterer` column, for a method that labels the spots itself


@dataclass(frozen=True)
class ScoreGroup:
    """The metrics against one truth, through one clusterer if the output is an embedding."""

    truth: str
    clusterer: ClustererSpec | None
    clusterer_label: str
    metrics: list[str]

    @property
    def key(self) -> str:
        return digest(self.truth, self.clusterer and self.clusterer.model_dump(exclude={"label"}))

    @property
    def clusters_file(self) -> str:
        return f"clusters-{self.key}"

    def is_complete(self, scores: Scores | None) -> bool:
        scored = scores.groups.get(self.key) if scores else None
        return scored is not None and set(self.metrics) <= set(scored.values)


def score_groups(run: Run, data: DatasetRecord) -> list[ScoreGroup]:
    if run.output == "expression":
        return [
            ScoreGroup(truth, None, "", [m for m in run.metrics if truth in METRICS[m].truths])
            for truth in data.matrices
        ]
    if run.output == "labels":
        return [ScoreGroup(truth, None, OWN_LABELS, run.metrics) for truth in data.classes]
    return [
        ScoreGroup(truth, clusterer, clusterer.label, run.metrics)
        for truth in data.classes
        for clusterer in run.clusterers
    ]
