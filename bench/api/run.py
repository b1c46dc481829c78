"""Runs a study, from its file to a results folder with tables and a report."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..execution.display import Display
from ..execution.forecast import Forecast
from ..execution.local import Jobs, job_count, local_slots, run_locally
from ..execution.runner import is_done
from ..execution.slurm import require_slurm, run_on_slurm
from ..freshness.review import Review
from ..process import machine
from ..process.gpu import parse_device
from ..process.guard import MARK_VARIABLE
from ..records.plan import Plan, Run
from ..records.results import LIMIT_STATUSES, Manifest
from ..records.storage import write_record
from ..reporting import write_report
from ..reporting.exports import remove_figures
from ..reporting.unchanged import ReportSources
from ..results.beside import Rivals
from ..results.earlier_tables import set_tables_aside
from ..store.folder import MANIFEST, REPORT, ResultsFolder
from ..study.in_memory import keep_files, naming_as_given, pointing_into, with_file, with_files
from ..study.schema import StudySource
from .beside import merge_beside, plan_beside
from .results import Results, load_results

DEFAULT_PARENT = Path("tissuebench-results")


def run_study(
    study: str | Path | Mapping[str, Any] | StudySource | Plan,
    out: str | Path | None = None,
    *,
    device: str = "cpu",
    overrides: Mapping[str, Any] | None = None,
    beside: str | Path | None = None,
    project_epochs: int | None = None,
    jobs: Jobs = 1,
    threads: int | None = None,
    executor: Literal["local", "slurm"] = "local",
    shard: tuple[int, int] = (1, 1),
    retry: bool = False,
    keep_outdated: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Results:
    """Do the runs that `out` lacks or that are outdated, and write its tables and report.

    Unusable input raises `InputError` before anything runs. A method's failure is a row, and not
    an exception.

    Parameters
    ----------
    study
        A TOML file, the name of a shipped study, or a dict of the same shape. In a dict, an AnnData
        can stand for a path, and a decorated function for its name.
    out
        The results folder. Default: tissuebench-results/NAME.
    device
        Where the methods that can use a GPU run: "cpu", "cuda", or "cuda:N" for one GPU of several.
    overrides
        Changes to the study, as in `{"spots": 5_000, "replicates": 1}`. See `plan_study`.
    beside
        "real" for our published runs, or a results folder. The study takes its clusterers,
        replicates and controls, and is merged with its runs of the same sections into the subfolder
        `beside-NAME`. The results and the report are then those of that subfolder.
    project_epochs
        Run only this many epochs of each training stage, and project the time of all. Such runs
        get no scores.
    jobs
        Runs at a time, each on cores of its own. They spread over the GPUs. "auto" fills the
        machine, and repeats alone any run that then meets a limit.
    threads
        Threads for each run. Default: the study's, or else a job's cores, up to OMP_NUM_THREADS.
    executor
        "local" for this machine, or "slurm" for job arrays.
    shard
        `(i, n)` does part i of n, counted from 1.
    retry
        Do failed runs again.
    keep_outdated
        Keep finished runs whose code, files or packages have changed, and mark them.
    report
        Whether to write `report.html` and `figures/` beside the tables.
    quiet
        Show no progress.
    """
    if MARK_VARIABLE in os.environ:
        raise InputError("a method's file must not start a study when it is imported")
    kind, _ = parse_device(device)
    if executor != "local" and jobs != 1:
        raise InputError("--jobs is for the local executor; SLURM decides how many jobs run")
    if project_epochs is not None:
        overrides = {**(overrides or {}), "project_epochs": project_epochs}
    if threads is not None:
        overrides = {**(overrides or {}), "threads": threads}
    if isinstance(study, Plan) and overrides:
        raise InputError("a plan cannot be changed; give the overrides to plan_study")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        study = with_files(study, scratch) if isinstance(study, Mapping) else study
        if overrides and "data" in overrides:
            overrides = {**overrides, "data": with_file(overrides["data"], scratch)}
        if not isinstance(study, Plan):
            with naming_as_given(scratch):
                study = plan_beside(study, beside, device=kind, overrides=overrides)
        elif beside is not None:
            study = Rivals.open(beside).matched_plan(study)
        count = job_count(study, jobs, device)
        slots = local_slots(study.runs, count, device) if executor == "local" else []
        folder = ResultsFolder.for_writing(out or DEFAULT_PARENT / study.name)
        plan = pointing_into(study, scratch, folder.path / "datasets")
        series = shard_of(plan, shard)
        runs = [run for each in series for run in each]
        if executor == "slurm":
            require_slurm(plan, device)
        manifest = Manifest(
            versions=machine.versions(),
            hardware=machine.hardware(kind, slots[0].gpu if slots else None),
            folder=str(folder.path),
            other_shards=sorted({run.id for run in plan.runs} - {run.id for run in runs}),
            plan=plan,
        )
        review = Review(folder, next(iter(slots), None), retry, keep_outdated)
        found = _begin(folder, manifest, review)
        keep_files(scratch, folder.path / "datasets")
    notes = [*plan.notes, *found, *_notes_on_reuse(folder, runs, slots)]
    kept = {run.id for run in runs if _is_marked_outdated(folder, run)}

    def carry_out(series: list[list[Run]], notes: list[str]) -> None:
        # How long a cluster takes depends on its queue, so it gets no forecast.
        forecast = Forecast(folder, series, len(slots)) if slots and not quiet else None
        with Display(folder, sum(map(len, series)), forecast, quiet=quiet) as display:
            for note in notes:
                display.say(note)
            if executor == "slurm":
                run_on_slurm(folder, plan, series, display)
            else:
                run_locally(folder, series, slots, plan.created, display)

    try:
        carry_out(series, notes)
        changed = review.changed_during_study(plan, runs, kept)
        if changed:
            affected = [each for each in series if any(run.id in changed for run in each)]
            reason = min(changed.values())
            carry_out(affected, [f"Repeating runs, as while the study ran {reason}."])
        if jobs == "auto" and (cramped := _cramped(folder, series)):
            slots = local_slots(runs, 1, device)
            alone = Review(folder, slots[0], keep_outdated=keep_outdated)
            carry_out(cramped, _begin(folder, manifest, alone))
    except KeyboardInterrupt:
        _publish(folder, manifest, report=False)
        raise
    # A shard lacks runs, so `report --beside` compares once all shards are done.
    if beside is None or manifest.other_shards:
        return _publish(folder, manifest, report=report)
    _publish(folder, manifest, report=False)
    merged = merge_beside({folder: plan}, beside, may_run_users_code=True)
    return _publish(merged, merged.manifest(), report=report)


def shard_of(plan: Plan, shard: tuple[int, int]) -> list[list[Run]]:
    """Return shard I of N, counted from 1. A series of sizes stays whole, so skipping works."""
    index, count = shard
    if not 1 <= index <= count:
        raise InputError(f"--shard counts from 1/N to N/N, so it cannot be {index}/{count}")
    # Sorted by method, each shard gets its share of the slow ones.
    series = plan.series()
    dealt = sorted(range(len(series)), key=lambda position: series[position][0].method.label)
    return [series[position] for position in sorted(dealt[index - 1 :: count])]


def time_left(plan: Plan, out: str | Path | None, *, shard: tuple[int, int], jobs: int) -> str:
    """Estimate, in words, how long the rest of a study will take. Nothing is written."""
    path = Path(out or DEFAULT_PARENT / plan.name).expanduser()
    if not (path / MANIFEST).is_file():
        return ""
    folder = ResultsFolder.open(path)
    series = shard_of(plan, shard)
    stale = Review(folder).outdated([run for each in series for run in each])
    return Forecast(folder, series, max(jobs, 1), stale).sentence()


def _begin(folder: ResultsFolder, manifest: Manifest, review: Review) -> list[str]:
    """Make this the folder's study. Return what the user should know of what was there."""
    plan = manifest.plan
    before = None
    with suppress(InputError):
        before = folder.manifest().plan
    replaced = set_tables_aside(folder, plan)
    folder.begin(manifest, keep_report=True)
    _remove_outdated_report(folder, manifest)
    review.survey(plan, {run.id for run in plan.runs} - set(manifest.other_shards), before)
    _remove_outdated_report(folder, manifest)  # again, as the survey may have set runs aside
    return [replaced, *review.lines()] if replaced else list(review.lines())


