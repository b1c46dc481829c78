"""The one place where every method's expression, and the truth, are put on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ...methods.preprocess import BLOCK_ENTRIES, Array, Matrix, dense, row_blocks


@dataclass(frozen=True)
class Expression:
    """A spots × genes matrix, read a few genes at a time so that it is never dense as a whole."""

    matrix: Matrix
    scale: str
    spot_total: float | None  # None: totals are signal, and values are compared as they are
    totals: Array

    @classmethod
    def of(cls, matrix: Matrix, *, scale: str = "counts", spot_total: float | None = None) -> Self:
        sums = [np.maximum(_linear(block, scale), 0).sum(axis=1) for block in row_blocks(matrix)]
        totals = np.concatenate(sums)
        if not np.isfinite(totals).all():
            raise ValueError(f"the values are far too large to be on the declared {scale} scale")
        return cls(matrix.tocsc() if sparse.issparse(matrix) else matrix, scale, spot_total, totals)

    def counts(self) -> Iterator[Array]:
        step = max(1, BLOCK_ENTRIES // self.matrix.shape[0])
        for start in range(0, self.matrix.shape[1], step):
            yield _linear(self.matrix[:, start : start + step], self.scale)

    def shares(self) -> Iterator[Array]:
        """Each gene's share of its spot. Negative values count as zero."""
        totals = np.where(self.totals > 0, self.totals, 1)[:, None]
        return (np.maximum(block, 0) / totals for block in self.counts())

    def comparable(self) -> Iterator[Array]:
        """Log-normalised values, or the values themselves where spots' totals are signal."""
        if (total := self.spot_total) is None:
            return self.counts()
        return (np.log1p(total * block) for block in self.shares())


def _linear(block: Matrix, scale: str) -> Array:
    values = dense(block).astype(np.float64)
    if scale == "log1p":
        with np.errstate(over="ignore"):
            return np.asarray(np.expm1(values))
    return np.asarray(values * np.abs(values)) if scale == "sqrt" else values
