"""Makes the tables of time and memory."""

from functools import partial
from typing import Any

import pandas as pd

from tissuebench.bench.reporting.wording import duration, number, size, status_words

from .shared import markdown, published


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
        published(f"cost/{name}").runs.query("n_spots == 80_000").set_index("method")
        for name in ("projected", "in-full")
    )
    errors = pd.DataFrame(
        {
            "Time": cut["projected_wall_s"] / full["wall_s"] - 1,
            "Peak memory": cut["peak_rss_mib"] / full["peak_rss_mib"] - 1,
        }
    )
    rows = errors.map(percent).rename("`{}`".format).itertuples()
    return markdown(["Method", *errors.columns], rows)


def percent(share: float) -> str:
    return f"{number(100 * share, 0, signed=abs(share) >= 0.005)}%"


TABLES = {
    "cost-clustering": partial(cost_table, "clustering"),
    "cost-imputation": partial(cost_table, "imputation"),
    "projections": projection_table,
    "five-million": five_million_table,
}
