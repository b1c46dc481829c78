"""Sums Stereo-seq's records, one per gene and DNA nanoball (DNB), into cells or square bins."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from .....methods.numerics.arrays import spans
from .....methods.numerics.threads import in_order
from ....errors import InputError
from ....util.words import counted
from ...loaded import Loaded

# Blocks of records with the columns gene, symbol, x, y and total, and perhaps cell.
Records = Iterable[pd.DataFrame]

DEFAULT_BIN_DNBS = 50
# New records and keys are merged in once they reach this share of those before them.
_WAITING_SHARE = 0.25
_MIN_WAITING_RECORDS = 10_000_000
_SORTED_BLOCKS = 32  # enough to share among threads
_CELL_RADIUS_DNBS = 50  # 25 µm


def require_genes(omics: str) -> None:
    """Refuse a file whose stated kind of omics is not RNA."""
    if omics and omics.lower() != "transcriptomics":
        raise InputError(f"it holds {omics.lower()}, not counts of genes; give the file of RNA")


def bin_side(stated: str, wanted: int | None) -> tuple[int, str]:
    """Return the side of a bin in the file's own units, and its description."""
    if not stated.isdigit() or int(stated) <= 1:
        side = wanted or DEFAULT_BIN_DNBS
        return side, f"bins of {side} × {side} DNBs"
    # Whether such a file counts in bins or in DNBs depends on the tool that wrote it.
    if wanted not in (None, int(stated)):
        raise InputError(f"already in bins of {stated}; bins of {wanted} need the file of bin 1")
    return 1, f"the file's own bins of {stated}"


def with_offset(name: str, offset: list[int]) -> str:
    """Word where the coordinates came from."""
    shift = f", plus the offset {offset[0]}, {offset[1]}" if any(offset) else ""
    return f"{name} (x, y{shift})"


class _Numbering:
    """Numbers keys as they first appear, so that each block can be summed and let go."""

    def __init__(self) -> None:
        # An index is quick to search, but adding to it rebuilds it. So new keys wait in a dict.
        self._indexed = pd.Index([])
        self._recent: dict[Hashable, int] = {}

    def __len__(self) -> int:
        return len(self._indexed) + len(self._recent)

    def __call__(self, values: pd.Series) -> NDArray[np.int32]:
        if len(self._recent) > _WAITING_SHARE * len(self._indexed):
            self._index_recent()
        numbers = self._indexed.get_indexer(values).astype(np.int32)
        is_recent = numbers < 0
        codes, distinct = pd.factorize(values[is_recent])
        recent = [self._recent.setdefault(key, len(self._recent)) for key in distinct.tolist()]
        numbers[is_recent] = len(self._indexed) + np.array(recent, dtype=np.int32)[codes]
        return np.asarray(numbers)

    @property
    def keys(self) -> pd.Index:
        """Return the keys, in the order of their numbers."""
        self._index_recent()
        return self._indexed

    def _index_recent(self) -> None:
        if self._recent:
            recent = pd.Index(list(self._recent))
            self._indexed = self._indexed.append(recent) if len(self._indexed) else recent
            self._recent = {}


