"""Provide what all figures share: the theme, the grid of panels, legends and axes."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ..palette import Style
from ..wording import one_line
from .fonts import FONT_FAMILIES

Item = TypeVar("Item")

PAGE_WIDTH = 7.2  # inches: a journal's two columns
SCREEN_DPI = 135
LINE_HEIGHT = 0.125  # inches, of a line of labels
LABEL_WIDTH = 32  # characters
# How a value is written in a heatmap's cell, where the layout need not measure it.
IN_CELL: dict[str, Any] = {"ha": "center", "va": "center", "size": 6, "in_layout": False}
INK = "#262626"
THEME: dict[Any, Any] = {
    "font.family": FONT_FAMILIES,
    "font.size": 7.68,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # or each title's place is searched for at every drawing
    "xtick.labelsize": 7.04,
    "ytick.labelsize": 7.04,
    "legend.fontsize": 7.04,
    "text.color": INK,
    "axes.edgecolor": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.size": 1.5,
    "ytick.minor.size": 1.5,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.title_fontsize": "small",
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.solid_capstyle": "round",
    "patch.edgecolor": "white",
    "patch.force_edgecolor": True,
    "patch.linewidth": 0.8,
    "pdf.fonttype": 42,  # text stays editable, as journals ask
    "text.hinting": "no_hinting",  # which gains nothing at these resolutions, and is slow
    "text.parse_math": False,  # a $ in a user's name is a $
}


class ShownFigure(Figure):
    """A figure that a notebook shows even if pyplot, which would teach it how, is not in use."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=SCREEN_DPI)
        return png.getvalue()


@dataclass(frozen=True)
class Plot:
    """One figure of the report.

    Parameters
    ----------
    title
        Starts its caption, and names its files.
    caption
        Says how to read it.
    figure
        The drawing.
    table
        A DataFrame of the values that are drawn, which is saved beside it.
    dataset
        The dataset's label if it shows only one, under which the page can fold it away.
    keywords
        Words by which a notebook can ask for it, besides those of its title.
    """

    title: str
    caption: str
    figure: Figure
    table: Any
    dataset: str = ""
    keywords: str = ""


@contextmanager
def theme() -> Iterator[None]:
    """Draw in the report's style, and restore the user's own settings afterwards."""
    defaults: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")  # some scripts
        yield


def panels(
    count: int, *, columns: int, height: float, width: float = PAGE_WIDTH, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """Make a figure of `count` panels, in rows of `height` inches. A lone panel is narrower."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = ShownFigure((min(width, 5.0 * columns), height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Pick at most `most` items, evenly from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [
        items[position] for position in np.linspace(0, len(items) - 1, most).round().astype(int)
    ]


def pages(
    items: Sequence[Item], size: int, most: int | None = None, noun: str = ""
) -> Iterator[tuple[str, Sequence[Item], str]]:
    """Divide items among at most `most` figures of `size` each.

    Yields each figure's end of title, its items, and what its caption says is left out.
    """
    shown = spread(items, size * most) if most else items
    count = math.ceil(len(shown) / size)
    for number in range(count):
        part = f" ({number + 1} of {count})" if count > 1 else ""
        start = math.ceil(len(shown) * number / count)
        stop = math.ceil(len(shown) * (number + 1) / count)
        yield part, shown[start:stop], left_out(len(shown), len(items), noun)


def left_out(shown: int, total: int, noun: str) -> str:
    """Give the end of a caption that says how many are drawn, if that is not all."""
    return f" {shown} of {total} {noun} are drawn." if shown < total else ""


def wrapped(text: str, width: int = LABEL_WIDTH) -> str:
    """Wrap text to three lines. A longer label loses its middle, since settings come last."""
    lines = textwrap.wrap(one_line(text), width, break_on_hyphens=False)
    return "\n".join(lines if len(lines) <= 3 else [lines[0] + "…", *lines[-2:]])


def rows_height(labels: Sequence[Sequence[str]]) -> float:
    """Give the height, in inches, of panels that have a row for each of their labels."""
    lines = max(wrapped(label).count("\n") + 1 for each in labels for label in each)
    return 0.85 + (lines * LINE_HEIGHT + 0.04) * max(map(len, labels))


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [wrapped(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", left=False)


def label_shared_rows(grid: Sequence[Axes], labels: Sequence[str]) -> None:
    """Label the rows of panels that share their y axis, in the first column alone."""
    label_rows(grid[0], labels)
    for axes in grid:
        axes.tick_params(axis="y", left=False)
        spec = axes.get_subplotspec()
        assert spec is not None
        # Ticks take time to lay out even if they show nothing.
        axes.yaxis.set_visible(spec.is_first_col())


def mark(style: Style, *, filled: bool = True) -> dict[str, Any]:
    """Give the keywords that draw a method's symbol."""
    face = style.colour if filled else "white"
    return {"color": style.colour, "marker": style.marker, "mfc": face, "mew": 0.8}


def key_of(style: Style) -> Line2D:
    """Make a method's entry in a legend."""
    return Line2D([], [], linestyle="", **mark(style))


def legend_below(figure: Figure, keys: Mapping[str, Any], title: str | None = None) -> None:
    """Add a legend, and make room under the panels so that it does not squeeze them."""
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [wrapped(label, 56) for label in keys]
    labels = [f" {label}" if label.startswith("_") else label for label in labels]
    longest = max(len(line) for label in labels for line in label.splitlines())
    columns = max(1, min(len(labels), int(figure.get_figwidth() / (0.52 + 0.055 * longest))))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    if title:
        lines += 1
    figure.set_figheight(figure.get_figheight() + 0.15 * (1 + lines))
    options = {"handlelength": 2.8, "handletextpad": 0.4, "columnspacing": 1.2}
    handles = list(keys.values())
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, title=title, **options
    )


def short(value: float, _: object = None) -> str:
    """Label a tick briefly, as in 640k. The second argument is matplotlib's."""
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= 10 * unit or (value >= unit and not value % (unit / 10)):
            return f"{value / unit:.3g}{suffix}"
    return f"{value:g}"


def log_scale(axes: Axes, which: str, ticks: Sequence[float] = ()) -> None:
    """Put the axis "x" or "y" on a log scale, after its data are drawn.

    Its labels are plain numbers, since mathematical text is off.
    """
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 3 * low and not ticks:  # or the axis could be left without a labelled tick
        middle = math.sqrt(low * high)
        axes.set(**{f"{which}lim": (middle / 1.8, middle * 1.8)})
    if ticks:
        axis.set_ticks(spread(sorted(set(ticks)), 7))
        axis.set_major_formatter(FuncFormatter(short))
    else:
        axis.set_major_locator(LogLocator(subs=_ticks_in_a_decade(low, high)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.set_ticks([], minor=True)


def _ticks_in_a_decade(low: float, high: float) -> list[float]:
    if high > 100 * low:
        return [1]
    if high > 8 * low:
        return [1, 2, 5]
    return [1, 1.5, 2, 3, 5, 7]
