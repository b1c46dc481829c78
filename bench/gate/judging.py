"""Judge whether paired scores have changed by more than a tolerance and the baseline's spread.

The baseline alone sets how far the mean, and each replicate, may fall. New results can narrow those
limits, by showing that the method repeats its scores, and can never widen them.

With one replicate, the tolerance alone decides. With more, these limits allow for chance. The
figures in brackets are for an ARI of 0.5.

- The mean may fall as far as the baseline's spread explains, by a one-sided t bound. A few
  replicates can miss a method's bad runs, so the mean of n replicates may fall by at least 8/√n
  default tolerances, but never by more than a collapse (0.09 to 0.2 with three replicates).
- If the replicates fall together, the tightest of the paired and pooled t bounds applies to the
  mean instead, down to the tolerance (as little as 0.02).
- One replicate has collapsed if it loses ten default tolerances, or three quarters of its lead over
  a useless output (0.2). Raising a tolerance raises the first amount by as much.
- If the method's scores do not repeat, a collapsed replicate must also lie five standard deviations
  under the baseline's mean. That distance is kept between seven and fifteen default tolerances, and
  is never less than a collapse (0.2 to 0.3).
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive", "missing"]

# The chance that a whole check's t bounds fail an unchanged method, by a headline score or another.
HEADLINE_FALSE_ALARMS = 0.025
OTHER_FALSE_ALARMS = 0.005
SETTING_SHARE = 0.25  # of that chance goes to setting the limits, and the rest to narrowing them
CONFIDENCE = 0.95  # that an `unchanged` score has not fallen by more than the tolerance
ROUNDING = 1e-9

# A collapse takes this many default tolerances, or this share of all that a score could lose.
COLLAPSE = 10
COLLAPSE_SHARE = 0.75
# Chance takes one replicate this many deviations below the baseline's mean. A few replicates can
# show far too little spread or far too much, so it is bounded in default tolerances and as a share.
STRAY_DEVIATIONS = 5
STRAY_LEAST = 7
STRAY_MOST = 15
STRAY_SHARE = 0.9
JITTER_FALSE_ALARMS = 1e-4  # that a method which ignores its seed seems to repeat its scores
MEDIAN_IN_DEVIATIONS = 0.6745  # of the size of normal noise
# The baseline may have missed a method's occasional poor fits. So the mean of n replicates may fall
# by this many default tolerances over √n.
UNSEEN_MODE = 8


@dataclass(frozen=True)
class Paired:
    """One score in each replicate, signed so that higher is better."""

    before: NDArray[Any]
    after: NDArray[Any]
    tolerance: float
    headline: bool
    unit: float = 0.02  # the metric's default tolerance, which gives its scale
    worst: float = -math.inf  # what a useless output scores

    @property
    def falls(self) -> NDArray[Any]:
        return np.asarray(self.before - self.after)

    @property
    def is_at_risk(self) -> bool:
        """Whether it needs a test. The mean cannot pass a tolerance that no replicate passes."""
        return bool(np.abs(self.falls).max() > self.tolerance + ROUNDING)

    def collapse_from(self, level: Any) -> Any:
        """Give the fall from `level` that counts as a collapse."""
        most = max(self.tolerance, self.unit) + (COLLAPSE - 1) * self.unit
        return np.clip(COLLAPSE_SHARE * (level - self.worst), self.tolerance, most)


@dataclass(frozen=True)
class Collapse:
    """The worst of the replicates that each fell too far by themselves."""

    before: float
    after: float
    allowed: float
    count: int  # of the replicates that collapsed; the numbers are those of the worst


@dataclass(frozen=True)
class Judgement:
    """The verdict on one paired score."""

    verdict: Verdict
    allowed: float  # the limit on the change in the mean
    collapse: Collapse | None = None


def judge_all(scores: Sequence[Paired]) -> list[Judgement]:
    """Judge every score, sharing the chance of a false alarm among them.

    Headline scores have a share of their own, so more metrics do not blunt the test of ARI. The
    share that narrows a limit goes only to scores that moved. The share that sets it goes to all,
    or a wider fault would earn a wider limit.
    """
    budget = {True: HEADLINE_FALSE_ALARMS, False: OTHER_FALSE_ALARMS}
    every = Counter(each.headline for each in scores)
    moved = Counter(each.headline for each in scores if each.is_at_risk)
    return [
        judge(
            each,
            setting=SETTING_SHARE * budget[each.headline] / every[each.headline],
            narrowing=(1 - SETTING_SHARE) * budget[each.headline] / max(1, moved[each.headline]),
        )
        for each in scores
    ]


def judge(paired: Paired, *, setting: float, narrowing: float) -> Judgement:
    """Judge one score. `setting` and `narrowing` are its two shares of the false alarms."""
    fall = float(paired.falls.mean())
    allowed = _allowance(paired, setting)
    collapse = _collapse(paired)
    limit = min(allowed, _narrowed(paired, setting, narrowing))
    if fall > limit + ROUNDING:
        return Judgement("regressed", limit, collapse)
    if collapse:
        return Judgement("regressed", allowed, collapse)
    mirrored = replace(paired, before=-paired.before, after=-paired.after, worst=-math.inf)
    limit = min(allowed, _narrowed(mirrored, setting, narrowing))
    if -fall > limit + ROUNDING:
        return Judgement("improved", limit)
    doubt = _t_bound(paired.falls, 1 - CONFIDENCE)
    steady = max(-fall, fall + doubt) <= paired.tolerance + ROUNDING
    return Judgement("unchanged" if steady else "inconclusive", allowed)


def _allowance(paired: Paired, alpha: float) -> float:
    """Work out how far the mean may fall, by the baseline alone.

    Clustering scores often have two modes, and a few replicates can all land in the upper one.
    """
    count = len(paired.before)
    if count == 1:
        return paired.tolerance
    chance = max(_chance(paired, alpha), UNSEEN_MODE * paired.unit / math.sqrt(count))
    return min(max(paired.tolerance, chance), float(paired.collapse_from(paired.before.mean())))


def _chance(paired: Paired, alpha: float) -> float:
    """Work out how far apart two means with the baseline's spread can lie."""
    return math.sqrt(2) * _t_bound(paired.before, alpha)


