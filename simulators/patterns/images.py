"""Read a user's drawing as a map of regions, one per flat colour.

The slide takes the image's shape, with y running down. Colours less than 12 apart in RGB count as
one. A greyscale image with only the values 0 to 64 is read as region numbers.
"""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..errors import SimulationError
from ..numerics.arrays import Floats, Integers
from .flat_colours import MAX_REGIONS, flat_colour_labels

MAX_PIXELS = 80_000_000
MAX_SIDE = 2_400  # larger images are sampled down to this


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
    labels = _label(_open(path))
    if labels is None:
        raise SimulationError(
            f"{path} is not a drawing in at most {MAX_REGIONS} flat colours. Fill each region "
            "with one colour, without gradients, dithering or blur, and save the drawing as a PNG"
        )
    areas = np.bincount(labels.ravel())
    if np.count_nonzero(areas) < 2:
        raise SimulationError(f"{path} has only one colour, so it holds no pattern")
    rank = np.argsort(np.argsort(-areas, kind="stable")).astype(np.uint8)
    return RegionMap(rank[labels], int(np.count_nonzero(areas)))


def _open(path: Path) -> Image.Image:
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
    return image


def _label(image: Image.Image) -> Integers | None:
    is_deep = image.mode[0] in "IF"
    if is_deep or image.mode == "L":
        values = np.asarray(image)
        if np.isin(values, np.arange(MAX_REGIONS + 1)).all():
            # A mask of region numbers, which looks black.
            return values.astype(np.uint8)
    if is_deep:
        # Pillow would clip these greys, not scale them.
        values = np.nan_to_num(values.astype(np.float32))
        image = Image.fromarray(
            np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)
        )
    # With premultiplied alpha, transparency is one more flat colour.
    return flat_colour_labels(np.asarray(image.convert("RGBA").convert("RGBa"), np.float32))
