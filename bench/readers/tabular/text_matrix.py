"""Reads a matrix of counts from text, in blocks so that it is never dense as a whole."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute
from scipy import sparse

from ....methods.numerics.threads import in_order
from ...errors import InputError
from ...util.words import counted
from ..problems import reading
from .joins import BARCODE_COLUMNS
from .text import Layout, find_layout, is_blank, is_number, name_key, open_text, split

Role = Literal["name", "count", "padding"]

_BLOCK_VALUES = 2_000_000
_PLAIN_NAME = re.compile(r'[^"]*|"[^"]*"')  # with no quotes, or with one at each end
NAME_COLUMNS = {*BARCODE_COLUMNS, "fov", "gene", "geneid", "genename", "symbol", "genesymbol"}
# What pandas, R and the tidyverse call a first column that had no name.
_INDEX_COLUMNS = {"", "index", "unnamed0", "x", "v1", "1", "rownames"}


def read_text_matrix(
    path: Path, *, may_be_unnamed: bool = False
) -> tuple[pd.DataFrame, pd.Index, sparse.csr_matrix]:
    """Return the columns that name the rows, the other columns' names, and their values.

    With `may_be_unnamed`, a first column of numbers is counts too, and no column names the rows.
    """
    with reading(path):
        layout = find_layout(path)
        roles = _roles(layout.header)
        has_corner = name_key(layout.header[0]) in NAME_COLUMNS | _INDEX_COLUMNS
        if may_be_unnamed and not has_corner and any(is_number(row[0]) for row in layout.rows):
            roles[0] = "count"
        if "count" not in roles:
            raise InputError("it has no columns of counts")
        _require_names(layout, roles)
        read_block = partial(_read_block, layout=layout, roles=roles)
        blocks = list(in_order(_blocks_of_lines(path, layout), read_block))
        if not blocks:
            raise InputError("the table has a header but no rows")
        names, counts = zip(*blocks, strict=True)
        header = pd.Index(layout.header)
        return (
            pd.DataFrame(np.vstack(names), columns=header[np.array(roles) == "name"], dtype=object),
            header[np.array(roles) == "count"],
            sparse.vstack(counts, format="csr"),
        )


def _read_block(
    lines: dict[int, str], layout: Layout, roles: list[Role]
) -> tuple[NDArray[np.object_], sparse.csr_matrix]:
    """Return the names and the counts in these numbered lines."""
    try:
        names, counts = _parse_plain(list(lines.values()), layout.separator, roles)
    except ValueError:
        names, counts = _parse_any(lines, layout, roles)
    stripped = np.array([name.strip(' \t\xa0"') for name in names], dtype=object)
    return stripped.reshape(len(counts), roles.count("name")), _compressed(counts)


def _compressed(values: NDArray[np.float32]) -> sparse.csr_matrix:
    """Make a CSR matrix from a mask, which is several times quicker than SciPy's own way."""
    n_rows, n_columns = values.shape
    places = np.flatnonzero(values != 0)
    offsets = np.searchsorted(places, n_columns * np.arange(n_rows + 1))
    return sparse.csr_matrix((values.take(places), places % n_columns, offsets), values.shape)


def _require_names(layout: Layout, roles: list[Role]) -> None:
    """Refuse counts where names should be. They show because counts repeat."""
    first = layout.header[0]
    across = [name for name, role in zip(layout.header, roles, strict=True) if role == "count"]
    has_corner = first != "1" and name_key(first) in NAME_COLUMNS | _INDEX_COLUMNS
    if not has_corner and _are_counts(across):
        raise InputError("it has no header: its first line holds counts, not names")
    if layout.rows and roles[0] == "name" and first and not any(row[0] for row in layout.rows):
        raise InputError(f"its column of names, {first!r}, is empty")
    if not has_corner and roles[0] == "name" and _are_counts([row[0] for row in layout.rows]):
        raise InputError(
            f"it has no column of spot names or gene names: its first column, {first!r}, holds "
            "counts; save it with its row names"
        )


def _are_counts(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells) and all(map(is_number, cells))


def _roles(header: list[str]) -> list[Role]:
    roles = [_role(name) for name in header]
    if "name" not in roles or name_key(header[0]) in _INDEX_COLUMNS:
        roles[0] = "name"
    return roles


def _role(column: str) -> Role:
    if name_key(column) in NAME_COLUMNS:
        return "name"
    # Spreadsheets pad every row with the empty cells of columns that were once used.
    return "count" if column else "padding"


