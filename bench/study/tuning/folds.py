"""Decides, for each dataset, on which others a tuned method's variant is chosen.

Where possible, the choosing sections match it in `spots_are_cells`, and then in their corruption
steps. A copy of a section never chooses for it, whatever the order or names of its spots and genes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...records.plan import Run
from ...util.hashing import digest
from ..groups import split_of, units_of

Mask = NDArray[np.bool_]

# What a choice is made on. For real sections, the first that the study has.
REPLICATES = "other replicates"
SAME_COLLECTION = "other donors or sections"
OTHER_COLLECTIONS = "other collections"
SAME_DONOR = "sections of the same donor"


@dataclass(frozen=True)
class Fold:
    """The runs that share one choice, and those that make it, as positions in a variant's runs."""

    held_out: NDArray[np.intp]
    choosing: NDArray[np.intp]  # empty if the study has nothing to choose on
    basis: str


def codes_of(values: Iterable[Any]) -> NDArray[np.intp]:
    """Number the distinct values from 0, in the order in which they first occur."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.intp)


def unit_codes(runs: Sequence[Run]) -> NDArray[np.intp]:
    """Number the runs, with one number for those of a donor, section or simulated replicate."""
    # A file's parts may choose for each other, even if the study also takes it whole.
    real = iter(units_of([r.dataset for r in runs if not r.dataset.simulator], join_splits=False))
    return codes_of(run.unit if run.dataset.simulator else next(real) for run in runs)


def folds_of(runs: Sequence[Run]) -> Iterator[Fold]:
    """Divide a variant's runs into a fold for each real dataset and each simulated replicate."""
    labels = codes_of(run.dataset.label for run in runs)
    sections = _ChoosingSections(runs)
    for first in np.unique(labels, return_index=True)[1]:
        own = np.flatnonzero(labels == labels[first])
        if runs[first].dataset.simulator:
            yield from (Fold(own[own == each], own[own != each], REPLICATES) for each in own)
        else:
            choosing, basis = sections.choosing_for(first)
            yield Fold(own, np.flatnonzero(choosing), basis)


class _ChoosingSections:
    """What the datasets of some runs have in common, which decides who may choose for whom."""

    def __init__(self, runs: Sequence[Run]) -> None:
        datasets = [run.dataset for run in runs]
        self._is_real = np.array([not each.simulator for each in datasets])
        self._question = codes_of((each.task, each.goal) for each in datasets)
        self._are_cells = codes_of(each.spots_are_cells for each in datasets)
        self._corruption = codes_of(digest(each.corruption) for each in datasets)
        self._collection = codes_of(each.collection for each in datasets)
        self._unit = unit_codes(runs)
        self._content = codes_of(each.content for each in datasets)
        # Folders of earlier versions know a section only by its content.
        self._counts = codes_of(each.counts_digest or each.content for each in datasets)
        self._path = codes_of(each.path for each in datasets)
        self._split = codes_of(map(split_of, datasets))
        self._part = codes_of(each.part for each in datasets)

    def choosing_for(self, held_out: int) -> tuple[Mask, str]:
        """Mark the runs that choose for this one, and say how they are related to it."""

        def same(codes: NDArray[np.intp]) -> Mask:
            alike: Mask = codes == codes[held_out]
            return alike

        # A copy of the section is the section, and so is a whole file that it is part of.
        is_other_part = same(self._split) & ~same(self._part)
        is_copy = same(self._content) | same(self._counts)
        shares_spots = is_copy | (same(self._path) & ~is_other_part)
        others = self._is_real & same(self._question) & ~shares_spots
        independent = others & ~np.isin(self._unit, self._unit[shares_spots])
        for basis, found in (
            (SAME_COLLECTION, independent & same(self._collection)),
            (OTHER_COLLECTIONS, independent),
            (SAME_DONOR, others & same(self._collection)),
        ):
            for preferred in (self._are_cells, self._corruption):
                closer = found & same(preferred)
                if closer.any():
                    found = closer
            if found.any():
                return found, basis
        return np.zeros_like(others), ""
