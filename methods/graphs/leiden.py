"""Leiden clustering of an embedding, on the graph that `scanpy.pp.neighbors` would build."""

import random
from collections.abc import Callable
from functools import partial

import igraph
import numpy as np
from scipy import sparse

from ..numerics.arrays import Array, Matrix, spans
from ..numerics.threads import in_order
from .build import nearest, weighted_graph

RESOLUTION_RANGE = (1e-5, 100.0)
FIRST_RESOLUTION = 0.3
BLOCK = 2048
MAX_TRIALS = 20
MAX_GROUP_SEARCHES = 5
MAX_COLD_SPOTS = 25_000
GROUP_RESOLUTION_PER_CLUSTER = 0.3
# A cluster counts if it has this many spots, or this share of them.
SIZEABLE_SPOTS, SIZEABLE_SHARE = 200, 0.001


def connectivities(embedding: Array, neighbors: int) -> Matrix:
    """UMAP's fuzzy neighbour weights (McInnes et al. 2018). `neighbors` counts the spot itself.

    Computed here because umap-learn takes longer to compile than most runs take.
    """
    centred = embedding - embedding.mean(axis=0)
    distances, indices = nearest(centred / (np.abs(centred).max() or 1), neighbors - 1)
    blocks = spans(len(distances), BLOCK)
    weights = in_order(blocks, lambda rows: _fuzzy_weights(distances[rows], neighbors))
    chosen = weighted_graph(indices, np.concatenate([*weights]))
    return chosen + chosen.T - chosen.multiply(chosen.T)


def _fuzzy_weights(distances: Array, neighbors: int) -> Array:
    distances = distances.astype(np.float64)
    closest = np.where(distances > 0, distances, np.inf).min(axis=1, keepdims=True)
    excess = np.maximum(distances - closest, 0)

    # Bisect for the width at which each spot's weights sum to log2(neighbors).
    unit = distances.sum(axis=1, keepdims=True) / neighbors + np.finfo(np.float32).tiny
    low, high = 1e-3 * unit, 1e3 * unit
    for _ in range(30):
        width = np.sqrt(low * high)
        too_wide = np.exp(-excess / width).sum(axis=1, keepdims=True) > np.log2(neighbors)
        low, high = np.where(too_wide, low, width), np.where(too_wide, width, high)
    return np.asarray(np.exp(-excess / high))


def neighbour_graph(embedding: Array, neighbors: int) -> igraph.Graph:
    upper = sparse.triu(connectivities(embedding, neighbors), format="coo")
    # Pair by pair, which igraph reads more quickly than an array.
    graph = igraph.Graph(n=len(embedding), edges=zip(upper.row.data, upper.col.data, strict=True))
    graph.es["weight"] = upper.data.tolist()
    return graph


def partition(
    graph: igraph.Graph, resolution: float, seed: int, start: Array | None = None
) -> Array:
    igraph.set_random_number_generator(random.Random(seed))
    found = graph.community_leiden(
        "modularity",
        "weight",
        resolution=resolution,
        initial_membership=None if start is None else start.tolist(),
        n_iterations=2,
    )
    return np.array(found.membership, dtype=np.int32)


def count_sizeable_clusters(labels: Array) -> int:
    """A dozen near-copies can form an island, which if counted would force two classes together."""
    return _count_sizeable(np.bincount(labels), len(labels))


def count_sizeable_classes(truth: Array) -> int:
    """The classes that the search would count if it found them. Unlabelled spots are -1."""
    labelled = truth[truth >= 0]
    sizes = np.bincount(labelled) * len(truth) / len(labelled)
    return max(1, _count_sizeable(sizes, len(truth)))


def _count_sizeable(sizes: Array, n_spots: int) -> int:
    return int((sizes >= min(SIZEABLE_SPOTS, SIZEABLE_SHARE * n_spots)).sum())


def search(
    graph: igraph.Graph,
    n_clusters: int,
    seed: int,
    groups_at: Callable[[float], Array] | None = None,
) -> tuple[Array, float]:
    """Return labels with `n_clusters` clusters, or as near as were found, and their resolution.

    `groups_at` gives the graph's partition at a resolution, for a caller that may have it already.
    """
    partition_at = partial(partition, graph, seed=seed)
    components = np.array(graph.connected_components().membership)
    n_clusters = max(n_clusters, count_sizeable_clusters(components))
    if graph.vcount() > MAX_COLD_SPOTS:
        group = (groups_at or partition_at)(GROUP_RESOLUTION_PER_CLUSTER * max(n_clusters, 10))
        labels, resolution = _search_among_groups(graph, group, n_clusters, seed)
        if count_sizeable_clusters(labels) == n_clusters:
            return labels, resolution
    return _bisect(partition_at, n_clusters)


def _search_among_groups(
    graph: igraph.Graph, group: Array, n_clusters: int, seed: int
) -> tuple[Array, float]:
    """Search on a graph of small groups of spots, then let Leiden move single spots from there."""
    start, resolution = _merge_groups(graph, group, n_clusters, seed)
    labels = partition(graph, resolution, seed, start)
    if count_sizeable_clusters(labels) == n_clusters:
        return labels, resolution
    # That pass split or joined clusters. Cut along its borders, the groups keep what it improved.
    group = np.unique(group.astype(np.int64) * len(labels) + labels, return_inverse=True)[1]
    return _merge_groups(graph, group, n_clusters, seed)


def _merge_groups(
    graph: igraph.Graph, group: Array, n_clusters: int, seed: int
) -> tuple[Array, float]:
    strengths = np.bincount(group, graph.strength(weights="weight"))
    groups = graph.copy()
    groups.contract_vertices(group.tolist())
    groups.simplify(combine_edges="sum")

    def merged(seed: int, resolution: float) -> Array:
        igraph.set_random_number_generator(random.Random(seed))
        # With these node weights, the constant Potts model is the whole graph's modularity.
        found = groups.community_leiden(
            "CPM",
            "weight",
            resolution=resolution / strengths.sum(),
            node_weights=strengths.tolist(),
            n_iterations=2,
        )
        return np.asarray(np.array(found.membership, dtype=np.int32)[group])

    # Where two clusters split at nearly one resolution, chance decides, and these trials are cheap.
    for attempt in range(MAX_GROUP_SEARCHES):
        labels, resolution = _bisect(partial(merged, seed + attempt), n_clusters)
        if count_sizeable_clusters(labels) == n_clusters:
            break
    return labels, resolution


def _bisect(trial: Callable[[float], Array], n_clusters: int) -> tuple[Array, float]:
    """If no trial gives `n_clusters`, the first of the closest wins."""
    low, high = RESOLUTION_RANGE
    resolution = FIRST_RESOLUTION
    best: tuple[int, Array, float] | None = None
    for _ in range(MAX_TRIALS):
        labels = trial(resolution)
        surplus = count_sizeable_clusters(labels) - n_clusters
        if best is None or abs(surplus) < best[0]:
            best = abs(surplus), labels, resolution
        if surplus == 0:
            break
        low, high = (low, resolution) if surplus > 0 else (resolution, high)
        # Steps of at most three, since the far ends of the range are seldom the answer.
        resolution = float(np.clip(np.sqrt(low * high), resolution / 3, resolution * 3))
    assert best is not None
    return best[1:]
