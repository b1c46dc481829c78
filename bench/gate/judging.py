"""Whether paired scores have changed by more than a tolerance and the spread between seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive", "missing"]

# The chance that a whole check fails an unchanged method, by way of a headline score or another.
HEADLINE_FALSE_ALARMS, OTHER_FALSE_ALARMS = 0.02, 0.005
CONFIDENCE = 0.95  # that an `unchanged` score has not fallen by more than the tolerance
ROUNDING = 1e-9


@dataclass(frozen=True)
class Paired:
    """One score in each replicate, signed so that higher is better."""

    before: NDArray[Any]
    after: NDArray[Any]
    tolerance: float
    headline: bool
    ceiling: float = math.inf  # the most that the spread between seeds can excuse

    @property
    def changes(self) -> NDArray[Any]:
        return np.asarray(self.after - self.before)

    @property
    def is_at_risk(self) -> bool:
        """Whether it needs a test. The mean cannot pass a tolerance that no replicate passes."""
        return bool(np.abs(self.changes).max() > self.tolerance + ROUNDING)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    allowed: float  # the change in the mean that would have passed


def judge_all(scores: Sequence[Paired]) -> list[Judgement]:
    """Share the false alarms out among the scores at risk, the headline ones apart.

    So more metrics do not blunt the test of ARI, and nor do methods that repeat their scores.
    """
    at_risk = {
        kind: sum(each.is_at_risk for each in scores if each.headline == kind)
        for kind in (True, False)
    }
    budget = {True: HEADLINE_FALSE_ALARMS, False: OTHER_FALSE_ALARMS}
    return [judge(each, budget[each.headline] / max(1, at_risk[each.headline])) for each in scores]


def judge(paired: Paired, alpha: float) -> Judgement:
    change = float(paired.changes.mean())
    allowed = max(paired.tolerance, min(_noise(paired, alpha), paired.ceiling))
    if abs(change) > allowed + ROUNDING:
        return Judgement("improved" if change > 0 else "regressed", allowed)
    worst = change
    if (count := len(paired.changes)) > 1:
        worst -= _reach(paired.changes.var(ddof=1), count, 1 - CONFIDENCE)
    steady = max(change, -worst) <= paired.tolerance + ROUNDING
    return Judgement("unchanged" if steady else "inconclusive", allowed)


def _noise(paired: Paired, alpha: float) -> float:
    """How far the mean of an unchanged method can fall by chance. Unknown, so 0, from one pair.

    Two one-sided t bounds hold if nothing changed. The paired one sees a small shift on seeds that
    repeat; the pooled one, with twice the degrees of freedom, a method that ignores its seed. The
    tighter is taken, each at half of `alpha`. The baseline's spread alone would not do: clustering
    scores often have two modes, and a few replicates can all land in the upper one.
    """
    if (count := len(paired.changes)) == 1:
        return 0.0
    pooled = paired.before.var(ddof=1) + paired.after.var(ddof=1)
    return min(
        _reach(paired.changes.var(ddof=1), count, alpha / 2),
        _reach(pooled, count, alpha / 2, freedom=2 * count - 2),
    )


def _reach(variance: float, count: int, alpha: float, freedom: int | None = None) -> float:
    return float(stdtrit(freedom or count - 1, 1 - alpha)) * math.sqrt(variance / count)
