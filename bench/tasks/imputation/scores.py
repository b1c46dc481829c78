"""Scores imputed expression, in one pass over the prediction and the true matrices."""

from collections.abc import Sequence
from functools import cache

from ....methods.numerics.allocator import return_freed_memory
from ...scoring.groups import ScoreGroup
from ...scoring.scoring import Score, Scoring
from .metrics.inputs import ExpressionInputs
from .metrics.one_pass import OnePass


def score_expression(scoring: Scoring, groups: Sequence[ScoreGroup]) -> None:
    """Take the scores that these groups lack."""
    return_freed_memory()  # which also lets each block reuse the memory of the last
    data = scoring.data
    against = [each.truth if each.truth in data.matrices else data.matrices[0] for each in groups]
    prediction = scoring.here / "prediction"
    scale = scoring.run.method.scale or "counts"
    sums = OnePass(scoring.dataset, data, prediction, scale, list(dict.fromkeys(against)))
    of_truth = _score_of_true_matrix(scoring)
    for group, matrix in zip(groups, against, strict=True):
        clusters = None
        if group.clusterer:
            rows = sums.labelled_sample
            truth = sums.sample_labels
            clusters = scoring.clusters(group, lambda: sums.components, rows, truth)[rows]
        score = ExpressionInputs(sums, matrix, clusters).score
        scoring.add(
            group, score, labels=clusters, score_truth=None if group.clusterer else of_truth
        )


def _score_of_true_matrix(scoring: Scoring) -> Score | None:
    """Return what scores the headline truth itself, unless that is only held-out molecules."""
    matrix = scoring.data.matrices[0]
    if matrix == "held_out":
        return None

    @cache
    def inputs() -> ExpressionInputs:
        source = scoring.dataset / "truth" / matrix
        return ExpressionInputs(
            OnePass(scoring.dataset, scoring.data, source, "counts", []), matrix
        )

    return scoring.shared(matrix, lambda metric: inputs().score(metric))