def _blocks_of_lines(path: Path, layout: Layout) -> Iterator[dict[int, str]]:
    with open_text(path) as text:
        numbered = islice(enumerate(text, start=1), len(layout.preamble) + 1, None)
        rows = (
            (number, line)
            for number, line in numbered
            if not is_blank(line, layout.separator) and not line.startswith("# ")
        )
        while block := dict(islice(rows, _BLOCK_VALUES // len(layout.header) + 1)):
            yield block


def _parse_plain(
    lines: list[str], separator: str, roles: list[Role]
) -> tuple[list[str], NDArray[np.float32]]:
    """Parse lines of names followed by counts, and raise ValueError for any others."""
    n_names = roles.index("count")
    n_counts = len(roles) - n_names
    if roles.count("count") != n_counts or "padding" in roles:
        raise ValueError("the counts are not the last columns")
    names, counts = [], []
    for line in lines:
        *names_in_line, counts_in_line = line.split(separator, n_names)
        if line.count(separator) != len(roles) - 1:
            raise ValueError("a line has too few or too many separators")
        names += names_in_line
        counts.append(counts_in_line)
    if not all(map(_PLAIN_NAME.fullmatch, names)):
        raise ValueError("a name has quotes that need parsing")
    return names, _numbers(counts, separator).reshape(len(lines), n_counts)


def _numbers(lines: list[str], separator: str) -> NDArray[np.float32]:
    """Parse lines of numbers into one flat array, and raise ValueError for anything else.

    Nearly all counts are one digit, written as 3 or as 3.0. Taking that digit is several times
    quicker than any parser, so only the other cells go to one.
    """
    last_break = "" if lines[-1].endswith("\n") else "\n"
    padded = "".join(["\n", *lines, last_break, "..."])  # to look behind and ahead of each cell
    text = np.frombuffer(padded.encode(), np.uint8)
    is_break = (text == ord(separator)) | (text == ord("\n"))
    digits = text[1:-3] - ord("0")  # Any other character gives more than 9.
    has_point_zero = (text[2:-2] == ord(".")) & (text[3:-1] == ord("0")) & is_break[4:]
    is_lone_digit = (digits <= 9) & (is_break[2:-2] | has_point_zero)
    bounds = np.flatnonzero(is_break)  # where each cell starts in text[1:], and where the last ends
    numbers = digits.take(bounds[:-1]).astype(np.float32)

    others = np.flatnonzero(~is_lone_digit.take(bounds[:-1]))
    cells = pa.LargeStringArray.from_buffers(len(numbers), *map(pa.py_buffer, (bounds, text[1:])))
    trimmed = compute.ascii_trim(cells.take(others), f"{separator} \t\n")
    numbers[others] = trimmed.cast(pa.float64())
    return numbers


def _parse_any(
    lines: dict[int, str], layout: Layout, roles: list[Role]
) -> tuple[list[str], NDArray[np.float32]]:
    """Parse lines in any form, or say what is wrong. NumPy checks each line's length."""
    runs = [(role, len(list(run))) for role, run in groupby(roles)]
    record = [
        (str(index), np.float32 if role == "count" else object, (length,))
        for index, (role, length) in enumerate(runs)
    ]
    try:
        rows = np.loadtxt(
            list(lines.values()),
            dtype=np.dtype(record),
            delimiter=layout.separator,
            quotechar='"',
            comments=None,
            ndmin=1,
        )
    except ValueError:
        for number, line in lines.items():
            _explain(number, split(line, layout.separator), layout.header, roles)
        raise
    cells = {
        wanted: np.hstack([rows[str(i)] for i, (role, _) in enumerate(runs) if role == wanted])
        for wanted in set(roles)
    }
    if "padding" in cells and any(cell.strip() for cell in cells["padding"].flat):
        raise InputError("a column has values but no name")
    return list(np.ravel(cells.get("name", []))), cells["count"]


def _explain(number: int, cells: list[str], header: list[str], roles: list[Role]) -> None:
    """Say what is wrong with a line, if anything is."""
    if len(cells) != len(header):
        raise InputError(
            f"line {number:,} has {counted(len(cells), 'cell')} where the header has "
            f"{len(header):,}; the file may be truncated"
        )
    for cell, name, role in zip(cells, header, roles, strict=True):
        if role != "count":
            continue
        try:
            float(cell.encode())  # As bytes, since numpy knows no digits but ASCII's.
        except ValueError:
            found = repr(cell) if cell else "an empty cell"
            raise InputError(
                f"line {number:,} has {found} under {name!r}, where a count should be"
            ) from None
