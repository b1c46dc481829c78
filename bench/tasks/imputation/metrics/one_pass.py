"""Gathers all that the metrics of expression need, in one pass over prediction and truths."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from pathlib import Path

import numpy as np

from .....methods.numerics.arrays import Array, Matrix
from .....methods.numerics.columns import centred
from .....methods.numerics.threads import in_order
from .....methods.preprocess.pca import centred_pca
from ....records.results import DatasetRecord
from ....records.truth import Truth
from .held_out import STAND_INS, HeldOutEstimates, counted_spots
from .moments import CentredColumns, Moments, PartialMoments
from .scale import ExpressionBlock, numbered_rows, shares_of
from .streaming import dense_rows
from .targets import PAIRED_GENES, Targets

COMPONENTS = 50


@dataclass
class Excerpt:
    """Some rows and genes of a matrix on the one scale, kept as its blocks go by."""

    rows: Array
    genes: Array

    def __post_init__(self) -> None:
        self.values = np.empty((len(self.rows), len(self.genes)), np.float32)

    def add(self, block: ExpressionBlock) -> None:
        start, stop = np.searchsorted(self.rows, [block.rows.start, block.rows.stop])
        if start < stop:
            here = self.rows[start:stop] - block.rows.start
            self.values[start:stop] = block.values.take(self.genes, axis=1)[here]


@dataclass
class AgreementSums:
    """The sums that compare the prediction with one true matrix."""

    by_gene: Moments | None = None
    dropped: Moments | None = None
    by_spot: list[Array] = field(default_factory=list)  # correlations, or losses of held-out counts

    def add(self, later: "AgreementSums") -> None:
        if later.by_gene:
            self.by_gene = later.by_gene.after(self.by_gene)
        if later.dropped:
            self.dropped = later.dropped.after(self.dropped)
        self.by_spot += later.by_spot


@dataclass
class OnePass:
    """The sums and excerpts of one prediction, which is read once when this is made."""

    dataset: Path
    data: DatasetRecord
    source: Matrix | Path
    scale: str
    truths: Collection[str]  # the matrices to compare with

    def __post_init__(self) -> None:
        self.truth = Truth.load(self.dataset)
        self.targets = targets = Targets.load(self.dataset)
        every = np.arange(self.data.n_spots)
        self.labels = self.truth.labels[0] if self.data.classes else np.full(len(every), -1)
        self.counted = counted_spots(self.data, self.truth)
        self.marker_labels = np.where(self.counted, self.labels, -1)
        self.sample = Excerpt(targets.sample, targets.variable)
        self.true_paired = Excerpt(targets.sample, targets.variable[:PAIRED_GENES])
        self.mapped = Excerpt(every, targets.mapped_genes)
        self.flat = Excerpt(every, targets.flat_genes)
        self.marker_sums = np.zeros((3, len(targets.markers)))
        self.agreements = {name: AgreementSums() for name in self.truths}
        self.stand_ins: dict[str, PartialMoments] = {}
        self.checked = Excerpt(every, np.empty(0, int))
        if "stand_ins" in self.data.has:
            self.held_out = HeldOutEstimates.load(self.dataset)
            self.stand_ins = {name: PartialMoments(self.held_out.depth) for name in STAND_INS}
            self.checked = Excerpt(every, self.held_out.checked_genes)
        self._read()

    @cached_property
    def labelled_sample(self) -> Array:
        return np.asarray(self.targets.sample[self.labels[self.targets.sample] >= 0])

    @property
    def sample_labels(self) -> Array:
        return np.asarray(self.labels[self.labelled_sample])

    @cached_property
    def components(self) -> Array:
        deviations = centred(self.sample.values[self.labels[self.targets.sample] >= 0])
        if deviations.any():
            deviations /= np.abs(deviations).max()
        return centred_pca(deviations.astype(np.float32), COMPONENTS)

    def _read(self) -> None:
        stored = self.dataset / "truth"
        truths = [dense_rows(stored / name) for name in self.truths]
        masks = dense_rows(stored / "dropped") if "dropped" in self.data.has else repeat(None)
        stand_ins = {name: dense_rows(stored / name) for name in self.stand_ins}
        parts = zip(numbered_rows(self.source), masks, *truths, strict=False)
        # The sums are added in the blocks' order, so the threads change no digit of them.
        for block, agreements, means in in_order(parts, lambda part: self._compared(*part)):
            for excerpt in (self.sample, self.mapped, self.flat, self.checked):
                excerpt.add(block)
            for name, rows in stand_ins.items():
                self._add_stand_in(name, block, next(rows))
            self._add_markers(block)
            for name, sums in agreements.items():
                self.agreements[name].add(sums)
            if means:
                self.true_paired.add(means)

    def _add_stand_in(self, name: str, block: ExpressionBlock, stand_in: Array) -> None:
        spots = np.flatnonzero(self.counted[block.rows])
        if len(spots):
            genes = self.targets.variable
            self.stand_ins[name].add(
                block.rows.start + spots,
                truth=stand_in.take(genes, axis=1)[spots].astype(np.float64),
                predicted=block.values.take(genes, axis=1)[spots],
            )

    def _add_markers(self, block: ExpressionBlock) -> None:
        labels = self.marker_labels[block.rows, None]
        levels = block.levels(self.targets.markers)
        inside = labels == self.targets.marker_classes
        outside = ~inside & (labels >= 0)
        parts = np.where(inside, levels, 0), np.where(outside, levels, 0), inside & (levels > 0)
        self.marker_sums += [part.sum(axis=0) for part in parts]

    def _compared(
        self, predicted: tuple[slice, Array], dropped: Array | None, *stored_truths: Array
    ) -> tuple[ExpressionBlock, dict[str, AgreementSums], ExpressionBlock | None]:
        """Scale one block and compare it with each truth. Give its true means too, if any."""
        rows, total = predicted[0], self.data.spot_total
        block = ExpressionBlock.of(*predicted, spot_total=total, scale=self.scale)
        truths = dict(zip(self.truths, stored_truths, strict=True))
        agreements = {}
        if "held_out" in truths:
            depths = self.truth.input_totals[rows] * self.data.held_out_ratio
            shares = shares_of(block.counts)
            losses = poisson_losses(held_out=truths.pop("held_out"), shares=shares, depths=depths)
            agreements["held_out"] = AgreementSums(by_spot=[losses[self.counted[rows]]])
        scaled = {
            name: ExpressionBlock.of(rows, each, spot_total=total) for name, each in truths.items()
        }
        return block, agreements | _agreements(block, scaled, dropped), scaled.get("means")


def _agreements(
    block: ExpressionBlock, truths: dict[str, ExpressionBlock], dropped: Array | None
) -> dict[str, AgreementSums]:
    """Compare a block with the same rows of each true matrix."""
    if not truths:
        return {}
    entries = np.flatnonzero(dropped) if dropped is not None else np.empty(0, int)

    def views(values: Array) -> list[CentredColumns]:
        """Centre the values by gene, by spot, and as one column of any dropped entries."""
        lost = [values.take(entries)[:, None]] if len(entries) else []
        return [CentredColumns.of(view) for view in (values, values.T, *lost)]

    predicted = views(block.values)
    found = {}
    for name, true_block in truths.items():
        pairs = zip(views(true_block.values), predicted, strict=True)
        by_gene, by_spot, *lost = (Moments.of(truth=t, predicted=p) for t, p in pairs)
        found[name] = AgreementSums(by_gene, next(iter(lost), None), [by_spot.correlations()])
    return found


def poisson_losses(*, held_out: Array, shares: Array, depths: Array) -> Array:
    """Give each spot's mean of m − b log(m + 1e-6) over its held-out counts b.

    The expected count m is the predicted share of the gene, times the spot's expected total.
    """
    spots, genes = np.nonzero(held_out)
    gains = held_out[spots, genes] * np.log(shares[spots, genes] * depths[spots] + 1e-6)
    # A spot predicted as nothing still pays for its depth, or silence would be a discount.
    return np.asarray((depths - np.bincount(spots, gains, len(depths))) / held_out.shape[1])
