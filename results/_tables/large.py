"""Makes the tables of large slides: how size, DIC and HERGAST's edges change the scores."""

from typing import Any

import pandas as pd

from .shared import markdown, mean_scores, method_table, published, two_places, with_range
from .simulations import ari

SECTION = "xenium-breast-idc"
TWIN, BINS, MANY_BINS = "accuracy/twin-80k", "accuracy/visium-hd-80k", "accuracy/visium-hd-640k"
WITH_DIC, WITHOUT_DIC = " (dic=true)", " (dic=false)"


def without_suffix(scores: Any, suffix: str) -> Any:
    return scores.rename(columns=lambda method: method.removesuffix(suffix))


def at_defaults(folder: str) -> Any:
    """Give the ARI of replicates × methods, where a graph model's column is that with DIC."""
    return without_suffix(ari(folder), WITH_DIC)


def size_table() -> str:
    """Give each method's ARI on a section, on its twin at two sizes, and on Visium HD at two."""
    small_twin = ari("accuracy/twins").loc[f"twin (section={SECTION})"].mean()
    through_robust = mean_scores(MANY_BINS, truth="domain", clusterer="robust")
    cells = pd.DataFrame(
        {
            "Xenium section": two_places(ari("accuracy/real").loc[SECTION].mean()),
            "Its twin": two_places(small_twin),
            "Twin, 80,000": two_places(at_defaults(TWIN).mean()),
            "Visium HD, 80,000": two_places(at_defaults(BINS).mean()),
            "Visium HD, 640,000": two_places(at_defaults(MANY_BINS).mean()),
            "The same, `robust`": two_places(through_robust["visium-hd"]),
        }
    )
    return method_table("accuracy/real", cells, at_defaults(BINS).mean()[small_twin.index])


def change_from_dic(folder: str, truth: str) -> Any:
    """Give the ARI with DIC minus that without, from the same slide and seed."""
    scores = ari(folder, truth)
    whole = without_suffix(scores.filter(like=WITHOUT_DIC), WITHOUT_DIC)
    return without_suffix(scores, WITH_DIC)[whole.columns] - whole


def dic_table() -> str:
    on_domains = change_from_dic(BINS, "domain")
    cells = pd.DataFrame(
        {
            "Twin": with_range(change_from_dic(TWIN, "domain")),
            "Visium HD: domains": with_range(on_domains),
            "Visium HD: cell types": with_range(change_from_dic(BINS, "cell_type")),
        }
    )
    return method_table("accuracy/real", cells, -on_domains.mean())


def edges_table() -> str:
    """Give HERGAST's ARI with and without expression edges, on whole and thinned slides."""
    scores = published("accuracy/edges-360k").metrics.query("truth == 'cell_type'")
    cells = with_range(scores.groupby(["dataset", "clusterer", "method"])["value"])
    slides = {"All": "tissue (keep=1.0)", "Half": "tissue (keep=0.5)"}
    resolutions = {"Searched": "leiden", "0.01": "leiden (resolution=0.01)"}
    methods = [f"hergast-released (expression_neighbors={count})" for count in (3, 0)]
    rows = (
        [resolution, spots, *cells[dataset, clusterer][methods]]
        for resolution, clusterer in resolutions.items()
        for spots, dataset in slides.items()
    )
    return markdown(["Resolution", "Spots", "With expression edges", "Without"], rows)


TABLES = {"size": size_table, "dic": dic_table, "edges": edges_table}
