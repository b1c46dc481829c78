"""Draw spots as an image, so that a map costs the same for any number of them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ....methods.graphs.space import Space
from ....methods.numerics.arrays import Array

PIXELS = (450, 800)  # the fewest and most along the longer side
SPACING_SAMPLE = 2_000
EMPTY = -1
SLIDE_PITCH = np.array([1.1, 1.25])  # with room for a name above each


@dataclass(frozen=True)
class Raster:
    """The nearest spot to each pixel, or EMPTY off the tissue. y runs down, as in an image."""

    spot_of_pixel: Array
    slide_tops: Array  # the column and row of the middle of each slide's upper edge

    @classmethod
    def of(cls, space: Space) -> Self:
        """Lay the slides side by side, and find the spot that each pixel shows."""
        points = _side_by_side(space)
        extent = np.ptp(points, axis=0).max() or 1.0
        pixel = extent / np.clip(2 * math.sqrt(len(points)), *PIXELS)
        tree = KDTree(points, balanced_tree=False)
        sample = points[:: max(1, len(points) // SPACING_SAMPLE)]
        spacing = np.median(tree.query(sample, k=[min(5, len(points))])[0])
        # Far enough to close the corners of a square grid, and not to fill a missing spot's place.
        reach = max(min(0.75 * spacing, extent / 10), pixel)
        low, high = points.min(axis=0) - reach * 2 / 3, points.max(axis=0) + reach * 2 / 3
        x, y = (
            np.arange(start + pixel / 2, stop, pixel) for start, stop in zip(low, high, strict=True)
        )
        centres = np.stack(np.meshgrid(x, y), axis=-1)
        _, nearest = tree.query(centres, distance_upper_bound=reach, workers=-1)
        slides = (points[rows] for rows in space.rows_by_slide())
        tops = np.array(
            [(each[:, 0].min() + np.ptp(each[:, 0]) / 2, each[:, 1].min()) for each in slides]
        )
        tops[:, 1] -= reach * 2 / 3
        return cls(np.where(nearest < len(points), nearest, EMPTY), (tops - low) / pixel)

    @property
    def aspect(self) -> float:
        """Its height over its width."""
        return float(self.spot_of_pixel.shape[0] / self.spot_of_pixel.shape[1])

    def paint(self, colours: Array) -> Array:
        """Make an 8-bit image from each spot's red, green and blue between 0 and 1."""
        with_white = np.vstack([colours[:, :3], np.ones(3)])
        eight_bit = (255 * with_white).round().astype(np.uint8)
        return np.asarray(eight_bit.take(self.spot_of_pixel, axis=0))


def _side_by_side(space: Space) -> Array:
    """Move each slide into its own cell of a square grid."""
    points = np.array(space.coordinates[:, :2], dtype=float)
    slides = space.rows_by_slide()
    for rows in slides:
        points[rows] -= points[rows].min(axis=0)
    spot = points.max() / math.sqrt(max(map(len, slides))) + 1e-9  # roughly, its width
    cell = SLIDE_PITCH * (points.max(axis=0) + spot)
    across = math.ceil(math.sqrt(len(slides)))
    for number, rows in enumerate(slides):
        points[rows] += cell * (number % across, number // across)
    return points
