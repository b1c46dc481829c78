"""Draws the counts of spots, block by block, from the cells that lie under them."""

from threading import Lock
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....measurement.transfer import moved
from ....numerics.arrays import Floats, Integers, Sparse, blocks
from ....numerics.randomness import stream
from ....slide import Block
from .cells import TissueCells

PILOT_CELLS = 1_000


class _Drawn(NamedTuple):
    """One block of cells, and what it adds to the spots that it reaches."""

    spots: Integers
    counts: Sparse  # those spots × genes
    transfer: Sparse  # those spots × cells
    means: Floats | None  # cells × genes


class SpotCounts:
    """Counts in which every molecule of a cell reaches at most one spot.

    Cells are drawn in blocks of their own, each from its own stream. So a cell is the same for
    all the spots that share it, in whichever block they are asked for.
    """

    def __init__(
        self,
        cells: TissueCells,
        transfer: Sparse,
        depths: Floats,
        *,
        genes: int,
        median: float,
        with_means: bool,
        seed: int,
    ) -> None:
        """`transfer` is cells × spots. `depths` are scaled to give the spots this median count."""
        self._cells, self._genes, self._with_means, self._seed = cells, genes, with_means, seed
        self._transfer = transfer
        # In the order of their first spots, so that a block of cells is soon done with.
        seen = np.flatnonzero(np.diff(transfer.indptr))
        starts = transfer.indptr[seen]
        first = np.minimum.reduceat(transfer.indices, starts)
        last = np.maximum.reduceat(transfer.indices, starts)
        order = np.argsort(first, kind="stable")
        groups = [order[rows] for rows in blocks(len(order), genes)]
        self._groups = [seen[group] for group in groups]
        self._first = np.array([first[group].min() for group in groups])
        self._last = np.array([last[group].max() for group in groups])
        self._depths = self._scaled(depths, seen, median)
        self._held: dict[int, _Drawn] = {}
        self._locks = [Lock() for _ in groups]

    def draw(self, rows: slice) -> Block:
        """Return the counts of these spots, and their expected values if those are wanted."""
        needed = np.flatnonzero((self._first < rows.stop) & (self._last >= rows.start)).tolist()
        shape = (rows.stop - rows.start, self._genes)
        counts = sparse.csr_matrix(shape, dtype=np.int32)
        means = np.zeros(shape, np.float32)
        for drawn in map(self._drawn_once, needed):
            start, stop = np.searchsorted(drawn.spots, [rows.start, rows.stop])
            places = drawn.spots[start:stop] - rows.start
            ones = np.ones(len(places), np.int32)
            placing = sparse.csc_matrix(
                (ones, places, np.arange(len(places) + 1)), shape=(shape[0], len(places))
            )
            counts += placing.tocsr() @ drawn.counts[start:stop]
            if drawn.means is not None:
                means[places] += drawn.transfer[start:stop] @ drawn.means
        counts.sort_indices()
        for number in np.flatnonzero(self._last < rows.start).tolist():
            self._held.pop(number, None)
        return {"X": counts, "means": means} if self._with_means else {"X": counts}

    def _drawn_once(self, number: int) -> _Drawn:
        """Share a block of cells among the threads whose spots it reaches."""
        with self._locks[number]:
            drawn = self._held.get(number) or self._drawn(number)
            self._held[number] = drawn
        return drawn

    def _drawn(self, number: int) -> _Drawn:
        rng = stream(self._seed, "counts", number)
        group = self._groups[number]
        counts, means = self._cells.draw(group, self._depths[group], rng)
        transfer = self._transfer[group]
        spots, columns = np.unique(transfer.indices, return_inverse=True)
        transfer = sparse.csr_matrix((transfer.data, columns, transfer.indptr))
        return _Drawn(
            spots,
            moved(counts, transfer, rng),
            transfer.T.tocsr().astype(np.float32),
            means if self._with_means else None,
        )

    def _scaled(self, depths: Floats, seen: Integers, median: float) -> Floats:
        """Scale the depths. Counts are skewed, so a pilot shows where their median falls."""
        depths = depths * median / np.median(self._transfer.T @ depths)
        rng = stream(self._seed, "pilot")
        pilot = rng.choice(seen, PILOT_CELLS)
        ratios = []
        for rows in blocks(PILOT_CELLS, self._genes):
            counts, _ = self._cells.draw(pilot[rows], depths[pilot[rows]], rng)
            ratios.append(np.asarray(counts.sum(axis=1)).ravel() / depths[pilot[rows]])
        pooled = np.concatenate(ratios)
        totals = self._transfer.T @ (depths * rng.choice(pooled / pooled.mean(), len(depths)))
        return np.asarray(depths * median / max(np.median(totals), median / 2))
