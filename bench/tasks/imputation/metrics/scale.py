"""Puts every method's expression, and the truth, on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from .....methods.numerics.arrays import Array, Matrix
from .....methods.numerics.threads import in_order
from .streaming import dense_rows

LARGEST = 1e30  # leaves room for single precision, and for sums of squares in double


@dataclass(frozen=True)
class ExpressionBlock:
    """The expression of some spots, in each form that a score needs."""

    rows: slice
    counts: Array
    values: Array  # log-normalised, or else the counts
    totals: Array | float  # what each spot is divided by

    @classmethod
    def of(
        cls, rows: slice, stored: Array, *, spot_total: float | None, scale: str = "counts"
    ) -> Self:
        """Undo the declared `scale`. Without `spot_total`, totals are signal and are kept."""
        counts = _linear(stored, scale)
        values = counts.astype(np.float64, order="C")
        if spot_total is None:
            return cls(rows, counts, values, 1.0)
        if counts.min() < 0:
            np.maximum(values, 0, out=values)
        totals = _totals_of(values)
        values *= spot_total / totals
        return cls(rows, counts, np.log1p(values, out=values), totals)

    def levels(self, genes: Array | slice = slice(None)) -> Array:
        """Give linear values, never negative, that can be compared between spots."""
        return np.asarray(np.maximum(self.counts[:, genes], 0, dtype=np.float64) / self.totals)


def shares_of(counts: Array) -> Array:
    """Give each gene's share of its spot. Negative values count as zero."""
    shares: Array = np.maximum(counts, 0, dtype=np.float64)
    shares /= _totals_of(shares)
    return shares


def _totals_of(levels: Array) -> Array:
    totals = levels.sum(axis=1, keepdims=True)
    return np.where(totals > 0, totals, 1)


def numbered_rows(source: Matrix | Path) -> Iterator[tuple[slice, Array]]:
    """Yield dense blocks of a matrix or of its stored file, each with the rows that it holds."""
    start = 0
    for stored in dense_rows(source):
        yield slice(start, start + len(stored)), stored
        start += len(stored)


def blocks_of(
    source: Matrix | Path, *, spot_total: float | None, scale: str = "counts"
) -> Iterator[ExpressionBlock]:
    """Yield a matrix or its stored file in blocks of rows, with its declared `scale` undone."""
    return in_order(
        numbered_rows(source),
        lambda block: ExpressionBlock.of(*block, spot_total=spot_total, scale=scale),
    )


def _linear(stored: Array, scale: str) -> Array:
    values = stored
    with np.errstate(over="ignore"):
        if scale == "log1p":
            values = np.expm1(stored, dtype=np.float64)
        elif scale == "sqrt":
            values = stored * np.abs(stored, dtype=np.float64)
    if max(float(values.max()), -float(values.min())) > LARGEST:
        raise ValueError(f"the values are far too large to be on the declared {scale} scale")
    return values
