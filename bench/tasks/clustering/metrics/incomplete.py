"""Counts the overlaps of classes and clusters where a prediction leaves some spots out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy  # which loads `optimize` only when that is used, as it seldom is

from .....methods.numerics.arrays import Array


@dataclass(frozen=True)
class IncompleteTable:
    """A classes × clusters table of the labelled spots, and the spots missing from each class.

    A missing spot could have been in any cluster, or in a new one. So the table has one empty
    column for each class, which stands for a new cluster or for no cluster at all.
    """

    overlaps: Array
    missing: Array
    class_of_spot: Array
    cluster_of_spot: Array  # -1 for a missing spot

    @classmethod
    def of(cls, *, truth: Array, predicted: Array) -> Self:
        """Build the table. A spot is missing if its predicted label is negative."""
        present = predicted >= 0
        classes, class_of_spot = np.unique(truth, return_inverse=True)
        clusters = np.unique(predicted[present])
        cluster_of_spot = np.where(present, np.searchsorted(clusters, predicted), -1)
        overlaps = np.zeros((len(classes), len(clusters) + len(classes)))
        np.add.at(overlaps, (class_of_spot[present], cluster_of_spot[present]), 1)
        missing = np.bincount(class_of_spot[~present], minlength=len(classes)).astype(float)
        return cls(overlaps, missing, class_of_spot, cluster_of_spot)

    @property
    def class_sizes(self) -> Array:
        """The spots of each class, with the missing ones."""
        return np.asarray(self.overlaps.sum(axis=1) + self.missing)

    @property
    def cluster_sizes(self) -> Array:
        return np.asarray(self.overlaps.sum(axis=0))

    def overlaps_among(self, spots: Array) -> Array:
        """Count the overlaps of only those spots that the mask selects."""
        counted = spots & (self.cluster_of_spot >= 0)
        overlaps = np.zeros_like(self.overlaps)
        np.add.at(overlaps, (self.class_of_spot[counted], self.cluster_of_spot[counted]), 1)
        return overlaps

    @cached_property
    def possible_partners(self) -> list[list[int]]:
        """For each class, the clusters that the missing spots could have it matched to.

        Another matching can replace the present one only if it gets as many spots right when
        every class that changes its partner is credited with all its missing spots.
        """
        classes, partners = scipy.optimize.linear_sum_assignment(self.overlaps, maximize=True)
        credited = self.overlaps + self.missing[:, None]
        credited[classes, partners] = self.overlaps[classes, partners]
        to_reach = self.overlaps[classes, partners].sum()
        return [self._partners_of(each, credited.copy(), to_reach) for each in classes]

    def _partners_of(self, row: int, credited: Array, to_reach: float) -> list[int]:
        found: list[int] = []
        while True:
            classes, partners = scipy.optimize.linear_sum_assignment(credited, maximize=True)
            if credited[classes, partners].sum() < to_reach:
                return found
            found.append(partners[row])
            if self.overlaps[row, partners[row]] == 0:  # no other partner could be worse
                return found
            credited[row, partners[row]] = -np.inf

    def lowest_f1(self, classes: Array) -> Array:
        """Give these classes' F1 when the missing spots do their sum the most harm."""
        class_sizes, cluster_sizes = self.class_sizes, self.cluster_sizes
        f1, sizes = np.zeros((2, len(classes)))
        for place, row in enumerate(classes):
            partners = self.possible_partners[row]
            together = class_sizes[row] + cluster_sizes[partners]
            f1[place] = (2 * self.overlaps[row, partners] / together).min()
            sizes[place] = together.min()
        n_missing = self.missing.sum()
        if not f1.any() or not n_missing:
            return np.asarray(f1)

        # With x wrong spots in its cluster, a class keeps size / (size + x) of its F1. The sum is
        # least when one more spot would do the same harm in every cluster that gets any.
        def wrong_spots(level: float) -> Array:
            return np.asarray(np.maximum(level * np.sqrt(f1 * sizes) - sizes, 0))

        too_high = 2 * (sizes.max() + n_missing) / np.sqrt(f1 * sizes).max()
        level = scipy.optimize.brentq(
            lambda level: wrong_spots(level).sum() - n_missing, 0, too_high
        )
        return np.asarray(f1 * sizes / (sizes + wrong_spots(level)))
