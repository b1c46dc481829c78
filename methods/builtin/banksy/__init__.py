"""BANKSY: each spot's expression beside its neighbourhood's mean and gradient."""

from typing import Any, Literal

from ...advice import BANKSY_GRID, BANKSY_GRID_SOURCE, banksy_clusterer, banksy_settings
from ...progress import note, stage
from ...recipes import Preprocessing, recipe_for
from ...settings import Count, CountOrZero, Share
from .. import our_method


@our_method(
    output="embedding",
    needs=[".matrix", "...preprocess.pipeline"],
    citation="Singhal et al., Nature Genetics 2024",
    clusterer=banksy_clusterer,
    tune=BANKSY_GRID,
    tune_source=BANKSY_GRID_SOURCE,
)
def banksy(
    adata: Any,
    *,
    seed: int = 0,
    goal: str = "cell-types",
    spots_are_cells: bool = True,
    preprocessing: Preprocessing = "banksy",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    neighbors: Count | None = None,
    spatial_weight: Share | None = None,
    gradient: Literal["centred", "uncentred", "none"] = "uncentred",
    latent: Count = 20,
) -> Any:
    """Principal components of expression with its neighbourhood mean and gradient.

    BANKSY (Singhal et al., Nature Genetics 2024). The PCA is exact, and a constant gene has no
    weight in any block.

    The settings are those of the examples in the authors' Python package: Slide-seq for cell types,
    STARmap for domains of cells, and DLPFC for domains of larger spots. As there, Leiden clusters
    the embedding on 50 neighbours, and domains are refined by 6.

    In the authors' code, a constant gene's gradient counts as a feature, though it reflects only
    the spots' layout. Their code takes two coordinates. In ours a third counts in distances, but
    not in the gradient's direction.

    A large slide with over 7,700 genes is `skipped` if both the matrix and its covariance would
    exceed 2 GiB.

    Parameters
    ----------
    neighbors
        Spots in the mean. The gradient uses twice as many. Unset, 18 for domains of spots that are
        not cells, and otherwise 15.
    spatial_weight
        λ, the neighbourhood's share of the variance. Unset, 0.8 for domains of cells, and otherwise
        0.2.
    gradient
        `"uncentred"` is what the authors' Python package computes. `"centred"` first subtracts the
        neighbours' mean, as its change log says that it does. `"none"` leaves the gradient out.
    latent
        Components in the embedding.
    """
    from ...graphs.space import Space
    from ...preprocess.pipeline import prepare
    from .matrix import embed, tiles_of

    neighbors, spatial_weight = banksy_settings(goal, spots_are_cells, neighbors, spatial_weight)
    recipe = recipe_for(preprocessing, variable_genes=variable_genes, components=components)
    values = prepare(adata, recipe, seed=seed).values
    with stage("graphs"):
        tiles = tiles_of(Space.of(adata), neighbors, gradient)
    with stage("embed"):
        scores = embed(
            values,
            tiles,
            spatial_weight=spatial_weight,
            gradient=gradient,
            components=latent,
            seed=seed,
        )
    note(latent=scores.shape[1])
    return scores
