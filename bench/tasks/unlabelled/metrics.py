"""Score one run's clusters without labels. Only `advice` decides whether a score ranks."""

import math
from functools import partial

from ....methods.graphs import Space
from ....methods.numerics.arrays import Array, Matrix
from ...scoring.metrics import metric
from ...study.question import coherence
from .held_out import bits_gained

# For each goal, the scores that may rank, in order of preference. This is the conclusion of the
# trial in results/unlabelled, and a test holds it to that trial's figures.
RANKING_SCORES = {"domains": ["agreement"], "cell-types": ["held_out_bits", "agreement"]}

label_free = partial(metric, task="unlabelled", better="higher", diagnostic=True)


@label_free(title="Held-out bits", range=(-math.inf, math.inf), source="defined by TissueBench")
def held_out_bits(*, predicted: Array, held_out: Matrix) -> float | None:
    """How much clusters of one half of the molecules tell of the genes of the other half."""
    return bits_gained(predicted, held_out)


@label_free(title="Coherence", range=(-1, 1), source="defined by TissueBench")
def spatial_coherence(*, predicted: Array, space: Space) -> float | None:
    """How often neighbours share a cluster: 0 by chance and 1 always."""
    return coherence(predicted, space) if predicted.max() >= 0 else None
