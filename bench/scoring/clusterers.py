"""Defines the clusterers of embeddings, which know the number of classes and no more."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, overload

from annotated_types import Ge, Le

from ...methods.contract import Component
from ...methods.progress import reused
from ...methods.settings import Positive

MAX_WIDE_SPOTS = 20_000  # with 141 neighbours each


@dataclass(frozen=True)
class Clustering:
    """The labels that a clusterer found, with its resolution if it has one."""

    labels: Any
    resolution: float | None = None


@dataclass(eq=False)
class Clusterer(Component):
    """A function from an embedding to labels. See `clusterer`."""

    count_classes: Callable[[Any], int] | None
    version: int

    def cluster(self, embedding: Any, *, n_clusters: int, seed: int, **settings: Any) -> Clustering:
        """Call the function, with `n_clusters` and `seed` if it names them."""
        offered = {"n_clusters": n_clusters, "seed": seed}
        named = {name: value for name, value in offered.items() if name in self.parameters}
        found = self.function(embedding, **named, **settings)
        return found if isinstance(found, Clustering) else Clustering(found)


@overload
def clusterer(function: Callable[..., Any], /) -> Clusterer: ...
@overload
def clusterer(
    *, name: str | None = None, count_classes: Callable[[Any], int] | None = None, version: int = 1
) -> Callable[[Callable[..., Any]], Clusterer]: ...
def clusterer(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    count_classes: Callable[[Any], int] | None = None,
    version: int = 1,
) -> Any:
    """Declare `function(embedding, *, n_clusters, seed, ...)` to be a clusterer.

    It returns a label for each row. Its other arguments are settings, and the first line of its
    docstring describes it in the report's methods paragraph.

    Parameters
    ----------
    function
        Given when the decorator is used without brackets.
    name
        Its name in the tables. Default: the function's.
    count_classes
        Gives `n_clusters` from the true labels, for a clusterer that cannot find every class.
    version
        For a built-in clusterer: raise it whenever the same embedding would get other labels.
        Scores of two versions are never merged. A user's clusterer is known by its file instead.
    """

    def declare(function: Callable[..., Any]) -> Clusterer:
        return Clusterer(function, name or function.__name__, count_classes, version)

    return declare(function) if function else declare


def _findable_classes(truth: Any) -> int:
    """Count the classes that are not tiny, since asking Leiden for more splits a large one."""
    from ...methods.graphs.leiden import count_sizeable_classes

    return count_sizeable_classes(truth)


@clusterer(count_classes=_findable_classes)
def leiden(
    embedding: Any,
    *,
    n_clusters: int,
    seed: int,
    resolution: Positive | None = None,
    neighbors: Annotated[int, Ge(2), Le(500)] | Literal["sqrt"] = 15,
) -> Clustering:
    """Leiden on a UMAP-weighted neighbour graph, searched for the true number of clusters.

    Parameters
    ----------
    resolution
        Fixes the resolution, in place of the search.
    neighbors
        Neighbours of each spot in the graph. `"sqrt"` is the square root of the number of spots.
        Above 20,000 spots it clusters a sample of that many, and the other spots take the label
        of the nearest in the sample.
    """
    from ...methods.graphs.leiden import neighbour_graph, partition, search

    if neighbors == "sqrt":
        return _leiden_on_wide_graph(embedding, n_clusters, seed, resolution)

    # A run's other truths, and its other settings of Leiden, start from the same graph.
    key = hashlib.sha256(embedding.tobytes()).digest(), embedding.shape, neighbors
    graph = reused("graph", key, lambda: neighbour_graph(embedding, neighbors))

    def groups_at(resolution: float) -> Any:
        return reused("groups", (key, resolution, seed), lambda: partition(graph, resolution, seed))

    if resolution:
        return Clustering(partition(graph, resolution, seed), resolution)
    return Clustering(*search(graph, n_clusters, seed, groups_at))


def _leiden_on_wide_graph(
    embedding: Any, n_clusters: int, seed: int, resolution: float | None
) -> Clustering:
    """Give each of n spots √n neighbours, or the same share of a sample if n is large."""
    import numpy as np
    from sklearn.metrics import pairwise_distances_argmin

    sample = embedding
    if len(embedding) > MAX_WIDE_SPOTS:
        sample = np.random.default_rng(seed).choice(embedding, MAX_WIDE_SPOTS, replace=False)
    neighbors = max(2, round(len(sample) / math.sqrt(len(embedding))))
    found = leiden.cluster(
        sample, n_clusters=n_clusters, seed=seed, resolution=resolution, neighbors=neighbors
    )
    if sample is embedding:
        return found
    nearest = pairwise_distances_argmin(embedding, sample)
    return Clustering(found.labels[nearest], found.resolution)


@clusterer
def kmeans(embedding: Any, *, n_clusters: int, seed: int) -> Any:
    """k-means, the best of ten starts."""
    from sklearn.cluster import KMeans

    return _fitted(KMeans(n_clusters, n_init=10, random_state=seed), embedding)


@clusterer
def mixture(embedding: Any, *, n_clusters: int, seed: int) -> Any:
    """Gaussian mixture with one shared covariance, the best of three k-means starts."""
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(n_clusters, covariance_type="tied", n_init=3, random_state=seed)
    # The model's floor on variances is absolute, so an embedding's units would matter.
    centred = embedding - embedding.mean(axis=0, dtype=float)
    spread = centred.std()
    return _fitted(model, centred / spread if spread else centred)


@clusterer
def robust(embedding: Any, *, n_clusters: int, seed: int) -> Any:
    """Gaussian mixture with one covariance and equal shares, after outlying spots are drawn in."""
    from ...methods.numerics.robust_mixture import robust_mixture

    return robust_mixture(embedding, n_clusters, seed)


@clusterer(version=2)
def mclust(embedding: Any, *, n_clusters: int, seed: int) -> Any:
    """mclust's Gaussian mixture with one shared covariance (EEE), from its hierarchical start."""
    from ...methods.numerics.mclust import mclust as fit

    return fit(embedding, n_clusters, seed).labels


def _fitted(model: Any, embedding: Any) -> Any:
    from threadpoolctl import threadpool_limits

    # Threads add up their sums in the order in which they finish, which can change a label.
    with threadpool_limits(1):
        return model.fit_predict(embedding)


CLUSTERERS: dict[str, Clusterer] = {
    each.name: each for each in (leiden, kmeans, mixture, robust, mclust)
}
