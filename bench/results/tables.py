"""Builds the tidy tables from a folder's records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..freshness.versions import outdated_runs
from ..records.plan import Run
from ..records.results import Cost, Manifest, RunRecord, Scored, Scores, Stage
from ..scoring.groups import ScoreGroup
from ..scoring.registry import score_groups
from ..store.folder import OPTIONAL_TABLES, TABLES, ResultsFolder
from ..store.shared_folder import open_folder
from ..study.sweeps import as_text
from ..util.files import write_text
from ..util.garbage import collecting_rarely
from .load_run import load_run
from .packages import versions_used
from .status import with_final_status
from .tuned_rows import (
    TUNED_RUN_COLUMNS,
    TUNING_COLUMNS,
    TUNING_COUNTS,
    TUNING_FLOATS,
    View,
    with_chosen_variants,
)

COST_COLUMNS = [name for name in Cost.model_fields if name != "stages"]
RUN_COLUMNS = [
    "run_id",
    "task",
    "dataset",
    "n_spots",
    "n_genes",
    "replicate",
    "method",
    "implementation",
    "device",
    "threads",
    "status",
    "message",
    *COST_COLUMNS,
    "dataset_name",
    "method_name",
    "control",
    "seed",
    "data_seed",
    "data_digest",
    "hardware",
    "jobs",
    "cores",
    "notes",
    "outdated",
    "collection",
    "group",
    "goal",
    "projected_wall_s",
]
METRIC_COLUMNS = [
    "run_id",
    "dataset",
    "method",
    "replicate",
    "truth",
    "clusterer",
    "metric",
    "value",
    "n_clusters",
    "resolution",
]
SLIDE_COUNTS = ["n_labelled", "n_classes", "n_clusters"]
SLIDE_COLUMNS = [*METRIC_COLUMNS[:6], "slide", "metric", "value", *SLIDE_COUNTS]
STAGE_COLUMNS = ["run_id", "stage", "wall_s", "cpu_s", "peak_rss_mib"]
WHOLE_NUMBERS = [
    "n_spots",
    "n_genes",
    "threads",
    "jobs",
    "n_variants",
    *SLIDE_COUNTS,
    *TUNING_COUNTS,
]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, repr=False, eq=False)
class StoredResults:
    """A study's results: a row per planned run, per score, per stage and per score of a slide."""

    folder: ResultsFolder
    manifest: Manifest
    runs: pd.DataFrame
    metrics: pd.DataFrame
    stages: pd.DataFrame
    slides: pd.DataFrame
    tuning: pd.DataFrame
    variants: list[Run]  # of tuned methods. The manifest's plan has only the chosen ones.
    variant_scores: dict[str, list[dict[View, float | None]]]  # by the id of a tuned row
    versions: dict[str, list[str]]  # of the main packages that made the numbers
    outdated: dict[str, str]  # the reason, by run id
    interrupted: set[str]  # the runs that the machine cut short
    scoring_failures: list[str]  # of users' metrics and clusterers
    without_fit: dict[str, list[str]]  # by the reason that a clusterer gave no labels: the methods
    metric_versions: dict[str, int]  # that made the stored scores, by name; users' have none
    clusterer_versions: dict[str, int]
    _finished_at: dict[str, float]  # by run id

    def to_anndata(self, run_id: str) -> Any:
        """Return one run's input, truths, prediction and clusters, under the spots' own names.

        Parameters
        ----------
        run_id
            From the `run_id` column of `runs` or `tuning`.
        """
        runs = {run.id: run for run in [*self.variants, *self.manifest.plan.runs]}
        if run_id not in runs:
            raise InputError(f"no run has the id {run_id!r}; see the column run_id of runs")
        self.require_unchanged([runs[run_id]])
        return load_run(self.folder, runs[run_id])

    def require_unchanged(self, runs: Iterable[Run]) -> None:
        """Raise `InputError` if these runs were done again since the tables were built."""
        for run in runs:
            record = self.folder.record(run)
            finished_at = record.finished_at if record else None
            if finished_at != self._finished_at.get(run.id):
                raise InputError(f"{self.folder.path} has changed since; open it with load_results")

    def write_tables(self) -> None:
        """Write the tables into the folder as CSV files."""
        for name in (*TABLES, *OPTIONAL_TABLES):
            file = self.folder.path / f"{name}.csv"
            table = getattr(self, name)
            if name in TABLES or len(table):
                write_csv(file, table)
            else:
                file.unlink(missing_ok=True)


