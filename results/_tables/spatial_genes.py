"""Makes the table of finding spatial genes."""

import pandas as pd

from .shared import mean_scores, method_table, two_places

FOLDER = "accuracy/spatial-genes"
COLUMNS = {
    "Average precision, random depth": ("average_precision", "random depth"),
    "Average precision, patterned depth": ("average_precision", "patterned depth"),
    "False positive rate, random depth": ("false_positive_rate", "random depth"),
    "False positive rate, depth alone": ("false_positive_rate", "depth alone"),
}


def spatial_gene_table() -> str:
    means = pd.DataFrame(
        {
            title: mean_scores(FOLDER, metric=metric)[dataset]
            for title, (metric, dataset) in COLUMNS.items()
        }
    )
    return method_table(FOLDER, two_places(means), means.iloc[:, 0])


TABLES = {"spatial-genes": spatial_gene_table}
