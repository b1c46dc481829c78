"""A smooth negative binomial model of every gene, fitted to all genes at once.

The coefficients maximise the penalised likelihood. Each gene's smoothness and size maximise the
Laplace approximation to the restricted likelihood, with the Hessian's determinant taken from its
diagonal. That avoids factorising one matrix per gene, which is what makes scDesign3 slow.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from ...numerics.arrays import Floats, blocks
from ...numerics.threads import map_blocks

ROUNDS = 40
TOLERANCE = 0.01  # a gene is done when a round moves its log means and its spread less than this
SIZE_RANGE = (1e-2, 1e4)
SMOOTHING_RANGE = (1e-12, 1e6)
# A gene seen in a few spots at the slide's edge has no finite best plane without this.
PLANE_RIDGE = 1e-5


@dataclass(frozen=True)
class Marginals:
    coefficients: Floats  # terms × genes
    sizes: Floats
    smoothing: Floats


def fit_marginals(counts: Floats, design: Floats, penalty: Floats) -> Marginals:
    """Fit spots × genes `counts`, none all zero, on an orthonormal `design`."""
    single = design.astype(np.float32)
    parts = map_blocks(
        lambda genes: _fit(counts[:, genes].astype(np.float32), single, penalty[:, None]),
        list(blocks(counts.shape[1], len(counts))),
    )
    return Marginals(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


def _fit(counts: Floats, design: Floats, penalty: Floats) -> tuple[Floats, Floats, Floats]:
    average = counts.mean(axis=0)
    coefficients = np.outer(design.sum(axis=0), np.log(average))
    excess = np.maximum(counts.var(axis=0) - average, average / 100)
    sizes = (average**2 / excess).clip(*SIZE_RANGE)
    # Starting rough, with about 30 free terms, avoids stalling at the plane.
    smoothing = average / (1 + average / sizes) / penalty[min(30, len(penalty) - 1)]
    active = np.arange(counts.shape[1])
    for _ in range(ROUNDS):
        state = coefficients[:, active], sizes[active], smoothing[active]
        *updated, change = _improve(counts[:, active], design, penalty, *state)
        coefficients[:, active], sizes[active], smoothing[active] = updated
        active = active[change > TOLERANCE]
        if not len(active):
            break
    return coefficients, sizes, smoothing


def _improve(
    counts: Floats,
    design: Floats,
    penalty: Floats,
    coefficients: Floats,
    sizes: Floats,
    smoothing: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """One round: a Newton step on the surface, then the size and the smoothness."""
    means = np.exp((design @ coefficients).clip(-30, 30))
    damping = sizes / (sizes + means)
    weights = means * damping
    squares = design**2
    information = squares.T @ weights
    ridge = (smoothing * penalty + PLANE_RIDGE).astype(np.float32)
    gradient = design.T @ ((counts - means) * damping) - ridge * coefficients
    # Fisher scoring overshoots where a count is far above its mean, so use the observed curvature.
    curvature = weights * (sizes + np.maximum(counts, means)) / (sizes + means)
    step = _solve(design, curvature, ridge, squares.T @ curvature + ridge, gradient)
    moved = design @ step
    shortened = 2 / np.maximum(2, np.abs(moved).max(axis=0))
    coefficients = coefficients + step * shortened
    means *= np.exp(moved * shortened)

    leverage = weights * (squares @ (1 / (information + ridge)))
    new_sizes = _next_sizes(counts, means, sizes, leverage)
    new_smoothing = _next_smoothing(coefficients, information, penalty, smoothing)
    # What the new smoothness will do to the surface counts as change too.
    pending = coefficients * (1 - (information + ridge) / (information + new_smoothing * penalty))
    surface_change = np.sqrt(
        (information * (step**2 + pending**2)).sum(axis=0) / weights.sum(axis=0)
    )
    typical = means.mean(axis=0)
    spread_change = np.abs(np.log((1 + typical / new_sizes) / (1 + typical / sizes)))
    change = np.maximum(5 * surface_change, spread_change)
    return coefficients, new_sizes, new_smoothing, change


def _solve(
    design: Floats, weights: Floats, ridge: Floats, diagonal: Floats, gradient: Floats
) -> Floats:
    """A few preconditioned conjugate gradient steps on each gene's own Newton system."""
    solution, residual = np.zeros_like(gradient), gradient
    direction = residual / diagonal
    norm = (residual * direction).sum(axis=0)
    tiny = np.float32(1e-20)
    for _ in range(4):
        product = design.T @ (weights * (design @ direction)) + ridge * direction
        length = norm / ((direction * product).sum(axis=0) + tiny)
        solution += length * direction
        residual = residual - length * product
        previous, norm = norm, (residual**2 / diagonal).sum(axis=0)
        direction = residual / diagonal + norm / (previous + tiny) * direction
    return solution


def _next_sizes(counts: Floats, means: Floats, sizes: Floats, leverage: Floats) -> Floats:
    """A scoring step on log size. The leverage term allows for the fitted surface (Cox-Reid)."""
    size = sizes.astype(np.float64)
    scores = (means - counts) / (size + means) - np.log1p(means / size)
    spot, gene = np.nonzero(counts)
    scores[spot, gene] += digamma(counts[spot, gene] + size[gene]) - digamma(size)[gene]
    scores *= size
    slope = scores.sum(axis=0) - (leverage * means / (size + means)).sum(axis=0) / 2
    step = (slope / ((scores**2).sum(axis=0) + 1e-12)).clip(-1, 1)
    return np.asarray((size * np.exp(step)).clip(*SIZE_RANGE))


def _next_smoothing(
    coefficients: Floats, information: Floats, penalty: Floats, smoothing: Floats
) -> Floats:
    """Fellner-Schall updates on the quadratic approximation around the current surface."""
    penalised = penalty[:, 0] > 0
    information, penalty = information[penalised], penalty[penalised].astype(np.float32)
    pull = coefficients[penalised] * (information + smoothing * penalty)
    updated = smoothing.astype(np.float32)
    for _ in range(6):
        precision = information + updated * penalty
        freedom = (information / precision).sum(axis=0)
        roughness = (penalty * (pull / precision) ** 2).sum(axis=0)
        updated = (freedom / (roughness + 1e-30)).clip(smoothing / 5, smoothing * 5)
        updated = updated.astype(np.float32)
    return np.asarray(updated.clip(*SMOOTHING_RANGE))