@dataclass
class _ScoreRows:
    """The rows of the tables of scores, stages and slides, as they are gathered run by run."""

    metrics: list[tuple[Any, ...]] = field(default_factory=list)
    stages: list[dict[str, Any]] = field(default_factory=list)
    slides: list[dict[str, Any]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    without_fit: dict[str, list[str]] = field(default_factory=dict)
    metric_versions: dict[str, int] = field(default_factory=dict)
    clusterer_versions: dict[str, int] = field(default_factory=dict)

    def add(self, run: Run, record: RunRecord, scores: Scores | None) -> None:
        self.stages += [_stage_row(run, stage.name, stage) for stage in record.cost.stages]
        if record.status == "ok" and scores and record.data:
            self.failures += scores.failures.values()
            for group in score_groups(run, record.data):
                self._add_group(run, group, scores)

    def _add_group(self, run: Run, group: ScoreGroup, scores: Scores) -> None:
        scored = scores.groups[group.key]
        shared = {
            "run_id": run.id,
            "dataset": run.dataset.label,
            "method": run.method.label,
            "replicate": run.replicate,
            "truth": group.truth,
            "clusterer": group.clusterer_label,
        }
        keys = list(shared.values())
        clustering = scored.n_clusters, scored.resolution
        for metric in group.metrics:
            self.metrics.append((*keys, metric.name, scored.values[metric.key], *clustering))
            if not metric.code:
                self.metric_versions[metric.name] = scores.metric_version(metric.name)
        self.slides += [shared | row for row in _slide_rows(group, scored)]
        if group.clusterer and not group.clusterer.code:
            name = group.clusterer.name
            self.clusterer_versions[name] = scores.clusterer_version(name)
        if scored.no_fit:
            self.without_fit.setdefault(scored.no_fit, []).append(run.method.row_label)
        if scored.clustering:
            stage = f"cluster: {group.clusterer_label}, {group.truth}"
            self.stages.append(_stage_row(run, stage, scored.clustering))


@collecting_rarely()
def read_results(source: ResultsFolder | Path | str) -> StoredResults:
    """Build the tables from the records in a results folder, finished or not."""
    folder = source if isinstance(source, ResultsFolder) else open_folder(source)
    manifest = folder.manifest()
    found = {run.id: folder.record(run) for run in manifest.plan.runs}
    records = {run_id: record for run_id, record in found.items() if record}
    outdated = outdated_runs(folder, manifest.plan.all_runs, records)
    stored_scores = {run.id: folder.scores(run) for run in manifest.plan.runs}
    versions = versions_used(folder, manifest, records, stored_scores)
    variants = [run for run in manifest.plan.all_runs if run.method.tuning]

    shown = with_chosen_variants(folder, manifest.plan, records, outdated)
    outdated |= {run_id: row.outdated for run_id, row in shown.tuned.items() if row.outdated}
    records |= {run.id: records[run.stored_as] for run in shown.runs if run.stored_as in records}
    planned = [outdated[r.id].renamed(r) if r.id in outdated else r for r in shown.runs]
    manifest.plan = manifest.plan.model_copy(update={"runs": planned, "shared": []})
    reasons = {run.id: outdated[run.id].reason for run in planned if run.id in outdated}

    swept = swept_columns(planned)
    other_shards = set(manifest.other_shards)
    runs = []
    rows = _ScoreRows()
    interrupted = set()
    for run in planned:
        if run.id not in records and (run.stored_as or run.id) in other_shards:
            continue
        tuned = shown.tuned.get(run.id)
        stored = tuned.awaiting if tuned and tuned.awaiting else records.get(run.id)
        scores = stored_scores.get(run.stored_as or run.id) or folder.scores(run)
        record = with_final_status(run, stored, scores)
        if record.interrupted:
            interrupted.add(run.id)
        marks = {"outdated": reasons.get(run.id, "")} | (tuned.cells if tuned else {})
        runs.append(_run_row(run, record) | marks | _swept_values(run, swept))
        rows.add(run, record, scores)

    run_columns = [*RUN_COLUMNS, *(TUNED_RUN_COLUMNS if variants else []), *swept.values()]
    return StoredResults(
        folder=folder,
        manifest=manifest,
        runs=_table(runs, run_columns, floats=[*COST_COLUMNS, "projected_wall_s"]),
        metrics=_table(rows.metrics, METRIC_COLUMNS, floats=["value", "resolution"]),
        stages=_table(rows.stages, STAGE_COLUMNS, floats=STAGE_COLUMNS[2:]),
        slides=_table(rows.slides, SLIDE_COLUMNS, floats=["value"]),
        tuning=_table(shown.table, TUNING_COLUMNS, floats=TUNING_FLOATS),
        variants=variants,
        variant_scores={run_id: row.variant_scores for run_id, row in shown.tuned.items()},
        versions=versions,
        outdated=reasons,
        interrupted=interrupted,
        scoring_failures=list(dict.fromkeys(rows.failures)),
        without_fit=rows.without_fit,
        metric_versions=rows.metric_versions,
        clusterer_versions=rows.clusterer_versions,
        _finished_at={run_id: record.finished_at for run_id, record in records.items()},
    )


def swept_columns(runs: list[Run]) -> dict[tuple[str, str], str]:
    """Name the column of each ("dataset" or "method", setting), with a prefix where names clash."""
    keys = {("dataset", key): None for run in runs for key in run.dataset.swept}
    keys |= {("method", key): None for run in runs for key in run.method.swept}
    of_tuning = TUNED_RUN_COLUMNS if any(run.method.tuning for run in runs) else []
    names = [*RUN_COLUMNS, *of_tuning, *(key for _, key in keys)]
    return {(side, key): key if names.count(key) == 1 else f"{side}.{key}" for side, key in keys}


def _swept_values(run: Run, columns: dict[tuple[str, str], str]) -> dict[str, Any]:
    # An entry that does not sweep a setting may still have a value for it.
    chosen = run.method.tuning.settings if run.method.tuning else {}
    values = {
        "dataset": run.dataset.settings | run.dataset.steps | run.dataset.swept,
        "method": run.method.defaults | run.settings | chosen,
    }
    cells = {column: values[side].get(key) for (side, key), column in columns.items()}
    return {c: as_text(v) if isinstance(v, list | dict) else v for c, v in cells.items()}


def _run_row(run: Run, record: RunRecord) -> dict[str, Any]:
    data = record.data
    return {
        "run_id": run.id,
        "task": run.dataset.task,
        "dataset": run.dataset.label,
        "n_spots": data.n_spots if data else None,
        "n_genes": data.n_genes if data else None,
        "replicate": run.replicate,
        "method": run.method.label,
        "implementation": run.method.implementation,
        "device": run.device,
        "threads": record.threads,
        "status": record.status,
        "message": record.message,
        **record.cost.model_dump(exclude={"stages"}),
        "projected_wall_s": record.projected_wall_s if record.status == "projected" else None,
        "dataset_name": run.dataset.name,
        "collection": run.dataset.collection,
        "group": run.dataset.group,
        "goal": run.dataset.goal,
        "method_name": run.method.name,
        "control": run.method.control,
        "seed": run.seed,
        "data_seed": run.data_seed,
        "data_digest": data.digest if data else None,
        "hardware": str(record.hardware) if record.hardware else None,
        "jobs": record.jobs,
        "cores": " ".join(map(str, record.cores)),
        "notes": as_text(record.notes) if record.notes else "",
    }


def _slide_rows(group: ScoreGroup, scored: Scored) -> Iterator[dict[str, Any]]:
    for name in group.slides:
        slide = scored.slides[name]
        shared = {"slide": name, **slide.model_dump(exclude={"values"})}
        for metric in group.slide_metrics:
            yield shared | {"metric": metric.name, "value": slide.values[metric.key]}


def _stage_row(run: Run, name: str, stage: Stage) -> dict[str, Any]:
    return {"run_id": run.id, "stage": name, **stage.model_dump(exclude={"name"})}


def _table(rows: list[Any], columns: list[str], floats: list[str]) -> pd.DataFrame:
    types = dict.fromkeys(floats, "float64") | {c: "Int64" for c in WHOLE_NUMBERS if c in columns}
    return pd.DataFrame(rows, columns=columns).astype(types)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table in which no text becomes a formula in a spreadsheet."""

    def as_plain_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell

    safe = table.copy()
    for column in table.columns[[not pd.api.types.is_numeric_dtype(t) for t in table.dtypes]]:
        cells = table[column].astype(object)
        if any(as_plain_text(cell) is not cell for cell in set(cells.tolist())):
            safe[column] = cells.map(as_plain_text)
    safe = safe.rename(columns=as_plain_text)
    write_text(path, safe.to_csv(index=False, float_format="%.10g", lineterminator="\n"))
