"""Chooses, once for all methods, the spots, genes and markers that imputation is scored on."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from .....methods.numerics.arrays import Array, Matrix, dense
from ....util.files import atomic
from .scale import blocks_of

# These bound the scores whose time or memory would otherwise outgrow the matrix.
SAMPLE_SPOTS = 10_000
SAMPLE_GENES = 2_000
PAIRED_GENES = 500
MAPPED_GENES = 50

MARKERS_PER_CLASS = 5
MAX_MARKERS = 100
MIN_CLASS_SPOTS = 10
MIN_FOLD = 2
MIN_T = 4  # Welch's, so that chance gives next to no markers


@dataclass(frozen=True)
class Targets:
    """The spots, genes and markers of a dataset that the scores look at."""

    sample: Array  # rows, in order; labelled spots are taken first
    variable: Array  # genes, the most variable first
    mapped_genes: Array  # those whose autocorrelation is scored
    flat_genes: Array  # those known to have no pattern
    flat_deviations: Array  # of their clean counts
    true_gap: Array  # of the mapped genes, between marked and other spots; a single number
    markers: Array  # genes
    marker_classes: Array
    clean_ratios: Array  # each marker's level outside its class over that inside

    @classmethod
    def of(
        cls,
        clean: Matrix,
        *,
        counts: Matrix,
        spot_total: float | None,
        labels: Array,
        patterned: Array | None,
        marked: Array,
        counted: Array,
    ) -> Self:
        """Choose them on the `counted` spots, which are in a random order.

        `clean` is the true means if they are known, or else `counts`.
        """
        chosen_on = clean if counted.all() else clean[np.flatnonzero(counted)[:SAMPLE_SPOTS]]
        variable = _by_variance(chosen_on, spot_total)
        markers, classes, ratios = find_markers(clean, np.where(counted, labels, -1), spot_total)
        mapped = markers if len(markers) else variable[:MAPPED_GENES]
        flat = np.empty(0, int)
        true_gap = 0.0
        if patterned is not None:
            mapped = np.flatnonzero(patterned)[:MAPPED_GENES]
            flat = np.flatnonzero(~patterned)[:MAPPED_GENES]
            if len(mapped) and 0 < marked.mean() < 1:
                inside = np.where(marked, 1 / marked.sum(), -1 / (~marked).sum())
                blocks = blocks_of(clean, spot_total=None)
                true_gap = float(np.mean(sum(inside[b.rows] @ b.counts[:, mapped] for b in blocks)))
        deviations = dense(counts[:, flat]).std(axis=0)
        return cls(
            sample=np.sort(np.argsort(labels < 0, kind="stable")[:SAMPLE_SPOTS]),
            variable=variable[:SAMPLE_GENES],
            mapped_genes=mapped,
            flat_genes=flat,
            flat_deviations=np.where(deviations > 0, deviations, np.inf),
            true_gap=np.array(true_gap),
            markers=markers,
            marker_classes=classes,
            clean_ratios=ratios,
        )

    def save(self, dataset: Path) -> None:
        with atomic(dataset / "truth/guide.npz") as partial:
            np.savez(partial, **vars(self))

    @classmethod
    def load(cls, dataset: Path) -> Self:
        with np.load(dataset / "truth/guide.npz", allow_pickle=False) as stored:
            return cls(**stored)


def find_markers(
    clean: Matrix, labels: Array, spot_total: float | None
) -> tuple[Array, Array, Array]:
    """Give the marker genes, their classes, and their ratios of outside to inside the class.

    A gene can mark only the class in which it is highest.
    """
    sizes = np.bincount(labels[labels >= 0])[:, None]
    if np.count_nonzero(sizes) < 2:
        return np.empty(0, int), np.empty(0, int), np.empty(0)
    sums = np.zeros((2, len(sizes), clean.shape[1]))
    for block in blocks_of(clean, spot_total=spot_total):
        here = labels[block.rows]
        present = np.unique(here[here >= 0])
        members = (present[:, None] == here).astype(np.float64)
        levels = block.levels()
        sums[0, present] += members @ levels
        sums[1, present] += members @ np.square(levels, out=levels)

    def mean_and_its_variance(totals: Array, count: Array) -> tuple[Array, Array]:
        mean, square = totals / np.maximum(count, 1)
        return mean, np.maximum(square - mean**2, 0) / np.maximum(count - 1, 1)

    inside, inside_error = mean_and_its_variance(sums, sizes)
    others = sums.sum(axis=1, keepdims=True) - sums
    outside, outside_error = mean_and_its_variance(others, sizes.sum() - sizes)
    t = (inside - outside) / np.sqrt(inside_error + outside_error + np.finfo(float).tiny)
    eligible = np.where(sizes >= MIN_CLASS_SPOTS, inside, -1)
    is_highest = np.arange(len(sizes))[:, None] == eligible.argmax(axis=0)
    t[~(is_highest & (eligible > 0) & (inside >= MIN_FOLD * outside))] = 0
    ranked = np.argsort(-t, axis=1, kind="stable")[:, :MARKERS_PER_CLASS]
    # Each class's best first, so that a cut leaves every class some.
    passed = ((g, c) for place in ranked.T for c, g in enumerate(place) if t[c, g] >= MIN_T)
    genes, classes = np.array([*islice(passed, MAX_MARKERS)], dtype=int).reshape(-1, 2).T
    return genes, classes, outside[classes, genes] / inside[classes, genes]


def _by_variance(matrix: Matrix, spot_total: float | None) -> Array:
    """Sort the genes by their variance in the first spots, the most variable first."""
    sums = np.zeros((2, matrix.shape[1]))
    spots = min(matrix.shape[0], SAMPLE_SPOTS)
    for block in blocks_of(matrix, spot_total=spot_total):
        if block.rows.start >= spots:
            break
        values = block.values[: spots - block.rows.start]
        sums += values.sum(axis=0), np.square(values).sum(axis=0)
    mean, square = sums / spots
    return np.argsort(mean**2 - square, kind="stable")
