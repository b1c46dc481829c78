"""Read a user's drawing as a map of regions, one per flat colour."""

import itertools
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from .arrays import Floats, Integers, Mask
from .errors import SimulationError

MAX_PIXELS = 80_000_000
MAX_SIDE = 2_400  # larger images are sampled down to this
MAX_REGIONS = 64
SAME_COLOUR = 12.0  # distance, in 8-bit channels, within which two colours are one
SMALLEST_REGION = 0.001  # share of the image


@dataclass(frozen=True)
class RegionMap:
    """Region numbers by pixel, from 0 for the largest region."""

    labels: Integers
    count: int

    @property
    def aspect(self) -> float:
        return float(self.labels.shape[1] / self.labels.shape[0])

    @property
    def background(self) -> int:
        """The region that holds most of the image's border."""
        border = np.concatenate([self.labels[[0, -1]].ravel(), self.labels[:, [0, -1]].ravel()])
        return int(np.bincount(border).argmax())

    def at(self, points: Floats) -> Integers:
        """The regions at points of the unit square; y runs down the image."""
        size = np.array(self.labels.shape[::-1])
        column, row = np.clip((points * size).astype(np.intp), 0, size - 1).T
        return np.asarray(self.labels[row, column])


def read_regions(path: Path) -> RegionMap:
    status = path.stat()
    return _read_regions(path, status.st_mtime_ns, status.st_size)


# A study checks one image for every point of a sweep. The version arguments only key the cache.
@lru_cache(maxsize=4)
def _read_regions(path: Path, *version: int) -> RegionMap:
    pixels = _read_pixels(path)
    colours = _region_colours(pixels)
    labels = _assign(pixels, colours) if 0 < len(colours) <= MAX_REGIONS else None
    if labels is None or np.mean(_distance(pixels, colours[labels]) < 2 * SAME_COLOUR) < 0.6:
        raise SimulationError(
            f"{path} is not a drawing in at most {MAX_REGIONS} flat colours; "
            "photographs, gradients and dithering cannot be read as regions"
        )
    areas = np.bincount(labels.ravel())
    if np.count_nonzero(areas) < 2:
        raise SimulationError(f"{path} has only one colour, so it holds no pattern")
    rank = np.argsort(np.argsort(-areas, kind="stable")).astype(np.uint8)
    return RegionMap(rank[labels], int(np.count_nonzero(areas)))


def _read_pixels(path: Path) -> Floats:
    """Colours with premultiplied alpha, in which transparency is one more flat colour."""
    too_large = SimulationError(f"{path} is past the limit of {MAX_PIXELS:,} pixels")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as opened,
        ):
            if opened.width * opened.height > MAX_PIXELS:
                raise too_large
            image = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError) as error:
        raise SimulationError(f"{path} cannot be read as an image: {error}") from error
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.NEAREST, reducing_gap=None)
    if image.mode[0] in "IF" or (image.mode == "L" and np.asarray(image).max() <= MAX_REGIONS):
        return _numbered_pixels(np.asarray(image, np.float32))
    return np.asarray(image.convert("RGBA").convert("RGBa"), np.float32)


def _numbered_pixels(values: Floats) -> Floats:
    """Spread out a mask of region numbers, or a 16-bit image, so that its values differ."""
    distinct, ranks = np.unique(values, return_inverse=True)
    if len(distinct) <= MAX_REGIONS:
        return (ranks.reshape(*values.shape, 1) * 2 * SAME_COLOUR).astype(np.float32)
    return np.asarray((values[..., None] - distinct[0]) * (442 / (distinct[-1] - distinct[0])))


def _distance(first: Floats, second: Floats) -> Floats:
    difference = first - second
    return np.asarray(np.sqrt(np.einsum("...c,...c", difference, difference)))


def _opposite_neighbours(pixels: Floats) -> list[tuple[Floats, Floats]]:
    padded = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), mode="edge")
    return [(padded[:-2, 1:-1], padded[2:, 1:-1]), (padded[1:-1, :-2], padded[1:-1, 2:])]


def _region_colours(pixels: Floats) -> Floats:
    """The colours that fill areas, and those of thin lines unless they are blends of the first."""
    flat = np.ones(pixels.shape[:2], bool)
    for neighbour in itertools.chain(*_opposite_neighbours(pixels)):
        flat &= _distance(pixels, neighbour) < SAME_COLOUR / 3
    smallest = SMALLEST_REGION * flat.size
    fills = _common_colours(pixels[flat], smallest, reach=SAME_COLOUR)
    lines = [
        colour
        for colour in _common_colours(pixels[~flat], smallest, reach=0.5)
        if not _is_blend(colour, fills)
    ]
    return np.array(fills + lines, np.float32)


def _common_colours(pixels: Floats, smallest: float, reach: float) -> list[Floats]:
    """Greedily take each commonest colour, with all within `reach`, if together they are enough."""
    shape = (2**15,) * pixels.shape[1]
    keys, counts = np.unique(
        np.ravel_multi_index(tuple(pixels.T.astype(int)), shape), return_counts=True
    )
    colours = np.column_stack(np.unravel_index(keys, shape)).astype(np.float32)
    found = []
    for _ in range(4 * MAX_REGIONS):
        if not counts.any():
            break
        colour = colours[counts.argmax()]
        distance = _distance(colours, colour)
        if counts[distance < reach].sum() >= smallest:
            found.append(colour)
        remaining = distance >= SAME_COLOUR
        colours, counts = colours[remaining], counts[remaining]
    return found


def _is_blend(colour: Floats, fills: list[Floats]) -> bool:
    for first, second in itertools.combinations_with_replacement(fills, 2):
        line = second - first
        along = np.clip((colour - first) @ line / max(float(line @ line), 1.0), 0, 1)
        if _distance(colour, first + along * line) < 2 * SAME_COLOUR:
            return True
    return False


def _on_ramp(pixels: Floats) -> Mask:
    """Pixels whose colour lies between those of two opposite neighbours, as on a soft edge."""
    ramp = np.zeros(pixels.shape[:2], bool)
    for before, after in _opposite_neighbours(pixels):
        rise, further = _distance(pixels, before), _distance(after, pixels)
        straight = rise + further < 1.1 * _distance(after, before)
        ramp |= straight & (np.minimum(rise, further) > SAME_COLOUR / 3)
    return ramp


def _assign(pixels: Floats, colours: Floats) -> Integers:
    """Give each pixel the nearest colour among the regions that are really there.

    The nearest colour alone would draw a purple border wherever red fades into blue.
    """
    solid = ~_on_ramp(pixels)
    labels = np.zeros(pixels.shape[:2], np.uint8)
    best = np.full(pixels.shape[:2], np.inf, np.float32)
    for region, colour in enumerate(colours):
        distance = _distance(pixels, colour)
        nearby = ndimage.maximum_filter(solid & (distance < SAME_COLOUR), size=7)
        distance[~nearby] += 1e4
        labels[distance < best] = region
        best = np.minimum(best, distance)
    return labels
