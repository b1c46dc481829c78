"""Compute intervals, t tests, and growth exponents."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

# With two, a t interval is 12.7 standard errors wide and rests on nothing but normality.
MIN_REPLICATES = 3
MIN_BLOCKS = 5  # With fewer, the tests within each collection can tell more.
MIN_SIZES = 3
SIGNIFICANCE = 0.05
ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean over replicates, or over independent sections."""

    mean: float
    count: int
    error: float | None  # the standard error; None with too few replicates

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        """Estimate the mean of independent values. A spread within rounding counts as none."""
        # A report makes tens of thousands of these from a few values each, where numpy is slow.
        sample = list(values)
        count = len(sample)
        mean = fmean(sample)
        if count < MIN_REPLICATES:
            return cls(mean, count, None)
        error = math.dist(sample, [mean] * count) / math.sqrt(count * (count - 1))
        return cls(mean, count, error if error > ROUNDING else 0.0)

    def cross_validated(self) -> Self:
        """Widen the error of values that each helped to choose for the others.

        This is the correction of Nadeau and Bengio (2003).
        """
        if self.error is None:
            return self
        return replace(self, error=self.error * (1 + self.count / (self.count - 1)) ** 0.5)

    @property
    def margin(self) -> float | None:
        """Half the width of the 95% t interval."""
        if self.error is None:
            return None
        return float(stdtrit(self.count - 1, 1 - SIGNIFICANCE / 2)) * self.error

    def interval(self, within: tuple[float, float] = (-np.inf, np.inf)) -> tuple[float, float]:
        """Give the 95% t interval, cut off at `within`, or NaNs if the replicates are too few."""
        margin = self.margin
        if margin is None:
            return np.nan, np.nan
        return max(self.mean - margin, within[0]), min(self.mean + margin, within[1])

    @property
    def p_value(self) -> float | None:
        """The two-sided t test against zero. Identical replicates are one result, not a test."""
        if not self.error:
            return None
        return float(2 * stdtr(self.count - 1, -abs(self.mean) / self.error))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust p-values by Holm's method, over the tests that could be made."""
    tested = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for before, (p, position) in enumerate(tested):
        floor = min(1.0, max(floor, (len(tested) - before) * p))
        adjusted[position] = floor
    return adjusted


def growth_exponent(*, sizes: Sequence[float], costs: Sequence[float]) -> float | None:
    """Fit b in cost = a × size^b, by least squares on log scales."""
    if len(set(sizes)) < MIN_SIZES:
        return None
    return float(np.polyfit(np.log(sizes), np.log(costs), 1)[0])
