"""Write and read a baseline: three small text files, fit to commit.

`baseline.json` has the study's name and the versions of the format, the metrics, the clusterers and
the libraries. `runs.csv` has each run's status, cost and hardware, and a hash of its data.
`scores.csv` has one score a line.
"""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from ..errors import InputError
from ..records.plan import MetricSpec
from ..records.storage import write_record
from ..results.tables import StoredResults, read_results, write_csv
from ..store.shared_folder import is_results_folder
from ..util.validation import first_problem
from .snapshot import BaselineRow, RunRow, ScoreRow, Snapshot

FORMAT = 1
HEAD = "baseline.json"
RUNS = "runs.csv"
SCORES = "scores.csv"

Source = StoredResults | Path | str
Model = TypeVar("Model", bound=BaselineRow)


class BaselineHead(BaseModel):
    """The contents of `baseline.json`."""

    tissuebench_baseline_format: int
    study: str = ""
    versions: dict[str, str] = {}
    added_metrics: list[MetricSpec] = []
    metric_versions: dict[str, int] = {}
    clusterer_versions: dict[str, int] = {}


def write_baseline(results: Source, out: Path | str, *, overwrite: bool = False) -> Path:
    """Write a finished study's baseline into the folder `out`.

    Parameters
    ----------
    results
        `Results`, or a results folder.
    out
        A baseline that is there is replaced if it is of the same data and methods.
    overwrite
        Replace any other baseline too.
    """
    if not isinstance(results, StoredResults):
        results = read_results(results)
    out = Path(out).expanduser()
    snapshot = Snapshot.of(results)
    is_taken = any((out / name).exists() for name in (RUNS, SCORES))
    if out.is_file() or is_results_folder(out) or (is_taken and not (out / HEAD).exists()):
        raise InputError(f"{out} holds something other than a baseline; choose another folder")
    if len(snapshot.runs) < len(results.runs) or _awaits_scores(results):
        raise InputError(f"the study in {results.folder.path} is not finished; run it again first")
    if not any(score.value is not None for score in snapshot.scores):
        raise InputError(f"{results.folder.path} has no scores to make a baseline from")
    if results.scoring_failures:
        raise InputError(f"{results.folder.path} lacks scores, as {results.scoring_failures[0]}")
    if results.outdated:
        raise InputError(f"{results.folder.path} holds outdated runs; run the study again first")
    loss = _loss(out, snapshot) if (out / HEAD).exists() and not overwrite else None
    if loss:
        raise InputError(
            f"{out} holds a baseline that this one cannot stand in for: {loss}. "
            "Choose another folder, or replace it with --overwrite"
        )
    head = BaselineHead(
        tissuebench_baseline_format=FORMAT,
        study=snapshot.study,
        versions=snapshot.versions,
        added_metrics=[each.model_copy(update={"code": None}) for each in snapshot.added_metrics],
        metric_versions=snapshot.metric_versions,
        clusterer_versions=snapshot.clusterer_versions,
    )
    write_record(out / HEAD, head)  # first, since it marks the folder as a baseline
    scored = {score.run for score in snapshot.scores}  # a study's metrics may not suit every truth
    _write_rows(out / RUNS, [r for r in snapshot.runs if r.status != "ok" or r.run in scored])
    _write_rows(out / SCORES, snapshot.scores)
    return out


def _loss(folder: Path, new: Snapshot) -> str | None:
    """Name something that the baseline in `folder` guards, and that `new` would not."""
    try:
        old = _read(folder)
    except InputError as error:
        return f"it cannot be read ({error})"
    pairs = {(run.dataset, run.method) for run in new.runs if run.status == "ok"}
    digests = {(r.dataset, r.replicate): r.data_digest for r in new.runs if r.data_digest}
    for run in old.runs:
        if run.status == "ok" and (run.dataset, run.method) not in pairs:
            return f"these results have no score of {run.method} on {run.dataset}"
        digest = digests.get((run.dataset, run.replicate))
        if run.data_digest and digest and run.data_digest != digest:
            return f"its {run.dataset} is other data"
    return None


def as_results(source: Source) -> Source:
    """Load a results folder, and leave anything else as it is."""
    if isinstance(source, StoredResults) or not is_results_folder(Path(source).expanduser()):
        return source
    return read_results(source)


def load_snapshot(source: Source) -> Snapshot:
    """Take a snapshot from results, a results folder or a baseline folder."""
    source = as_results(source)
    if isinstance(source, StoredResults):
        return Snapshot.of(source)
    path = Path(source).expanduser()
    if (path / HEAD).is_file():
        return _read(path)
    if path.exists():
        raise InputError(f"{path} is neither a results folder nor a baseline folder")
    raise InputError(f"no such folder: {path.absolute()}")


def _awaits_scores(results: StoredResults) -> bool:
    """Tell whether any run has finished but has not been scored yet."""
    skipped = set(results.runs.loc[results.runs["status"] == "skipped", "run_id"])
    records = (
        results.folder.record(run) for run in results.manifest.plan.runs if run.id in skipped
    )
    return any(record and record.status == "ok" for record in records)


def _write_rows(file: Path, rows: Sequence[BaselineRow]) -> None:
    write_csv(file, pd.DataFrame([row.model_dump() for row in rows]))


def _read(folder: Path) -> Snapshot:
    try:
        head = BaselineHead.model_validate_json(_text(folder / HEAD))
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"] if problem["type"] == "json_invalid" else first_problem(error)
        raise InputError(f"{folder / HEAD} is damaged: {reason}") from None
    if head.tissuebench_baseline_format > FORMAT:
        raise InputError(f"{folder} was written by a newer TissueBench; upgrade to read it")
    runs = _read_rows(folder / RUNS, RunRow)
    scores = _read_rows(folder / SCORES, ScoreRow)
    # A file that was cut short or badly merged would otherwise guard less, and say nothing.
    finished = {run.run for run in runs if run.status == "ok"}
    unmatched = finished.symmetric_difference(score.run for score in scores)
    if unmatched:
        dataset, method, replicate = min(unmatched)
        raise InputError(
            f"{folder}: {RUNS} and {SCORES} disagree on whether {method} finished replicate "
            f"{replicate} of {dataset}"
        )
    return Snapshot(
        head.study,
        head.versions,
        runs,
        scores,
        head.added_metrics,
        head.metric_versions,
        head.clusterer_versions,
    )


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"the baseline lacks {file}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def _read_rows(file: Path, model: type[Model]) -> list[Model]:
    lines = csv.reader(_text(file).splitlines(keepends=True))
    rows: dict[tuple[object, ...], Model] = {}
    try:
        header = next(lines, [])
        needed = [name for name, field in model.model_fields.items() if field.is_required()]
        if any(header.count(name) != 1 for name in needed):
            raise InputError(f"the header must name these once, with commas: {','.join(needed)}")
        for cells in lines:
            if not any(cells):
                continue
            if len(cells) != len(header):
                raise InputError(f"{len(cells)} cells under {len(header)} columns")
            row = model.model_validate(dict(zip(header, cells, strict=True)))
            if row.key in rows:
                raise InputError("it repeats an earlier line's run or score")
            rows[row.key] = row
    except (InputError, ValidationError, csv.Error) as error:
        reason = first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{file}, line {lines.line_num or 1}: {reason}") from None
    return list(rows.values())
