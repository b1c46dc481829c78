"""Give each method one colour and marker, the same in every study."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from ..records.plan import MethodSpec

# Okabe and Ito's six. Each one after them is the farthest in CIELAB from those before it and from
# the greys, under the worst of normal vision and the three dichromacies (Machado et al. 2009).
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#663300", "#eecc88"),
    *("#223399", "#552266", "#8877ff", "#aa5544", "#bb9955", "#bbdd55", "#884477", "#88ddaa"),
    *("#00ddee", "#aa4400", "#6655cc", "#9977dd"),
)
# The methods in one row share a colour, and never a task.
PUBLISHED = (
    *("hergast morans-i", "stagate spark-x", "graphst eags heartsvg"),
    *("sedr knn-smoothing scbsp", "banksy spcs flashs"),
    *("spagcn scimpute", "bayesspace drimpute", "const", "hergast-released", "spatialpca magic"),
    *("sigra", "cellcharter", "const-pretrained", "nichepca", "xsigra", "spatialleiden", "mender"),
)
# Stronger than any of those, so that a user's method stands out.
USERS = ("#e6003c", "#d400c8", "#00b000", "#003cff", "#8c0000", "#006464", "#7a7a00", "#9400ff")
# Greys are hard to tell apart, so no two controls of a task share a marker.
CONTROLS = {
    ("#333333", "D"): ("pca", "identity", "most-variable"),
    ("#5a5a5a", ">"): ("smoothed-pca", "spatial-mean"),
    ("#8a8a8a", "s"): ("coordinates", "spot-total", "highest-mean"),
    ("#8a8a8a", "^"): ("pca-harmony",),
    ("#b4b4b4", "o"): ("random-labels", "gene-means", "random-genes"),
}
OTHER_CONTROLS = ("#777777", "p")
MARKERS = "osD^v<>p*hPd"
FIRST_MARKERS = 7  # the plainest, which a colour starts from


@dataclass(frozen=True)
class Style:
    """A method's colour and marker."""

    colour: str
    marker: str


def styles_of(methods: Iterable[MethodSpec]) -> dict[str, Style]:
    """Give each label its style. Those of one colour, such as variants, differ in their markers."""
    styles: dict[str, Style] = {}
    for method in methods:
        name = method.name if method.implementation in ("user", "stored") else method.reference
        name = re.sub(r" \[.*\]$", "", str(name))  # a merged folder's name, or "outdated"
        usual = _usual_style(name, method)
        first = MARKERS.index(usual.marker)
        choices = [Style(usual.colour, marker) for marker in MARKERS[first:] + MARKERS[:first]]
        taken = list(styles.values())
        styles[method.label] = min(choices, key=taken.count)
    return styles


def _usual_style(name: str, method: MethodSpec) -> Style:
    """Give the style that a method has unless another in the study has it already."""
    if method.control:
        own = (Style(*style) for style, names in CONTROLS.items() if name in names)
        return next(own, Style(*OTHER_CONTROLS))
    for place, names in enumerate(PUBLISHED):
        if name.removesuffix("-authors") in names.split():
            # The marker follows the colour's place, so that the three blues differ in shape.
            return Style(COLOURS[place], MARKERS[place % FIRST_MARKERS])
    rest, place = divmod(zlib.crc32(name.encode()), len(USERS))
    return Style(USERS[place], MARKERS[rest % FIRST_MARKERS])
