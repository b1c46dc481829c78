"""AnnData's own formats."""

from pathlib import Path

import anndata
import h5py

from ...errors import InputError
from ..loaded import Loaded
from ..options import ReadOptions
from ..problems import reading
from ..sources import Source


def read_h5ad(source: Source, options: ReadOptions) -> Loaded:
    with reading(source.matrix):
        with h5py.File(source.matrix) as file:
            if "obs" not in file:
                raise InputError("an HDF5 file, but not an AnnData: it has no obs")
        return Loaded(anndata.read_h5ad(source.matrix))


def read_zarr(source: Source, options: ReadOptions) -> Loaded:
    with reading(source.matrix):
        _refuse_missing_chunks(source.matrix)
        return Loaded(anndata.read_zarr(source.matrix))


def _refuse_missing_chunks(store: Path) -> None:
    """zarr reads a chunk that was never copied as zeros. A sparse matrix has no such chunk."""
    import zarr

    for matrix in (store / "X", store / "raw/X", *store.glob("layers/*")):
        for part in (matrix / "data", matrix / "indices"):
            if part.is_dir():
                array = zarr.open_array(part, mode="r")
                if array.size > 1 and array.nchunks_initialized < array.nchunks:
                    raise InputError(
                        f"chunks of {part.relative_to(store)} are missing; copy it again"
                    )
