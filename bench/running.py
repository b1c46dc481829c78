"""From a study to a results folder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from .errors import InputError
from .execution import machine
from .execution.display import Display
from .execution.freshness import is_stale
from .execution.gpu import require_device
from .execution.guard import MARK_VARIABLE
from .execution.local import run_locally
from .execution.runner import current_scores, has_other_data
from .execution.slurm import require_slurm, run_on_slurm
from .reporting import write_report
from .reporting.exports import remove_figures
from .results.folder import MANIFEST, Folder, write_record
from .results.records import Manifest
from .results.tables import Results, load_results
from .study.plan import plan_study
from .study.schema import StudySource
from .study.specs import Device, Plan, Run

DEFAULT_PARENT = Path("tissuebench-results")


def run_study(
    study: str | Path | Mapping[str, Any] | StudySource | Plan,
    out: str | Path | None = None,
    *,
    device: Device = "cpu",
    overrides: Mapping[str, Any] | None = None,
    jobs: int = 1,
    executor: Literal["local", "slurm"] = "local",
    shard: tuple[int, int] = (1, 1),
    retry: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Results:
    """Do the runs that `out` lacks, and write its tables and report.

    `study` is a TOML file, the name of a shipped study, or a dict of the same shape. Unusable
    input raises `InputError` before anything runs. A method's failure is a row, not an exception.
    `overrides` scales the study down, as in `{"spots": 5_000, "replicates": 1}`: see `plan_study`.
    """
    if MARK_VARIABLE in os.environ:
        raise InputError("a method's file must not start a study when it is imported")
    if executor == "local":
        require_device(device)
    elif jobs != 1:
        raise InputError("--jobs is for the local executor; SLURM decides how many jobs run")
    if not isinstance(study, Plan):
        plan = plan_study(study, device=device, overrides=overrides)
    elif overrides:
        raise InputError("a plan cannot be changed; give the overrides to plan_study")
    else:
        plan = study
    series = shard_of(plan, shard)
    runs = [run for each in series for run in each]
    folder = Folder.for_writing(out or DEFAULT_PARENT / plan.name)
    if executor == "slurm":
        require_slurm(plan)
    else:
        slots = machine.slots(jobs, plan.runs[0].threads)

    manifest = Manifest(
        versions=machine.versions(),
        hardware=machine.hardware(device),
        other_shards=sorted({run.id for run in plan.runs} - {run.id for run in runs}),
        plan=plan,
    )
    folder.begin(manifest)
    with folder.lock("tables"):
        remove_figures(folder.path)
    _forget_stale(folder, runs, jobs=jobs, retry=retry)
    notes = [*plan.notes, *_notes_on_reuse(folder, runs, jobs)]
    try:
        # A second pass is for finished runs whose dataset the first one drew again, differently.
        for _ in range(2):
            with Display(folder, sum(map(len, series)), quiet=quiet) as display:
                for note in notes:
                    display.say(note)
                if executor == "slurm":
                    run_on_slurm(folder, plan, series, display)
                else:
                    run_locally(folder, series, slots, plan.created, display)
            series = [each for each in series if any(has_other_data(folder, r) for r in each)]
            notes = ["a dataset came out differently when drawn again; repeating its earlier runs"]
            if not series:
                break
    except KeyboardInterrupt:
        _publish(folder, manifest, report=False)
        raise
    return _publish(folder, manifest, report=report)


def shard_of(plan: Plan, shard: tuple[int, int]) -> list[list[Run]]:
    """Shard I of N, counted from 1. A series of sizes stays whole, so that skipping works."""
    index, count = shard
    if not 1 <= index <= count:
        raise InputError(f"--shard counts from 1/N to N/N, so it cannot be {index}/{count}")
    # Sorted by method, each shard gets its share of the slow ones.
    series = plan.series()
    dealt = sorted(range(len(series)), key=lambda position: series[position][0].method.label)
    return [series[position] for position in sorted(dealt[index - 1 :: count])]


def _forget_stale(folder: Folder, runs: Sequence[Run], *, jobs: int, retry: bool) -> None:
    def stale_file(run: Run) -> Path | None:
        record = folder.record(run)
        if record and is_stale(run, record, jobs=jobs, retry=retry):
            return folder.run(run) / "record.json"
        if record and folder.scores(run) and not current_scores(folder, run):
            return folder.run(run) / "scores.json"
        return None

    for run in filter(stale_file, runs):
        with folder.lock(run.id):
            if file := stale_file(run):  # another harness may have redone it while we waited
                file.unlink()


def _notes_on_reuse(folder: Folder, runs: Sequence[Run], jobs: int) -> list[str]:
    records = [record for run in runs if (record := folder.record(run)) and record.jobs]
    if count := sum(record.jobs != jobs for record in records):
        return [f"{count} finished runs were timed with other --jobs; a new --out times them again"]
    return []


def _publish(folder: Folder, manifest: Manifest, *, report: bool) -> Results:
    with folder.lock("tables"):
        # Again, since another harness may have begun another study here.
        write_record(folder.path / MANIFEST, manifest)
        results = load_results(folder.path)
        results.write_tables()
        if report:
            write_report(results)
    return results
