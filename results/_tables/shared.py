"""Reads the published folders, and writes rows of methods."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from tissuebench import bench
from tissuebench.bench.reporting.wording import number

ROOT = Path(__file__).resolve().parents[2]


@cache
def published(folder: str) -> Any:
    return bench.load_results(ROOT / "results" / folder)


def mean_scores(folder: str, **chosen: str) -> Any:
    """Methods × datasets, each the mean over its replicates."""
    scores = published(folder).metrics
    is_chosen = (scores[list(chosen)] == pd.Series(chosen)).all(axis=1)
    return scores[is_chosen].pivot_table("value", "method", "dataset")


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


def with_range(values: Any, centre: str = "mean") -> Any:
    """Give the mean or median of each column or group, with its lowest and highest value."""
    middle, least, most = map(two_places, (values.agg(centre), values.min(), values.max()))
    return middle + " (" + least + " to " + most + ")"
