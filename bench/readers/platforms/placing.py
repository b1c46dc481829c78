"""Joining a matrix to the table that says where its spots are."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from ..coordinates import from_columns
from ..joins import rows_of_all
from ..loaded import Loaded
from ..problems import about, count
from ..sources import Source
from ..tables import as_annotations


def place(
    adata: AnnData, table: pd.DataFrame, keys: pd.Index, axes: Sequence[str], source: Source
) -> Loaded:
    """Give each spot its row of `table`, whose `keys` are spot names, and `axes` as its place."""
    assert source.spots is not None
    with about(source.spots):
        rows = rows_of_all(adata.obs_names, keys, table)
        spots = table.iloc[rows].set_axis(adata.obs_names)
        adata.obsm["spatial"] = from_columns(spots, axes)
    numbers = dict(zip(axes, adata.obsm["spatial"].T, strict=True))
    adata.obs = as_annotations(spots.assign(**numbers))
    loaded = Loaded(adata, source.matrix.name, f"{source.spots.name} ({', '.join(axes)})")
    # A matrix cut short at the end of a line shows only here.
    if (unused := len(table) - adata.n_obs) > 0:
        loaded.dropped.append(
            f"{count(unused, 'row')} of {source.spots.name} with no match in {source.matrix.name}"
        )
    return loaded
