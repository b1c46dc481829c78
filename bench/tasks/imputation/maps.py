"""Draws one gene in the truth, the input and each method's output."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.patches import Patch
from scipy import sparse

from ....methods.graphs.space import Space
from ....methods.graphs.tiles import divide
from ....methods.numerics.arrays import Array, Matrix, dense
from ....methods.numerics.columns import varies
from ....methods.numerics.threads import in_order
from ...records.truth import Truth
from ...reporting.analysis.findings import Findings
from ...reporting.figures.canvas import (
    Plot,
    label_shared_rows,
    legend_below,
    panels,
    rows_height,
    wrapped,
)
from ...reporting.figures.raster import Raster
from ...reporting.figures.slides import MAX_CSV_SPOTS, Slide, map_panels, name_slides, show, to_map
from ...scoring.task import Task
from ...util.arrays import has_array, load_array
from .metrics.scale import ExpressionBlock, blocks_of
from .metrics.streaming import dense_rows

MAX_DATASETS = 3
MAX_ENTRIES = 200_000_000  # normalising one gene takes a pass over each method's whole matrix
TILES = 64
SPOTS_TO_CHOOSE_BY = 10_000
SPARSE_ROWS = 2_000  # that are taken at a time
VIOLIN_SPOTS = 2_000
COLOUR_PERCENTILES = (1, 99)
SIDES = {"marked": "#b2182b", "unmarked": "#92c5de"}

# By source: the values of spots × chosen genes, or the reason that there are none.
ValuesBySource = dict[str, Array | str]


def gene_plots(findings: Findings, task: Task) -> Iterator[Plot]:
    """Yield the gene maps of the imputation task's datasets, as many as a report can hold."""
    every = [Slide.of(findings, board) for board in findings.tasks[task.name] if board.truth]
    slides = [slide for slide in every if slide and _can_be_mapped(slide)]
    shown, omitted = to_map(slides, MAX_DATASETS)
    lacking = len(every) - len(slides)
    if lacking:
        omitted += f" {lacking} of {len(every)} datasets are too large to map, or were deleted."
    for slide in shown:
        stored, raster = slide.load()
        truth = slide.dataset / "truth" / slide.board.truth
        given = read_input(slide.dataset / "input/data.h5ad")
        genes = _chosen_genes(slide, given if slide.board.truth == "held_out" else truth, stored)
        columns = _values_by_source(slide, truth, given, genes)
        for place, gene in enumerate(genes):
            one = {name: v if isinstance(v, str) else v[:, place] for name, v in columns.items()}
            yield _maps(slide, stored, raster, one, gene, omitted)
        if 0 < stored.marked.sum() < len(stored.marked):
            yield _distributions(slide, stored, columns, genes)


def _values_by_source(slide: Slide, truth: Path, given: Matrix, genes: list[int]) -> ValuesBySource:
    sources = {f"Truth: {slide.board.truth}": (truth, "counts"), "The input": (given, "counts")}
    for entry in slide.entries:
        scale = slide.findings.methods[entry.method].scale or "counts"
        sources[entry.method] = slide.output(entry), scale

    def values(name: str) -> Array | str:
        source, scale = sources[name]
        if isinstance(source, str):  # it is the reason that there is no output
            return source
        return comparable_genes(source, genes, spot_total=slide.data.spot_total, scale=scale)

    return dict(zip(sources, in_order(sources, values), strict=True))


def _can_be_mapped(slide: Slide) -> bool:
    return (
        slide.data.n_spots * slide.data.n_genes <= MAX_ENTRIES
        and has_array(slide.dataset / "truth" / slide.board.truth)
        and (slide.dataset / "input/data.h5ad").exists()
    )


def read_input(file: Path) -> Matrix:
    """Read `X` without importing anndata, which takes longer than drawing."""
    with h5py.File(file) as stored:
        x = stored["X"]
        if isinstance(x, h5py.Dataset):
            return x[()]
        kind = sparse.csr_matrix if x.attrs["encoding-type"] == "csr_matrix" else sparse.csc_matrix
        return kind((x["data"][()], x["indices"][()], x["indptr"][()]), tuple(x.attrs["shape"]))


