"""Reads a table of counts, either way round, with a table of coordinates."""

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from ...errors import InputError
from ...util.words import counted
from ..loaded import Loaded
from ..options import ReadOptions
from ..problems import about
from ..sources import Source
from ..tabular.grid import grid_places
from ..tabular.joins import NoMatch
from ..tabular.tables import as_text
from ..tabular.text import name_key
from ..tabular.text_matrix import read_text_matrix
from .cosmx import place_cosmx
from .placing import place
from .positions import PositionKeys, Positions

_NEARLY_A_WHOLE_GRID = 950  # of 1,007 spots
_NOT_GENES = {
    "total", "sum", "grandtotal", "totalcounts", "ncountrna", "ncountspatial", "intissue",
    "cluster", "seuratclusters", "leiden", "label", "domain", "celltype",
}  # fmt: skip


def read_csv_pair(source: Source, options: ReadOptions) -> Loaded:
    """Read counts from text, as CosMx, MERSCOPE, proseg and users write them."""
    if source.spots is None:
        return _placed_by_names(source)
    positions = Positions.read(source, options)
    is_proseg = {"cell", "centroid_x", "centroid_y"} <= set(positions.table.columns)
    ids, columns, matrix = read_text_matrix(source.matrix, may_be_unnamed=is_proseg)
    if ids.columns.empty:
        # proseg numbers its cells by their rows in the counts, which have no column of names.
        ids = pd.DataFrame({"cell": np.arange(matrix.shape[0]).astype(str)})
        if set(ids["cell"]) != set(as_text(positions.table["cell"])):
            raise InputError(
                f"its {counted(len(ids), 'row')} have no names, so {source.spots.name} must number "
                f"just as many cells from 0, as proseg does; it has {len(positions.table):,}"
            )
    if source.platform == "CosMx" or {"fov", "cell_ID"} <= set(ids.columns):
        return place_cosmx(ids, columns, matrix, positions, source)

    ids = ids.drop(columns=[name for name in ids.columns[1:] if name_key(name) == "fov"])
    sides = pd.Index(ids.iloc[:, -1].to_numpy()), columns
    with about(source.spots):
        transposed, join = _join_either_side(positions, sides)
    if ids.columns[-1] and ids.columns[-1] in join.keys:
        raise InputError(
            f"it has no header: its first line starts with the spot {ids.columns[-1]!r}"
        )
    adata = _oriented(matrix, sides, transposed)
    unselected = _unselected(adata.obs_names, join.keys)
    if unselected.any():
        adata = adata[~unselected].copy()
    loaded = place(adata, positions, join, source)
    if unselected.any():
        spots = counted(int(unselected.sum()), "spot")
        loaded.dropped.append(f"{spots} of the array that {source.spots.name} does not select")
    if source.platform == "CSV":
        loaded.counts_from = _described(source, transposed)
    return loaded


def _join_either_side(
    positions: Positions, sides: tuple[pd.Index, pd.Index]
) -> tuple[bool, PositionKeys]:
    """Join the side that the coordinates name, and say whether that is the columns."""
    rows, columns = sides
    joins = {}
    matches: dict[bool, int] = {}
    errors = {}
    # The longer side comes first, since it often has more matches than the other has names.
    for transposed in (True, False) if len(columns) > len(rows) else (False, True):
        spots = columns if transposed else rows
        if len(spots) < max(matches.values(), default=0):
            break
        try:
            joins[transposed] = positions.join(spots)
            keys = joins[transposed].keys
            matches[transposed] = len(spots) if spots.equals(keys) else spots.isin(keys).sum()
        except InputError as error:
            errors[transposed] = error
    if not joins:
        for problem in (errors[False], errors[True]):
            if not isinstance(problem, NoMatch):
                raise problem
        # Without a match to tell, barcodes are taken to be the longer names.
        raise errors[len(columns[0]) > len(rows[0])]
    best = max(sorted(matches), key=matches.__getitem__)
    return best, joins[best]


def _unselected(spots: pd.Index, keys: pd.Index) -> NDArray[np.bool_]:
    """Find the spots of a whole first-generation ST array that have no listed position."""
    is_array = len(spots) >= _NEARLY_A_WHOLE_GRID and grid_places(spots) is not None
    if is_array and keys.isin(spots).mean() >= 0.95:
        return np.asarray(~spots.isin(keys))
    return np.zeros(len(spots), dtype=bool)


def _placed_by_names(source: Source) -> Loaded:
    ids, columns, matrix = read_text_matrix(source.matrix)
    sides = pd.Index(ids.iloc[:, -1].to_numpy()), columns
    for transposed, spots in zip((False, True), sides, strict=True):
        places = grid_places(spots)
        if places is not None:
            adata = _oriented(matrix, sides, transposed)
            adata.obsm["spatial"] = places
            where = f"the spots' names, such as {spots[0]}"
            return Loaded(adata, _described(source, transposed), where)
    raise InputError("not all its spots are named like 10x13; name a table with `coordinates`")


def _oriented(
    matrix: sparse.csr_matrix, sides: tuple[pd.Index, pd.Index], transposed: bool
) -> AnnData:
    spots, genes = sides[::-1] if transposed else sides
    _refuse_non_genes(genes)
    return AnnData(
        matrix.T.tocsr() if transposed else matrix,
        obs=pd.DataFrame(index=spots),
        var=pd.DataFrame(index=genes),
    )


def _described(source: Source, transposed: bool) -> str:
    return f"{source.matrix.name} (a {'column' if transposed else 'row'} per spot)"


def _refuse_non_genes(genes: pd.Index) -> None:
    """Refuse totals, clusters and positions, whose whole numbers would pass for genes."""
    names = {name_key(gene): gene for gene in genes}
    strays = _NOT_GENES & names.keys()
    if {"x", "y"} <= names.keys():
        strays |= {"x", "y"}
    if strays:
        listed = ", ".join(sorted(repr(names[stray]) for stray in strays))
        raise InputError(f"{listed} would be read as counts of a gene; keep only genes in it")
