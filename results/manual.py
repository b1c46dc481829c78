"""Write the manual's tables and figures of results, from the published folders.

A table follows the comment `<!-- table NAME -->` on its page.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from tissuebench import bench
from tissuebench.bench.catalogue.published import benchmarks
from tissuebench.bench.reporting.wording import duration, number, size, status_words

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted((ROOT / "docs/findings").glob("*.md"))
TABLE = re.compile(r"(<!-- table (\S+) -->\n\n)(?:\|.*\n)*")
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


@cache
def published(folder: str) -> Any:
    return bench.load_results(ROOT / "results" / folder)


def markdown(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def method_table(folder: str, cells: Any, order: Any) -> str:
    """A row per method, the highest in `order` first, with the controls in italics."""
    runs = published(folder).runs
    controls = set(runs["method"][runs["control"]])
    rows = (
        [f"*`{method}`*" if method in controls else f"`{method}`", *cells.loc[method].fillna("")]
        for method in order.sort_values(ascending=False, kind="stable").index
    )
    return markdown(["Method", *cells.columns], rows)


def two_places(values: Any) -> Any:
    return values.map(partial(number, decimals=2), na_action="ignore")


def real_means(clusterer: str) -> Any:
    """Methods × collections, as the report gives them. Empty where a section has no score."""
    means = published("accuracy/real").collections().query("scored == planned")
    means = means[means["clusterer"] == clusterer]
    return means.pivot(index="method", columns="dataset", values="mean")


def real_table(columns: dict[str, str], beside: dict[str, str]) -> str:
    every = real_means("own")
    means = pd.DataFrame({title: every[name] for title, name in columns.items()})
    means["Mean"] = means.mean(axis=1, skipna=False)
    means = means.assign(**{title: every[name] for title, name in beside.items()})
    return method_table("accuracy/real", two_places(means), means["Mean"])


def clusterer_table() -> str:
    titles = {"own": "Own pipeline", "leiden": "Leiden", "kmeans": "k-means", "mclust": "mclust"}
    domains = [*SPOTS.values(), *CELLS.values()]
    means = pd.DataFrame(
        {
            title: real_means(key)[domains].mean(axis=1, skipna=False)
            for key, title in titles.items()
        }
    )
    return method_table("accuracy/real", two_places(means), means["Own pipeline"])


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
        cells[title] += " (" + two_places(first.min()) + " to " + two_places(first.max()) + ")"
    return method_table(folder, cells, means[title])


def imputation_scores(simulator: str, truth: str, metric: str) -> Any:
    """Methods × settings of dropout and noise, each the mean over its replicates."""
    scores = published("accuracy/imputation-grid").metrics
    chosen = (scores["truth"] == truth) & (scores["metric"] == metric)
    chosen &= scores["dataset"].str.startswith(simulator)
    return scores[chosen].pivot_table("value", "method", "dataset")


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
    """The paper's two scores, for the five methods that it compares."""
    five, cells = ["eags", "spcs", "magic", "knn-smoothing", "stagate"], {}
    l2, dbi = (
        imputation_scores("copula", truth, metric).loc[five]
        for truth, metric in (("counts", "l2"), ("domain", "dbi"))
    )
    for title, scores, decimals in (("L2 error", l2, 0), ("Davies–Bouldin index", dbi, 2)):
        cells[title] = scores.mean(axis=1).map(partial(number, decimals=decimals))
        lowest = (scores == scores.min()).sum(axis=1)
        cells[f"{title}: lowest in"] = lowest.astype(str) + f" of {scores.shape[1]}"
    return method_table("accuracy/imputation-grid", pd.DataFrame(cells), -l2.mean(axis=1))


def cost_cell(run: Any) -> str:
    if run.status == "ok":
        return f"{duration(run.wall_s)}, {size(run.peak_rss_mib)}"
    if run.status == "projected":
        return f"*{duration(run.projected_wall_s)}*, {size(run.peak_rss_mib)}"
    return status_words(run.status)


