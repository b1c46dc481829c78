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
    "Cell types": ("cell_type", "own"),
    "Through Leiden": ("cell_type", "leiden"),
    "At the paper's resolution": ("cell_type", "leiden (resolution=0.01)"),
    "Domains": ("domain", "own"),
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


def beside_benchmarks(collection: str) -> Any:
    """Give our mean ARI, and that of each benchmark that has all the collection's sections."""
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
    return means


def cortex_table() -> str:
    means = beside_benchmarks(SPOTS["DLPFC"])
    return method_table("accuracy/real", two_places(means), means["Ours"])


def benchmarkst_table() -> str:
    """Give ours / theirs on the collections that only BenchmarkST has."""
    cells = {}
    for title in ("HER2", "MERFISH", "STARmap mPFC"):
        means = beside_benchmarks((SPOTS | CELLS)[title])
        cells[title] = two_places(means["Ours"]) + " / " + two_places(means["BenchmarkST"])
    return method_table("accuracy/real", pd.DataFrame(cells), means["Ours"])


def paper_scores(folders: list[str], truth: str, clusterer: str) -> Any:
    """Group the ARIs by method. One that gives labels has its own for every clusterer."""
    scores = pd.concat(published(folder).metrics for folder in folders).reset_index()
    gives_labels = scores.groupby("method")["clusterer"].transform("nunique") == 1
    chosen = (scores["truth"] == truth) & (scores["metric"] == "ari")
    chosen &= gives_labels | (scores["clusterer"] == clusterer)
    return scores[chosen].groupby("method")["value"]


def paper_table() -> str:
    """Give the scores on the HERGAST paper's smallest slides, and the headline on its largest."""
    smallest = ["accuracy/paper-80k", "accuracy/stagate-80k"]
    scores = {title: paper_scores(smallest, *column) for title, column in PAPER_COLUMNS.items()}
    scores["Cell types, 640,000 spots"] = paper_scores(["accuracy/paper-640k"], "cell_type", "own")
    cells = two_places(pd.DataFrame({title: each.mean() for title, each in scores.items()}))
    headline = scores["Cell types"]
    cells.loc[headline.count() > 1, "Cell types"] = with_range(headline)
    return method_table("accuracy/paper-80k", cells, headline.mean())


TABLES = {
    "real-spots": partial(real_table, SPOTS, {}),
    "real-cells": partial(real_table, CELLS, {"CosMx cell types": "cosmx-lung-crop"}),
    "real-clusterers": clusterer_table,
    "collapses": collapse_table,
    "cortex": cortex_table,
    "benchmarkst": benchmarkst_table,
    "paper": paper_table,
}
