"""Supplies what the metrics of labels ask for by name. Each input is made once, on request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .....methods.graphs.space import Space
from .....methods.graphs.tiles import divide
from .....methods.numerics.arrays import Array, Matrix
from ....scoring.metrics import Metric
from .bounds import BOUNDS
from .marker_patterns import MarkerPatterns
from .missing import completions, worst
from .neighbourhoods import Neighbourhoods

# DIC's default. A method without patches is measured where that would cut the slide.
REFERENCE_PATCH_SIZE = 10_000
# These inputs depend on which spots are labelled, and not on their labels.
OF_SPOTS = ("counts", "markers", "space", "neighbourhoods", "patches")


@dataclass
class LabelInputs:
    """The inputs of the metrics for one truth. Its unlabelled spots (-1) count in no metric."""

    all_labels: Array
    all_space: Space
    patch_size: int = REFERENCE_PATCH_SIZE
    all_embedding: Array | None = None
    may_lack_spots: bool = False  # whether a predicted -1 is no label, as in a stored prediction
    load_counts: Callable[[], Matrix] | None = None  # of all spots, if a metric asks for them
    genes: Array | None = None  # the names of the counts' columns

    def for_truth(self, labels: Array, embedding: Array | None) -> "LabelInputs":
        """Give the inputs for another truth. If it labels the same spots, it takes over theirs."""
        other = replace(self, all_labels=labels, all_embedding=embedding)
        if np.array_equal(other.labelled, self.labelled):
            vars(other).update(
                {name: made for name, made in vars(self).items() if name in OF_SPOTS}
            )
        return other

    def of_rows(self, rows: Array) -> "LabelInputs":
        """Give the inputs of these spots alone, such as one slide's."""
        embedding = None if self.all_embedding is None else self.all_embedding[rows]
        labels = self.all_labels[rows]
        space = self.all_space[rows]
        return replace(
            self,
            all_labels=labels,
            all_space=space,
            all_embedding=embedding,
            load_counts=lambda: self.all_counts[rows],
        )

    @cached_property
    def all_counts(self) -> Matrix:
        """The counts that the method was given, as CSR."""
        assert self.load_counts is not None
        return self.load_counts()

    @cached_property
    def counts(self) -> Matrix:
        """The labelled spots' rows of the counts."""
        is_whole = len(self.labelled) == len(self.all_labels)
        return self.all_counts if is_whole else self.all_counts[self.labelled]

    @cached_property
    def markers(self) -> MarkerPatterns:
        """The markers of any clusters of the labelled spots, and their patterns in space."""
        return MarkerPatterns(self.counts, self.space)

    @cached_property
    def labelled(self) -> Array:
        """The rows of the spots that have a true label."""
        return np.flatnonzero(self.all_labels >= 0)

    @cached_property
    def truth(self) -> Array:
        """The true class of each labelled spot."""
        return np.asarray(self.all_labels[self.labelled])

    @cached_property
    def space(self) -> Space:
        """The labelled spots' coordinates and slides."""
        return self.all_space[self.labelled]

    @cached_property
    def embedding(self) -> Array:
        """The labelled spots' rows of the method's embedding."""
        assert self.all_embedding is not None
        return np.asarray(self.all_embedding[self.labelled])

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        """Each labelled spot's nearest labelled spots on its slide."""
        return Neighbourhoods.of(self.space)

    @cached_property
    def patches(self) -> Array:
        """The number of the DIC patch that each labelled spot lies in."""
        # The method saw the unlabelled spots too, so they decide where its patches lay.
        patch_of_spot = np.zeros(len(self.all_labels), dtype=np.int32)
        for number, rows in enumerate(divide(self.all_space, self.patch_size)):
            patch_of_spot[rows] = number
        return patch_of_spot[self.labelled]

    def score(self, metric: Metric, predicted: Array) -> float | None:
        """Score the labelled spots. `predicted` has an entry for every spot, labelled or not."""
        predicted = np.asarray(predicted[self.labelled])
        is_partial = self.may_lack_spots and predicted.min() < 0
        if "embedding" in metric.spec.inputs and (self.all_embedding is None or is_partial):
            return None
        if not is_partial:
            return metric.of(self, predicted=predicted)
        if metric.spec.code:
            versions = completions(predicted, self.truth)
            return worst(metric, [metric.of(self, predicted=each) for each in versions])
        if metric in BOUNDS:
            return replace(metric, function=BOUNDS[metric]).of(self, predicted=predicted)
        return None

    def score_truth(self, metric: Metric) -> float | None:
        """Score the true labels against themselves, unless the metric needs an embedding."""
        return None if "embedding" in metric.spec.inputs else self.score(metric, self.all_labels)


def rows_by_value(values: Array) -> list[Array]:
    """List the rows of each value that occurs, in rising order of the values."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)
