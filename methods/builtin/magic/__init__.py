"""MAGIC: Markov affinity-based graph imputation of cells."""

from typing import Any

from ...progress import note, stage
from ...settings import Count, Positive
from .. import our_method


@our_method(
    output="expression",
    scale="sqrt",
    needs=[".diffusion", "...preprocess.pipeline"],
    citation="van Dijk et al., Cell 2018",
)
def magic(
    adata: Any,
    *,
    seed: int = 0,
    components: Count = 100,
    expression_neighbors: Count = 5,
    decay: Positive = 1.0,
    diffusion_time: Count = 3,
) -> Any:
    """Diffusion of square-rooted expression over a graph of expression neighbours.

    MAGIC (van Dijk et al., Cell 2018) ignores position, and returns square roots of counts per
    10,000.

    Our PCA is exact and always centred; the authors' is randomised, and uncentred on sparse input.

    We lack their options to choose the diffusion time automatically and to diffuse only the
    components. Where spots' totals are signal, we take the root without normalising.

    Parameters
    ----------
    components
        Principal components searched for neighbours, with genes unscaled.
    expression_neighbors
        The distance to this neighbour is the bandwidth. Three times as many get a weight.
    decay
        The weight is exp(−(distance / bandwidth)^`decay`).
    diffusion_time
        Steps of the random walk. More steps smooth more.
    """
    import numpy as np

    from ...preprocess.pca import centred_pca
    from ...preprocess.pipeline import prepare
    from ...recipes import Recipe
    from .diffusion import diffuse, diffusion_operator

    roots = prepare(adata, Recipe(total=1e4, log=False), seed=seed).values
    with stage("graphs"):
        roots = np.sqrt(roots)
        scores = centred_pca(roots, components, seed=seed)
        note(components=scores.shape[1])
        operator = diffusion_operator(scores, expression_neighbors, decay)
    with stage("smooth"):
        return diffuse(operator, roots, diffusion_time)
