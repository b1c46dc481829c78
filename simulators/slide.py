"""A slide whose matrices are drawn block by block, into memory or into a file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from scipy import sparse
from threadpoolctl import threadpool_limits

from .arrays import Floats, Integers, Sparse, blocks

# "X" and any layers, for some rows.
Block = dict[str, Sparse | Floats]


@dataclass
class Slide:
    positions: Floats
    genes: Sequence[str]
    draw: Callable[[slice], Block]
    obs: dict[str, Any]
    uns: dict[str, Any]
    var: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def to_anndata(self) -> AnnData:
        adata = self._annotations()
        dense: dict[str, Floats] = {}
        pieces: dict[str, list[Sparse]] = {}
        with threadpool_limits(1):
            for rows, name, matrix in self._matrices():
                if sparse.issparse(matrix):
                    pieces.setdefault(name, []).append(matrix)
                    continue
                if rows.start == 0:
                    dense[name] = np.empty(adata.shape, matrix.dtype)
                dense[name][rows] = matrix
        matrices = dense | {name: sparse.vstack(parts, "csr") for name, parts in pieces.items()}
        adata.X = matrices.pop("X")
        adata.layers.update(matrices)
        return adata

    def write(self, path: Path) -> None:
        self._annotations().write_h5ad(path)
        shape = (len(self.positions), len(self.genes))
        with h5py.File(path, "r+") as file, threadpool_limits(1):
            for rows, name, matrix in self._matrices():
                key = name if name == "X" else f"layers/{name}"
                if sparse.issparse(matrix):
                    _append_sparse(file, key, matrix)
                    continue
                if rows.start == 0:
                    created = file.create_dataset(key, shape, matrix.dtype)
                    created.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
                file[key][rows] = matrix

    def _matrices(self) -> Iterator[tuple[slice, str, Sparse | Floats]]:
        for rows in blocks(len(self.positions), len(self.genes)):
            for name, matrix in self.draw(rows).items():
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


def _append_sparse(file: h5py.File, key: str, matrix: Sparse) -> None:
    if key in file:
        sparse_dataset(file[key]).append(matrix)
    else:
        # A large slide holds more than 2**31 entries.
        layout = {"indptr_dtype": np.int64, "chunks": (2**16,)}
        write_elem(file, key, matrix, dataset_kwargs=layout)