def _remove_outdated_report(folder: ResultsFolder, manifest: Manifest) -> None:
    """Remove the report and its figures, unless the study has nothing to do and they still hold."""
    with folder.lock("tables"):
        is_finished = all(is_done(folder, run) for run in manifest.plan.runs)
        if not (is_finished and ReportSources(folder.path, manifest).match_report()):
            (folder.path / REPORT).unlink(missing_ok=True)
            remove_figures(folder.path)


def _cramped(folder: ResultsFolder, series: list[list[Run]]) -> list[list[Run]]:
    """Find the series in which a run met a limit while it shared the machine."""

    def is_cramped(run: Run) -> bool:
        record = folder.record(run)
        return bool(record and record.status in LIMIT_STATUSES and (record.jobs or 1) > 1)

    return [each for each in series if any(map(is_cramped, each))]


def _is_marked_outdated(folder: ResultsFolder, run: Run) -> bool:
    record = folder.record(run)
    return bool(record and record.outdated)


def _notes_on_reuse(
    folder: ResultsFolder, runs: Sequence[Run], slots: Sequence[machine.Slot]
) -> list[str]:
    """Say how many finished runs are kept though they had another share of the machine."""
    stored = [folder.record(run) for run in runs]
    records = [record for record in stored if record and record.jobs]
    option = "--jobs"
    count = sum(record.jobs != max(len(slots), 1) for record in records)
    if slots and not count:
        option = "--threads"
        count = sum(record.threads != slots[0].threads for record in records)
    if not count:
        return []
    return [f"{count} finished runs were timed with other {option}; a new --out times them again"]


def _publish(folder: ResultsFolder, manifest: Manifest, *, report: bool) -> Results:
    # Again, since another harness may have begun another study here.
    set_tables_aside(folder, manifest.plan)
    with folder.lock("tables"):
        write_record(folder.path / MANIFEST, manifest)
        sources = ReportSources(folder.path, manifest)
        results = load_results(folder.path)
        results.write_tables()
        if report and not sources.match_report():
            write_report(results)
            sources.note_report()
    return results
