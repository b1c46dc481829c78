"""Measures the spatial pattern of clusters' markers, as in SDMBench (Yuan et al. 2024).

Where we differ: the spots of clusters too small for markers stay in the graph and among the other
spots, the graph always joins the six nearest spots, and slides are never joined.
"""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from .....methods.graphs import Space, spatial_graph
from .....methods.graphs.autocorrelation import GENES_AT_ONCE, morans_and_gearys
from .....methods.numerics.arrays import Array, Matrix, spans, spot_totals
from ....scoring.metrics import metric
from ..contrasts import contrasts, log_normalised, size_factors

MARKERS_OF_A_CLUSTER = 5
SMALLEST_CLUSTER = 4
NEIGHBOURS = 6

of_markers = partial(
    metric, task="clustering", source="Yuan et al. 2024", diagnostic=True, ignores_truth=True
)


@dataclass
class MarkerPatterns:
    """Finds clusters' markers, and how they lie in space. What it has worked out is kept."""

    counts: Matrix
    space: Space
    _best: dict[str, list[int]] = field(default_factory=dict)  # by a digest of the labels
    _patterns: dict[int, tuple[float, float]] = field(default_factory=dict)  # by gene

    def best(self, labels: Array) -> list[int]:
        """List the columns of the genes that are among any cluster's five highest in Welch's t."""
        key = hashlib.sha256(labels.astype(np.int64).tobytes()).hexdigest()
        if key not in self._best:
            codes = np.unique(labels, return_inverse=True)[1]
            (found,) = contrasts(self.counts, self._totals, [codes])
            large = (each for each in found if each.size >= SMALLEST_CLUSTER)
            tops = (np.argsort(-each.t, kind="stable")[:MARKERS_OF_A_CLUSTER] for each in large)
            self._best[key] = sorted({int(gene) for top in tops for gene in top})
        return self._best[key]

    def medians(self, labels: Array) -> tuple[float, float] | tuple[None, None]:
        """Give the median Moran's I and Geary's C of the `best` markers, if there are any."""
        genes = self.best(labels)
        if not genes:
            return None, None
        self._measure([gene for gene in genes if gene not in self._patterns])
        morans, gearys = np.median([self._patterns[gene] for gene in genes], axis=0)
        return float(morans), float(gearys)

    def _measure(self, genes: list[int]) -> None:
        if not genes:
            return
        logs = log_normalised(self.counts[:, genes], size_factors(self._totals))
        for some in spans(len(genes), 2 * GENES_AT_ONCE):
            morans, gearys = morans_and_gearys(logs[:, some].toarray(), self._graph)
            self._patterns |= zip(genes[some], zip(morans, gearys, strict=True), strict=True)

    @cached_property
    def _totals(self) -> Array:
        return spot_totals(self.counts)

    @cached_property
    def _graph(self) -> Matrix:
        return spatial_graph(self.space, NEIGHBOURS)


@of_markers(title="Markers' Moran's I", better="higher", range=(-1, 1))
def marker_morans_i(*, predicted: Array, markers: MarkerPatterns) -> float | None:
    """Give the median Moran's I of each cluster's five best markers."""
    return markers.medians(predicted)[0]


@of_markers(title="Markers' Geary's C", better="lower", range=(0, 2))
def marker_gearys_c(*, predicted: Array, markers: MarkerPatterns) -> float | None:
    """Give the median Geary's C of each cluster's five best markers."""
    return markers.medians(predicted)[1]
