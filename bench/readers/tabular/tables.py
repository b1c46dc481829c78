"""Reads tables of spots (positions, metadata, labels), as vendors and people save them."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata.utils import make_index_unique
from numpy.typing import NDArray
from pyarrow import compute, csv, parquet

from ...errors import InputError, unknown
from ...util.words import counted
from ..compression import unpacked
from ..problems import reading
from .headers import starts_with_data, usual_names
from .outlines import read_outlines
from .text import Layout, find_layout, is_blank, name_key

UNNAMED = "unnamed"


def read_table(
    path: Path,
    *,
    text: Sequence[str] | None = None,
    headerless: Callable[[list[str]], list[str] | None] = lambda first_row: None,
) -> pd.DataFrame:
    """Read a table, all as text so that "007" and an id of 18 digits stay what they are.

    With `text`, only those columns are sure to stay text, and others of numbers become numbers.
    `headerless` gives the names of the columns if it finds that a row is data.
    """
    with unpacked(path) as path, reading(path):
        if path.suffix.lower() == ".parquet":
            return _read_parquet(path)
        if path.suffix.lower() == ".geojson":
            return read_outlines(path)
        layout = find_layout(path)
        supplied = headerless(layout.header)
        if supplied is None and starts_with_data(layout):
            supplied = _names_of_data(layout, headerless)
        names = [name or UNNAMED for name in supplied or layout.header]
        header_lines = 1 if supplied is None else 0
        cells = _read_cells(path, layout, skip=len(layout.preamble) + header_lines)
        if not cells.num_rows:
            raise InputError("the table has a header but no rows")
        keep_text = None if text is None else set(map(name_key, text))
        columns = {}
        unique_names = make_index_unique(pd.Index(names))
        for name, unique, values in zip(names, unique_names, cells.columns, strict=True):
            if name == UNNAMED and not compute.any(compute.not_equal(values, "")).as_py():
                continue
            is_text = keep_text is None or name_key(name) in keep_text
            columns[unique] = values if is_text else _numbers_if_all_are(values)
        table = pa.table(columns).to_pandas()
        table.attrs = {
            "separator": layout.separator,
            "headerless": supplied is not None,
            "repeated": [name for name, n in Counter(names).items() if n > 1 and name != UNNAMED],
        }
        return table


def _names_of_data(
    layout: Layout, headerless: Callable[[list[str]], list[str] | None]
) -> list[str]:
    """Name the columns of a table that has no header, by the first row that the caller knows."""
    for row in layout.rows:
        names = headerless(row)
        if names:
            return names
    return usual_names(layout)


def _read_parquet(path: Path) -> pd.DataFrame:
    with parquet.ParquetFile(path) as file:
        table = file.read(use_threads=False).to_pandas(use_threads=False, deduplicate_objects=False)
    # Arrow's allocator would keep the buffers, beside the matrix that is read next.
    pa.default_memory_pool().release_unused()
    if isinstance(table.index, pd.RangeIndex):
        return table
    return table.reset_index(names=table.index.name or UNNAMED)


def _read_cells(path: Path, layout: Layout, *, skip: int) -> pa.Table:
    ragged = []

    def skip_if_blank(row: csv.InvalidRow) -> str:
        if not is_blank(row.text, layout.separator) and not row.text.startswith("#"):
            ragged.append(row)
        return "skip" if len(ragged) < 2 else "error"

    names = [str(index) for index in range(len(layout.header))]
    block_size = max(2**20, 100 * len(names))  # A line must fit, even with a column for each spot.
    try:
        table = csv.read_csv(
            path,
            csv.ReadOptions(
                skip_rows=skip, column_names=names, use_threads=False, block_size=block_size
            ),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=skip_if_blank,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if "Empty CSV" in str(error):
            raise InputError("the table has a header but no rows") from error
        if not ragged:
            raise
    if ragged:
        row = ragged[0]
        raise InputError(
            f"the row {row.text[:60]!r} has {counted(row.actual_columns, 'cell')} where the header "
            f"has {row.expected_columns}; the file may be truncated, or a value may need quotes"
        )
    columns = [compute.utf8_trim(values, ' \t\xa0"') for values in table.columns]
    filled = np.any([compute.not_equal(values, "").to_numpy() for values in columns], axis=0)
    return pa.table(columns, names=names).filter(filled)


def _numbers_if_all_are(values: pa.ChunkedArray) -> pa.ChunkedArray:
    numbers = compute.if_else(compute.is_in(values, pa.array(["", "NA"])), None, values)
    for kind in (pa.int64(), pa.float64()):
        with contextlib.suppress(pa.ArrowInvalid):
            return numbers.cast(kind)
    return values


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """Find the column with the first of `names` there is, whatever its case or punctuation."""
    for name in names:
        alike = [found for found in table.columns if name_key(found) == name_key(name)]
        if not alike:
            continue
        found = name if name in alike else alike[0]
        if found in table.attrs.get("repeated", ()) or (len(alike) > 1 and name not in alike):
            raise InputError(f"several columns are named {name!r}; keep one")
        return str(found)
    return None


def column(table: pd.DataFrame, *names: str, kind: str = "column") -> str:
    """Find a column as `find_column` does, and refuse a table that has none."""
    found = find_column(table, *names)
    if found is None:
        if table.attrs.get("headerless"):
            raise InputError(f"the table has no header, so no {kind} is named {names[0]!r}")
        raise InputError(unknown(kind, names[0], map(str, table.columns)))
    return found


def as_text(values: pd.Series) -> pd.Series:
    """Write values as they would be typed: 3.0 is "3", and a missing value is ""."""
    codes, distinct = pd.factorize(values)
    words = np.array([*map(_word, np.asarray(distinct, dtype=object)), ""], dtype=object)
    return pd.Series(words[codes], index=values.index, dtype=object)


def _word(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def to_numbers(values: pd.Series) -> NDArray[np.float64]:
    """Parse numbers with a decimal point or comma, and give NaN for anything else."""
    if not pd.api.types.is_numeric_dtype(values):
        text = as_text(values)
        is_semicolon_table = values.attrs.get("separator") == ";"
        if not is_semicolon_table:
            with contextlib.suppress(pa.ArrowInvalid):  # Plain numbers need none of the rest.
                return np.array(pa.array(text, pa.string()).cast(pa.float64()))
        text = text.str.replace("−", "-")
        # A dot groups thousands only where the comma is decimal, which is where ";" separates.
        grouping_marks = [",", "."] if is_semicolon_table else [","]
        for mark in grouping_marks:
            marked = text[text.str.contains(mark, regex=False)]
            if len(marked) and marked.str.fullmatch(rf"-?[1-9]\d{{0,2}}[{mark}]\d{{3}}").all():
                raise InputError(
                    f"{marked.iloc[0]!r} in column {values.name!r} could be a decimal or "
                    "thousands; save it comma-separated, with decimal points and no grouping"
                )
        if not text.str.contains(".", regex=False).any():
            text = text.str.replace(",", ".")
        # to_numeric only picks out the numbers: it can round the last digit, as astype does not.
        values = text.where(pd.to_numeric(text, errors="coerce").notna()).astype(np.float64)
    return np.asarray(values.to_numpy(np.float64, na_value=np.nan))


def as_annotations(table: pd.DataFrame) -> pd.DataFrame:
    """Make a table that an h5ad can hold, with categories for text and no slash in a name."""
    columns = {
        str(name).replace("/", "_"): (
            values.array
            if pd.api.types.is_numeric_dtype(values)
            else pd.Categorical(as_text(values))
        )
        for name, values in table.items()
    }
    return pd.DataFrame(columns, index=table.index, copy=False)
