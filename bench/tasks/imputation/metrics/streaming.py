"""Reads a stored matrix some rows at a time. A mapped file would end up resident as a whole."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from .....methods.numerics.arrays import Array, Matrix, dense
from ....util.arrays import load_repeated

BLOCK_ENTRIES = 2**18  # so that a block's few working copies stay in the processor's cache
BLOCKS_PER_READ = 64  # of a file stored by column, which takes a seek for each gene


def dense_rows(source: Matrix | Path) -> Iterator[Array]:
    """Yield dense blocks of a matrix or of its stored file. Matrices of one shape are cut alike."""
    if not isinstance(source, Path):
        return _cut(source)
    if source.with_suffix(".npy").exists():
        return _dense_file(source.with_suffix(".npy"))
    repeated = load_repeated(source)
    return _sparse_file(source.with_suffix(".npz")) if repeated is None else _cut(repeated)


def _step(n_genes: int) -> int:
    return max(1, BLOCK_ENTRIES // n_genes)


def _cut(matrix: Matrix) -> Iterator[Array]:
    step = _step(matrix.shape[1])
    matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
    return (dense(matrix[start : start + step]) for start in range(0, matrix.shape[0], step))


def _dense_file(path: Path) -> Iterator[Array]:
    with path.open("rb") as file:
        (n_spots, n_genes), by_column, dtype = _header(file)
        origin = file.tell()
        step = _step(n_genes)
        if by_column:
            step *= BLOCKS_PER_READ
        for start in range(0, n_spots, step):
            count = min(step, n_spots - start)
            if not by_column:
                yield _take(file, dtype, count * n_genes).reshape(count, n_genes)
                continue
            columns = np.empty((n_genes, count), dtype)
            for gene in range(n_genes):
                file.seek(origin + (gene * n_spots + start) * dtype.itemsize)
                columns[gene] = _take(file, dtype, count)
            yield from _cut(columns.T)


def _sparse_file(path: Path) -> Iterator[Array]:
    with np.load(path) as stored:
        offsets = stored["indptr"]
        n_spots, n_genes = stored["shape"]
    with ZipFile(path) as archive, ExitStack() as stack:
        files = [stack.enter_context(archive.open(f"{part}.npy")) for part in ("data", "indices")]
        parts = [(file, _header(file)[2]) for file in files]
        step = _step(n_genes)
        for start in range(0, n_spots, step):
            ends = offsets[start : start + step + 1] - offsets[start]
            data, indices = (_take(file, dtype, int(ends[-1])) for file, dtype in parts)
            yield sparse.csr_matrix((data, indices, ends), (len(ends) - 1, n_genes)).toarray()


def _header(file: IO[bytes]) -> Any:
    """Read an array's shape, whether it is stored by column, and its type."""
    npy.read_magic(file)
    return npy.read_array_header_1_0(file)


def _take(file: IO[bytes], dtype: Any, count: int) -> Array:
    return np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
