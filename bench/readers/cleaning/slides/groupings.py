"""Lists the ways in which a file sorts its spots into groups, any of which might be its slides."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from ..fields import FIELD

Codes = NDArray[np.integer[Any]]
Hint = Literal["field", "label", "slide", "none"]

MIN_GROUP = 10  # spots, on average
_PROBED = 20_000
_NAME_PARTS = 4
# The last number in a name, and the one before.
_NUMBERS = r"(?P<found>\d+)\D*$", r"(?P<found>\d+)\D+\d+\D*$"
_SEPARATORS = "-_:|#. "
# The first that fits a column's name counts. A name only settles what the positions leave open.
_HINTS: dict[Hint, str] = {
    "field": FIELD,
    "label": r"(?<!geno)type|class|cluster|label|annot|domain|layer|leiden|louvain|niche|truth"
    r"|lineage|state|phase|snn|plane|(?<![a-z])z(?![a-z])",
    "slide": r"slide|sample|section|slice|librar|batch|orig.?ident|puck|chip|capture|replicate"
    r"|donor|patient|subject|animal|bregma",
}
_EITHER = r"(slide|sample|section|slice|batch).?(label|type)s?"


def hint_of(name: object) -> Hint:
    """Say what a column's name suggests that it holds."""
    if re.fullmatch(_EITHER, str(name).lower()):
        return "none"
    fits = (hint for hint, words in _HINTS.items() if re.search(words, str(name).lower()))
    return next(fits, "none")


@dataclass(frozen=True, eq=False)
class Grouping:
    """Sorts the spots into named groups."""

    source: str  # for messages
    codes: Codes
    names: list[str]
    hint: Hint = "none"

    @classmethod
    def of(cls, source: str, values: Any, hint: Hint = "none") -> Self:
        """Group the spots by their values. A missing value makes a group too."""
        codes, names = pd.factorize(values, use_na_sentinel=False)
        small = codes.astype(np.min_scalar_type(-len(names)))
        return cls(source, small, [str(name) for name in names], hint)

    @cached_property
    def sizes(self) -> Codes:
        return np.bincount(self.codes)

    @cached_property
    def in_runs(self) -> bool:
        """Say whether its rows come in long runs, as they do after files are joined."""
        changes = np.count_nonzero(np.diff(self.codes))
        by_chance = len(self.codes) - (self.sizes**2).sum() / len(self.codes)
        return bool(changes < by_chance / 8)

    def crossed(self, other: "Grouping") -> "Grouping":
        """Return the groups that both make together, or the one that already has those."""
        width = len(other.names)
        codes, pairs = pd.factorize(self.codes.astype(np.int64) * width + other.codes)
        for one in (self, other):
            if len(one.names) == len(pairs):
                return one
        names = [f"{self.names[pair // width]} {other.names[pair % width]}" for pair in pairs]
        hint: Hint = "field" if "field" in (self.hint, other.hint) else "none"
        return Grouping(f"{self.source} and {other.source}", codes, names, hint)

    def divides(self, other: "Grouping") -> bool:
        """Say whether each of its groups lies within one of the other's."""
        return self.crossed(other) is self


def stated_groupings(obs: pd.DataFrame, slide_column: str | None) -> list[Grouping]:
    """List the groupings by columns, then by parts of the spots' names, with no repeats."""
    found: dict[bytes, Grouping] = {}
    order = ("slide", "field", "none", "label")
    columns = sorted(_columns(obs, slide_column), key=lambda column: order.index(column.hint))
    for grouping in (*columns, *_name_parts(obs.index)):
        if 1 < len(grouping.names) <= len(obs) // MIN_GROUP:
            key = grouping.codes.tobytes()
            # A copy of the labels is labels, whatever it is called.
            if key not in found or (found[key].hint, grouping.hint) == ("none", "label"):
                found[key] = grouping
    return list(found.values())


def restarts(names: pd.Index) -> Grouping:
    """Group the spots by runs of rising names, which start again in each file that was joined."""
    text = _in_arrow(names)
    bare = compute.replace_substring_regex(text, r"-\d+$", "")  # as before they were made unique
    if not bare.equals(text):
        text = compute.if_else(compute.is_in(bare, text), bare, text)
    # Names that rise in any one sense, as text or by one of their numbers, do not start again.
    falls = np.asarray(compute.less(text[1:], text[:-1]))
    readings = [runs_from(np.flatnonzero(falls) + 1, len(text))]
    if not falls.any():
        return readings[0]
    probed = text[:: len(text) // _PROBED + 1]
    for number in _NUMBERS:
        if compute.count_distinct(_found(probed, number)).as_py() > np.sqrt(len(probed)):
            readings.append(rising_runs(np.asarray(_found(text, number).cast(pa.float64()))))
    return min(readings, key=lambda runs: len(runs.names))


def rising_runs(keys: NDArray[Any]) -> Grouping:
    """Group the spots so that a new group starts wherever the keys fall."""
    return runs_from(np.flatnonzero(keys[1:] < keys[:-1]) + 1, len(keys))


def runs_from(starts: Codes, n_spots: int) -> Grouping:
    """Group the spots so that a new group starts at each of these rows."""
    codes = np.repeat(np.arange(len(starts) + 1), np.diff([0, *starts, n_spots]))
    return Grouping("the order of the rows", codes, [str(n + 1) for n in range(len(starts) + 1)])


def _columns(obs: pd.DataFrame, slide_column: str | None) -> Iterator[Grouping]:
    for name, values in obs.items():
        if _has_few(values.iloc[:: len(obs) // _PROBED + 1]):
            hint = hint_of(name)
            if name == slide_column and hint != "field":
                hint = "slide"
            yield Grouping.of(f"column {name!r}", values, hint)


def _name_parts(names: pd.Index) -> Iterator[Grouping]:
    """Group by each part of the names, as in AAAC-1 and AAAC-2, or s1_AAAC and s2_AAAC."""
    probed = [re.split(f"[{_SEPARATORS}]", name) for name in names[:: len(names) // _PROBED + 1]]
    lengths = {len(parts) for parts in probed}
    if max(lengths) == 1:
        return
    text = _in_arrow(names)
    # The last part has the place -1, and must not come twice.
    places = [p for p in range(min(*lengths, _NAME_PARTS)) if lengths != {p + 1}]
    for place in [*places, -1]:
        sample = pd.Series([parts[place] for parts in probed])
        if _has_few(sample):
            parts = _found(text, _pattern_of_part(place)).fill_null("")
            source = f"the part {sample[0]!r} of spot names like {names[0]!r}"
            yield Grouping.of(source, np.asarray(parts))


def _pattern_of_part(place: int) -> str:
    """Write the regular expression for the part of a name at this place, or at -1 for the last."""
    part = f"[^{_SEPARATORS}]*"
    if place == -1:
        return f"(?P<found>{part})$"
    return f"^(?:{part}[{_SEPARATORS}]){{{place}}}(?P<found>{part})"


def _in_arrow(names: pd.Index) -> pa.Array:
    """Copy names to Arrow, whose regular expressions are many times quicker than pandas'."""
    return pa.array([name.encode(errors="replace") for name in names.tolist()], pa.large_string())


def _found(text: pa.Array, pattern: str) -> pa.Array:
    """Return what the pattern's group `found` matches in each name, or null without a match."""
    return compute.struct_field(compute.extract_regex(text, pattern), "found")


def _has_few(values: pd.Series) -> bool:
    return bool(1 < values.nunique(dropna=False) <= len(values) // 4)
