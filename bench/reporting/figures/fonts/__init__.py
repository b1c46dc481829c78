"""Give matplotlib the Latin part of its font, DejaVu Sans, so that PDF files are quick to write.

A PDF file embeds the characters that it uses, and picking those out of the whole font's 6,000 takes
as long as drawing the figure. Any character that the part lacks still comes from the whole font.
Each file here was made from its namesake in matplotlib's `mpl-data/fonts/ttf`:

    pyftsubset DejaVuSans.ttf --unicodes=20-7e,a0-ff,2013,2026,2191,2193,2212,2265 \\
        --layout-features=kern,liga --glyph-names --name-IDs='*' --notdef-outline --no-hinting
"""

from pathlib import Path

from matplotlib.font_manager import FontEntry, fontManager

LATIN_PART = "DejaVu Sans, Latin part"
FONT_FAMILIES = [LATIN_PART, "DejaVu Sans"]  # both are shipped, so figures are alike everywhere
FILES_BY_WEIGHT = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}

# Under a name of its own, which leaves the user's other figures as they are.
fontManager.ttflist += [
    FontEntry(str(Path(__file__).with_name(file)), name=LATIN_PART, weight=weight, size="scalable")
    for weight, file in FILES_BY_WEIGHT.items()
]
