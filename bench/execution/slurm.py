"""Running a study's series as SLURM job arrays. Jobs and harness share the results folder."""

import math
import shutil
import subprocess
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..results.folder import Folder, write_record
from ..results.records import RunRecord
from ..study.specs import Plan, Run
from .child import SETUP_ALLOWANCE_S
from .display import Display
from .gpu import require_device
from .machine import slots
from .runner import Runner, Watcher, is_done

DEFAULT_THREADS = 2
MAX_ARRAY_SIZE = 1000  # SLURM's default MaxArraySize is 1001
HARNESS_GIB = 2
POLL_S = 5


def require_slurm(plan: Plan) -> None:
    if not find_spec("submitit"):
        raise InputError("--executor slurm needs submitit: pip install submitit")
    limits = plan.runs[0].limits
    if not (limits.memory and limits.time):
        raise InputError("--executor slurm needs memory and time under [limits], to size its jobs")
    if not shutil.which("sbatch"):
        raise InputError("--executor slurm: sbatch is not on the PATH")


def job_options(plan: Plan, series: Sequence[Run]) -> dict[str, Any]:
    """What to ask of sbatch. We stop a run at its limits; SLURM must not get there first."""
    limits = series[0].limits
    assert limits.memory is not None
    assert limits.time is not None
    # Making the dataset and scoring get as long as the method.
    seconds = len(series) * (3 * limits.time + 2 * SETUP_ALLOWANCE_S)
    options: dict[str, Any] = {
        "job_name": "tissuebench",
        "cpus_per_task": series[0].threads or DEFAULT_THREADS,
        "mem": f"{math.ceil(limits.memory / 2**30) + HARNESS_GIB}G",
        "time": math.ceil(seconds / 60),
    }
    if series[0].device == "cuda":
        options["gres"] = "gpu:1"
    return options | {key.replace("-", "_"): value for key, value in plan.slurm.items()}


def run_on_slurm(
    folder: Folder, plan: Plan, series: Sequence[Sequence[Run]], watcher: Watcher
) -> None:
    import submitit

    arrays: dict[tuple[Any, ...], list[Sequence[Run]]] = {}
    for runs in series:
        if all(is_done(folder, run) for run in runs):
            for run in runs:
                watcher.finished(run, reused=True)
        else:
            arrays.setdefault(tuple(job_options(plan, runs).items()), []).append(runs)

    waiting: dict[Any, Sequence[Run]] = {}
    try:
        for options, members in arrays.items():
            executor = submitit.SlurmExecutor(folder.path / "slurm", max_num_timeout=0)
            executor.update_parameters(additional_parameters=dict(options))
            for start in range(0, len(members), MAX_ARRAY_SIZE):
                batch = members[start : start + MAX_ARRAY_SIZE]
                with executor.batch():
                    jobs = [
                        executor.submit(_job, *_arguments(folder, plan, runs)) for runs in batch
                    ]
                waiting |= dict(zip(jobs, batch, strict=True))
        while waiting:
            time.sleep(POLL_S)
            for job in _ended(list(waiting), watcher):
                _collect(folder, job, waiting.pop(job), watcher)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"SLURM refused the jobs: {' '.join(str(error).split())}") from None
    finally:
        for job in waiting:
            job.cancel(check=False)


def _ended(jobs: list[Any], watcher: Watcher) -> list[Any]:
    """Asks squeue, because submitit asks sacct, which clusters without accounting lack."""
    listing = subprocess.run(
        ["squeue", "--me", "--array", "--noheader", "--format=%i"],
        capture_output=True,
        text=True,
        check=False,
    )
    if listing.returncode:
        watcher.say(f"squeue failed; trying again in a minute: {listing.stderr.strip()}")
        time.sleep(60)
        return []
    queued = set(listing.stdout.split())
    return [job for job in jobs if job.job_id not in queued]


def _arguments(folder: Folder, plan: Plan, runs: Sequence[Run]) -> tuple[str, list[str], float]:
    return str(folder.path), [run.model_dump_json() for run in runs], plan.created


def _job(path: str, series: list[str], planned_at: float) -> None:
    folder, runs = Folder(Path(path)), [Run.model_validate_json(text) for text in series]
    require_device(runs[0].device)
    slot = slots(1, runs[0].threads)[0]
    with Display(folder, len(runs)) as display:
        Runner(folder, slot, planned_at, display).run_series(runs)


def _collect(folder: Folder, job: Any, runs: Sequence[Run], watcher: Watcher) -> None:
    for run in runs:
        with folder.lock(run.id):
            if folder.record(run) is None:
                message = f"SLURM job {job.job_id} ended without a result; see {job.paths.stderr}"
                record = RunRecord(status="error", message=message, provisional=True)
                write_record(folder.run(run) / "record.json", record)
        watcher.finished(run, reused=False)
