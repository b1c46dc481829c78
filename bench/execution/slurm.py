"""Runs a study's series as SLURM job arrays. Jobs and harness share the results folder.

One job does one method, dataset and replicate, at all its sizes. If a job ends without a result,
its runs are `skipped`, and the next command does them.
"""

import math
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Any

from ..errors import Cancelled, InputError
from ..process.child import SETUP_ALLOWANCE_S
from ..process.gpu import parse_device
from ..process.machine import default_threads, slots
from ..records.plan import WITH_PICKLES, Plan, Run
from ..records.results import RunRecord
from ..records.storage import write_record
from ..store.folder import ResultsFolder
from .display import Display
from .runner import Runner, Watcher, is_done

DEFAULT_THREADS = 2
MAX_ARRAY_SIZE = 1000  # SLURM's default MaxArraySize is 1001
HARNESS_GIB = 2
POLL_S = 5
# Each option of ours, and the study's options that take its place.
RIVALS = {
    "cpus_per_task": {"cpus_per_gpu"},
    "mem": {"mem_per_cpu", "mem_per_gpu"},
    "requeue": {"no_requeue"},
}
GPU_OPTIONS = {"gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task"}
GPU_RESOURCES = {"gpu", "mps", "shard"}  # the last two are shares of a GPU
KNOWN_OPTIONS = {"clusters", "gres", "job_name", "signal", "time"}.union(
    GPU_OPTIONS, RIVALS, *RIVALS.values()
)
# A job in any other state may still run: one that is being requeued is COMPLETING, then PENDING.
FINAL_STATES = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
# What a harness inside an allocation knows of its own share, and a job's srun would obey.
ALLOCATION_VARIABLES = ("SLURM_CPU", "SLURM_GPUS", "SLURM_MEM_", "SLURM_TRES_", "SRUN_CPUS_")
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2)


def require_slurm(plan: Plan, device: str = "cpu") -> None:
    """Raise `InputError` if the plan cannot be submitted as it is."""
    if parse_device(device)[1] is not None:
        raise InputError(f"--device {device} is for the local executor; SLURM chooses the GPU")
    if not find_spec("submitit"):
        raise InputError("--executor slurm needs submitit: pip install submitit")
    limits = plan.runs[0].limits
    if not (limits.memory and limits.time):
        raise InputError("--executor slurm needs memory and time under [limits], to size its jobs")
    threads = plan.runs[0].threads or 1
    for name, cpus in _study_options(plan).items():
        if name.startswith("cpus_per_") and not (str(cpus).isdecimal() and int(cpus) >= threads):
            raise InputError(
                f"{name} under [slurm] must be a number, at least the study's {threads} "
                f"thread(s), not {cpus!r}"
            )
    if not shutil.which("sbatch"):
        raise InputError("--executor slurm: sbatch is not on the PATH")


def job_options(plan: Plan, series: Sequence[Run]) -> dict[str, Any]:
    """Choose sbatch's options. We stop a run at its limits, and SLURM must not get there first."""
    limits = series[0].limits
    assert limits.memory is not None
    assert limits.time is not None
    # Making the dataset and scoring get as long as the method.
    seconds = len(series) * (3 * limits.time + 2 * SETUP_ALLOWANCE_S)
    ours: dict[str, Any] = {
        "job_name": "tissuebench",
        "cpus_per_task": series[0].threads or DEFAULT_THREADS,
        "mem": f"{math.ceil(limits.memory / 2**30) + HARNESS_GIB}G",
        "time": math.ceil(seconds / 60),
        "requeue": True,
        "signal": "TERM@0",  # or submitit has the method killed 90 s before the job's time is up
    }
    theirs = _study_options(plan)
    if not _asks_for_gpu(theirs):
        if series[0].device == "cuda":
            theirs["gres"] = ",".join([*_generic_resources(theirs), "gpu:1"])
        else:
            theirs = {key: value for key, value in theirs.items() if not key.endswith("_per_gpu")}
    replaced = {name for name, rivals in RIVALS.items() if rivals & theirs.keys()}
    return {name: value for name, value in ours.items() if name not in replaced} | theirs


def _generic_resources(options: Mapping[str, Any]) -> list[str]:
    """List the entries of `gres`, which may be of any kind, such as scratch space."""
    entries = map(str.strip, str(options.get("gres", "")).split(","))
    return [entry for entry in entries if entry.lower() not in ("", "none")]


def _asks_for_gpu(options: Mapping[str, Any]) -> bool:
    kinds = {entry.partition(":")[0] for entry in _generic_resources(options)}
    return bool(kinds & GPU_RESOURCES or GPU_OPTIONS & options.keys())


def _study_options(plan: Plan) -> dict[str, Any]:
    """Return the study's [slurm] table, under the full names of sbatch's options."""
    options = {_full_name(key): value for key, value in plan.slurm.items()}
    if options.get("requeue") is False:
        options["no_requeue"] = True
    # sbatch's flags take no value, so one that is off is left out.
    return {name: value for name, value in options.items() if value is not False}


def _full_name(key: str) -> str:
    """Complete an option's name. sbatch takes any start of a name that fits no other."""
    name = key.lstrip("-").replace("-", "_")
    fitting = [known for known in KNOWN_OPTIONS if known.startswith(name)]
    return fitting[0] if len(fitting) == 1 else name


