"""A model's input made from counts, and the way from its reconstruction back to counts."""

from dataclasses import dataclass

import numpy as np

from . import preprocess
from .preprocess import Array, Matrix


@dataclass(frozen=True)
class Features:
    values: Array
    normalization: str
    size_factors: Array
    genes: Array | None

    def restore(self, reconstruction: Array, counts: Matrix) -> Array:
        """Undo the normalisation, in place. Genes that the model did not see keep their counts."""
        if self.normalization == "median-log":
            np.expm1(reconstruction, out=reconstruction)
        reconstruction *= self.size_factors[:, None]
        if self.genes is None:
            return reconstruction
        restored = preprocess.dense(counts.astype(np.float32))
        restored[:, self.genes] = reconstruction
        return restored


def prepare(counts: Matrix, *, kind: str, size: int, normalization: str, seed: int) -> Features:
    """`size` principal components ("pca"), `size` "variable" genes, or "all" genes."""
    if normalization == "median-log":
        factors = preprocess.size_factors(preprocess.spot_totals(counts))
    elif normalization == "unit-total":
        factors = preprocess.size_factors(preprocess.totals_without_dominant_genes(counts), 1)
    else:
        factors = np.ones(counts.shape[0])

    genes = None
    if kind == "variable":
        genes = preprocess.variable_genes(preprocess.normalize(counts, factors, log=False), size)
        counts = counts[:, genes]
    values = preprocess.normalize(counts, factors, log=normalization == "median-log")
    values = preprocess.scaled_pca(values, size, seed=seed) if kind == "pca" else values
    return Features(np.ascontiguousarray(preprocess.dense(values)), normalization, factors, genes)
