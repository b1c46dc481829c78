"""Summarise what runs cost. Setups are never pooled, nor stopped runs with finished ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from string import ascii_uppercase
from typing import Any

import pandas as pd

from ...ranking.leaderboards import method_statuses
from ...ranking.statistics import growth_exponent
from ...records.plan import DatasetSpec
from ...records.results import LIMIT_STATUSES
from ...results.tables import StoredResults
from ...util.words import counted

PROJECTED = "projected"


@dataclass(frozen=True)
class Measure:
    """One kind of cost, such as time or peak memory."""

    column: str
    title: str
    limit: str  # the field of `Limits` that bounds it
    growing: str  # the column whose growth is fitted
    floor: float  # below this, that column is mostly noise

    @property
    def is_time(self) -> bool:
        return self.limit == "time"


# An interpreter with torch holds hundreds of MiB at any size, which would flatten every exponent.
TIME = Measure("wall_s", "Time", "time", "wall_s", 0.05)
MEMORY = Measure("peak_rss_mib", "Peak memory", "memory", "added_rss_mib", 10)
MEASURES = (
    TIME,
    MEMORY,
    Measure("gpu_allocated_mib", "GPU allocated", "gpu_memory", "gpu_allocated_mib", 1),
    Measure("gpu_process_mib", "GPU process", "gpu_memory", "gpu_process_mib", 1),
)


@dataclass(frozen=True)
class MedianCost:
    """A method's median cost on one dataset and setup."""

    setup: str  # its letter, or "" if the study has only one
    values: dict[str, float]  # by column; what was not measured is absent
    stopped: bool  # no run finished, so these are lower bounds
    projected: bool = False  # its time is worked out from a few epochs


def setups_of(runs: Any) -> list[str]:
    """Describe each run's hardware, threads, device and jobs. Empty if it never started."""
    setups = []
    for run in runs[["hardware", "threads", "device", "jobs"]].itertuples():
        if pd.isna(run.hardware):
            setups.append("")
        else:
            threads = counted(run.threads, "thread")
            jobs = counted(run.jobs, "job")
            setups.append(f"{run.hardware}; {threads} on {run.device}; {jobs} at a time")
    return setups


def cost_frame(results: StoredResults) -> tuple[Any, dict[str, str]]:
    """Tabulate each run's cost, setup and spots, and say what each setup's letter stands for."""
    runs = results.runs
    setups = setups_of(runs)
    distinct = list(dict.fromkeys(setup for setup in setups if setup))
    letters = {setup: _letter(n) if len(distinct) > 1 else "" for n, setup in enumerate(distinct)}
    asked = {run.id: _spots_asked(run.dataset) for run in results.manifest.plan.runs}
    table = runs[["run_id", "dataset", "method", "replicate"]].assign(
        status=method_statuses(runs),
        setup=pd.Series([letters.get(setup, "") for setup in setups], dtype=object),
        spots=runs["n_spots"].astype(float).fillna(runs["run_id"].map(asked).astype(float)),
        **{measure.column: runs[measure.column] for measure in MEASURES},
        added_rss_mib=runs["peak_rss_mib"] - runs["baseline_rss_mib"],
        projected_wall_s=runs["projected_wall_s"],
    )
    table["wall_s"] = table["wall_s"].mask(table["status"] == PROJECTED)  # of a part of the work
    return table, {letter: setup for setup, letter in letters.items()}


def with_projected_times(costs: Any) -> Any:
    """Fill in projected runs' times. The caller must tell them apart by their status."""
    return costs.assign(wall_s=costs["wall_s"].fillna(costs["projected_wall_s"]))


def _letter(number: int) -> str:
    """Count from 0 as a spreadsheet's columns do: A to Z, and then AA."""
    rounds, place = divmod(number, len(ascii_uppercase))
    start = _letter(rounds - 1) if rounds else ""
    return start + ascii_uppercase[place]


