"""SpatialPCA: probabilistic PCA whose factors vary smoothly in space."""

from typing import Any, Literal

from ...advice import domains_of_spots
from ...contract import NotApplicable
from ...progress import note, stage
from ...recipes import Preprocessing, recipe_for
from ...settings import Count, CountOrZero, Positive
from .. import our_method

SMALL_DATA_SPOTS = 5000
MAX_GENES = 10_000


def _clusterer(goal: str, spots_are_cells: bool) -> dict[str, Any]:
    # The factors are so smooth that a spot's nearest few are only those beside it on the slide.
    leiden = {"name": "leiden", "neighbors": "sqrt"}
    return {**leiden, "refine": 6} if domains_of_spots(goal, spots_are_cells) else leiden


@our_method(
    output="embedding",
    needs=[".fit", "...preprocess.pipeline", "scipy.stats"],
    citation="Shang and Zhou, Nature Communications 2022",
    clusterer=_clusterer,
    tune={"bandwidth": ["sheather-jones", "silverman"]},
    tune_source="the authors' two rules",
)
def spatialpca(
    adata: Any,
    *,
    seed: int = 0,
    preprocessing: Preprocessing = "spatialpca",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    latent: Count = 20,
    bandwidth: Positive | Literal["auto", "sheather-jones", "silverman"] = "auto",
    kernel: Literal["auto", "exact", "grid"] = "auto",
) -> Any:
    """Probabilistic PCA with a Gaussian-process prior over space on each factor.

    SpatialPCA (Shang and Zhou, Nature Communications 2022).

    This is the authors' full estimator, never their fast mode. Above 5,000 spots the kernel is
    approximated on a grid, to 0.001 in each entry. Analytic Pearson residuals stand in for
    SCTransform, genes are chosen by SPARK-X and not by SPARK, and no spot is dropped.

    The authors' analyses cluster a neighbour graph by Walktrap or Louvain, for which Leiden stands
    in. As they advise, each of n spots has √n neighbours in it. As on their Visium sections,
    domains of spots that are not cells are refined by 6.

    SPARK-X keeps the genes that pass Benjamini–Yekutieli at 0.05. A run is `skipped` if none does,
    with over 10,000 genes, past the limits of `kernel`, or if the grid's matrix would exceed 1 GiB.
    A larger `bandwidth` avoids the last.

    Parameters
    ----------
    latent
        Factors in the embedding.
    bandwidth
        Larger is smoother in space. A number, in squared z-scores of the coordinates, or a rule:
        `"auto"` is `"sheather-jones"` up to 5,000 spots and `"silverman"` above.
    kernel
        `"exact"` (up to 15,000 spots) or `"grid"` (up to 1.6 million in two dimensions). `"auto"`
        is exact up to 5,000.
    """
    from ...graphs.space import Space
    from ...preprocess.pca import gene_moments
    from ...preprocess.pipeline import prepare
    from .bandwidths import median_bandwidth
    from .fit import fit, standardized
    from .kernels import ExactKernel, GridKernel

    space = standardized(Space.of(adata))
    if not space.coordinates.size:
        raise NotApplicable("all spots are at one position")
    recipe = recipe_for(preprocessing, variable_genes=variable_genes, components=components)
    values = prepare(adata, recipe, seed=seed).values
    if values.shape[1] > MAX_GENES:
        raise NotApplicable(f"SpatialPCA is limited to {MAX_GENES:,} genes; set variable_genes")
    if not gene_moments(values)[1].any():
        raise NotApplicable("no gene varies between spots")

    small = adata.n_obs <= SMALL_DATA_SPOTS
    if kernel == "auto":
        kernel = "exact" if small else "grid"
    if bandwidth == "auto":
        bandwidth = "sheather-jones" if small else "silverman"
    with stage("kernel"):
        width = median_bandwidth(values, bandwidth) if isinstance(bandwidth, str) else bandwidth
        note(kernel=kernel, bandwidth=width)
        prior = (ExactKernel if kernel == "exact" else GridKernel)(space, width, values)
    with stage("fit"):
        factors, tau = fit(values, prior, latent)
    note(tau=tau, latent=factors.shape[1])
    return factors
