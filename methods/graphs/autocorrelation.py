"""Measures how alike neighbouring spots are in each gene: Moran's I and Geary's C.

Both take `values` of spots × genes, dense or CSR, and a sparse matrix of `weights` between spots.
Sparse values stay sparse, so time and memory grow with their stored entries.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..numerics.arrays import Array, Matrix, spans
from ..numerics.columns import centred
from ..numerics.threads import in_order

GENES_AT_ONCE = 16


class DeviationSums(NamedTuple):
    """Three sums for each gene, of its deviations z from its mean. A constant gene's are 0."""

    squares: Array  # Σ zᵢ²
    products: Array  # Σ wᵢⱼ zᵢ zⱼ
    squares_by_degree: Array  # Σ wᵢⱼ (zᵢ² + zⱼ²)


def morans_by_gene(values: Matrix, weights: Matrix) -> Array:
    """Give each gene's Moran's I (Moran 1950). A constant gene scores 0."""
    return morans_and_gearys(values, weights)[0]


def gearys_by_gene(values: Matrix, weights: Matrix) -> Array:
    """Give each gene's Geary's C (Geary 1954). A constant gene scores 1, as one of noise does."""
    return morans_and_gearys(values, weights)[1]


def morans_and_gearys(values: Matrix, weights: Matrix) -> tuple[Array, Array]:
    """Give both for the price of one."""
    n_spots, n_genes = values.shape
    sums = _deviation_sums(values, weights)
    spread = sums.squares * weights.sum(dtype=np.float64)
    differences = (n_spots - 1) * (sums.squares_by_degree / 2 - sums.products)
    morans = np.divide(n_spots * sums.products, spread, out=np.zeros(n_genes), where=spread > 0)
    gearys = np.divide(differences, spread, out=np.ones(n_genes), where=spread > 0)
    return morans, gearys


def morans_by_chance(weights: Matrix) -> tuple[float, float]:
    """Give the mean and the variance of Moran's I, for normal values without a pattern."""
    n = weights.shape[0]
    s0 = weights.sum(dtype=np.float64)
    s1 = np.square((weights + weights.T).data, dtype=np.float64).sum() / 2
    s2 = np.square(_degrees(weights)).sum()
    mean = -1 / (n - 1)
    return mean, float((n**2 * s1 - n * s2 + 3 * s0**2) / ((n**2 - 1) * s0**2) - mean**2)


def _degrees(weights: Matrix) -> Array:
    """Sum each spot's weights, both to others and from them."""
    ones = np.ones(weights.shape[0])
    return np.asarray(weights @ ones + ones @ weights)


def _deviation_sums(values: Matrix, weights: Matrix) -> DeviationSums:
    degrees = _degrees(weights)
    if sparse.issparse(values):
        from .sparse_deviations import sums_of_sparse  # only this needs numba

        return DeviationSums(*sums_of_sparse(values, weights, degrees))

    def sums_of(genes: slice) -> list[Array]:
        z = centred(np.ascontiguousarray(values[:, genes]))
        squares = np.einsum("ij,ij->j", z, z)
        products = np.einsum("ij,ij->j", z, weights @ z)
        return [squares, products, np.einsum("i,ij,ij->j", degrees, z, z)]

    return DeviationSums(*np.hstack([*in_order(spans(values.shape[1], GENES_AT_ONCE), sums_of)]))
