"""Putting a method's outputs into the AnnData that its input came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import NDArray
from scipy import sparse

from ..errors import InputError

# The key of `uns` that lists the layers we wrote, so that none is later taken for the counts.
OUTPUT_LAYERS = "tissuebench_layers"


@dataclass(frozen=True)
class Origin:
    """What has to be remembered of an input to add outputs to it later."""

    slots: dict[str, str]  # Each name in use, and one slot that uses it.
    genes: NDArray[np.bool_]  # Which features of the counts were given to the method.
    from_raw: bool

    @classmethod
    def of(cls, whole: AnnData, genes: NDArray[np.bool_], *, from_raw: bool) -> "Origin":
        slots = {name: slot for slot in ("obs", "obsm", "layers") for name in getattr(whole, slot)}
        return cls(slots, genes, from_raw)

    def check_free(self, name: str) -> None:
        if not name or "/" in name:
            raise InputError(f"an h5ad cannot hold an output named {name!r}")
        for key in (name, f"{name}_raw") if self.from_raw else (name,):
            if key in self.slots:
                raise InputError(f"it already has {self.slots[key]}[{key!r}], which would be lost")

    def add_outputs(
        self, whole: AnnData, name: str, embedding: Any, labels: Any, expression: Any
    ) -> None:
        if embedding is not None:
            whole.obsm[name] = np.asarray(embedding)
        if labels is not None:
            whole.obs[name] = pd.Categorical(np.asarray(labels)).rename_categories(str)
        if expression is None:
            return
        if expression.shape != (expected := (whole.n_obs, int(self.genes.sum()))):
            raise ValueError(f"expression has shape {expression.shape}, not {expected}")
        columns = np.where(self.genes, np.cumsum(self.genes) - 1, -1)
        if self.from_raw and not whole.raw.var_names.equals(whole.var_names):
            # A layer has room only for the genes of X, which are often a selection from raw.
            whole.obsm[f"{name}_raw"] = _take_columns(expression, columns)
            in_raw = make_index_unique(whole.raw.var_names).get_indexer(
                make_index_unique(whole.var_names)
            )
            columns = np.append(columns, -1)[in_raw]
        whole.layers[name] = _take_columns(expression, columns)
        whole.uns[OUTPUT_LAYERS] = [*whole.uns.get(OUTPUT_LAYERS, ()), name]


def _take_columns(matrix: Any, columns: NDArray[np.intp]) -> Any:
    """`matrix[:, columns]`, with zeros for the column -1."""
    if np.array_equal(columns, np.arange(matrix.shape[1])):
        return matrix.tocsr() if sparse.issparse(matrix) else matrix
    if not sparse.issparse(matrix):
        taken = np.take(matrix, columns, axis=1)
        taken[:, columns < 0] = 0
        return taken
    targets = np.flatnonzero(columns >= 0)
    ones = np.ones(len(targets), dtype=matrix.dtype)
    shape = (matrix.shape[1], len(columns))
    return (matrix @ sparse.csr_matrix((ones, (columns[targets], targets)), shape=shape)).tocsr()
