"""Makes the tables of how the size of a slide, and DIC, change the methods' scores."""

from typing import Any

import pandas as pd

from .shared import mean_scores, method_table, two_places, with_range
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


TABLES = {"size": size_table, "dic": dic_table}
