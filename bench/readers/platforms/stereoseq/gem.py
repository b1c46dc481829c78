"""Reads a Stereo-seq GEM, which is a text table with one row per gene and DNA nanoball."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from .....methods.numerics.threads import in_order
from ....errors import InputError
from ...compression import open_bytes
from ...loaded import Loaded
from ...problems import reading
from ...tabular.tables import column, find_column
from ...tabular.text import Layout, find_layout, name_key, open_text
from .sums import Records, bin_side, require_genes, sum_bins, sum_cells, with_offset

_BLOCK_ROWS = 1_000_000


@dataclass(frozen=True)
class _GemColumns:
    """Names the column of a GEM that plays each role."""

    gene: str
    symbol: str
    x: str
    y: str
    total: str  # ExonCount is a part of this, and is not added.
    cell: str | None

    @classmethod
    def of(cls, layout: Layout) -> "_GemColumns":
        header = pd.DataFrame(columns=layout.header)
        return cls(
            gene=column(header, "geneID", "geneName"),
            symbol=column(header, "geneName", "geneID"),
            x=column(header, "x"),
            y=column(header, "y"),
            total=column(header, "MIDCount", "MIDCounts", "UMICount", "UMICounts"),
            cell=find_column(header, "CellID", "label", "cell"),
        )

    @property
    def of_text(self) -> list[str]:
        return [name for name in (self.gene, self.symbol, self.cell) if name]

    @property
    def of_numbers(self) -> list[str]:
        return [self.x, self.y, self.total]

    @property
    def optional(self) -> list[str]:
        """List the columns that may be empty: a row may have no symbol, or lie in no cell."""
        return [name for name in (self.symbol, self.cell) if name and name != self.gene]


def read_gem(path: Path, bin_size: int | None) -> Loaded:
    """Sum the file's records into its cells, or into bins if it has none or `bin_size` is given."""
    with reading(path):
        layout = find_layout(path)
        settings = dict(re.findall(r"^#(\w+)=([-\w]+)", "".join(layout.preamble), re.MULTILINE))
        require_genes(settings.get("Omics", ""))
        columns = _GemColumns.of(layout)
        offset = [int(settings.get(f"Offset{axis}", 0)) for axis in "XY"]
        records = _records(path, layout, columns, offset)
        if columns.cell and bin_size is None:
            loaded = sum_cells(records, zero_is_cell=_zero_is_cell(columns.cell, settings))
            unit = f"cells by {columns.cell}"
        else:
            side, unit = bin_side(settings.get("BinSize", "1"), bin_size)
            loaded = sum_bins(records, side)
    loaded.counts_from = f"{path.name} ({columns.total}, summed into {unit})"
    loaded.coordinates_from = with_offset(path.name, offset)
    return loaded


def _zero_is_cell(cell_column: str, settings: dict[str, str]) -> bool | None:
    """Say whether number 0 is a cell, as in SAW, or a mask's background. None means unknown."""
    if name_key(cell_column) == "label":
        return False
    if settings.get("BinType") == "CellBin" or settings.get("BinSize") == "Cell":
        return True
    return None


def _records(path: Path, layout: Layout, columns: _GemColumns, offset: list[int]) -> Records:
    for block in _blocks(path, layout, columns):
        if (block[columns.total] < 0).any():
            raise InputError(f"{columns.total} has negative values, so it is not counts")
        by_role = {role: block[name] for role, name in vars(columns).items() if name}
        for axis, shift in zip("xy", offset, strict=True):
            by_role[axis] = by_role[axis] + shift
        yield pd.DataFrame(by_role, copy=False)


def _blocks(path: Path, layout: Layout, columns: _GemColumns) -> Iterator[pd.DataFrame]:
    """Yield the rows below the header, with the columns of text as categories.

    Arrow parses several times quicker than pandas. From the first block that is at all unusual,
    pandas takes over, since it forgives more and lets us say which row is wrong.
    """
    n_rows = 0
    parse = partial(_parse_plain, layout=layout, columns=columns)
    try:
        for block in in_order(_whole_lines(path, layout), parse):
            n_rows += len(block)
            yield block
    except ValueError:
        for block in _blocks_in_any_form(path, layout, columns):
            yield block.loc[n_rows:]


def _whole_lines(path: Path, layout: Layout) -> Iterator[bytes]:
    """Yield the text below the header, in pieces that end where a line does."""
    # Blocks are half the usual size, since several are in memory at once.
    size = max(map(len, map(layout.separator.join, layout.rows)), default=1) * _BLOCK_ROWS // 2 + 1
    with open_bytes(path) as file, ThreadPoolExecutor(1) as reader:

        def read_piece() -> bytes:
            return file.read(size) + file.readline()

        for _ in range(len(layout.preamble) + 1):
            if b"\r" in file.readline().removesuffix(b"\r\n"):
                raise ValueError("its lines end as on an old Mac")
        # Unzipping takes as long as summing, so the next piece is read meanwhile.
        upcoming = reader.submit(read_piece)
        while piece := upcoming.result():
            upcoming = reader.submit(read_piece)
            yield piece


def _parse_plain(lines: bytes, layout: Layout, columns: _GemColumns) -> pd.DataFrame:
    """Parse complete rows whose numbers are integers, and raise ValueError for any others."""
    if b'"' in lines:
        raise ValueError("Arrow would let a quote that is never closed swallow the rows below it")
    types = dict.fromkeys(layout.header, pa.string())
    if len(types) < len(layout.header):
        raise ValueError("two columns have one name")
    types |= dict.fromkeys(columns.of_text, pa.dictionary(pa.int32(), pa.string()))
    types |= dict.fromkeys(columns.of_numbers, pa.int64())
    table = csv.read_csv(
        pa.py_buffer(lines),
        csv.ReadOptions(column_names=layout.header, use_threads=False, block_size=len(lines) + 1),
        csv.ParseOptions(delimiter=layout.separator),
        csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    if any(values.null_count for values in table.drop_columns(columns.optional).columns):
        raise ValueError("a row lacks a value")
    used = table.select(list({*columns.of_text, *columns.of_numbers}))
    return used.to_pandas(use_threads=False, split_blocks=True)


def _blocks_in_any_form(path: Path, layout: Layout, columns: _GemColumns) -> Iterator[pd.DataFrame]:
    with (
        open_text(path) as lines,
        pd.read_csv(
            lines,
            sep=layout.separator,
            skiprows=len(layout.preamble) + 1,
            names=layout.header,
            index_col=False,
            dtype=dict.fromkeys(columns.of_text, "category"),
            keep_default_na=False,  # "nan" is a gene of the fruit fly.
            na_values=[""],
            chunksize=_BLOCK_ROWS,
            low_memory=False,
        ) as blocks,
    ):
        for block in blocks:
            block = block.dropna(how="all")
            numbers = columns.of_numbers
            block[numbers] = block[numbers].apply(pd.to_numeric, errors="coerce")
            broken = block.drop(columns=columns.optional).isna().any(axis=1)
            if broken.any():
                raise InputError(
                    f"row {broken.idxmax() + 1:,} lacks a value or has text for a number; "
                    "the file may be truncated"
                )
            yield block
