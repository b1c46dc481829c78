"""The PyPI package `eags`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..contract import method
from ..progress import stage
from .requirements import require_one_slide

if TYPE_CHECKING:
    from ..settings import Count


@method(
    name="eags-authors",
    output="expression",
    scale="counts",
    needs=("EAGS",),
    requires=("python==3.11", "eags==1.0.5", "scanpy"),
    implementation="authors",
    citation="Lv et al., GigaScience 2024",
)
def eags_authors(adata: Any, *, components: Count = 50, expression_neighbors: Count = 9) -> Any:
    """The authors' eags package, without its filters on spots and genes.

    EAGS (Lv et al., GigaScience 2024). It takes one slide, and holds dense spots × spots matrices.

    Its filters cannot be turned off apart from its normalisation. So it is handed values that are
    normalised as it would, and the weights that it returns are applied to the counts.

    Its time therefore includes one needless sparse product.

    Parameters
    ----------
    components
        Principal components in which neighbours are found.
    expression_neighbors
        Similar spots averaged, besides the spot itself.
    """
    import numpy as np
    import scanpy as sc
    from EAGS import gaussian_smooth_adaptively  # type: ignore[import-not-found]

    require_one_slide(adata)
    with stage("preprocess"):
        scaled = sc.pp.normalize_total(adata, target_sum=10_000, copy=True)
        values = np.log1p(scaled.to_df().to_numpy())
        values -= values.mean(axis=0)
        spread = values.std(axis=0)
        values /= np.where(spread > 0, spread, 1)
        scaled.X = values
    with stage("smooth"):
        weights = gaussian_smooth_adaptively(
            scaled,
            n_comps=min(components, min(adata.shape) - 1),
            n_neighbors=expression_neighbors + 1,  # it counts the spot itself
            normalize_zscore=False,
        ).obsp["gauss_weight"]
        return weights.multiply(1 / weights.sum(axis=1)).tocsr() @ adata.X
