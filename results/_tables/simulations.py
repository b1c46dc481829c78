"""Makes the tables and the figure of how well simulations predict scores on real sections."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from .clustering import CELLS, SPOTS, real_means
from .shared import ROOT, markdown, published, two_places, with_range

PROPERTIES = {
    "between_domains": "Variance between domains",
    "neighbours": "Likeness of neighbours",
    "log_depth": "Spread of log depth",
}
KINDS = {
    "cells": "Seven sections of cells",
    "xenium": "`xenium`, five seeds",
    "arrays": "Three arrays",
    "visium": "`visium`, five seeds",
}


def ari(folder: str, truth: str = "") -> Any:
    """Return the ARI through Leiden, as datasets and replicates × methods.

    It is against each dataset's headline truth, unless another is named.
    """
    scores = published(folder).metrics.query("metric == 'ari'")
    # A method that gives labels has only its own.
    gives_labels = scores.groupby("method")["clusterer"].transform("nunique") == 1
    scores = scores[gives_labels | (scores["clusterer"] == "leiden")]
    headline = scores.groupby("dataset")["truth"].transform("first")
    scores = scores[scores["truth"] == (truth or headline)]
    return scores.pivot(index=["dataset", "replicate"], columns="method", values="value")


def agreement(simulated: Any, real: Any) -> Any:
    """Compare two sets of methods' scores, by their order and by their size."""
    differences = (simulated - real).dropna()
    return pd.Series(
        {
            "Correlation": simulated.corr(real, method="spearman"),
            "Gap": differences.abs().mean(),
            "Shift": differences.mean(),
        }
    )


def between_seeds(scores: Any) -> float:
    """Return the mean correlation of one replicate with the mean of the others."""
    each = [agreement(scores.loc[seed], scores.drop(seed).mean()) for seed in scores.index]
    return float(pd.DataFrame(each)["Correlation"].mean())


def twin_scores() -> dict[str, tuple[Any, Any]]:
    """Give each section's scores on its twin and on itself, as replicates × methods."""
    real, twins = ari("accuracy/real"), ari("accuracy/twins")
    scores = {}
    for dataset in twins.index.unique("dataset"):
        name = dataset.removeprefix("twin (section=").removesuffix(")")
        scores[name] = twins.loc[dataset], real.loc[name, twins.columns]
    return scores


def twin_agreements() -> Any:
    """Compare each twin with its section."""
    rows = {}
    for name, (twin, section) in twin_scores().items():
        rows[name] = agreement(twin.mean(), section.mean())
        rows[name]["Between real seeds"] = between_seeds(section)
    return pd.DataFrame(rows).T


def twin_table() -> str:
    """Give the means over each collection's sections, and over all sections."""
    sections = twin_agreements()
    runs = published("accuracy/real").runs.drop_duplicates("dataset").set_index("dataset")
    collection = runs["collection"].fillna(runs.index.to_series())[sections.index]
    titles = SPOTS | CELLS | {"CosMx cell types": "cosmx-lung-crop"}
    parts = {title: sections[collection == name] for title, name in titles.items()}
    is_array = collection.isin(SPOTS.values())
    parts |= {
        "**Arrays**": sections[is_array],
        "**Cells**": sections[~is_array],
        "**All**": sections,
    }
    rows = ([title, str(len(part)), *two_places(part.mean())] for title, part in parts.items())
    return markdown(["Twins of", "Sections", *sections.columns], rows)


def platform_scores() -> list[tuple[str, Any, str, Any]]:
    """Pair methods' scores on the platforms, and on the paper's slide, with real ones."""
    simulated = ari("accuracy/platforms").groupby("dataset").mean()
    real = real_means("leiden").combine_first(real_means("own")).loc[simulated.columns]
    cells = real[list(CELLS.values())].mean(axis=1)
    paper = ari("accuracy/paper-80k").mean()
    return [
        ("`xenium`", simulated.loc["xenium"], "Mean of seven collections of cells", cells),
        *(
            ("`visium`", simulated.loc["visium"], title, real[name])
            for title, name in SPOTS.items()
        ),
        ("No platform, 80,000 spots", paper, "Mean of seven collections of cells", cells),
    ]


def platform_table() -> str:
    rows = (
        [slide, title, *two_places(agreement(scores, real_scores))]
        for slide, scores, title, real_scores in platform_scores()
    )
    return markdown(["Slide", "Against", "Correlation", "Gap", "Shift"], rows)


def headline_pairs() -> dict[str, list[tuple[Any, Any]]]:
    """Give the README's three simulations, each with its pairs of simulated and real scores."""
    xenium, *_, plain = [(scores, real) for _, scores, _, real in platform_scores()]
    twins = [(twin.mean(), section.mean()) for twin, section in twin_scores().values()]
    return {
        f"Twins of {len(twins)} sections": twins,
        "A simulated Xenium slide": [xenium],
        "Plain tissue, as in the HERGAST paper": [plain],
    }


def prediction_table() -> str:
    rows = []
    for title, pairs in headline_pairs().items():
        means = pd.DataFrame([agreement(*pair) for pair in pairs]).mean()
        rows.append([title, *two_places(means[["Correlation", "Gap"]])])
    return markdown(["Simulation", "Rank correlation with real sections", "Gap in ARI"], rows)


def prediction_figure() -> Figure:
    """Plot each method's simulated score against its real one."""
    figure = Figure((9, 3.2), layout="constrained")
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for panel, (title, pairs) in zip(panels, headline_pairs().items(), strict=True):
        points = pd.concat(pd.DataFrame({"simulated": ours, "real": real}) for ours, real in pairs)
        panel.axline((0, 0), slope=1, color="0.75", linewidth=1, zorder=0)
        panel.scatter(points["real"], points["simulated"], s=14, color="#0072b2", alpha=0.6, lw=0)
        panel.set_title(title, fontsize=10)
        panel.set(xlim=(-0.1, 1), ylim=(-0.1, 1), xlabel="ARI on real sections")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("ARI on the simulation")
    return figure


def property_table() -> str:
    """Give each property's median and range, in real and simulated slides."""
    slides = pd.read_csv(ROOT / "results/platform_properties.csv")
    rows = []
    for kind, title in KINDS.items():
        values = slides.loc[slides["kind"] == kind, list(PROPERTIES)]
        rows.append([title, *with_range(values, "median")])
    return markdown(["Slides", *PROPERTIES.values()], rows)


TABLES = {
    "twins": twin_table,
    "platforms": platform_table,
    "properties": property_table,
    "prediction": prediction_table,
}
