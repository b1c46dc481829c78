"""Makes the tables of clustering, on real sections and on simulated slides."""

from functools import partial
from typing import Any

import pandas as pd

from tissuebench.bench.catalogue.published import benchmarks

from .shared import markdown, method_table, published, two_places, with_range

REAL_FOLDERS = ["accuracy/real", "accuracy/real-cellcharter"]

SPOTS = {"DLPFC": "dlpfc-5000genes", "HER2": "her2", "Olfactory bulb": "st-mob"}

CELLS = {
    "MERFISH": "merfish-hypothalamus",
    "STARmap mPFC": "starmap-mpfc",
    "STARmap V1": "starmap-v1",
    "BaristaSeq": "baristaseq",
    "osmFISH": "osmfish",
    "Xenium": "xenium-breast-idc",
    "CosMx regions": "cosmx-lung5-regions",
}

CLUSTERERS = {"robust": "`robust`", "leiden": "Leiden", "kmeans": "k-means", "mclust": "`mclust`"}

# `robust` was designed without these collections.
UNSEEN_BY_ROBUST = ["merfish-hypothalamus", "starmap-v1", "baristaseq", "cosmx-lung5-regions"]
COLLAPSED_ARI, FAIR_ARI = 0.05, 0.2

PAPER_COLUMNS = {
    "Cell types": ("cell_type", "own", "ari"),
    "Through Leiden": ("cell_type", "leiden", "ari"),
    "At the paper's resolution": ("cell_type", "leiden (resolution=0.01)", "ari"),
    "Domains": ("domain", "own", "ari"),
}


def real_means(clusterer: str) -> Any:
    """Methods × collections, as the report gives them. Empty where a section has no score."""
    means = pd.concat(published(folder).collections() for folder in REAL_FOLDERS)
    means = means[(means["scored"] == means["planned"]) & (means["clusterer"] == clusterer)]
    return means.pivot(index="method", columns="dataset", values="mean")


def real_table(columns: dict[str, str], beside: dict[str, str]) -> str:
    every = real_means("own")
    means = pd.DataFrame({title: every[name] for title, name in columns.items()})
    means["Mean"] = means.mean(axis=1, skipna=False)
    means = means.assign(**{title: every[name] for title, name in beside.items()})
    return method_table("accuracy/real", two_places(means), means["Mean"])


def clusterer_table() -> str:
    """Compare the clusterers on the methods that give an embedding."""
    titles = {"own": "Own pipeline", **CLUSTERERS}
    domains = [*SPOTS.values(), *CELLS.values()]
    means = pd.DataFrame(
        {
            title: real_means(key)[domains].mean(axis=1, skipna=False)
            for key, title in titles.items()
        }
    )
    scores = published("accuracy/real").metrics
    means = means.loc[scores.loc[scores["clusterer"] == "kmeans", "method"].unique()]
    return method_table("accuracy/real", two_places(means), means["Own pipeline"])


def collapse_table() -> str:
    """Compare the clusterers on every embedding of domains. No fit counts as an ARI of 0."""
    results = published("accuracy/real")
    runs = results.runs.set_index("run_id").query("goal == 'domains'")
    scores = results.metrics.query("metric == 'ari'")
    scores = scores.pivot(index="run_id", columns="clusterer", values="value")
    embeddings = runs.index.intersection(scores["kmeans"].dropna().index)
    scores = scores.loc[embeddings, list(CLUSTERERS)].fillna(0)
    collapsed = (scores < COLLAPSED_ARI).where(scores.max(axis=1) > FAIR_ARI, False, axis=0)
    is_unseen = runs["collection"].fillna(runs["dataset"])[embeddings].isin(UNSEEN_BY_ROBUST)
    cells = {}
    for title, rows in {"Design": ~is_unseen, "Others": is_unseen}.items():
        cells[f"{title}: mean ARI"] = two_places(scores[rows].mean())
        cells[f"{title}: collapses in {rows.sum()}"] = collapsed[rows].sum().map(str)
    table = pd.DataFrame(cells).rename(CLUSTERERS)
    return markdown(["Clusterer", *table.columns], table.itertuples())


def benchmark_table(collection: str) -> str:
    """Ours beside each benchmark that has all the collection's sections."""
    results = published("accuracy/real")
    sections = results.runs["dataset"][results.runs["collection"] == collection].unique()
    ours = real_means("own")[collection]
    theirs = {
        each.name: pd.DataFrame(
            {method: [each.ari_of(name, method) for name in sections] for method in ours.index},
            dtype=float,
        ).mean(skipna=False)
        for each in benchmarks()
    }
    means = pd.DataFrame(theirs).dropna(how="all").dropna(how="all", axis=1)
    means.insert(0, "Ours", ours)
    return method_table("accuracy/real", two_places(means), means["Ours"])


def simulation_table(folder: str, columns: dict[str, tuple[str, str, str]]) -> str:
    """`columns` has a truth, a clusterer and a metric. The first has the replicates' range too."""
    scores = published(folder).metrics
    own_labels = scores.groupby("method")["clusterer"].transform("nunique") == 1
    values = {}
    for title, (truth, clusterer, metric) in columns.items():
        chosen = (scores["truth"] == truth) & (scores["metric"] == metric)
        chosen &= own_labels | (scores["clusterer"] == clusterer)
        values[title] = scores[chosen].groupby("method")["value"]
    means = pd.DataFrame({title: each.mean() for title, each in values.items()})
    cells, (title, first) = two_places(means), next(iter(values.items()))
    if first.count().max() > 1:
        cells[title] = with_range(first)
    return method_table(folder, cells, means[title])


TABLES = {
    "real-spots": partial(real_table, SPOTS, {}),
    "real-cells": partial(real_table, CELLS, {"CosMx cell types": "cosmx-lung-crop"}),
    "real-clusterers": clusterer_table,
    "collapses": collapse_table,
    **{
        f"benchmarks-{name}": partial(benchmark_table, name)
        for name in ("dlpfc-5000genes", "her2", "merfish-hypothalamus", "starmap-mpfc")
    },
    "paper-80k": partial(simulation_table, "accuracy/paper-80k", PAPER_COLUMNS),
    "stagate-80k": partial(simulation_table, "accuracy/stagate-80k", PAPER_COLUMNS),
    "paper-640k": partial(simulation_table, "accuracy/paper-640k", PAPER_COLUMNS),
}
