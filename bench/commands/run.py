"""Defines `tissuebench run`, which runs a study."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ..errors import InputError
from ..readers import ReadOptions
from ..records.plan import Device, Plan, Run
from ..study.schema import StudySource
from .options import Asking, QuestionOptions, Reading, Sections, parse_assignments, parse_grids

WITHOUT_STUDY = Parameter(group="In place of a study file")
SCALING = Parameter(group="Scaling a study down")


def run(
    study: str | None = None,
    /,
    *,
    out: Path | None = None,
    device: str = "cpu",
    jobs: int | Literal["auto"] = 1,
    threads: int | None = None,
    executor: Literal["local", "slurm"] = "local",
    shard: str = "1/1",
    retry: bool = False,
    keep_outdated: bool = False,
    dry_run: bool = False,
    project_epochs: int | None = None,
    beside: str | None = None,
    method: tuple[str, ...] = (),
    metric: tuple[str, ...] = (),
    clusterer: tuple[str, ...] = (),
    tune: bool = False,
    grid: tuple[str, ...] = (),
    replicates: int | None = None,
    time: str | None = None,
    memory: str | None = None,
    spots: Annotated[tuple[int, ...], SCALING, Parameter(consume_multiple=True)] = (),
    max_spots: Annotated[int | None, SCALING] = None,
    assignments: Annotated[tuple[str, ...], SCALING, Parameter(name="--set")] = (),
    data: Annotated[Sections, WITHOUT_STUDY] = (),
    split: Annotated[str | None, WITHOUT_STUDY] = None,
    group: Annotated[str | None, WITHOUT_STUDY] = None,
    task: Annotated[str | None, WITHOUT_STUDY] = None,
    n_clusters: Annotated[int | None, WITHOUT_STUDY] = None,
    question: Asking = None,
    options: Reading = None,
) -> int:
    """Run a study, or methods on sections. Running again does what is missing or outdated.

    Parameters
    ----------
    study
        A TOML file, or a name from `tissuebench list studies`. One that names no data, such as
        robustness, runs on those of --data.
    out
        The results folder. Default: tissuebench-results/NAME.
    device
        Where methods that can use a GPU run: cpu, cuda, or cuda:N for one GPU of several.
    jobs
        Runs at a time, each on cores of its own. They spread over the GPUs. `auto` fills the
        machine, and repeats alone any run that then meets a limit.
    threads
        Threads for each run. Default: the study's, or else a job's cores, up to OMP_NUM_THREADS.
    executor
        This machine, or SLURM job arrays.
    shard
        Do part I of N, counted from 1.
    retry
        Do failed runs again.
    keep_outdated
        Keep finished runs whose code, files or packages have changed, and mark them.
    dry_run
        Check the study, list its runs, and estimate their time from those in the results folder.
    project_epochs
        Run only this many epochs of each training stage, and project the time of all. It is at
        least 3, and such runs get no scores.
    beside
        `real` for our published runs, or a results folder: rank your methods among its runs of the
        same sections, with its clusterers, replicates and controls.
    method
        A method to run, in place of the study's list: one of the study's own, a name from
        `tissuebench list methods`, or file.py:function. May be repeated.
    metric
        A metric to add: a name from `tissuebench list metrics`, or file.py:function. May be
        repeated.
    clusterer
        A clusterer to add, named in the same way. May be repeated.
    tune
        Tune every method that has a grid, choosing its settings for each section on the others.
    grid
        Tune a method on these values, as METHOD.KEY=VALUES: banksy.neighbors=8,15,30. May be
        repeated.
    replicates
        Default: the study's, those of --beside, or 1.
    time
        Each run's time limit, such as 10min. Default: the study's.
    memory
        Each run's memory limit, such as 6GiB. Default: the study's.
    spots
        One or more sizes, in place of the simulated datasets' own.
    max_spots
        Leave out the simulated datasets that are larger.
    assignments
        A setting of the simulated datasets as KEY=VALUE, such as genes=500; may be repeated.
    split
        A column of the file, each of whose values is a section.
    group
        A column that says which sections are not independent, such as the donor.
    task
        A name from `tissuebench list tasks`. Default: the first.
    n_clusters
        For a section without labels: how many clusters the methods are to find.
    """
    from ..api.beside import plan_beside
    from ..api.results import load_results
    from ..api.run import DEFAULT_PARENT, run_study, shard_of, time_left
    from ..execution.local import job_count
    from ..process.gpu import parse_device

    kind, _ = parse_device(device)
    parts = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not parts:
        raise InputError(f"--shard takes I/N, such as 2/8, not {shard!r}")
    part = int(parts[1]), int(parts[2])
    overrides: dict[str, Any] = {
        "spots": spots,
        "max_spots": max_spots,
        "settings": parse_assignments(assignments),
        "metrics": metric,
        "clusterers": clusterer,
        "tune": tune,
        "grids": parse_grids(grid),
        "project_epochs": project_epochs,
        "threads": threads,
    }
    limits = {"time": time, "memory": memory}
    if study is None:
        content: dict[str, Any] = {"limits": limits}
        if replicates is not None:
            content["replicates"] = replicates
        if not (data and method):
            raise InputError(
                "give a study, such as quick, or else --data and at least one --method"
            )
        content["methods"] = list(dict.fromkeys(method))
        entry = {"split": split, "group": group, "task": task, "n_clusters": n_clusters}
        plan = plan_for_sections(data, entry, question, options, content, overrides, kind, beside)
    elif not data and (split or group or task or n_clusters is not None or question or options):
        raise InputError("a study names its own data and tasks")
    else:
        if data:
            entry = {"split": split, "group": group, "task": task, "n_clusters": n_clusters}
            overrides["data"] = _dataset_entry(data, entry, question, options)
        overrides |= {"methods": method, "replicates": replicates, **limits}
        plan = plan_beside(study, beside, device=kind, overrides=overrides)
    if dry_run:
        print_plan(plan, [each for series in shard_of(plan, part) for each in series])
        estimate = time_left(plan, out, shard=part, jobs=job_count(plan, jobs, device))
        if estimate:
            print(f"# {estimate}")
        return 0

    results = run_study(
        plan,
        out,
        device=device,
        beside=beside,
        jobs=jobs,
        executor=executor,
        shard=part,
        retry=retry,
        keep_outdated=keep_outdated,
    )
    if beside is None:
        return summarised(results)
    summarised(results)
    return _exit_status(load_results(out or DEFAULT_PARENT / plan.name))  # rivals have no say


def summarised(results: Any) -> int:
    """Print the summary, and give the exit status."""
    from ..reporting import print_summary

    print_summary(results)
    print(f"Report: {results.folder.path / 'report.html'}")
    return _exit_status(results)


def _exit_status(results: Any) -> int:
    statuses = {*results.runs["status"], *results.tuning["status"]}
    return 1 if "error" in statuses or results.scoring_failures or results.interrupted else 0


def plan_for_sections(
    data: tuple[str, ...],
    entry: dict[str, Any],
    question: QuestionOptions | None,
    options: ReadOptions | None,
    content: dict[str, Any],
    overrides: dict[str, Any],
    device: Device,
    beside: str | None = None,
) -> Plan:
    """Plan a study that has no file, from the command line's options.

    `entry` has the keys of its one dataset, and `content` its top-level keys.
    """
    from ..api.beside import plan_beside

    content = content | {"datasets": [_dataset_entry(data, entry, question, options)]}
    source = StudySource("", content, Path.cwd())
    plan = plan_beside(source, beside, device=device, overrides=overrides)
    return plan.model_copy(update={"name": _name_for(plan, entry["task"])})


def _dataset_entry(
    data: tuple[str, ...],
    keys: dict[str, Any],
    question: QuestionOptions | None,
    options: ReadOptions | None,
) -> dict[str, Any]:
    """Write the command line's options as an entry of a study's datasets."""
    reading = options.model_dump(mode="json", exclude_none=True) if options else {}
    if question:
        reading |= vars(question)
    paths = data[0] if len(data) == 1 else list(data)
    return {"path": paths, **keys, **reading}


def _name_for(plan: Plan, task: str | None) -> str:
    """Name a study after its one section or collection, and its task if that is not the first."""
    from ..scoring.registry import task_names

    sections = {run.dataset.name for run in plan.runs}
    collections = {run.dataset.collection for run in plan.runs}
    if len(sections) == 1:
        name = sections.pop()
    elif len(collections) == 1 and "" not in collections:
        name = collections.pop()
    else:
        name = "sections"
    name = name.replace("/", "-")
    return name if task in (None, task_names()[0]) else f"{name}-{task}"


def print_plan(plan: Plan, runs: list[Run]) -> None:
    """Print the plan's notes, and these runs as a table with tabs."""
    for note in plan.notes:
        print(f"# {note}")
    print("run_id", "task", "dataset", "replicate", "method", "device", sep="\t")
    for each in runs:
        cells = each.dataset.task, each.dataset.label, each.replicate, each.method.label
        print(each.id, *cells, each.device, sep="\t")
    print(f"# {len(runs)} runs on {len({each.dataset_id for each in runs})} datasets")
