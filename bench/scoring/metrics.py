"""What each metric is. The functions themselves take arrays, and are imported when first used."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal


@dataclass(frozen=True)
class Metric:
    name: str  # also the name of its function, in `label_metrics` or `expression_metrics`
    title: str
    task: Literal["clustering", "imputation"]
    better: Literal["higher", "lower"]
    range: tuple[float, float]
    source: str
    truths: tuple[str, ...] = ()  # for imputation, the kinds of truth that it can be taken against

    @property
    def function(self) -> Callable[..., Any]:
        module = "label_metrics" if self.task == "clustering" else "expression_metrics"
        function: Callable[..., Any] = getattr(import_module(f".{module}", __package__), self.name)
        return function


# Within a task, the first that a dataset has is its headline metric.
_ALL = (
    Metric("ari", "ARI", "clustering", "higher", (-0.5, 1), "Hubert and Arabie 1985"),
    Metric("nmi", "NMI", "clustering", "higher", (0, 1), "Vinh et al. 2010, arithmetic mean"),
    Metric("fmi", "FMI", "clustering", "higher", (0, 1), "Fowlkes and Mallows 1983"),
    Metric(
        "homogeneity", "Homogeneity", "clustering", "higher", (0, 1),
        "Rosenberg and Hirschberg 2007"
    ),
    Metric(
        "poisson", "Poisson loss", "imputation", "lower", (-math.inf, math.inf),
        "Batson et al. 2019", ("held_out",),
    ),
    Metric(
        "pearson", "Pearson's r", "imputation", "higher", (-1, 1),
        "Gong et al. 2025, averaged over genes", ("counts", "means", "held_out"),
    ),
    Metric(
        "l2", "L2 error", "imputation", "lower", (0, math.inf),
        "Lv et al. 2024", ("counts", "means"),
    ),
)  # fmt: skip
METRICS = {metric.name: metric for metric in _ALL}
