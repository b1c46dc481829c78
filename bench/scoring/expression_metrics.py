"""Agreement between true and predicted expression.

Each takes `truth` and `predicted`, the mask `genes` that `pearson` averages over, and the totals
of the input's spots. None changes if the prediction is multiplied by a positive number.
"""

import numpy as np

from ...methods.preprocess import Array
from .scale import Expression

# A gene that varies by less than this share of its size holds only float32 rounding.
CONSTANT_TOLERANCE = 1e-6


def pearson(*, truth: Expression, predicted: Expression, genes: Array, **_: object) -> float | None:
    """The mean over genes. One that is constant in the truth is left out.

    One that is constant only in the prediction scores 0, so that giving up on it gains nothing.
    """
    pairs = zip(truth.comparable(), predicted.comparable(), strict=True)
    by_gene = np.concatenate([_correlations(_min_max(t), _min_max(p)) for t, p in pairs])[genes]
    return float(np.nanmean(by_gene)) if np.isfinite(by_gene).any() else None


def l2(*, truth: Expression, predicted: Expression, **_: object) -> float:
    """The Frobenius norm of the difference, after scaling each gene of both to run from 0 to 1."""
    pairs = zip(truth.comparable(), predicted.comparable(), strict=True)
    return float(np.sqrt(sum(np.square(_min_max(t) - _min_max(p)).sum() for t, p in pairs)))


def poisson(*, truth: Expression, predicted: Expression, input_totals: Array, **_: object) -> float:
    """The mean of m − b log(m + 1e-6) over held-out counts b.

    The expected count m is the predicted share of the gene, times the spot's total in the input,
    times the ratio of all held-out molecules to all input molecules.
    """
    depth = input_totals[:, None] * (truth.totals.sum() / input_totals.sum())
    total = 0.0
    for held_out, shares in zip(truth.counts(), predicted.shares(), strict=True):
        # A spot predicted as nothing still pays for its depth, or silence would be a discount.
        total -= (held_out * np.log(shares * depth + 1e-6)).sum()
    return float((total + depth.sum()) / np.prod(truth.matrix.shape))


def _min_max(values: Array) -> Array:
    """Each column scaled to run from 0 to 1, or all 0 if it is constant."""
    low, high = values.min(axis=0), values.max(axis=0)
    varies = high - low > CONSTANT_TOLERANCE * np.maximum(np.abs(low), np.abs(high))
    return np.asarray((values - low) / np.where(varies, high - low, np.inf))


def _correlations(truth: Array, predicted: Array) -> Array:
    truth, predicted = truth - truth.mean(axis=0), predicted - predicted.mean(axis=0)
    truth_norm, predicted_norm = np.linalg.norm(truth, axis=0), np.linalg.norm(predicted, axis=0)
    norms = truth_norm * predicted_norm
    correlations = (truth * predicted).sum(axis=0) / np.where(norms > 0, norms, np.inf)
    return np.where(truth_norm > 0, correlations, np.nan)