def _narrowed(paired: Paired, setting: float, alpha: float) -> float:
    """Find the tightest of the one-sided t bounds that hold if nothing changed.

    The paired ones see a small shift on seeds that repeat, and the pooled one, with twice the
    degrees of freedom, a shift in a method that ignores its seed.
    """
    falls = np.sort(paired.falls)
    count = len(falls)
    if count == 1:
        return paired.tolerance
    pooled = (paired.before.var(ddof=1) + paired.after.var(ddof=1)) / count
    bounds = [
        _t_bound(falls, 0.45 * alpha),
        _t_quantile(2 * count - 2, 0.45 * alpha) * math.sqrt(pooled),
    ]
    if count > 2:  # without the largest fall, whose spread would otherwise excuse the others
        bound = _t_bound(falls[:-1], 0.1 * alpha / count)
        if falls[:-1].mean() > max(bound, paired.tolerance):
            bounds.append(bound)
    if 3 * (falls > paired.tolerance).sum() > 2 * count:  # too many for a rarer mode
        bounds.append(_chance(paired, setting))
    return max(paired.tolerance, min(bounds))


def _collapse(paired: Paired) -> Collapse | None:
    """Compare each replicate with its own seed's score, so that no other can cover for it."""
    before = paired.before
    falls = paired.falls
    if len(before) == 1:
        return None
    # Where the seed decides nothing, a lucky replicate may first come back to the mean.
    chance = before - before.mean() + _stray(paired)
    # Where the steadier half of the replicates repeat their scores, chance explains less than that.
    half = math.ceil(len(before) / 2)
    deviation = np.sort(np.abs(falls))[half - 1] / MEDIAN_IN_DEVIATIONS
    jitter = _t_quantile(half, JITTER_FALSE_ALARMS / len(before)) * deviation
    limits = np.maximum(paired.collapse_from(before), np.minimum(chance, jitter))
    count = int((falls > limits + ROUNDING).sum())
    if not count:
        return None
    worst = np.argmax(falls - limits)
    return Collapse(float(before[worst]), float(paired.after[worst]), float(limits[worst]), count)


def _stray(paired: Paired) -> float:
    """Work out how far below the baseline's mean one replicate can land by chance."""
    level = paired.before.mean()
    spread = STRAY_DEVIATIONS * paired.before.std(ddof=1)
    most = min(STRAY_MOST * paired.unit, STRAY_SHARE * (level - paired.worst))
    return float(max(min(spread, most), STRAY_LEAST * paired.unit, paired.collapse_from(level)))


def _t_bound(values: NDArray[Any], alpha: float) -> float:
    """Give the one-sided t bound on the values' mean, or 0 for a single value."""
    count = len(values)
    if count == 1:
        return 0.0
    return _t_quantile(count - 1, alpha) * math.sqrt(values.var(ddof=1) / count)


def _t_quantile(freedom: int, alpha: float) -> float:
    return float(stdtrit(freedom, 1 - alpha))
