"""DrImpute: dropouts filled from a consensus of clusterings."""

from typing import Any

from ...contract import BadSetting, NotApplicable
from ...progress import note, stage, track
from ...settings import Count
from .. import our_method

SPOTS_PER_DIMENSION = 20
MIN_ZERO_SHARE = 0.01


@our_method(
    output="expression",
    scale="log1p",
    needs=[".consensus", "...numerics.hartigan"],
    citation="Gong et al., BMC Bioinformatics 2018",
)
def drimpute(
    adata: Any,
    *,
    seed: int = 0,
    min_clusters: Count = 10,
    max_clusters: Count = 15,
    components: Count = 100,
    starts: Count = 10,
) -> Any:
    """Each zero replaced by its cluster's mean, averaged over twelve clusterings.

    DrImpute (Gong et al., BMC Bioinformatics 2018) returns ln(1 + counts).

    k-means has 10 starts where the authors have 1,000, and past 10,000 spots is finished on all of
    them, not on further samples. Spots with no counts are left as they are.

    The clusterings take six numbers of clusters, on Pearson's and on Spearman's correlation between
    spots. A spot whose genes are all equal has no correlation, so it stays unchanged, where the
    authors' code gives missing distances. We take no more dimensions than the rank of the
    distances.

    Parameters
    ----------
    min_clusters, max_clusters
        Every number of clusters in this range is used.
    components
        Dimensions in which spots are clustered; at most one per 20 spots.
    starts
        Random starts of each k-means, which follows Hartigan's rule.
    """
    import numpy as np
    from scipy import sparse

    from ...numerics.arrays import is_counts
    from ...numerics.hartigan import kmeans
    from .consensus import distance_loadings, fill_zeros, has_correlations, ranks_above_zero

    if min_clusters > max_clusters:
        raise BadSetting(f"min_clusters, {min_clusters}, is above max_clusters, {max_clusters}")
    zero_share = 1 - (adata.X != 0).sum() / (adata.n_obs * adata.n_vars)
    if zero_share < MIN_ZERO_SHARE and not is_counts(adata.X):
        raise NotApplicable(
            "DrImpute changes only zeros; these values are not counts, and almost none is zero"
        )
    with stage("preprocess"):
        logged = sparse.csr_matrix(adata.X, dtype=np.float32).log1p()
        logged.eliminate_zeros()
        spots = np.flatnonzero(has_correlations(logged))
        varied = logged[spots]
    if len(spots) <= max_clusters:
        raise NotApplicable(
            f"{max_clusters} clusters need more than the {len(spots)} spots whose genes differ"
        )
    dimensions = max(1, min(components, round(len(spots) / SPOTS_PER_DIMENSION)))
    with stage("embed"):
        profiles = (ranks_above_zero(varied), varied)
        embeddings = [distance_loadings(values, dimensions, seed=seed) for values in profiles]
    note(components=embeddings[-1].shape[1], unchanged_spots=adata.n_obs - len(spots))
    with stage("cluster"):
        rng = np.random.default_rng(seed)
        jobs = [(each, k) for each in embeddings for k in range(min_clusters, max_clusters + 1)]
        partitions = [kmeans(each, k, starts=starts, rng=rng) for each, k in track(jobs)]
    with stage("smooth"):
        result = logged.toarray()
        fill_zeros(result, varied, spots, partitions)
        return result
