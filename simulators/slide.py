"""A slide whose matrices are drawn block by block, into memory or into a file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem
from scipy import sparse

from .errors import SimulationError
from .numerics.arrays import MAX_DENSE_ENTRIES, Floats, Integers, Sparse, blocks
from .numerics.threads import map_blocks

MAX_ENTRIES_IN_MEMORY = 1_000_000_000

# "X" and any layers, for some rows.
Block = dict[str, Sparse | Floats]


@dataclass(frozen=True)
class Deferred:
    """A dense layer that is not held, but drawn again whenever its blocks are asked for."""

    shape: tuple[int, int]
    blocks: Callable[[], Iterator[tuple[slice, Floats]]]

    def __deepcopy__(self, _: object) -> "Deferred":
        """It never changes, so a copy of an AnnData need not copy the simulator behind it."""
        return self


@dataclass
class Slide:
    positions: Floats
    genes: Sequence[str]
    draw: Callable[[slice], Block]  # is called from several threads, in any order
    obs: dict[str, Any]
    uns: dict[str, Any] = field(default_factory=dict)
    var: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def to_anndata(self, defer: Collection[str] = ()) -> AnnData:
        """The dense layers in `defer` go into `uns["deferred"]`, each as a `Deferred`."""
        adata = self._annotations()
        dense: dict[str, Floats] = {}
        pieces: dict[str, list[Sparse]] = {}
        for rows, name, matrix in self._matrices():
            if sparse.issparse(matrix):
                if rows.start == 0:
                    _check_fits_in_memory(matrix.size * adata.n_obs / matrix.shape[0])
                pieces.setdefault(name, []).append(matrix)
                continue
            if name in defer:
                layer = Deferred(adata.shape, partial(self._layer, name))
                adata.uns.setdefault("deferred", {})[name] = layer
                continue
            if rows.start == 0:
                _check_dense_fits_in_memory(name, *adata.shape)
                dense[name] = np.empty(adata.shape, matrix.dtype)
            dense[name][rows] = matrix
        matrices = dense | {name: sparse.vstack(parts, "csr") for name, parts in pieces.items()}
        adata.X = matrices.pop("X")
        adata.layers.update(matrices)
        return adata

    def write(self, path: Path) -> None:
        self._annotations().write_h5ad(path)
        shape = (len(self.positions), len(self.genes))
        with h5py.File(path, "r+") as file:
            for rows, name, matrix in self._matrices():
                parent = file if name == "X" else file["layers"]
                if sparse.issparse(matrix):
                    _append_sparse(parent, name, matrix)
                    continue
                if rows.start == 0:
                    created = parent.create_dataset(name, shape, matrix.dtype)
                    created.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
                parent[name][rows] = matrix
            for stored in (file["X"], *file["layers"].values()):
                if isinstance(stored, h5py.Group):
                    _match_index_types(stored)

    def _layer(self, name: str) -> Iterator[tuple[slice, Floats]]:
        return ((rows, matrix) for rows, each, matrix in self._matrices() if each == name)

    def _matrices(self) -> Iterator[tuple[slice, str, Sparse | Floats]]:
        every_block = list(blocks(len(self.positions), len(self.genes)))
        for rows, block in zip(every_block, map_blocks(self.draw, every_block), strict=True):
            for name, matrix in block.items():
                yield rows, name, matrix

    def _annotations(self) -> AnnData:
        spots = [f"spot_{number}" for number in range(len(self.positions))]
        return AnnData(
            obs=pd.DataFrame(self.obs, index=pd.Index(spots, dtype=object)),
            var=pd.DataFrame(self.var, index=pd.Index(self.genes, dtype=object)),
            obsm={"spatial": self.positions},
            uns=self.uns,
        )


def categorical(codes: Integers, names: Sequence[str]) -> pd.Categorical:
    """Labels with only the categories that occur, so that counting them gives the truth."""
    labels = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
    return labels.remove_unused_categories()


def _check_fits_in_memory(expected_entries: float) -> None:
    if expected_entries > MAX_ENTRIES_IN_MEMORY:
        raise SimulationError(
            f"the slide would hold about {expected_entries:.2g} non-zero counts, past the limit of "
            f"{MAX_ENTRIES_IN_MEMORY:.0g} in memory; write it to a file instead"
        )


def _check_dense_fits_in_memory(name: str, spots: int, genes: int) -> None:
    if spots * genes > MAX_DENSE_ENTRIES:
        raise SimulationError(
            f"{name} is dense, and {spots:,} spots × {genes:,} genes is past the limit of "
            f"{MAX_DENSE_ENTRIES:,} entries in memory; write the slide to a file instead"
        )


def _append_sparse(parent: h5py.Group, key: str, matrix: Sparse) -> None:
    if key not in parent:
        # A large slide holds more than 2**31 entries.
        layout = {"indptr_dtype": np.int64, "chunks": (2**14,)}
        write_elem(parent, key, matrix, dataset_kwargs=layout)
        return
    # anndata's own append reads every row pointer back each time, which is quadratic.
    group = parent[key]
    row_ends = matrix.indptr[1:].astype(np.int64) + len(group["data"])
    for name, values in (("data", matrix.data), ("indices", matrix.indices), ("indptr", row_ends)):
        stored = group[name]
        length = len(stored)
        stored.resize((length + len(values),))
        stored[length:] = values
    group.attrs.modify("shape", (len(group["indptr"]) - 1, matrix.shape[1]))


def _match_index_types(group: h5py.Group) -> None:
    """anndata keeps the stored types, and some of scipy's routines fail when the two differ."""
    wanted = group["indices"].dtype
    if len(group["indices"]) <= np.iinfo(wanted).max:
        group["indptr"] = group.pop("indptr")[:].astype(wanted)
