"""Makes the tables of our implementations beside their authors' code."""

from typing import Any

import pandas as pd

from tissuebench.bench.reporting.wording import duration, number, size

from .shared import markdown, mean_scores, published

SECTIONS = {
    "starmap-v1": "STARmap V1",
    "starmap-mpfc-BZ5": "STARmap mPFC",
    "baristaseq-slice1": "BaristaSeq",
}
FROM_PYPI = {name: f"{name}-authors" for name in ("banksy", "graphst", "spagcn")}
FROM_REPOSITORIES = {
    "hergast-released": "hergast-authors",
    "stagate": "stagate-authors",
    "sedr": "sedr-authors",
}
REPOSITORY_FOLDERS = ["accuracy/repository-hergast", "accuracy/repositories"]


def section_scores(clusterer: str) -> Any:
    """Give the mean ARI of methods × sections."""
    folders = ["accuracy/authors", *REPOSITORY_FOLDERS]
    scores = pd.concat(mean_scores(each, metric="ari", clusterer=clusterer) for each in folders)
    return scores[list(SECTIONS)].rename(columns=SECTIONS)


def pair_table(cells: Any, pairs: dict[str, str]) -> str:
    """Write each of our methods' cells beside those of its authors' code."""
    rows = (
        [f"`{ours}`", *(cells.loc[ours] + " / " + cells.loc[theirs])]
        for ours, theirs in pairs.items()
    )
    return markdown(["Method", *cells.columns], rows)


def accuracy_table() -> str:
    own = section_scores("own")
    scores = section_scores("kmeans").combine_first(own)
    scores["Mean"] = scores.mean(axis=1)
    scores["Mean, own pipeline"] = own.mean(axis=1)
    return pair_table(scores.map(number, decimals=2), FROM_PYPI | FROM_REPOSITORIES)


def cost_table() -> str:
    runs = pd.concat(published(folder).runs for folder in REPOSITORY_FOLDERS).groupby("method")
    cells = {
        "Time": runs["wall_s"].median().map(duration),
        "Peak memory": runs["peak_rss_mib"].median().map(size),
    }
    return pair_table(pd.DataFrame(cells), FROM_REPOSITORIES)


TABLES = {"authors": accuracy_table, "authors-cost": cost_table}
