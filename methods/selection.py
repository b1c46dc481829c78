"""Choosing variable genes. Each rule returns sorted columns, and never a constant gene."""

import numpy as np
from scipy import sparse

from .preprocess import Array, Matrix, gene_moments, row_blocks

LOESS_SPAN = 0.3
LOESS_POINTS = 200


def by_dispersion(normalized: Matrix, n_genes: int, bins: int = 20) -> Array:
    """The genes most dispersed for their mean (Seurat's first rule), from unlogged values."""
    mean, variance = gene_moments(normalized)
    varying = np.flatnonzero(variance > 0)
    if len(varying) <= n_genes:
        return varying
    dispersion = np.log(variance[varying] / mean[varying])
    level = np.log1p(mean)
    edges = np.linspace(level.min(), level.max(), bins + 1)[1:-1]
    bin_of = np.digitize(level[varying], edges, right=True)
    score = np.ones(len(varying))  # a gene alone in its bin keeps this score, as in Seurat
    for index in np.unique(bin_of):
        members = dispersion[bin_of == index]
        if np.ptp(members) > 0:
            score[bin_of == index] = (members - members.mean()) / members.std(ddof=1)
    return highest(varying, score, n_genes)


def by_standardized_variance(counts: Matrix, n_genes: int) -> Array:
    """Seurat v3's rule: the variance of counts, clipped, over that expected for their mean."""
    n_spots = counts.shape[0]
    mean, variance = gene_moments(counts)
    varying = np.flatnonzero((variance > 0) & (mean > 0))
    if len(varying) <= n_genes:
        return varying
    unbiased = variance[varying] * n_spots / (n_spots - 1)
    expected = np.ones(len(mean))
    expected[varying] = 10 ** loess(np.log10(mean[varying]), np.log10(unbiased))
    ceiling = mean + np.sqrt(expected * n_spots)

    squares = n_spots * mean**2
    for block in map(sparse.csr_matrix, row_blocks(counts)):
        clipped = np.minimum(block.data, ceiling[block.indices])
        beyond_zero = clipped * (clipped - 2 * mean[block.indices])
        squares += np.bincount(block.indices, beyond_zero, minlength=len(mean))
    return highest(varying, (squares / expected)[varying], n_genes)


def highest(columns: Array, score: Array, n_genes: int) -> Array:
    return np.sort(columns[np.argsort(-score, kind="stable")[:n_genes]])


def loess(x: Array, y: Array) -> Array:
    """Local quadratic regression with tricube weights, fitted at some points and interpolated."""
    evenly = np.linspace(0, 1, LOESS_POINTS)
    points = np.union1d(np.quantile(x, evenly), x.min() + np.ptp(x) * evenly)
    nearest = min(len(x), max(4, int(LOESS_SPAN * len(x))))
    fitted = []
    for point in points:
        distance = np.abs(x - point)
        # Rare genes share a few means, and can fill a whole neighbourhood.
        reach = np.partition(distance, nearest - 1)[nearest - 1] + 1e-9
        near = distance < reach
        root_weight = (1 - (distance[near] / reach) ** 3) ** 1.5
        design = np.vander((x[near] - point) / reach, 3) * root_weight[:, None]
        fitted.append(np.linalg.lstsq(design, y[near] * root_weight)[0][-1])
    return np.asarray(np.interp(x, points, fitted))
