"""BayesSpace: Bayesian clustering in which neighbouring spots tend to share a label."""

from dataclasses import replace
from typing import Any

from ...contract import BadSetting, NotApplicable
from ...progress import note, stage
from ...recipes import RECIPES, Preprocessing, recipe_for
from ...settings import Count, CountOrZero, NonNegative
from .. import our_method

MAX_DIMENSIONS = 500


@our_method(
    output="labels",
    needs=[".sampler", "...numerics.mclust", "...preprocess.pipeline"],
    citation="Zhao et al., Nature Biotechnology 2021",
    tune={"smoothing": [3.0, 2.0, 1.0]},
    tune_source="the range of 1 to 3 in the authors' documentation",
)
def bayesspace(
    adata: Any,
    *,
    n_clusters: int,
    seed: int = 0,
    preprocessing: Preprocessing = "bayesspace",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    neighbors: Count = 6,
    smoothing: NonNegative | None = None,
    iterations: Count = 50_000,
    burn_in: CountOrZero | None = None,
) -> Any:
    """Mixture of t distributions with a Potts prior on the labels, sampled by MCMC.

    BayesSpace (Zhao et al., Nature Biotechnology 2021) gives each spot its most frequent label. The
    lattice is found from the coordinates, so give Visium spots their pixel positions.

    Where we differ from the authors' code: spots on no lattice are joined to their nearest. We
    follow version 1.5.1, whose label step is right and which counts every state, but do not round
    the weights' shape down.

    That shape is 9.5 for 15 components, where the authors have 9. Since 2023 their label step uses
    a transposed Cholesky factor, and they store every 100th state. A tie goes to the lowest label
    here, and there to the label seen first. We have only the default model, without normal errors,
    a precision per cluster or subspot enhancement.

    The first labels come from our `mclust`, and the run fails where that gives no fit. A recipe
    without PCA gets 15 components, and a run with over 500 dimensions is `skipped`. `graph` in the
    run's notes says which lattice was found.

    Parameters
    ----------
    neighbors
        Nearest spots joined, on all slides, only if a slide is on no lattice or has two spots at
        one position.
    smoothing
        How strongly neighbours tend to share a label (gamma). Unset, 2 on squares and
        otherwise 3.
    iterations
        Sweeps. Time grows with them and memory does not. The authors advise at least 10,000.
    burn_in
        First sweeps, not counted. Unset, 1,000, or half of `iterations` if less.
    """
    import numpy as np

    from ...graphs.build import spatial_graph, undirected
    from ...graphs.lattice import is_square, lattice_graph
    from ...graphs.space import Space
    from ...numerics.arrays import dense
    from ...numerics.mclust import mclust
    from ...preprocess.pipeline import prepare
    from .sampler import Chain

    burn_in = min(1000, iterations // 2) if burn_in is None else burn_in
    if burn_in >= iterations:
        raise BadSetting(f"a burn_in of {burn_in} leaves none of the {iterations} iterations")
    if n_clusters == 1:
        return np.zeros(adata.n_obs, dtype=int)
    recipe = recipe_for(preprocessing, variable_genes=variable_genes, components=components)
    if components is None and not recipe.components:
        recipe = replace(recipe, components=RECIPES["bayesspace"].components)
    values = prepare(adata, recipe, seed=seed).values
    if values.shape[1] > min(MAX_DIMENSIONS, adata.n_obs):
        raise NotApplicable(f"{values.shape[1]:,} dimensions are too many; set components")
    points = dense(values).astype(np.float64)

    with stage("graphs"):
        space = Space.of(adata)
        graph = lattice_graph(space)
        if graph is None:
            graph, layout = undirected(spatial_graph(space, neighbors)), "nearest neighbours"
        else:
            layout = "square lattice" if is_square(graph) else "hexagonal lattice"
    if smoothing is None:
        smoothing = 2 if layout == "square lattice" else 3
    note(graph=layout, smoothing=smoothing, burn_in=burn_in)
    with stage("start"):
        start = mclust(points, n_clusters, seed).labels
    with stage("sample"):
        chain = Chain(points, graph, start, n_clusters=n_clusters, smoothing=smoothing, seed=seed)
        return chain.modal_labels(iterations, burn_in)
