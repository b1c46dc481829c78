"""Matches barcodes that another tool has respelled, as R does, or given a sample's name."""

import re
from collections.abc import Iterator
from itertools import product
from os.path import commonprefix

import numpy as np
import pandas as pd

from ...util.spelling import spelling_key

_MAX_AFFIX_WORDS = 8


def respell(keys: pd.Index, spots: pd.Index, *, are_ids: bool) -> pd.Index:
    """Return `keys`, with each that stands for a spot replaced by that spot's name.

    One rule must serve every key and merge no two names. Slides share barcodes, so a prefix or
    suffix is ignored only if one side alone has it: A_x is x, but never B_x.
    `are_ids` says that the keys are no row numbers, which "cell_1" would match by luck.
    """
    spots, keys = spots.astype(object), keys.astype(object)
    if spots.equals(keys) or spots.isin(keys).all():
        return keys
    ours, theirs = spots.unique(), keys.unique()
    theirs = theirs[theirs != ""]
    exact = int(theirs.isin(ours).sum())
    if exact == min(len(ours), len(theirs)):
        return keys
    for our_forms, their_forms in _readings(ours, theirs, are_ids):
        if not (our_forms.is_unique and their_forms.is_unique):
            continue
        found = our_forms.get_indexer(their_forms)
        if (found >= 0).sum() > exact:
            names = np.where(found >= 0, ours[found], theirs)
            return pd.Index(np.append(names, "")[theirs.get_indexer(keys)], dtype=object)
        # Names that agree in part are in one spelling already.
        if exact:
            break
    return keys


def _readings(ours: pd.Index, theirs: pd.Index, are_ids: bool) -> Iterator[tuple[pd.Index, ...]]:
    """Yield both sides' names under each rule that could make them agree, the safest first."""
    ours, theirs = _spelling_keys(ours, are_ids), _spelling_keys(theirs, are_ids)
    yield ours, theirs
    if not are_ids and any(side.str.fullmatch(r"\d{1,8}").all() for side in (ours, theirs)):
        return
    starts = _one_sided(_affixes(list(ours)), _affixes(list(theirs)))
    ends = _one_sided(_affixes(_backwards(ours)), _affixes(_backwards(theirs)))
    for (our_start, their_start), (our_end, their_end) in product(starts, ends):
        if our_start or their_start or our_end or their_end:
            yield _trimmed(ours, our_start, our_end), _trimmed(theirs, their_start, their_end)
    # Affixes that vary are several samples', which is safe only if every name finds its partner.
    if len(ours) == len(theirs):
        for affix in (r"^.*_", r"_[^_]*$"):
            our_bare, their_bare = (
                side.str.replace(affix, "", regex=True) for side in (ours, theirs)
            )
            if our_bare.isin(theirs).all():
                yield our_bare, theirs
            if their_bare.isin(ours).all():
                yield ours, their_bare


def _backwards(names: pd.Index) -> list[str]:
    return [name[::-1] for name in names]


def _trimmed(names: pd.Index, start: int, end: int) -> pd.Index:
    return names.str.slice(start, -end if end else None)


def _spelling_keys(names: pd.Index, are_ids: bool) -> pd.Index:
    keys = pd.Index([spelling_key(str(name)) for name in names], dtype=object)
    # R and spreadsheets read the id 007 as the number 7.
    return keys.str.replace(r"^0+(?=\d+$)", "", regex=True) if are_ids else keys


def _affixes(names: list[str]) -> list[int]:
    """List the lengths of the runs of whole words with which all the names start."""
    shared = commonprefix(names)  # noqa: RUF071 (these are no paths)
    return [mark.end() for mark in re.finditer(r"[._]", shared)][:_MAX_AFFIX_WORDS]


def _one_sided(ours: list[int], theirs: list[int]) -> list[tuple[int, int]]:
    """List the lengths to cut from our names and from theirs, of which one is always 0."""
    return [(0, 0), *((length, 0) for length in ours), *((0, length) for length in theirs)]
