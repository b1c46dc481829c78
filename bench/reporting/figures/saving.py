"""Save a figure as PNG and as PDF, with its layout worked out only once."""

from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

DPI = 200


def save_figure(figure: Figure, *, png: Path, pdf: Path) -> None:
    """Write both files. The figure keeps its layout from then on."""
    figure.set_dpi(DPI)
    # `savefig` would draw the figure twice, the first time only to lay it out.
    canvas: Any = FigureCanvasAgg(figure)
    canvas.print_png(png, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine(None)
    figure.savefig(pdf, metadata={"CreationDate": None})
