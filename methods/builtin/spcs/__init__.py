"""SPCS: spatial and pattern combined smoothing."""

from typing import Annotated, Any

from annotated_types import Ge, Le

from ...progress import note, stage
from ...settings import Count
from .. import our_method

Weight = Annotated[float, Ge(0), Le(1)]


@our_method(
    output="expression",
    scale="log1p",
    needs=[".weights", "...preprocess.pipeline"],
    citation="Liu et al., Briefings in Bioinformatics 2022",
)
def spcs(
    adata: Any,
    *,
    seed: int = 0,
    smoothing: Weight = 0.6,
    spatial_share: Weight = 0.4,
    steps: Annotated[int, Ge(1), Le(10)] = 2,
    expression_neighbors: Count = 16,
    components: Annotated[int, Ge(3)] = 10,
) -> Any:
    """Blend of each spot with its neighbours on the array and its neighbours in expression.

    SPCS (Liu et al., Briefings in Bioinformatics 2022) returns ln(1 + counts per 10,000).

    We derive the array from the coordinates, and off a lattice give its weights to the nearest
    spots by rank. A spot without neighbours stands in for them, where the authors' code shrinks it.
    We drop no genes and pad no empty positions, and our PCA is exact, with fixed signs.

    Our logarithms are natural and the authors' are to base 2, so our result is theirs times ln 2.
    In the run's notes, `slides_off_lattice` counts the slides without an array, and
    `isolated_spots` counts the spots without neighbours.

    Parameters
    ----------
    smoothing
        The neighbours' share of the result (alpha).
    spatial_share
        The part of that share which goes to space (β).
    steps
        How far on the array neighbours lie (τ_s), at most 10.
    expression_neighbors
        Best correlated spots blended in (τ_p).
    components
        Principal components that are correlated, with genes unscaled; at least 3.
    """
    import numpy as np
    from scipy import sparse

    from ...graphs.build import per_slide
    from ...graphs.space import Space
    from ...graphs.weights import mean_weights
    from ...numerics.arrays import weighted_sums
    from ...preprocess.pca import centred_pca
    from ...preprocess.pipeline import prepare
    from ...recipes import Recipe
    from .weights import correlation_weights, lattice_weights, ring_weights

    logged = prepare(adata, Recipe(total=1e4, log=False), seed=seed).values
    with stage("graphs"):
        # The authors' base 2 would change no weight, and the result only by the factor ln 2.
        logged = logged.log1p() if sparse.issparse(logged) else np.log1p(logged)
        space = Space.of(adata)
        graphs, off_lattice = [], 0
        for rows in space.rows_by_slide():
            graph = lattice_weights(space[rows], steps)
            off_lattice += graph is None
            graphs.append(ring_weights(space[rows], steps) if graph is None else graph)
        spatial = per_slide(space, graphs)
        scores = centred_pca(logged, components, seed=seed)
        similar = correlation_weights(scores, expression_neighbors)
        note(
            components=scores.shape[1],
            slides_off_lattice=off_lattice,
            isolated_spots=int((spatial.getnnz(axis=1) == 0).sum()),
        )
    with stage("smooth"):
        others = spatial_share * mean_weights(spatial) + (1 - spatial_share) * mean_weights(similar)
        blend = (1 - smoothing) * sparse.identity(adata.n_obs) + smoothing * others
        return weighted_sums(blend.astype(np.float32).tocsr(), logged)
