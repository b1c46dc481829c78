"""Makes the table of a large twin, beside its section and without DIC."""

import pandas as pd

from .shared import method_table, two_places, with_range
from .simulations import ari

SECTION = "xenium-breast-idc"
WITH_DIC, WITHOUT_DIC = " (dic=true)", " (dic=false)"


def large_twin_table() -> str:
    """Give each method's ARI at both sizes, and DIC's change to it on the same slide and seed."""
    scores = ari("accuracy/twin-80k").loc["twin"]
    whole = scores.filter(like=WITHOUT_DIC)
    large = scores.drop(columns=whole.columns)
    large.columns = large.columns.str.removesuffix(WITH_DIC)
    whole.columns = whole.columns.str.removesuffix(WITHOUT_DIC)
    section = ari("accuracy/real").loc[SECTION, large.columns].mean()
    small = ari("accuracy/twins").loc[f"twin (section={SECTION})"].mean()
    cells = pd.DataFrame(
        {
            "Real section": two_places(section),
            "Twin of its size": two_places(small),
            "80,000 cells": with_range(large),
            "Change from DIC": with_range(large[whole.columns] - whole),
        }
    )
    return method_table("accuracy/real", cells, large.mean())


TABLES = {"large-twin": large_twin_table}
