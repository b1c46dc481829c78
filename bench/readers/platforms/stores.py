"""AnnData's own formats."""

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
        return Loaded(anndata.read_zarr(source.matrix))
