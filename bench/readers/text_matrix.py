"""A matrix of counts written as text, read in blocks so that it is never dense as a whole."""

from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ..errors import InputError
from .joins import BARCODE_COLUMNS
from .problems import reading
from .text import Layout, find_layout, is_blank, open_text, plain, split

_BLOCK_VALUES = 2_000_000
_NAME_COLUMNS = {*BARCODE_COLUMNS, "", "fov", "gene", "geneid", "genename", "symbol"}


def read_text_matrix(path: Path) -> tuple[pd.DataFrame, pd.Index, sparse.csr_matrix]:
    """The leading columns that name the rows, as text; the other columns' names; their values."""
    with reading(path):
        layout = find_layout(path)
        header = layout.header
        n_names = 1 + len(list(takewhile(lambda name: plain(name) in _NAME_COLUMNS, header[1:])))
        # Spreadsheets pad every row with the empty cells of columns that were once used.
        end = max(index + 1 for index, name in enumerate(header) if name)
        if end <= n_names:
            raise InputError("it has no columns of counts")
        row_type = np.dtype(
            [
                ("names", object, (n_names,)),
                ("values", np.float32, (end - n_names,)),
                ("padding", object, (len(header) - end,)),
            ]
        )
        names, blocks = [], []
        for lines in _blocks_of_lines(path, layout):
            rows = _parse(lines, layout, row_type, range(n_names, end))
            names += [[name.strip(' \t\xa0"') for name in row] for row in rows["names"]]
            blocks.append(sparse.csr_matrix(rows["values"]))
        if not blocks:
            raise InputError("the table has a header but no rows")
        return (
            pd.DataFrame(names, columns=header[:n_names], dtype=object),
            pd.Index(header[n_names:end]),
            sparse.vstack(blocks, format="csr"),
        )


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


def _parse(
    lines: dict[int, str], layout: Layout, row_type: np.dtype[Any], numeric: range
) -> NDArray[Any]:
    try:
        rows = np.loadtxt(
            list(lines.values()),
            dtype=row_type,
            delimiter=layout.separator,
            quotechar='"',
            comments=None,
            ndmin=1,
        )
    except ValueError:
        for number, line in lines.items():
            _explain(number, split(line, layout.separator), layout.header, numeric)
        raise
    if any(cell.strip() for cell in rows["padding"].flat):
        raise InputError("the last column has values but no name")
    return rows


def _explain(number: int, cells: list[str], header: list[str], numeric: range) -> None:
    """Say what is wrong with a line, if anything is."""
    if len(cells) != len(header):
        raise InputError(
            f"line {number:,} has {len(cells):,} cells where the header has {len(header):,}; "
            "the file may be truncated"
        )
    for index in numeric:
        try:
            float(cells[index])
        except ValueError:
            found = repr(cells[index]) if cells[index] else "an empty cell"
            raise InputError(
                f"line {number:,} has {found} under {header[index]!r}, where a count should be"
            ) from None
