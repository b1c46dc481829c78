"""Normalisation and PCA on spots × genes matrices, sparse or dense."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, svds

Matrix: TypeAlias = Any  # a NumPy array or a SciPy CSR matrix
Array: TypeAlias = NDArray[Any]

BLOCK_ENTRIES = 2**22
# Up to this many genes, the gene × gene covariance is small and the quickest exact route.
MAX_COVARIANCE_GENES = 4096
DOMINANT_SHARE = 0.05


def dense(matrix: Matrix) -> Array:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def row_blocks(matrix: Matrix) -> Iterator[Matrix]:
    step = max(1, BLOCK_ENTRIES // matrix.shape[1])
    for start in range(0, matrix.shape[0], step):
        yield matrix[start : start + step]


def is_counts(matrix: Matrix) -> bool:
    values = (block.data if sparse.issparse(block) else block for block in row_blocks(matrix))
    return all(np.array_equal(part, np.abs(np.rint(part))) for part in values)


def spot_totals(matrix: Matrix) -> Array:
    return np.asarray(matrix.sum(axis=1, dtype=np.float64)).ravel()


def totals_without_dominant_genes(matrix: Matrix) -> Array:
    """Totals over the genes that never take more than 5% of a spot.

    On small panels that can leave nothing of a spot that has counts; all genes are used then.
    """
    totals = spot_totals(matrix)
    counts = sparse.csr_matrix(matrix)
    threshold = np.repeat(DOMINANT_SHARE * totals, np.diff(counts.indptr))
    modest = np.ones(matrix.shape[1])
    modest[counts.indices[counts.data > threshold]] = 0
    reduced: Array = counts @ modest
    return totals if np.any((reduced == 0) & (totals > 0)) else reduced


def size_factors(totals: Array, target: float | None = None) -> Array:
    """What to divide each spot by to reach `target`, by default the median non-zero total."""
    median = np.median(totals[totals > 0])
    # An empty spot stays empty, but whatever is imputed there comes back at the median depth.
    return np.asarray(np.where(totals > 0, totals, median) / (target or median))


def normalize(matrix: Matrix, factors: Array, *, log: bool) -> Matrix:
    """A float32 copy with each row divided by its factor, then log(1 + x) if asked."""
    result = matrix.astype(np.float32)
    if sparse.issparse(result):
        values = result.data
        values /= np.repeat(factors.astype(np.float32), np.diff(result.indptr))
    else:
        values = result
        values /= factors[:, None]
    if log:
        np.log1p(values, out=values)
    return result


def log_normalize(matrix: Matrix, target: float | None = None) -> Matrix:
    return normalize(matrix, size_factors(spot_totals(matrix), target), log=True)


def gene_moments(matrix: Matrix) -> tuple[Array, Array]:
    """Each gene's mean and population variance; a constant gene's variance is exactly 0."""
    total, squares = np.zeros((2, matrix.shape[1]))
    for block in row_blocks(matrix):
        block = block.astype(np.float64)
        total += np.asarray(block.sum(axis=0)).ravel()
        squared = block.multiply(block) if sparse.issparse(block) else block * block
        squares += np.asarray(squared.sum(axis=0)).ravel()
    mean = total / matrix.shape[0]
    variance = squares / matrix.shape[0] - mean**2
    return mean, np.where(variance > 1e-11 * mean**2, variance, 0.0)


def scaled_pca(matrix: Matrix, components: int, *, seed: int = 0) -> Array:
    """Exact principal components of the z-scored genes, without densifying `matrix`.

    A constant gene scores zero, and `components` is capped at what the data can give.
    """
    mean, variance = gene_moments(matrix)
    scale = np.divide(1, np.sqrt(variance), out=np.zeros(len(mean)), where=variance > 0)
    return _pca(matrix, mean, scale, components, seed)


def centred_pca(matrix: Matrix, components: int, *, seed: int = 0) -> Array:
    """As `scaled_pca`, with the genes centred but not scaled."""
    return _pca(matrix, gene_moments(matrix)[0], np.ones(matrix.shape[1]), components, seed)


def _pca(matrix: Matrix, mean: Array, scale: Array, components: int, seed: int) -> Array:
    n_spots, n_genes = matrix.shape
    components = max(1, min(components, n_spots - 1, n_genes))
    if n_genes <= MAX_COVARIANCE_GENES or components == n_genes:
        axes = _axes_from_covariance(matrix, mean, scale, components)
    else:
        axes = _axes_from_products(matrix, mean, scale, components, seed)
    # Solvers choose signs freely; fixing them makes sparse and dense input agree.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(components)])
    weights = axes * scale[:, None]
    offset = mean @ weights
    return np.vstack([(b @ weights - offset).astype(np.float32) for b in row_blocks(matrix)])


def _axes_from_covariance(matrix: Matrix, mean: Array, scale: Array, components: int) -> Array:
    n_genes = len(mean)
    covariance = np.zeros((n_genes, n_genes))
    for block in row_blocks(matrix):
        scores = (dense(block) - mean.astype(np.float32)) * scale.astype(np.float32)
        covariance += scores.T @ scores
    _, axes = linalg.eigh(covariance, subset_by_index=(n_genes - components, n_genes - 1))
    return np.asarray(axes[:, ::-1])


def _axes_from_products(
    matrix: Matrix, mean: Array, scale: Array, components: int, seed: int
) -> Array:
    mean, scale = mean.astype(np.float32), scale.astype(np.float32)

    def times(vectors: Array) -> Array:
        scaled = (vectors.T * scale).T
        return np.asarray(matrix @ scaled - mean @ scaled)

    def transposed_times(vectors: Array) -> Array:
        centred = matrix.T @ vectors - np.multiply.outer(mean, vectors.sum(axis=0))
        return np.asarray((centred.T * scale).T)

    z_scores = LinearOperator(
        matrix.shape,
        matvec=times,
        matmat=times,
        rmatvec=transposed_times,
        rmatmat=transposed_times,
        dtype=np.float32,
    )
    start = np.random.default_rng(seed).normal(size=min(matrix.shape)).astype(np.float32)
    _, values, axes = svds(z_scores, k=components, v0=start, return_singular_vectors="vh")
    return np.asarray(axes[np.argsort(-values)].T, dtype=np.float64)