class _Sums:
    """Holds the counts of the blocks so far, by spot and gene."""

    def __init__(self) -> None:
        self.spots, self.genes = _Numbering(), _Numbering()
        self.symbols: dict[str, str] = {}
        self.matrix = sparse.csr_matrix((0, 0), dtype=np.float32)
        self._waiting: list[tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int32]]] = []

    def add(self, block: pd.DataFrame, spots: pd.Series) -> NDArray[np.int32]:
        rows, genes = self.spots(spots), self.genes(block["gene"])
        named = block.drop_duplicates("gene").dropna(subset=["symbol"])
        self.symbols.update(zip(named["gene"], named["symbol"], strict=True))
        self._waiting.append((block["total"].to_numpy(np.float32), rows, genes))
        # Adding copies the whole matrix, so doing it for each block would take quadratic time.
        n_waiting = sum(len(values) for values, _, _ in self._waiting)
        if n_waiting > max(_MIN_WAITING_RECORDS, _WAITING_SHARE * self.matrix.nnz):
            waiting = self._take_waiting()
            self.matrix = self.matrix + waiting if self.matrix.nnz else waiting
        return rows

    def _take_waiting(self) -> sparse.csr_matrix:
        """Sum the waiting records, and give that matrix and our own the same shape."""
        self.matrix.resize(len(self.spots), len(self.genes))
        if not self._waiting:
            return sparse.csr_matrix(self.matrix.shape, dtype=np.float32)
        values, rows, genes = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        return sparse.csr_matrix((values, (rows, genes)), shape=self.matrix.shape)

    def to_anndata(
        self, names: pd.Index, positions: NDArray[np.float64], without: str | None = None
    ) -> AnnData:
        """Make an AnnData with sorted spots and genes, whatever the order of the rows."""
        spots, genes = self.spots.keys.argsort(), self.genes.keys.argsort()
        spots = spots[names[spots] != without]
        if not len(spots):
            raise InputError("it has no rows in any cell or bin")
        ids = self.genes.keys[genes]
        return AnnData(
            self._take_matrix(spots, genes),
            obs=pd.DataFrame(index=names[spots]),
            var=pd.DataFrame({"gene_ids": ids}, index=[self.symbols.get(id_, id_) for id_ in ids]),
            obsm={"spatial": positions[spots]},
        )

    def _take_matrix(self, spots: NDArray[np.intp], genes: NDArray[np.intp]) -> sparse.csr_matrix:
        """Give up the matrix, with these rows and with its columns in this order."""

        def sorted_rows(span: slice) -> sparse.csr_matrix:
            rows = parts[0][spots[span]] + parts[1][spots[span]]
            rows.indices = new_columns[rows.indices]
            rows.has_sorted_indices = False
            rows.sort_indices()
            return rows

        parts = [self._take_waiting(), self.matrix]
        new_columns = np.argsort(genes).astype(np.int32)
        blocks = list(in_order(spans(len(spots), len(spots) // _SORTED_BLOCKS + 1), sorted_rows))
        # Stacking makes another copy, so the parts are let go first.
        parts.clear()
        del self.matrix
        return sparse.vstack(blocks, format="csr")


def sum_bins(records: Records, side: int) -> Loaded:
    """Sum into bins that start at the chip's origin, so that a crop has the whole chip's bins."""
    sums = _Sums()
    for block in records:
        x, y = ((block[axis] // side).astype(np.int64) for axis in "xy")
        sums.add(block, x * 2**32 + y + 2**31)
    x, y = np.divmod(sums.spots.keys.to_numpy(np.int64), 2**32)
    corners = np.column_stack([x, y - 2**31]) * side
    names = pd.Index([f"{left}_{top}" for left, top in corners.tolist()])
    return Loaded(sums.to_anndata(names, corners + (side - 1) / 2))


def sum_cells(records: Records, *, zero_is_cell: bool | None) -> Loaded:
    """Sum into cells, and place each at the mean position of its molecules.

    SAW numbers cells from 0, and masks number the background 0. With None, the data decide.
    """
    sums = _Sums()
    moments = np.zeros((0, 4))  # Each cell has its molecules' sums of 1, x, y and x² + y².
    background = ["-1", "-1.0"]
    if zero_is_cell is False:
        background += ["0", "0.0"]
    outside = 0
    for block in records:
        in_none = block["cell"].isna() | block["cell"].isin(background)
        outside += int(block.loc[in_none, "total"].sum())
        block = block[~in_none & (block["total"] > 0)]
        rows = sums.add(block, block["cell"])
        moments = np.pad(moments, [(0, len(sums.spots) - len(moments)), (0, 0)])
        x, y, molecules = (block[name].to_numpy(np.float64) for name in ("x", "y", "total"))
        for index, values in enumerate([1, x, y, x * x + y * y]):
            moments[:, index] += np.bincount(rows, molecules * values, minlength=len(moments))
    names = sums.spots.keys
    totals = moments[:, 0]
    means = moments[:, 1:] / moments[:, :1]
    radii = np.sqrt((means[:, 2] - (means[:, :2] ** 2).sum(axis=1)).clip(0))
    zero = names.isin(["0", "0.0"])
    without = None
    if zero.any() and _is_background(zero, totals, radii, stated=bool(zero_is_cell)):
        outside += int(totals[zero][0])
        without = names[zero][0]
    adata = sums.to_anndata(names, means[:, :2], without)
    if without:
        adata = adata[:, adata.X.getnnz(axis=0) > 0].copy()
    return Loaded(
        adata, dropped=[f"{counted(outside, 'count')} outside any cell"] if outside else []
    )


def _is_background(
    zero: NDArray[np.bool_], totals: NDArray[np.float64], radii: NDArray[np.float64], stated: bool
) -> bool:
    """Say whether number 0 is far wider or fuller than any cell.

    If the file states that 0 is a cell, that takes more evidence.
    """
    widest, fullest = radii[~zero].max(initial=0), totals[~zero].max(initial=0)
    if stated:
        return bool(radii[zero][0] > max(2 * widest, _CELL_RADIUS_DNBS))
    return bool(radii[zero][0] > 2 * widest + 1 or totals[zero][0] > 2 * fullest)
