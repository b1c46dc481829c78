"""scImpute: dropouts found by a mixture model and predicted from similar spots."""

from typing import Any

from ...contract import NotApplicable
from ...progress import note, stage
from ...settings import Count, Share
from .. import our_method

MAX_SPOTS = 200_000


@our_method(
    output="expression",
    scale="counts",
    needs=[".prediction"],
    citation="Li and Li, Nature Communications 2018",
)
def scimpute(
    adata: Any, *, seed: int = 0, clusters: Count = 2, dropout_threshold: Share = 0.5
) -> Any:
    """Likely dropouts predicted from similar spots by non-negative regression.

    scImpute (Li and Li, Nature Communications 2018) needs raw counts. Our spectral clustering is
    fitted on at most 1,000 spots, and the others join the nearest of those. Our PCA is exact.

    The authors cluster all cells with kernlab, and we try kernel widths a factor of √2 apart. Among
    over 25,000 spots our neighbours are approximate, so a few more spots may count as outliers. An
    outlier is left unchanged, and so is a spot whose regression fails; `failed_regressions` in the
    run's notes counts the latter.

    Time grows steeply with the genes detected, since each spot has a regression with up to 500
    predictors.

    Parameters
    ----------
    clusters
        Groups of spots, fitted apart. The authors have no default; 2 is their example. 1 turns off
        clustering and the outlier rule.
    dropout_threshold
        The probability above which an entry is a dropout.
    """
    import numpy as np

    from ...numerics.arrays import dense, is_counts, spot_totals
    from . import prediction

    if adata.n_obs > MAX_SPOTS:
        raise NotApplicable(
            f"scImpute finds up to {prediction.MAX_PREDICTORS} neighbours for every spot, "
            f"and {adata.n_obs:,} spots are past the limit of {MAX_SPOTS:,}"
        )
    if not is_counts(adata.X):
        raise NotApplicable("scImpute models the zeros of raw counts, and these are not counts")
    with stage("preprocess"):
        totals = spot_totals(adata.X)
        heights = prediction.working_heights(adata.X, totals)
        variable = heights[:, prediction.variable_genes(heights)].astype(np.float32)
        scores = prediction.leading_scores(variable, max(clusters, 3), seed=seed)
    with stage("cluster"):
        groups = prediction.groups(scores, clusters, seed=seed)
    with stage("smooth"):
        result, failed = dense(adata.X.astype(np.float32)), 0
        for spots in groups:
            found = prediction.predictions(heights[spots], scores[spots], dropout_threshold)
            for member, genes, per_million in found:
                spot = spots[member]
                if per_million is None:
                    failed += 1
                else:
                    counts = per_million * totals[spot] / prediction.MILLION
                    result[spot, genes] = np.round(counts, 2)
    note(
        components=scores.shape[1],
        group_sizes=[len(spots) for spots in groups],
        outliers=adata.n_obs - sum(map(len, groups)),
        failed_regressions=failed,
    )
    return result
