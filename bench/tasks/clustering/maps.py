"""Draws each method's clusters beside the truth, and how well each class was found."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.patches import Patch

from ....methods.numerics.arrays import Array
from ...ranking.leaderboards import Leaderboard
from ...reporting.analysis.findings import Findings
from ...reporting.figures.canvas import (
    IN_CELL,
    PAGE_WIDTH,
    Plot,
    left_out,
    legend_below,
    panels,
    rows_height,
    wrapped,
)
from ...reporting.figures.slides import MAX_CSV_SPOTS, Slide, map_panels, name_slides, show, to_map
from ...reporting.palette import COLOURS
from ...scoring.task import Task
from ...util.arrays import load_array
from .metrics.contingency import UNMATCHED, Contingency
from .metrics.incomplete import IncompleteTable

MAX_FIGURES = 6
MAX_NAMED_CLASSES = 30
# Neighbouring hues of a large palette take turns to be plain, dark and pale.
SATURATIONS_AND_VALUES = ((0.7, 0.88), (0.85, 0.6), (0.4, 0.95))
UNLABELLED = (0.92, 0.92, 0.92)


def map_plots(findings: Findings, task: Task) -> Iterator[Plot]:
    """Yield the maps of the clustering task's datasets, as many as a report can hold."""
    every: dict[tuple[str, str], Leaderboard] = {}
    for board in findings.boards:
        if board.task is task and board.truth:
            every.setdefault((board.dataset.label, board.truth), board)
    is_few = len(every) <= MAX_FIGURES
    boards = [board for board in every.values() if is_few or findings.is_headline(board)]
    slides = (Slide.of(findings, board) for board in boards)
    shown, omitted = to_map([slide for slide in slides if slide], MAX_FIGURES)
    for slide in shown:
        # With many datasets, the maps alone are as much as a page can hold.
        with_classes = is_few and findings.is_headline(slide.board)
        for plot in _plots(slide, omitted, with_classes):
            yield replace(plot, dataset=slide.board.dataset.label)


def class_colours(count: int) -> Array:
    """Give this many distinct colours, as rows of red, green and blue."""
    if count <= len(COLOURS):
        return np.asarray(to_rgba_array(COLOURS)[:count, :3])
    shades = np.resize(SATURATIONS_AND_VALUES, (count, 2))
    return hsv_to_rgb(np.column_stack([np.arange(count) / count, shades]))


def matched_colours(*, truth: Array, predicted: Array, colours: Array) -> Array:
    """Give each spot the colour of the class that its cluster is matched to, or else a grey."""
    labelled = (truth >= 0) & (predicted >= 0)
    table = Contingency.of(truth=truth[labelled], predicted=predicted[labelled])
    clusters, cluster_of_spot = np.unique(predicted, return_inverse=True)
    # Steps of the golden ratio keep the greys of any number of clusters apart.
    greys = 0.15 + 0.6 * (np.arange(len(clusters)) * 0.382 % 1)
    by_cluster = np.repeat(greys[:, None], 3, axis=1)
    by_cluster[clusters < 0] = UNLABELLED
    classes = table.class_of_cluster()
    matched = np.searchsorted(clusters, np.unique(predicted[labelled])[classes != UNMATCHED])
    by_cluster[matched] = colours[np.unique(truth[labelled])[classes[classes != UNMATCHED]]]
    return np.asarray(by_cluster[cluster_of_spot])


