"""`tissuebench run`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from ..errors import InputError
from ..readers import ReadOptions
from ..study.schema import StudySource
from ..study.specs import Device, Plan, Run, Task
from .options import Reading

WITHOUT_STUDY = Parameter(group="In place of a study file")


def run(
    study: str | None = None,
    /,
    *,
    out: Path | None = None,
    device: Device = "cpu",
    jobs: int = 1,
    executor: Literal["local", "slurm"] = "local",
    shard: str = "1/1",
    retry: bool = False,
    dry_run: bool = False,
    data: Annotated[Path | None, WITHOUT_STUDY] = None,
    method: Annotated[tuple[str, ...], WITHOUT_STUDY] = (),
    task: Annotated[Task | None, WITHOUT_STUDY] = None,
    replicates: Annotated[int | None, WITHOUT_STUDY] = None,
    options: Reading = None,
) -> int:
    """Run a study, or methods on one section. Running again does only what is missing.

    Parameters
    ----------
    study
        A TOML file, or a name from `tissuebench list studies`.
    out
        The results folder. Default: tissuebench-results/NAME.
    device
        Where methods that can use a GPU run.
    jobs
        Runs at a time, each on cores of its own.
    executor
        This machine, or SLURM job arrays.
    shard
        Do part I of N, counted from 1.
    retry
        Do failed runs again.
    dry_run
        Check the study and list its runs.
    data
        A section: an h5ad, a vendor's folder or another supported form.
    method
        A name from `tissuebench list methods`, or file.py:function; may be repeated.
    task
        Default: clustering.
    replicates
        Default: 1.
    """
    from ..reporting import print_summary
    from ..running import run_study, shard_of
    from ..study.plan import plan_study

    if not (parts := re.fullmatch(r"(\d+)/(\d+)", shard)):
        raise InputError(f"--shard takes I/N, such as 2/8, not {shard!r}")
    part = int(parts[1]), int(parts[2])
    if study is None:
        plan = _plan_for_section(data, method, task, replicates, options, device)
    elif data or method or task or replicates is not None or options:
        raise InputError("a study names its own data, methods, task and replicates")
    else:
        plan = plan_study(study, device=device)
    if dry_run:
        _print_plan(plan, [each for series in shard_of(plan, part) for each in series])
        return 0

    results = run_study(
        plan, out, device=device, jobs=jobs, executor=executor, shard=part, retry=retry
    )
    print_summary(results)
    print(f"Report: {results.folder.path / 'report.html'}")
    return int((results.runs["status"] == "error").any())


def _plan_for_section(
    data: Path | None,
    methods: tuple[str, ...],
    task: Task | None,
    replicates: int | None,
    options: ReadOptions | None,
    device: Device,
) -> Plan:
    from ..study.plan import plan_study

    if not (data and methods):
        raise InputError("give a study, such as quick, or else --data and at least one --method")
    reading = options.model_dump(mode="json", exclude_none=True) if options else {}
    content = {
        "replicates": 1 if replicates is None else replicates,
        "datasets": [{"path": str(data), "task": task or "clustering", **reading}],
        "methods": list(dict.fromkeys(methods)),
    }
    plan = plan_study(StudySource("", content, Path.cwd()), device=device)
    name = plan.runs[0].dataset.name + ("-imputation" if task == "imputation" else "")
    return plan.model_copy(update={"name": name})


def _print_plan(plan: Plan, runs: list[Run]) -> None:
    for note in plan.notes:
        print(f"# {note}")
    print("run_id", "task", "dataset", "replicate", "method", "device", sep="\t")
    for each in runs:
        cells = each.dataset.task, each.dataset.label, each.replicate, each.method.label
        print(each.id, *cells, each.device, sep="\t")
    print(f"# {len(runs)} runs on {len({each.dataset_id for each in runs})} datasets")