def _chosen_genes(slide: Slide, matrix: Matrix | Path, stored: Truth) -> list[int]:
    """Choose the gene that varies most over the slide, and the first without the pattern.

    No method has a say in the choice.
    """
    count = min(len(stored.slides), SPOTS_TO_CHOOSE_BY)  # the stored order is a shuffle
    tiles = divide(Space(stored.coordinates[:count], stored.slides[:count]), max(1, count // TILES))
    averaging = sparse.lil_array((len(tiles), len(stored.slides)))
    for number, rows in enumerate(tiles):
        averaging[number, rows] = 1 / len(rows)
    averaging = averaging.tocsc()
    blocks = blocks_of(matrix, spot_total=slide.data.spot_total)
    first_blocks = takewhile(lambda block: block.rows.start < count, blocks)
    spreads = np.var(sum(averaging[:, each.rows] @ each.values for each in first_blocks), axis=0)
    boldest = np.where(stored.scored_genes, spreads, -1).argmax()
    return [int(gene) for gene in (boldest, *np.flatnonzero(~stored.scored_genes)[:1])]


def comparable_genes(
    source: Matrix | Path, genes: list[int], *, spot_total: float | None, scale: str = "counts"
) -> Array:
    """Give these genes' columns of the values that are scored, without working out the others."""
    matrix = load_array(source) if isinstance(source, Path) else source
    blocks: Iterator[Matrix]
    if sparse.issparse(matrix):
        starts = range(0, matrix.shape[0], SPARSE_ROWS)
        blocks = (matrix[start : start + SPARSE_ROWS] for start in starts)
    else:
        blocks = dense_rows(source)
    counts = np.vstack([_with_other_genes_summed(block, genes, scale) for block in blocks])
    return ExpressionBlock.of(slice(None), counts, spot_total=spot_total).values[:, :-1]


def _with_other_genes_summed(block: Matrix, genes: list[int], scale: str) -> Array:
    """Give the counts of these genes, and a last column with the rest of each spot's total."""
    chosen = _as_counts(dense(block[:, genes]), scale)
    if sparse.issparse(block):
        values = np.maximum(_as_counts(block.data, scale), 0)
        levels = type(block)((values, block.indices, block.indptr), block.shape)
    else:
        levels = np.maximum(_as_counts(block, scale), 0)
    totals = np.asarray(levels.sum(axis=1)).ravel()
    return np.column_stack([chosen, totals - np.maximum(chosen, 0).sum(axis=1)])


def _as_counts(values: Array, scale: str) -> Array:
    if scale == "counts" or not values.size:
        return values
    return ExpressionBlock.of(slice(None), values, spot_total=None, scale=scale).counts


def _is_constant(values: Array) -> bool:
    return not varies(values.min(), values.max())


def _gene_title(stored: Truth, gene: int) -> str:
    if stored.scored_genes.all():
        return str(stored.genes[gene])
    return f"{stored.genes[gene]}, {'with' if stored.scored_genes[gene] else 'without'} the pattern"


def _maps(
    slide: Slide, stored: Truth, raster: Raster, one: ValuesBySource, gene: int, omitted: str
) -> Plot:
    figure, grid = map_panels(len(one), raster)
    shades = colormaps["viridis"]
    listed = slice(MAX_CSV_SPOTS)
    x, y = stored.coordinates[listed, :2].T
    slides = slide.slide_names(stored.slides)[listed]
    table = {"spot": stored.names[listed], "slide": slides, "x": x, "y": y}
    for axes, (name, values) in zip(grid, one.items(), strict=True):
        if isinstance(values, str):
            show(axes, raster, name, values)
            continue
        table[f"value: {name}"] = values[listed]
        if _is_constant(values):
            show(
                axes, raster, name, shades(np.full(len(values), 0.5)), f"{values[0]:.3g} throughout"
            )
            continue
        low, high = np.percentile(values, COLOUR_PERCENTILES)
        if low == high:
            low, high = values.min(), values.max()
        show(axes, raster, name, shades((values - low) / (high - low)), f"{low:.3g} to {high:.3g}")
    for axes in grid:
        if axes.images:
            name_slides(axes, raster, slide.data.slides)
    title = f"{slide.board.dataset.label}: {_gene_title(stored, gene)}"
    figure.suptitle(wrapped(title, 90), fontsize="medium")
    figure.set_figheight(figure.get_figheight() + 0.5)
    key = figure.colorbar(
        ScalarMappable(cmap=shades), ax=grid, location="bottom", shrink=0.3, fraction=0.02, pad=0.02
    )
    key.set_ticks([0, 1], labels=["1st percentile", "99th"])
    scale = "as given" if slide.data.spot_total is None else "log-normalised"
    has_signal = stored.scored_genes[gene] and "signal" in slide.data.has
    which = "The most spatially variable gene" if has_signal else "A negative control"
    caption = (
        f"{which}, in replicate {slide.replicate}, {scale}. Each map "
        "runs from purple to yellow over the range beneath it, its own 1st to 99th percentile, "
        "so a faint pattern looks as strong as a bold one: compare the ranges."
    )
    if has_signal and slide.data.n_spots > SPOTS_TO_CHOOSE_BY:
        caption += f" The gene was chosen on a random {SPOTS_TO_CHOOSE_BY:,} of the spots."
    caption += omitted + slide.csv_note
    dataset = slide.board.dataset.label
    return Plot(f"Gene maps: {title}", caption, figure, pd.DataFrame(table), dataset)


def _distributions(slide: Slide, stored: Truth, columns: ValuesBySource, genes: list[int]) -> Plot:
    inside = np.flatnonzero(stored.marked)[:VIOLIN_SPOTS]
    outside = np.flatnonzero(~stored.marked)[:VIOLIN_SPOTS]
    spots = np.concatenate([inside, outside])
    sides = np.where(stored.marked[spots], "marked", "unmarked")
    sources = {name: values for name, values in columns.items() if not isinstance(values, str)}
    height = 0.8 + max(0.3 * len(sources), rows_height([list(sources)]) - 0.85)
    figure, grid = panels(len(genes), columns=2, height=height, sharey=True)
    tables: list[pd.DataFrame] = []
    for place, (axes, gene) in enumerate(zip(grid, genes, strict=True)):
        for row, (name, matrix) in enumerate(sources.items()):
            values = matrix[:, place]
            z = (values - values.mean()) / (np.inf if _is_constant(values) else values.std())
            _half_violin(axes, z[inside], row, "low", SIDES["marked"])
            _half_violin(axes, z[outside], row, "high", SIDES["unmarked"])
            part = {"gene": stored.genes[gene], "source": name, "side": sides}
            tables.append(pd.DataFrame(part | {"value": values[spots], "z": z[spots]}))
        axes.set(title=wrapped(_gene_title(stored, gene)), xlabel="Expression (z-score)")
    label_shared_rows(grid, list(sources))
    legend_below(figure, {f"{side} spots": Patch(color=colour) for side, colour in SIDES.items()})
    caption = (
        f"Up to {VIOLIN_SPOTS:,} random spots inside and outside the mark, in replicate "
        f"{slide.replicate}; each source is z-scored over all spots. In a gene without the "
        "pattern, any gap between the two was invented by the method."
    )
    title = f"Marked and unmarked: {slide.board.dataset.label}"
    return Plot(title, caption, figure, pd.concat(tables), slide.board.dataset.label)


def _half_violin(
    axes: Axes, values: Array, row: int, side: Literal["low", "high"], colour: str
) -> None:
    """Draw the density of the values on one side of a row's line."""
    parts: Any = axes.violinplot(
        values, [row], orientation="horizontal", widths=0.8, showextrema=False, side=side
    )
    parts["bodies"][0].set(facecolor=colour, edgecolor="#444444", linewidth=0.4, alpha=1)