def _plots(slide: Slide, omitted: str, with_classes: bool) -> Iterator[Plot]:
    board = slide.board
    stored, raster = slide.load()
    truth, names = slide.true_classes(stored)
    labelled = truth >= 0
    listed = slice(MAX_CSV_SPOTS)
    # The commonest classes get the first colours, which are the easiest to tell apart.
    commonest = np.argsort(-np.bincount(truth[labelled], minlength=len(names)), kind="stable")
    colours = class_colours(len(names))[np.argsort(commonest)]
    x, y = stored.coordinates[listed, :2].T
    slides = slide.slide_names(stored.slides)[listed]
    table = {"spot": stored.names[listed], "slide": slides, "x": x, "y": y}
    table["truth"] = np.append(names, "")[truth[listed]]

    figure, (truth_axes, *grid) = map_panels(1 + len(slide.entries), raster)
    true_colours = np.vstack([colours, UNLABELLED])[truth]
    show(truth_axes, raster, f"Truth: {board.truth}", true_colours, f"{len(names)} classes")
    name_slides(truth_axes, raster, slide.data.slides)
    f1 = {}
    for axes, entry in zip(grid, slide.entries, strict=True):
        output = slide.output(entry)
        if not isinstance(output, Path):  # it is the reason that there is none
            show(axes, raster, entry.method, output)
            continue
        labels = np.asarray(load_array(output))
        painted = matched_colours(truth=truth, predicted=labels, colours=colours)
        score = slide.score_text(entry)
        count = f"{len(np.unique(labels[labels >= 0]))} clusters"
        show(axes, raster, entry.method, painted, f"{score}, {count}" if score else count)
        name_slides(axes, raster, slide.data.slides)
        table[f"cluster: {entry.method}"] = labels[listed]
        if with_classes:
            f1[entry.method] = _f1_of_classes(truth[labelled], labels[labelled])
    if len(names) <= MAX_NAMED_CLASSES:
        keys = {str(name): Patch(color=tuple(c)) for name, c in zip(names, colours, strict=True)}
        if not labelled.all():
            keys["(none)"] = Patch(color=UNLABELLED)
        legend_below(figure, keys)
    caption = (
        f"Replicate {slide.replicate}, {slide.data.n_spots:,} spots. A cluster has the colour of "
        "the class that it is matched to, one to one, and a cluster left over is grey."
    )
    caption += left_out(len(slide.entries), len(board.entries), "methods") + omitted
    yield Plot(f"Maps: {board.title}", caption + slide.csv_note, figure, pd.DataFrame(table))
    if f1:
        present, sizes = np.unique(truth[labelled], return_counts=True)
        yield _f1_heatmap(slide, pd.DataFrame(f1, index=names[present]), sizes)


def _f1_of_classes(truth: Array, predicted: Array) -> Array:
    """Give the values whose mean is `macro_f1`, also where spots are missing."""
    if predicted.min() >= 0:
        return Contingency.of(truth=truth, predicted=predicted).f1_of_classes()
    table = IncompleteTable.of(truth=truth, predicted=predicted)
    return table.lowest_f1(np.arange(len(table.class_sizes)))


def _f1_heatmap(slide: Slide, f1: pd.DataFrame, sizes: Array) -> Plot:
    order = np.argsort(-sizes, kind="stable")
    f1 = f1.iloc[order]
    sizes = sizes[order]
    shown = f1.iloc[-MAX_NAMED_CLASSES:].T
    shares = (sizes / sizes.sum())[-MAX_NAMED_CLASSES:]
    width = min(PAGE_WIDTH, 2.8 + 0.36 * shown.shape[1])
    figure, (axes,) = panels(1, columns=1, height=rows_height([list(shown.index)]) + 0.8)
    figure.set_figwidth(width)
    mesh = axes.pcolormesh(shown, cmap="YlGnBu", vmin=0, vmax=1)
    figure.colorbar(mesh, label="F1", aspect=12)
    if shown.shape[1] <= 14:
        for (row, place), value in np.ndenumerate(shown.to_numpy()):
            ink = "white" if value > 0.55 else "black"
            axes.text(place + 0.5, row + 0.5, f"{value:.2f}", c=ink, **IN_CELL)
    classes = [f"{wrapped(n, 24)} ({s:.1%})" for n, s in zip(shown.columns, shares, strict=True)]
    axes.set_xticks(
        np.arange(len(classes)) + 0.5, classes, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(np.arange(len(shown)) + 0.5, [wrapped(method) for method in shown.index])
    axes.set(title=wrapped(slide.board.title, 60), ylim=(len(shown), 0))
    axes.spines[:].set_visible(False)
    caption = (
        f"F1 of each class after matching, in replicate {slide.replicate} alone. Classes run from "
        "the commonest to the rarest, with their share of the labelled spots."
    )
    table = f1.add_prefix("f1: ").assign(spots=sizes).rename_axis("class").reset_index()
    omitted = left_out(shown.shape[1], len(f1), "classes, the rarest,")
    return Plot(f"F1 by class: {slide.board.title}", caption + omitted, figure, table)
