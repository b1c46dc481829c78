"""Decide which differences between methods are more than chance. The report only words these.

Within a collection, two methods are compared on the sections where both have a score. Across
collections, the test is on the collections' means. It needs five independent collections with one
metric, and collections that share a donor count as one, as do all simulated datasets. A leader that
the scores chose is corrected as `picking` describes, and a method that the user chose by Holm's
method. With fewer collections, the report counts those that the best method clearly wins.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from .collections import Collection, Difference, Sample
from .picking import adjusted_for_picking
from .standings import independent, overall
from .statistics import MIN_BLOCKS, ROUNDING, SIGNIFICANCE

# How a rival stands to the method under test. "constant" is a difference without any spread.
Relation = Literal["behind", "ahead", "close", "constant", "untested"]
Rivals = dict[Relation, list[str]]
Obstacle = Literal["simulated", "unfinished", "too few", "metrics"]


def rivals_within(collection: Collection, method: str, level: float = SIGNIFICANCE) -> Rivals:
    """Group the methods that finished at least as much as `method` by how they stand to it."""
    own = next(each for each in collection.placings if each.method == method)
    pairs = {frozenset([each.first, each.second]): each for each in collection.differences}
    rivals: Rivals = {}
    for peer in collection.placings:
        if peer is own or not peer.judged or peer.unfinished > own.unfinished + ROUNDING:
            continue
        pair = pairs.get(frozenset([method, peer.method]))
        relation = _relation(pair, method, collection.metric.sign, level)
        rivals.setdefault(relation, []).append(peer.method)
    return rivals


def _relation(pair: Difference | None, method: str, sign: int, level: float) -> Relation:
    if pair is None or pair.estimate.error is None:
        return "untested"
    if pair.adjusted_p is None:
        return "constant"
    if not pair.is_significant(level):
        return "close"
    # On the results that they share, even the method that ranks first can be behind.
    leader = pair.first if sign * pair.estimate.mean > 0 else pair.second
    return "behind" if leader == method else "ahead"


def clear_wins(collections: Sequence[Collection], method: str) -> list[Collection]:
    """Find the collections on which `method` is significantly ahead of all its rivals.

    The level is corrected for the number of collections, or one of many would win by chance.
    """
    tested = [each for each in collections if each.can_be_tested]
    return [
        collection
        for collection in tested
        if any(each.method == method and each.rank == 1 for each in collection.placings)
        and set(rivals_within(collection, method, SIGNIFICANCE / len(tested))) == {"behind"}
    ]


@dataclass(frozen=True)
class ComparisonAcross:
    """One method's paired differences from each of the others, across collections."""

    subject: str  # the method that the user chose, or else the first
    is_picked: bool  # by its scores, which the p-values then allow for
    blocks: int  # independent sets of sections
    obstacle: Obstacle | None  # why there is no test; the two below are then empty
    differences: dict[str, Difference]  # the subject less each other method
    rivals: Rivals


@dataclass(frozen=True)
class _Pooled(Collection):
    """Several collections as one, each of which is a sample. An independent set is a unit."""

    parts: Sequence[tuple[int, int]] = ()  # each one's unit and its number of boards

    @cached_property
    def samples(self) -> list[Sample]:
        samples = []
        boards = iter(self.boards)
        for unit, size in self.parts:
            part = Collection("", list(itertools.islice(boards, size)))
            means = {each.method: each.estimate.mean for each in part.placings if each.estimate}
            samples.append(Sample("", unit, means))
        return samples


def compare_across(collections: Sequence[Collection]) -> ComparisonAcross:
    """Test the subject's differences in score, if that can be done. No other method stands in."""
    standings = overall(collections)
    against = collections[0].against
    is_picked = not any(each.method == against and each.rank for each in standings)
    subject = standings[0].method if is_picked else against
    # A failure is no evidence of accuracy, so only methods that have every score take part.
    complete = [each.method for each in standings if each.complete == len(collections)]
    blocks = independent(collections)
    obstacle = _obstacle(collections, complete, subject, len(blocks))
    if obstacle:
        return ComparisonAcross(subject, is_picked, len(blocks), obstacle, {}, {})
    leads = _pooled(blocks, complete, subject).leads
    if is_picked:
        adjusted = adjusted_for_picking([each.p for each in leads], len(blocks))
        leads = [replace(each, adjusted_p=p) for each, p in zip(leads, adjusted, strict=True)]
    leads.sort(key=lambda each: complete.index(each.second))
    rivals: Rivals = {}
    for lead in leads:
        relation = _relation(lead, subject, collections[0].metric.sign, SIGNIFICANCE)
        rivals.setdefault(relation, []).append(lead.second)
    differences = {lead.second: lead for lead in leads}
    return ComparisonAcross(subject, is_picked, len(blocks), None, differences, rivals)


def _pooled(blocks: list[list[Collection]], methods: list[str], subject: str) -> Collection:
    members = [(unit, each) for unit, block in enumerate(blocks) for each in block]
    boards = [
        replace(board, entries=[entry for entry in board.entries if entry.method in methods])
        for _, collection in members
        for board in collection.boards
    ]
    parts = [(unit, len(collection.boards)) for unit, collection in members]
    return _Pooled("", boards, against=subject, parts=parts)


def _obstacle(
    collections: Sequence[Collection], complete: list[str], subject: str, blocks: int
) -> Obstacle | None:
    if all(each.is_simulated for each in collections):
        return "simulated"
    if subject not in complete or len(complete) < 2:
        return "unfinished"
    if blocks < MIN_BLOCKS:
        return "too few"
    if len({each.metric for each in collections}) > 1:
        return "metrics"
    return None