def cost_table(task: str) -> str:
    runs, rows = published("cost/methods").runs, []
    for name, own in runs[runs["task"] == task].groupby("method_name", sort=False):
        is_whole, sizes = own["method"].str.contains("dic=false"), own["spots"].astype(int)
        chosen = (
            own[(sizes == spots) & (is_whole == whole)]
            for spots in (80_000, 640_000)
            for whole in (False, True)
        )
        rows.append([f"`{name}`", *("".join(map(cost_cell, r.itertuples())) for r in chosen)])
    return markdown(["Method", "80,000 spots", "Without DIC", "640,000 spots", "Without DIC"], rows)


def five_million_table() -> str:
    runs = pd.concat(published(f"cost/five-million{end}").runs for end in ("", "-imputed"))
    rows = ([f"`{run.method}`", run.task, cost_cell(run)] for run in runs.itertuples())
    return markdown(["Method", "Task", "Time and peak memory"], rows)


def projection_table() -> str:
    cut, full = (
        published(f"cost/{name}").runs.set_index(["method", "spots"])
        for name in ("projected", "in-full")
    )
    errors = {
        "time": cut["projected_wall_s"] / full["wall_s"] - 1,
        "memory": cut["peak_rss_mib"] / full["peak_rss_mib"] - 1,
    }
    columns = [(spots, name) for spots in full.index.unique("spots") for name in errors]
    rows = (
        [f"`{method}`", *(percent(errors[name][method, spots]) for spots, name in columns)]
        for method in full.index.unique("method")
    )
    return markdown(["Method", *(f"{int(spots):,} spots: {name}" for spots, name in columns)], rows)


def percent(share: float) -> str:
    return f"{number(100 * share, 0, signed=abs(share) >= 0.005)}%"


PAPER_COLUMNS = {
    "Cell types": ("cell_type", "own", "ari"),
    "Through Leiden": ("cell_type", "leiden", "ari"),
    "At the paper's resolution": ("cell_type", "leiden (resolution=0.01)", "ari"),
    "Domains": ("domain", "own", "ari"),
}
TABLES: dict[str, Callable[[], str]] = {
    "real-spots": partial(real_table, SPOTS, {}),
    "real-cells": partial(real_table, CELLS, {"CosMx cell types": "cosmx-lung-crop"}),
    "real-clusterers": clusterer_table,
    **{
        f"benchmarks-{name}": partial(benchmark_table, name)
        for name in ("dlpfc-5000genes", "her2", "merfish-hypothalamus", "starmap-mpfc")
    },
    "paper-80k": partial(simulation_table, "accuracy/paper-80k", PAPER_COLUMNS),
    "paper-640k": partial(simulation_table, "accuracy/paper-640k", PAPER_COLUMNS),
    "imputation": imputation_table,
    "eags-grid": eags_table,
    "cost-clustering": partial(cost_table, "clustering"),
    "cost-imputation": partial(cost_table, "imputation"),
    "projections": projection_table,
    "five-million": five_million_table,
}
# Each figure's folder, and the report's figure that it is.
FIGURES = {
    ROOT / "docs/overview.png": ("accuracy/real", "plot_overview", ""),
    ROOT / "docs/findings/cost.png": ("cost/methods", "plot_cost", "task=clustering"),
}


def with_tables(page: str) -> str:
    return TABLE.sub(lambda found: found[1] + TABLES[found[2]](), page)


def source_of(figure: Path) -> str:
    """Kept in the picture, since its pixels differ between releases of matplotlib."""
    records = ROOT / "results" / FIGURES[figure][0] / "records.json.gz"
    return f"{FIGURES[figure][0]} {hashlib.sha256(records.read_bytes()).hexdigest()}"


def main() -> None:
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
    for file, (folder, plot, title) in FIGURES.items():
        figure = getattr(published(folder), plot)(title)
        figure.savefig(file, dpi=135, metadata={"Source": source_of(file)})


if __name__ == "__main__":
    main()
