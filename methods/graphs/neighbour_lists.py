"""Each point's nearest among the points that it has been compared with.

Products, in bfloat16 where the processor has it, only rule pairs out: a pair that no rounding
could bring close enough is dropped, and every other has its distance taken directly in float32.
A distance serves the lists at both its ends, and of equal distances the lower index wins. So the
lists depend on which pairs were compared, and not on the precision, the order or the threads.
"""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..numerics.arrays import Array
from ..numerics.jit import ROWS, VALUES, inner, prefetch, serial
from .shortlist import HAS_BFLOAT16, PANEL_MEMBERS, TILE_QUERIES, lowest_bit, shortlist

BLOCK = 512  # members whose panels stay in the cache while the queries pass
UNFILLED = np.iinfo(np.int32).max


class NeighbourLists:
    """`squares` and `indices` have a row per point, closest first. Threads may share them."""

    def __init__(self, points: Array, count: int) -> None:
        self.points = points
        self.squares = np.full((len(points), count), np.inf, dtype=np.float32)
        self.indices = np.full((len(points), count), UNFILLED, dtype=np.int32)
        self._locks = np.zeros(len(points), dtype=np.uint8)

    def compare(self, askers: Array, members: Array, origin: Array) -> None:
        """Each of `askers` with each of `members`. It is quickest if those lie near `origin`."""
        width = self.points.shape[1]
        # A square is wrong by at most this share of the two squared distances from the origin.
        error = (width + 8) * 2.0**-21 + (2.0**-7 + 2.0**-16 if HAS_BFLOAT16 else 0)
        words, dtype = ((width + 1) // 2, np.uint32) if HAS_BFLOAT16 else (width, np.float32)
        lists = self.squares, self.indices, self._locks
        scratch = (
            np.empty(width, np.float32),
            np.zeros((TILE_QUERIES, words), dtype),
            np.empty((2, TILE_QUERIES), np.float32),
            np.empty(TILE_QUERIES, np.int64),
        )
        for start in range(0, len(members), BLOCK):
            block = members[start : start + BLOCK]
            panels = _aligned((-(-len(block) // PANEL_MEMBERS), words, PANEL_MEMBERS), dtype)
            offered = np.full((len(panels), 2, PANEL_MEMBERS), np.nan, np.float32)
            share = np.float32(1 - error)
            _compare(self.points, askers, block, origin, share, panels, offered, scratch, *lists)


def _aligned(shape: tuple[int, int, int], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector is loaded from two."""
    size = shape[0] * shape[1] * shape[2]
    spare = np.zeros(size + 16, dtype)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def _store(displaced: Array, words: Array) -> None:
    """Write float32 coordinates in the form that the type of `words` stands for."""
    raise NotImplementedError


@overload(_store, inline="always")
def _(displaced, words):  # type: ignore[no-untyped-def]
    def as_they_are(displaced, words):  # type: ignore[no-untyped-def]
        for word in range(len(words)):
            words[word] = displaced[word]

    def in_pairs(displaced, words):  # type: ignore[no-untyped-def]
        bits, halves = displaced.view(np.uint32), words.view(np.uint16)
        for half in range(len(bits)):
            halves[half] = numba.uint32(bits[half] + 0x8000) >> 16  # to the nearest

    return as_they_are if words.dtype == numba.float32 else in_pairs


@inner
def _pack(points: Array, row: int, origin: Array, displaced: Array, words: Array) -> Any:
    """Fill `words` with a point as seen from the origin, and give its squared norm."""
    norm = np.float32(0)
    for axis in range(len(origin)):
        value = points[row, axis] - origin[axis]
        displaced[axis] = value
        norm += value * value
    _store(displaced, words)
    return norm


@inner
def _square(points: Array, first: int, second: int) -> Any:
    square = np.float32(0)
    for axis in range(points.shape[1]):
        difference = points[first, axis] - points[second, axis]
        square += difference * difference
    return square


@intrinsic  # type: ignore[untyped-decorator]
def _exchange(_: Any, locks: Any, row: Any, value: Any) -> Any:
    """Set `locks[row]` atomically, and give what it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(locks)(context, builder, arguments[0])
        address = cgutils.get_item_pointer(context, builder, locks, array, arguments[1:2])
        return builder.atomic_rmw("xchg", address, arguments[2], "acq_rel")

    return numba.uint8(locks, numba.intp, numba.uint8), emit


@inner
def _offer(
    row: int, other: int, square: float, squares: Array, indices: Array, locks: Array
) -> Any:
    """Put `other` on the list of `row` if it belongs there, and give the list's new limit."""
    last = squares.shape[1] - 1
    if square <= squares[row, last]:  # limits only fall, so this needs no lock
        while _exchange(locks, row, 1):
            pass
        place = last + 1
        while place > 0 and (
            squares[row, place - 1] > square
            or (squares[row, place - 1] == square and indices[row, place - 1] > other)
        ):
            place -= 1
        if place <= last and (place == 0 or indices[row, place - 1] != other):
            for later in range(last, place, -1):
                squares[row, later] = squares[row, later - 1]
                indices[row, later] = indices[row, later - 1]
            squares[row, place], indices[row, place] = square, other
        _exchange(locks, row, 0)
    return squares[row, last]


def _compare_in_tiles(
    points: Array,
    askers: Array,
    members: Array,
    origin: Array,
    share: float,
    panels: Array,
    offered: Array,
    scratch: tuple[Array, Array, Array, Array],
    squares: Array,
    indices: Array,
    locks: Array,
) -> None:
    last = squares.shape[1] - 1
    displaced, queries, asking, masks = scratch
    words = queries[0]  # the members are packed before any query is

    for place in range(len(members)):
        prefetch(points, members[min(place + 4, len(members) - 1)])
        panel, lane = divmod(place, PANEL_MEMBERS)
        norm = _pack(points, members[place], origin, displaced, words)
        offered[panel, 0, lane] = share * norm
        offered[panel, 1, lane] = squares[members[place], last]
        for word in range(len(words)):
            panels[panel, word, lane] = words[word]

    for start in range(0, len(askers), TILE_QUERIES):
        for query in range(TILE_QUERIES):
            if start + query >= len(askers):
                asking[0, query] = np.nan
                continue
            ahead = askers[min(start + query + TILE_QUERIES, len(askers) - 1)]
            prefetch(points, ahead)
            prefetch(squares, ahead)
            row = askers[start + query]
            asking[0, query] = share * _pack(points, row, origin, displaced, queries[query])
            asking[1, query] = squares[row, last]
        for panel in range(len(panels)):
            shortlist(queries, asking, panels[panel], offered[panel], masks)
            for query in range(TILE_QUERIES):
                mask = masks[query]
                while mask:
                    lane = lowest_bit(mask)
                    mask &= mask - 1
                    row, other = askers[start + query], members[panel * PANEL_MEMBERS + lane]
                    square = _square(points, row, other)
                    asking[1, query] = _offer(row, other, square, squares, indices, locks)
                    offered[panel, 1, lane] = _offer(other, row, square, squares, indices, locks)


def compiled_for(words: Any) -> Any:
    rows, lists = numba.intp[::1], (ROWS, numba.int32[:, ::1], numba.uint8[::1])
    scratch = numba.types.Tuple([VALUES, words[:, ::1], ROWS, numba.int64[::1]])
    packed = words[:, :, ::1], numba.float32[:, :, ::1]
    arguments = ROWS, rows, rows, VALUES, numba.float32, *packed, scratch, *lists
    # The kernel allocates nothing, so numba need not count references, which is slow.
    return serial(*arguments, _nrt=False)(_compare_in_tiles)


_compare = compiled_for(numba.uint32 if HAS_BFLOAT16 else numba.float32)
