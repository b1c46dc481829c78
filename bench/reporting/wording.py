"""Write numbers and lists as the report shows them."""

import math
from collections.abc import Iterable

from ..ranking.statistics import Estimate
from ..records.plan import MetricSpec

MOST_NAMED = 3
STATUS_WORDS = {"out_of_memory": "out of memory", "gpu_out_of_memory": "out of GPU memory"}


def one_line(text: str) -> str:
    """Put text on one line without control characters, which a terminal obeys and XML forbids."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


def listed(items: Iterable[str], most: int | None = None) -> str:
    """Write "a, b and c". A long list names `most` items and counts the others."""
    words = list(items)
    if most and len(words) > most + 1:
        words[most:] = [f"{len(words) - most} others"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def sentences(parts: Iterable[str]) -> str:
    """Join the parts that are not empty into one paragraph."""
    return " ".join(part for part in parts if part)


def status_words(status: str) -> str:
    return STATUS_WORDS.get(status, status)


def with_direction(metric: MetricSpec) -> str:
    """Give the metric's title with an arrow towards its better values."""
    return f"{metric.title} {'↑' if metric.better == 'higher' else '↓'}"


def decimals_for(metric: MetricSpec, value: float) -> int:
    """Choose three decimals on a bounded scale, and otherwise four significant digits."""
    if 1 <= metric.range[1] < math.inf or metric.false_signal or not value:
        return 3
    return min(max(3 - math.floor(math.log10(abs(value))), 0), 15)


def number(value: float, decimals: int, *, signed: bool = False) -> str:
    """Write a number with a true minus sign, and never as a negative zero."""
    sign = "+" if signed else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def score_text(metric: MetricSpec, estimate: Estimate, like: float | None = None) -> str:
    """Write a mean with its margin. `like` sets the decimals, so that a column lines up."""
    decimals = decimals_for(metric, like or estimate.mean)
    mean, margin = number(estimate.mean, decimals), estimate.margin
    return mean if margin is None else f"{mean} ± {number(margin, decimals)}"


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def duration(seconds: float) -> str:
    if seconds < 0.01:
        return "< 0.01 s"
    if seconds < 1:
        return f"{seconds:.2f} s"
    if seconds < 120:
        return f"{seconds:.1f} s"
    if seconds < 7200:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h"


def size(mib: float) -> str:
    return f"{mib:,.0f} MiB" if mib < 1024 else f"{mib / 1024:.2f} GiB"


def with_setup(text: str, setup: str) -> str:
    """Add the letter of a setup, which it has if the study has several."""
    return f"{text} [{setup}]" if setup else text
