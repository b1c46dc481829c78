"""Measures how smooth labels are in space, right or wrong, as in SDMBench (Yuan et al. 2024).

Where we differ: slides are never mixed, PAS has a rule for ties, and ASW is sampled on large data.
"""

import math
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import comb

from .....methods.graphs.space import Space
from .....methods.numerics.arrays import BLOCK_ENTRIES, Array
from .....methods.numerics.threads import for_each
from ....scoring.metrics import TWO_PERCENT, metric
from .neighbourhoods import CANDIDATES, NEIGHBOURS, Neighbourhoods

SMALLEST_CHAOS_CLUSTER = 3
ABNORMAL_FROM = 6
EXACT_ASW_SPOTS = 5_000
SMALLEST_ASW_SAMPLE = 1_000

continuity = partial(
    metric, task="clustering", source="Yuan et al. 2024", diagnostic=True, ignores_truth=True
)


@continuity(title="CHAOS", better="lower", range=(0, math.inf), tolerance=TWO_PERCENT)
def chaos(*, predicted: Array, space: Space) -> float:
    """Give the mean distance to the nearest spot of the same label, in z-scored coordinates."""
    total = 0.0
    for rows in space.rows_by_slide():
        points = space.coordinates[rows] - space.coordinates[rows].mean(axis=0)
        points /= np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
        _, labels, sizes = np.unique(predicted[rows], return_inverse=True, return_counts=True)
        # One more axis sets the clusters farther apart than any two spots, so one tree serves all.
        lifted = np.c_[points, labels * (1 + np.ptp(points, axis=0).sum())]
        lifted = lifted[sizes[labels] >= SMALLEST_CHAOS_CLUSTER]
        if len(lifted):
            tree = KDTree(lifted, balanced_tree=False)
            total += tree.query(lifted[tree.indices], k=2)[0][:, 1].sum()
    return float(total / len(predicted))


@continuity(title="PAS", better="lower", range=(0, 1))
def pas(*, predicted: Array, neighbourhoods: Neighbourhoods) -> float:
    """Give the share of spots with another label on six or more of their ten nearest.

    Where several tie for tenth place, this is the mean over every way to choose among them.
    """
    differ = neighbourhoods.differ(predicted)
    certain = (differ & neighbourhoods.closer).sum(axis=1)
    tied = neighbourhoods.tied.sum(axis=1)
    tied_other = (differ & neighbourhoods.tied).sum(axis=1)
    places = np.minimum(NEIGHBOURS - neighbourhoods.closer.sum(axis=1), tied)
    choose = comb(*np.ogrid[: CANDIDATES + 1, : CANDIDATES + 1])
    abnormal = np.zeros(len(predicted))
    for drawn in range(NEIGHBOURS + 1):
        ways = choose[tied_other, drawn] * choose[tied - tied_other, np.abs(places - drawn)]
        is_abnormal = (drawn <= places) & (certain + drawn >= ABNORMAL_FROM)
        abnormal += np.where(is_abnormal, ways, 0)
    return float((abnormal / choose[tied, places]).mean())


@continuity(
    title="Spatial ASW", better="higher", range=(-1, 1), source="Yuan et al. 2024, not rescaled"
)
def spatial_asw(*, predicted: Array, space: Space) -> float | None:
    """Give the mean silhouette in space. On large data, that of a fixed sample of the spots."""
    count = max(SMALLEST_ASW_SAMPLE, EXACT_ASW_SPOTS**2 // len(predicted))
    sampled = np.random.default_rng(0).permutation(len(predicted)) < count
    by_slide = [
        _silhouettes(space.coordinates[rows], predicted[rows], np.flatnonzero(sampled[rows]))
        for rows in space.rows_by_slide()
    ]
    widths = np.concatenate(by_slide)
    return float(widths.mean()) if len(widths) else None


def _silhouettes(points: Array, predicted: Array, sample: Array) -> Array:
    """Give the sampled points' silhouettes, or none if there is one cluster or one for each."""
    _, labels, sizes = np.unique(predicted, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(points):
        return np.empty(0)
    by_label = points[np.argsort(labels, kind="stable")]
    starts = np.cumsum(sizes) - sizes
    widths = np.zeros(len(sample))
    step = max(1, BLOCK_ENTRIES // 4 // len(points))

    def measure(start: int) -> None:
        block = sample[start : start + step]
        sums = np.add.reduceat(cdist(points[block], by_label), starts, axis=1)
        own = (np.arange(len(block)), labels[block])
        others = sizes[labels[block]] - 1
        within = sums[own] / np.maximum(others, 1)
        sums[own] = np.inf
        between = (sums / sizes).min(axis=1)
        larger = np.maximum(within, between)
        defined = (others > 0) & (larger > 0)
        np.divide(between - within, larger, out=widths[start : start + step], where=defined)

    for_each(range(0, len(sample), step), measure)
    return widths
