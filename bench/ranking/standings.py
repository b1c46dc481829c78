"""Rank methods over several collections, whose scores cannot be averaged, by mean rank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ..study.groups import units_of
from .collections import Collection, Placing
from .order import Merit, best_first, rank_methods


@dataclass(frozen=True)
class Standing:
    """One method's place in the ranking over all collections."""

    method: str
    control: bool
    rank: int | None
    mean_rank: float
    unfinished: float
    firsts: int  # collections on which it ranks first
    complete: int  # collections on which every one of its runs has a score


def overall(collections: Sequence[Collection]) -> list[Standing]:
    """Rank by unfinished runs, and then by mean rank. A method is last where it has no score."""
    placings: dict[str, list[Placing]] = {}
    for collection in collections:
        for placing in collection.placings:
            placings.setdefault(placing.method, []).append(placing)
    last = len(placings)
    partial_controls = _partial_controls(placings, len(collections))
    standings = []
    merits = {}
    for method, own in placings.items():
        mean_rank: float = last
        unfinished = math.inf
        if any(each.rank for each in own) and method not in partial_controls:
            absent = len(collections) - len(own)
            ranks = [each.rank or last for each in own if each.judged]
            mean_rank = fmean(ranks + [last] * absent)
            unfinished = absent + sum(each.unfinished for each in own)
            merits[method] = Merit(-mean_rank, unfinished)
        standing = Standing(
            method=method,
            control=own[0].control,
            rank=None,
            mean_rank=mean_rank,
            unfinished=unfinished,
            firsts=sum(each.rank == 1 for each in own),
            complete=sum(each.is_complete for each in own),
        )
        standings.append(standing)
    final = rank_methods(merits)
    return best_first(replace(each, rank=final.get(each.method)) for each in standings)


def winners(collections: Sequence[Collection]) -> list[str]:
    """List the methods that rank first overall. There are several if they tie."""
    return [standing.method for standing in overall(collections) if standing.rank == 1]


def _partial_controls(placings: dict[str, list[Placing]], n_collections: int) -> set[str]:
    """Find the controls that suit only some collections, and so have not failed on the others."""
    everywhere = [own for own in placings.values() if len(own) == n_collections]
    if not any(each.rank for own in everywhere for each in own):
        return set()  # setting them aside could leave nothing to rank
    return {
        method
        for method, own in placings.items()
        if own[0].control and sum(each.judged or each.interrupted for each in own) < n_collections
    }


def independent(collections: Sequence[Collection]) -> list[list[Collection]]:
    """Group collections into sets that share no donor or section. Simulations are one set."""
    # Simulated datasets have the same path, none, and so are one unit here.
    units = iter(units_of([board.dataset for each in collections for board in each.boards]))
    sets: list[tuple[set[int], list[Collection]]] = []
    for collection in collections:
        joined_units = {next(units) for _ in collection.boards}
        joined: list[Collection] = []
        apart = []
        for other_units, members in sets:
            if other_units & joined_units:
                joined_units |= other_units
                joined += members
            else:
                apart.append((other_units, members))
        sets = [*apart, (joined_units, [*joined, collection])]
    return [members for _, members in sets]


def ranks_only_one(standings: Sequence[Standing]) -> bool:
    """Tell whether just one method has a rank, and so has no rival."""
    return sum(each.rank is not None for each in standings) == 1