def _spots_asked(dataset: DatasetSpec) -> float | None:
    spots = dataset.settings.get("spots")
    if not spots:
        return None
    steps = dataset.settings | dataset.corruption
    share = float(steps.get("keep", 1) / dataset.corruption.get("pool", 1) ** 2)
    return round(float(spots) * share)


def median_costs(costs: Any) -> dict[tuple[str, str], list[MedianCost]]:
    """Give each setup's median cost, by dataset and method.

    Finished runs are used if there are any, then projected ones, and then stopped ones.
    """
    keys = ["dataset", "method", "setup"]
    columns = [measure.column for measure in MEASURES]
    finished = costs[costs["status"] == "ok"].groupby(keys)[columns].median()
    stopped = costs[costs["status"].isin(LIMIT_STATUSES)].groupby(keys)[columns].min()
    cut = with_projected_times(costs[costs["status"] == PROJECTED]).groupby(keys)[columns].median()
    cut = cut[~cut.index.isin(finished.index)]
    stopped = stopped[~(stopped.index.isin(finished.index) | stopped.index.isin(cut.index))]
    by_method: dict[tuple[str, str], list[MedianCost]] = {}
    for table in (finished, cut, stopped):
        for (dataset, method, setup), row in table.to_dict("index").items():
            values = {column: value for column, value in row.items() if pd.notna(value)}
            if values:
                cost = MedianCost(setup, values, stopped=table is stopped, projected=table is cut)
                by_method.setdefault((dataset, method), []).append(cost)
    return by_method


def median_over(
    costs: Mapping[tuple[str, str], list[MedianCost]], datasets: Sequence[str], method: str
) -> list[MedianCost]:
    """Take each setup's median over datasets. It is a lower bound if any was stopped."""
    setups: dict[str, list[MedianCost]] = {}
    for dataset in datasets:
        for cost in costs.get((dataset, method), []):
            setups.setdefault(cost.setup, []).append(cost)
    return [
        replace(
            own[0],
            values=_median_values(own),
            stopped=any(cost.stopped for cost in own),
            projected=any(cost.projected for cost in own),
        )
        for own in setups.values()
    ]


def _median_values(costs: Sequence[MedianCost]) -> dict[str, float]:
    """Take each column's median over the costs in which it was measured."""
    measured: dict[str, list[float]] = {}
    for cost in costs:
        for column, value in cost.values.items():
            measured.setdefault(column, []).append(value)
    return {column: median(values) for column, values in measured.items()}


def size_series(datasets: Sequence[DatasetSpec]) -> list[list[DatasetSpec]]:
    """Group the datasets that differ only in size, each group from its smallest.

    Those that are left over are grouped by name, as when each size has its own drawing.
    """
    alike: dict[str, list[DatasetSpec]] = {}
    for dataset in datasets:
        if _spots_asked(dataset):
            alike.setdefault(dataset.series, []).append(dataset)
    namesakes: dict[tuple[str, str], list[DatasetSpec]] = {}
    for dataset, *others in alike.values():
        if not others:
            namesakes.setdefault((dataset.name, dataset.task), []).append(dataset)
    return [
        sorted(group, key=lambda dataset: dataset.settings["spots"])
        for group in [*alike.values(), *namesakes.values()]
        if len({dataset.settings["spots"] for dataset in group}) == len(group) > 1
    ]


def growth(runs: Any, measure: Measure) -> tuple[float | None, int]:
    """Fit the growth exponent of one method on one setup, and count the sizes that it rests on.

    A size at which any run met a limit is left out: the runs that finished were the cheap ones.
    Projected runs count, so the caller must say if there are any.
    """
    censored = runs.loc[runs["status"].isin(LIMIT_STATUSES), "dataset"]
    usable = runs[runs["status"].isin(["ok", PROJECTED]) & ~runs["dataset"].isin(censored)]
    usable = with_projected_times(usable)
    medians = usable.groupby("dataset")[["spots", measure.growing]].median()
    medians = medians[medians[measure.growing] >= measure.floor]
    sizes = list(medians["spots"])
    costs = list(medians[measure.growing])
    return growth_exponent(sizes=sizes, costs=costs), len(sizes)
