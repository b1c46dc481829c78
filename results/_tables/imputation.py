"""Makes the tables of imputation and amplification."""

from functools import partial
from typing import Any

import pandas as pd

from tissuebench.bench.reporting.wording import number

from .shared import mean_scores, method_table, two_places


def imputation_scores(simulator: str, truth: str, metric: str) -> Any:
    """Methods × settings of dropout and noise, each the mean over its replicates."""
    scores = mean_scores("accuracy/imputation-grid", truth=truth, metric=metric)
    return scores.filter(regex=f"^{simulator}")


def imputation_table() -> str:
    means = pd.DataFrame(
        {
            f"`{simulator}`: {title}": imputation_scores(simulator, "means", metric).mean(axis=1)
            for simulator in ("copula", "tissue")
            for title, metric in (("r", "pearson"), ("leakage", "marker_leakage"))
        }
    )
    return method_table("accuracy/imputation-grid", two_places(means), means.iloc[:, 0])


def eags_table() -> str:
    """The paper's two scores, for the five methods that it compares and for three controls."""
    methods = ["eags", "spcs", "magic", "knn-smoothing", "stagate"]
    methods += ["identity", "gene-means", "spatial-mean"]
    columns = {
        "L2 against the counts": ("counts", "l2", 0),
        "L2 against the means": ("means", "l2", 0),
        "Davies–Bouldin index": ("domain", "dbi", 2),
    }
    means, cells = {}, {}
    for title, (truth, metric, decimals) in columns.items():
        means[title] = imputation_scores("copula", truth, metric).mean(axis=1).reindex(methods)
        cells[title] = means[title].map(partial(number, decimals=decimals), na_action="ignore")
    order = -means["L2 against the counts"]
    return method_table("accuracy/imputation-grid", pd.DataFrame(cells), order)


def real_imputation_table() -> str:
    folder = "accuracy/real-imputed"
    titles = {
        "dlpfc-151673-5000genes": "DLPFC",
        "starmap-v1": "STARmap V1",
        "cosmx-lung-crop": "CosMx",
    }
    r, leakage = (
        mean_scores(folder, metric=metric)[list(titles)].rename(columns=titles)
        for metric in ("held_out_r", "marker_leakage")
    )
    cells = r.map(partial(number, decimals=3)).add_suffix(": r")
    cells = cells.join(two_places(leakage).add_suffix(": leakage"))
    return method_table(folder, cells, r.mean(axis=1))


def amplification_table() -> str:
    folder = "accuracy/amplification"
    columns = {
        "Disc: r": ("disc", "counts", "pearson"),
        "Disc: `false_mark_r`": ("disc", "means", "false_mark_r"),
        "Mixed: r": ("mixed", "counts", "pearson"),
        "Mixed: `false_pattern`": ("mixed", "means", "false_pattern"),
        "None: `false_pattern`": ("no-pattern", "means", "false_pattern"),
        "None: `false_correlation`": ("no-pattern", "means", "false_correlation"),
    }
    means = pd.DataFrame(
        {
            title: mean_scores(folder, truth=truth, metric=metric)[dataset]
            for title, (dataset, truth, metric) in columns.items()
        }
    )
    return method_table(folder, two_places(means), means["Disc: r"])


def patterns_table() -> str:
    """Give r against the counts before noise, on each pattern but the disc."""
    folder = "accuracy/patterns"
    methods = ["hergast-released", "spot-total", "spatial-mean", "identity"]
    means = mean_scores(folder, truth="counts", metric="pearson").loc[methods]
    means.columns = means.columns.str.replace(r"genes \(pattern=(.+)\)", r"`\1`", regex=True)
    return method_table(folder, two_places(means), means.mean(axis=1))


def annotation_table() -> str:
    folder = "accuracy/annotation"
    titles = {"xenium": "Simulated Xenium", "cosmx": "CosMx lung"}
    means = mean_scores(folder, metric="annotation_f1")[list(titles)].rename(columns=titles)
    return method_table(folder, two_places(means), means.mean(axis=1))


TABLES = {
    "annotation": annotation_table,
    "imputation": imputation_table,
    "eags-grid": eags_table,
    "real-imputed": real_imputation_table,
    "amplification": amplification_table,
    "patterns": patterns_table,
}
