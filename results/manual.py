"""Write the manual's tables and figures of results, from the published folders.

A table follows the comment `<!-- table NAME -->` on its page.
"""

import hashlib
import re
from pathlib import Path

from _tables import authors, clustering, cost, imputation, large, simulations, spatial_genes
from _tables.shared import ROOT, published

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs/findings").glob("*.md"))]
TABLE = re.compile(r"(<!-- table (\S+) -->\n\n)(?:\|.*\n)*\n*")
TABLES = {
    name: make
    for module in (authors, clustering, cost, imputation, large, simulations, spatial_genes)
    for name, make in module.TABLES.items()
}
# Each figure's folders, and what draws it.
FIGURES = {
    ROOT / "docs/overview.png": (
        ["accuracy/real"],
        lambda: published("accuracy/real").plot_overview(""),
    ),
    ROOT / "docs/findings/cost.png": (
        ["cost/methods"],
        lambda: published("cost/methods").plot_cost("task=clustering"),
    ),
    ROOT / "docs/findings/cost-imputation.png": (
        ["cost/methods"],
        lambda: published("cost/methods").plot_cost("task=imputation"),
    ),
    ROOT / "docs/prediction.png": (
        ["accuracy/real", "accuracy/twins", "accuracy/platforms", "accuracy/paper-80k"],
        simulations.prediction_figure,
    ),
}


def with_tables(page: str) -> str:
    """A blank line follows each, or Markdown would take the next sentence as a row."""
    return TABLE.sub(lambda found: f"{found[1]}{TABLES[found[2]]()}\n", page).rstrip() + "\n"


def source_of(figure: Path) -> str:
    """Kept in the picture, since its pixels differ between releases of matplotlib."""
    sources = []
    for folder in FIGURES[figure][0]:
        records = ROOT / "results" / folder / "records.json.gz"
        sources.append(f"{folder} {hashlib.sha256(records.read_bytes()).hexdigest()}")
    return " ".join(sources)


def main() -> None:
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
    for file, (_, draw) in FIGURES.items():
        draw().savefig(file, dpi=135, metadata={"Source": source_of(file)})


if __name__ == "__main__":
    main()