def run_on_slurm(
    folder: ResultsFolder, plan: Plan, series: Sequence[Sequence[Run]], watcher: Watcher
) -> None:
    """Submit the unfinished series and wait for them. If the wait ends early, cancel them."""
    import submitit

    arrays: dict[tuple[Any, ...], list[Sequence[Run]]] = {}
    for runs in series:
        if all(is_done(folder, run) for run in runs):
            for run in runs:
                watcher.finished(run, reused=True)
        else:
            arrays.setdefault(tuple(job_options(plan, runs).items()), []).append(runs)

    waiting: dict[Any, Sequence[Run]] = {}
    clusters = _study_options(plan).get("clusters")
    try:
        for options, members in arrays.items():
            for start in range(0, len(members), MAX_ARRAY_SIZE):
                batch = members[start : start + MAX_ARRAY_SIZE]
                waiting |= zip(_submit(folder, plan, dict(options), batch), batch, strict=True)
        while waiting:
            time.sleep(POLL_S)
            for job, state in _ended(list(waiting), clusters, watcher).items():
                _collect(folder, job, state, waiting.pop(job), watcher)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"SLURM refused the jobs: {' '.join(str(error).split())}") from None
    finally:
        if waiting:
            # Whole arrays at once, or a cancelled job would make room for the next to start.
            ids = sorted({job.job_id.partition("_")[0] for job in waiting})
            answer = _ask(["scancel", *ids], clusters)
            if answer.returncode:
                watcher.say(f"could not cancel SLURM jobs {' '.join(ids)}: {answer.stderr.strip()}")


def _submit(
    folder: ResultsFolder, plan: Plan, options: Mapping[str, Any], batch: Sequence[Sequence[Run]]
) -> list[Any]:
    """Submit one job array, and return its jobs."""
    import submitit

    srun = ["--ntasks=1"]
    if "cpus_per_task" in options:  # which srun has not inherited since SLURM 22.05
        srun.append(f"--cpus-per-task={options['cpus_per_task']}")
    # Not every cluster confines a job to its CPUs, so the job cannot count them itself.
    cpus = int(options.get("cpus_per_task") or options["cpus_per_gpu"])
    threads = batch[0][0].threads or default_threads(cpus)
    executor = submitit.SlurmExecutor(folder.path / "slurm", max_num_timeout=0)
    executor.update_parameters(additional_parameters=options, srun_args=srun)
    texts = [[run.model_dump_json(context=WITH_PICKLES) for run in runs] for runs in batch]
    with _outside_the_allocation(), executor.batch():
        return [
            executor.submit(_job, str(folder.path), series, plan.created, threads)
            for series in texts
        ]


@contextmanager
def _outside_the_allocation() -> Iterator[None]:
    """Hide the variables that describe the allocation in which the harness itself runs."""
    names = [name for name in os.environ if name.startswith(ALLOCATION_VARIABLES)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _ask(command: list[str], clusters: str | None = None) -> "subprocess.CompletedProcess[str]":
    """Run squeue or scancel without the filters that a user's variables put on them."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    clusters = clusters or os.environ.get("SBATCH_CLUSTERS")
    if clusters:
        environment["SLURM_CLUSTERS"] = clusters
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def _ended(jobs: list[Any], clusters: str | None, watcher: Watcher) -> dict[Any, str | None]:
    """Return each job that will not run again, with its last state if SLURM still knows it.

    This asks squeue, because submitit asks sacct, which clusters without accounting lack.
    """
    everything = ["--me", "--all", "--states=all", "--array"]
    listing = _ask(["squeue", *everything, "--noheader", "--format=%i %T"], clusters)
    if listing.returncode:
        watcher.say(f"squeue failed; trying again in a minute: {listing.stderr.strip()}")
        time.sleep(60)
        return {}
    rows = (line.partition(" ") for line in listing.stdout.splitlines())
    listed = {job_id: state for job_id, _, state in rows}
    states = {job: listed.get(job.job_id) for job in jobs}
    return {job: state for job, state in states.items() if state is None or state in FINAL_STATES}


def _collect(
    folder: ResultsFolder, job: Any, state: str | None, runs: Sequence[Run], watcher: Watcher
) -> None:
    """Report the runs of a job that has ended. Those without a record are `skipped`."""
    ended = f"ended as {state}" if state else "ended"
    message = f"SLURM job {job.job_id} {ended} without a result; see {job.paths.stderr}"
    record = RunRecord(status="skipped", message=message, provisional=True, interrupted=True)
    for run in runs:
        with folder.lock(run.id):
            if folder.record(run) is None:
                write_record(folder.run(run) / "record.json", record)
        watcher.finished(run, reused=False)


def _job(path: str, series: list[str], planned_at: float, threads: int) -> None:
    """Do one series on a node. Started again after a requeue, it does what is left."""
    cancel = Event()
    for number in STOP_SIGNALS:  # in place of submitit's handlers, which ignore SIGTERM
        signal.signal(number, lambda *_: cancel.set())
    folder = ResultsFolder(Path(path))
    runs = [Run.model_validate_json(text) for text in series]
    with suppress(Cancelled), Display(folder, len(runs)) as display:
        Runner(folder, slots(1, threads)[0], planned_at, display, cancel=cancel).run_series(runs)
    if cancel.is_set():
        _outlast_grace_time(cancel)
        raise SystemExit(128 + signal.SIGTERM)


def _outlast_grace_time(signalled: Event) -> None:
    """Wait for a preempted job's end. SLURM does not requeue one that exits after its warning."""
    import submitit

    signalled.clear()
    ours = [f"--jobs={submitit.JobEnvironment().job_id}", "--all", "--states=RUNNING"]
    preempted_at = _ask(["squeue", *ours, "--noheader", "--Format=PreemptTime"]).stdout
    if any(map(str.isdigit, preempted_at)):
        while not signalled.is_set():
            time.sleep(0.2)  # `wait` takes a lock that the signal's handler needs
