"""Maps genes that each method found, missed and called falsely."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps

from ....methods.numerics.arrays import Array, dense
from ...reporting.figures.canvas import PAGE_WIDTH, Plot, left_out, panels, spread, wrapped
from ...reporting.figures.slides import name_slides, show
from ...util.arrays import has_array, load_array
from ..imputation.maps import MAX_ENTRIES, read_input
from .metrics import calls, ranks_of
from .outcomes import Outcome

MAX_DATASETS = 4
MAX_METHODS = 6
BRIGHTEST_PERCENTILE = 99
SMALLEST_SHOWN = 1e-15  # of p-values; some methods store a smaller one as 0
KNOWN_CAPTION = (
    "For each method in one replicate: its highest spatial gene, the strongest that it missed, and "
    "its highest false call. Calls pass Benjamini–Hochberg at 0.05; a method without p-values "
    "calls as many genes as are spatial."
)
UNKNOWN_CAPTION = "Each method's three highest genes."

Picks = dict[str, int | None]  # each map's gene, by what it stands for


def map_plots(outcomes: Sequence[Outcome]) -> Iterator[Plot]:
    """Yield the maps of the datasets that may have spatial genes, as many as a report can hold."""
    suitable = [each for each in outcomes if each.rivals and _can_be_mapped(each)]
    shown = spread(suitable, MAX_DATASETS)
    for each in shown:
        yield _maps(each, left_out(len(shown), len(suitable), "datasets"))


def _can_be_mapped(outcome: Outcome) -> bool:
    data = outcome.slide.data
    return (
        not {"signal", "no_truth"}.isdisjoint(data.has)
        and data.n_spots * data.n_genes <= MAX_ENTRIES
        and (outcome.slide.dataset / "input/data.h5ad").exists()
    )


def picked_genes(outcome: Outcome, method: str) -> Picks:
    """Choose a method's three genes. One is None if the method has no gene of that kind."""
    order = np.argsort(-ranks_of(outcome.scores[method]), kind="stable")
    spatial = outcome.spatial
    if spatial is None:
        return dict(zip(("first", "second", "third"), [*order, None, None], strict=False))
    called = calls(outcome.p[method]) if method in outcome.p else None
    if called is None:
        called = np.isin(np.arange(len(order)), order[: spatial.sum()])
    strengths = outcome.slide.dataset / "truth/strength"
    by_strength = order
    if has_array(strengths):
        by_strength = order[np.argsort(-load_array(strengths)[order], kind="stable")]
    return {
        "found": _first(order, called & spatial),
        "missed": _first(by_strength, ~called & spatial),
        "false": _first(order, called & ~spatial),
    }


def _first(order: Array, is_wanted: Array) -> int | None:
    return int(order[is_wanted[order]][0]) if is_wanted.any() else None


def _maps(outcome: Outcome, omitted: str) -> Plot:
    stored, raster = outcome.slide.load()
    counts = read_input(outcome.slide.dataset / "input/data.h5ad")
    shades = colormaps["viridis"]
    methods = outcome.rivals[:MAX_METHODS]
    side = min(1.8, PAGE_WIDTH / len(methods))
    height = side * float(np.clip(raster.aspect, 0.25, 2)) + 0.45
    figure, grid = panels(
        3 * len(methods), columns=len(methods), height=height, width=side * len(methods)
    )
    rows = []
    for column, method in enumerate(methods):
        picks = picked_genes(outcome, method).items()
        for axes, (kind, gene) in zip(grid[column :: len(methods)], picks, strict=True):
            title = f"{method}: {kind}"
            if gene is None:
                show(axes, raster, title, "none")
                continue
            values = np.log1p(dense(counts[:, [gene]]).ravel())
            brightest = np.percentile(values, BRIGHTEST_PERCENTILE) or values.max() or 1
            p = outcome.p[method][gene] if method in outcome.p else np.nan
            name = wrapped(stored.genes[gene], 20)
            show(axes, raster, title, shades(values / brightest), _note(name, p))
            name_slides(axes, raster, outcome.slide.data.slides)
            rows.append({"method": method, "kind": kind, "gene": stored.genes[gene], "p": p})
    caption = UNKNOWN_CAPTION if outcome.spatial is None else KNOWN_CAPTION
    caption += " Maps show logged counts, from purple to yellow, so depth is part of them."
    caption += left_out(len(methods), len(outcome.rivals), "methods") + omitted
    return Plot(f"Genes: {outcome.label}", caption, figure, pd.DataFrame(rows), outcome.label)


def _note(gene: str, p: float) -> str:
    if np.isnan(p):
        return gene
    return f"{gene}, p = {p:.1g}" if p >= SMALLEST_SHOWN else f"{gene}, p < {SMALLEST_SHOWN}"
