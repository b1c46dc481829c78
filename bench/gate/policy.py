"""Decide what is gated, in which direction, and with what tolerance.

Each metric declares its own default tolerance, in `@metric`. Those of time and memory are here.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import InputError, unknown
from ..records.plan import MetricSpec, Tolerance


@dataclass(frozen=True)
class Rule:
    """How one metric or cost is gated."""

    sign: int  # 1 if higher is better
    default: Tolerance
    chosen: Tolerance | None = None
    required: bool = False  # it was asked for by name, so a baseline without it is not enough

    @property
    def tolerance(self) -> Tolerance:
        return self.default if self.chosen is None else self.chosen


TIME_RULES = {"wall_s": Rule(-1, Tolerance(absolute=0.5, relative=0.25))}
MEMORY_RULES = dict.fromkeys(
    ("peak_rss_mib", "gpu_allocated_mib"), Rule(-1, Tolerance(absolute=20, relative=0.1))
)
COST_RULES = TIME_RULES | MEMORY_RULES


def rules_for(
    declared: Mapping[str, MetricSpec],
    metrics: Sequence[str],
    tolerances: Mapping[str, float | str],
    *,
    time: bool,
    memory: bool,
) -> dict[str, Rule]:
    """Give the rule of each metric and cost that is to be gated.

    By default that is every metric that can rank. Giving one a tolerance asks for it too.
    """
    known = {name: Rule(m.sign, m.tolerance) for name, m in declared.items()} | COST_RULES
    for name in (*metrics, *tolerances):
        if name not in known:
            raise InputError(unknown("metric", name, known))
    asked = {*metrics, *tolerances}
    if not metrics:
        asked.update(name for name, metric in declared.items() if not metric.diagnostic)
    if time:
        asked.update(TIME_RULES)
    if memory:
        asked.update(MEMORY_RULES)
    return {
        name: replace(
            rule,
            chosen=_parsed(name, tolerances[name]) if name in tolerances else None,
            required=name in metrics,
        )
        for name, rule in known.items()
        if name in asked
    }


def _parsed(name: str, given: float | str) -> Tolerance:
    text = str(given).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise InputError(
            f"the tolerance of {name} should be an amount such as 0.03, or a share of the "
            f"baseline such as 5%, not {given!r}"
        )
    return Tolerance(relative=amount / 100) if text.endswith("%") else Tolerance(absolute=amount)
