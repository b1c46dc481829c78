"""Checks a whole study, and crosses its datasets, replicates and methods into runs."""

import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

from ...methods import builtin_methods
from ..errors import InputError, unknown
from ..readers import ReadOptions, Section
from ..records.plan import (
    ClustererSpec,
    DatasetSpec,
    Device,
    Limits,
    MethodSpec,
    MetricSpec,
    Plan,
    PredictionSpec,
    Run,
)
from ..scoring.registry import task_named, task_names
from ..util.hashing import derive_seed, digest
from ..util.validation import refuse_unknown, validated, within
from .ablations import linked
from .datasets import (
    checked_section,
    content_of,
    known_by_content,
    resolve_datasets,
    without_repeated_starts,
)
from .find_predictions import StoredPredictions
from .groups import counts_digest
from .harder import ImpossibleStep, check_steps
from .methods import resolve_methods
from .overrides import Overrides
from .question import QUESTION, worked_out
from .schema import (
    MAX_RUNS,
    LimitsTable,
    Study,
    StudySource,
    is_too_deep,
    load_study,
    refuse_misplaced,
    too_deep,
)
from .scores import own_clusterer, resolve_clusterers, resolve_metrics
from .sections import LEFT_OUT
from .sweeps import labelled, with_settings
from .templates import filled_in, is_template
from .tuning.grids import methods_to_run
from .tuning.variants import notes_on_budgets, require_data_to_choose_on


def plan_study(
    study: str | Path | Mapping[str, Any] | StudySource,
    *,
    device: Device = "cpu",
    overrides: Mapping[str, Any] | None = None,
) -> Plan:
    """Resolve a study into its runs, or raise `InputError` for its first problem.

    Parameters
    ----------
    study
        A TOML file, the name of a shipped study, or a dict of the same shape.
    device
        "cpu" or "cuda": where the methods that can use a GPU run.
    overrides
        Changes to the study: spots, max_spots, settings, replicates, methods, time, memory and
        project_epochs; metrics and clusterers to add; tune, and grids to tune on, by method.
        A study that names no data, such as "robustness", takes data and methods from here. Its
        data are a name or path, a list of those, or a dataset's entry.
    """
    if device not in get_args(Device):
        raise InputError(unknown("device", device, get_args(Device)))
    if is_too_deep(overrides or {}):
        raise too_deep("overrides")
    source = load_study(study)
    asked = dict(overrides or {})
    data = asked.pop("data", None)
    if data is not None:
        source = filled_in(source, data, asked.pop("methods", []))
    elif is_template(source) and "methods" not in source.content:
        raise InputError(f"{source.name} names no data or methods; give --data and --method")
    changes = validated(Overrides, asked)
    with within(source.place) if source.place else nullcontext():
        return _plan(source, device, changes, skip_impossible=data is not None)


def output_for(method: MethodSpec, task: str) -> str | None:
    """Return the method's output that the task prefers, or None if it can score none of them."""
    return next((output for output in task_named(task).outputs if output in method.outputs), None)


def _plan(
    source: StudySource, device: Device, overrides: Overrides, *, skip_impossible: bool
) -> Plan:
    created = time.time()
    study = overrides.applied_to(validated(Study, dict(source.content)), source.base)
    refuse_misplaced([*study.limits, *study.slurm, *(key for d in study.datasets for key in d)])
    with within("limits"):
        limits = Limits(**validated(LimitsTable, study.limits).model_dump())
    clusterers = resolve_clusterers(study.clusterers, source.base, overrides.clusterers)
    chosen = resolve_metrics(study.metrics, source.base, overrides.metrics)
    resolve = partial(resolve_methods, tune_all=study.tune)
    listed = [*methods_to_run([*_entries(source, "method", study.methods, resolve)])]
    listed = linked(listed, is_whole_study=not overrides.methods)
    notes = notes_on_budgets(listed, must_tune=study.tune and not overrides.methods)
    variants = _entries(source, "dataset", study.datasets, partial(resolve_datasets, notes=notes))
    datasets = labelled(overrides.kept(without_repeated_starts(variants)), "dataset")
    methods = [*listed, *(_controls(listed, source.base) if study.controls else [])]
    slide_controls = _controls(listed, source.base, for_slides=True) if study.controls else []

    tasks = sorted({dataset.task for dataset in datasets})
    metrics = {task: [each for each in chosen if each.task == task] for task in tasks}
    unscored = [task for task in tasks if not metrics[task]]
    if unscored:
        raise InputError(f"metrics lists none for {unscored[0]}")
    idle = [m for m in listed if not any(output_for(m, task) for task in tasks)]
    unsuited = [
        f"{method.row_label} cannot do {tasks[0]}, and no dataset has another task"
        for method in idle
    ]
    if len(idle) == len(listed):
        other = next(task for task in task_names() if output_for(idle[0], task))
        raise InputError(f"{unsuited[0]}; set the task to {other}")
    notes += unsuited + [
        f"{each.name} is a metric of {each.task}, which no dataset has"
        for each in chosen
        if each.code and each.task not in tasks
    ]
    if overrides.methods:  # the controls have nothing to stand beside on the other datasets
        datasets = [each for each in datasets if any(output_for(m, each.task) for m in listed)]
    _require_few_enough(datasets, methods, study.replicates)
    stored = StoredPredictions([each for each in listed if each.prediction], study.replicates)
    datasets, on_reading = _checked_datasets(datasets, metrics, stored, skip_impossible)
    named = [m for m in chosen if study.metrics or m.code or m.name in overrides.metrics]
    datasets = [each for each in datasets if task_named(each.task).is_worth_running(each, named)]
    _require_few_enough(datasets, methods, study.replicates)  # with those that their tasks added
    stored.require_some_of_each()
    notes += on_reading
    alone = [] if study.own_pipelines else clusterers[:1]  # for a section without labels
    if any(task_named(task).without_labels for task in tasks) and (
        overrides.clusterers or ("clusterers" in source.content and alone != clusterers)
    ):
        through = alone[0].label if alone else "its method's own clusterer"
        notes.append(f"Without labels, an embedding goes only through {through}.")

    names = {name for each in datasets for name in (each.name, each.collection) if name}
    if not (overrides.methods or overrides.max_spots):  # which may have left datasets out
        for method in listed:
            with within(f"{method.row_label}: per_dataset"):
                refuse_unknown("dataset", method.per_dataset, sorted(names))

    @cache
    def pipeline(label: str, goal: str, spots_are_cells: bool) -> ClustererSpec:
        method = next(each for each in [*methods, *slide_controls] if each.label == label)
        return own_clusterer(method, goal, spots_are_cells)

    def planned(dataset: DatasetSpec, replicate: int, method: MethodSpec) -> Run | None:
        """Return the run, or None if the method has no output for this dataset."""
        prediction = stored.found.get((dataset.label, method.label, replicate))
        if method.prediction:
            output = prediction.output if prediction else None
        else:
            output = output_for(method, dataset.task)
        if output is None:
            return None
        data_seed = _data_seed(study.seed, dataset, replicate)
        dataset_id = digest(dataset.fingerprint, data_seed)
        seed = derive_seed(study.seed, replicate, "method")
        epochs = study.project_epochs if method.may_iterate else None
        asked = _what_is_asked(method, dataset, prediction, epochs)
        used = device if "device" in method.takes else "cpu"
        own = None
        if study.own_pipelines and output == "embedding":
            own = pipeline(method.label, dataset.goal, dataset.spots_are_cells)
        return Run(
            id=digest(dataset_id, asked, seed, used, study.threads),
            dataset=dataset,
            dataset_id=dataset_id,
            data_seed=data_seed,
            method=method,
            output=output,
            prediction=prediction,
            replicate=replicate,
            seed=seed,
            device=used,
            threads=study.threads,
            project_epochs=epochs,
            limits=limits,
            clusterers=alone if task_named(dataset.task).without_labels else clusterers,
            own_clusterer=own,
            metrics=[m.name for m in metrics[dataset.task] if not m.code],
            added_metrics=[m for m in metrics[dataset.task] if m.code],
        )

    runs = []
    for dataset in datasets:
        for replicate in task_named(dataset.task).replicates(dataset, study.replicates):
            for method in [*methods, *(slide_controls if dataset.has_slides else [])]:
                run = planned(dataset, replicate, method)
                if run:
                    runs.append(run)
    require_data_to_choose_on(runs)
    return Plan(
        name=source.name,
        description=study.description,
        seed=study.seed,
        created=created,
        file=source.file,
        file_digest=source.digest if source.file else "",
        slurm=study.slurm,
        notes=list(dict.fromkeys(filter(None, [overrides.note, *notes]))),
        runs=[],
    ).with_runs(runs)


def _what_is_asked(
    method: MethodSpec, dataset: DatasetSpec, prediction: PredictionSpec | None, epochs: int | None
) -> object:
    """Return the method's part of a run's id. Its shape must stay, or stored runs are lost."""
    asked: object = [method.fingerprint, prediction.digest] if prediction else method.fingerprint
    settings = method.settings_for(dataset)
    if settings:
        asked = [asked, settings]
    if epochs:
        asked = [asked, "projected", epochs]
    return asked


def _checked_datasets(
    datasets: list[DatasetSpec],
    metrics: Mapping[str, list[MetricSpec]],
    stored: StoredPredictions,
    skip_impossible: bool,
) -> tuple[list[DatasetSpec], list[str]]:
    """Make sure that each dataset can be read and scored, and give notes on what was read.

    With `skip_impossible`, a level that one section cannot take is left out for its whole
    collection, so that every point of a curve is a mean over the same sections.
    """
    notes: list[str] = []
    impossible: dict[str, str] = {}  # the first reason, by level
    checked: dict[str, DatasetSpec] = {}
    section = None
    last_read = content = counts = ""
    for dataset in datasets:
        reading = digest(dataset.path, dataset.part, dataset.settings)
        if reading != last_read:
            last_read = reading
            section = None  # first, so that two are never held at once
            if dataset.path:
                with within(f"section {dataset.name}") if dataset.part else nullcontext():
                    section = checked_section(dataset)
                notes.append(f"{dataset.name}: {'; '.join(section.notes)}")
                content = content_of(ReadOptions.model_validate(dataset.settings), section)
                counts = counts_digest(section.adata.X)
        if section:
            said = dataset.model_dump(include=set(QUESTION), exclude_defaults=True)
            if "pool" in dataset.corruption and dataset.n_clusters:
                said["spots_are_cells"] = False  # which decides the goal where no labels do
            question, decided = worked_out(section, said)
            if decided:
                notes.append(f"{dataset.name}: {decided}")
            layers = [*filter(None, section.adata.layers)]
            dataset = dataset.model_copy(
                update=question | {"layers": layers, "counts_digest": counts}
            )
        try:
            check_steps(dataset, section)
        except ImpossibleStep as reason:
            if not skip_impossible:
                raise
            impossible.setdefault(_level_of(dataset), str(reason))
            continue
        if "pool" in dataset.corruption and dataset.spots_are_cells:
            dataset = dataset.model_copy(update={"spots_are_cells": False})
            notes.append(f"{dataset.name}: once pooled, its spots are no longer cells")
        notes += task_named(dataset.task).check(dataset, section, metrics[dataset.task])
        notes += stored.read(dataset, section)
        known = known_by_content(dataset, content) if dataset.path else dataset
        known = known.model_copy(update={"has_slides": _has_slides(dataset, section)})
        for version in task_named(dataset.task).versions(known, section):
            other = checked.setdefault(version.fingerprint, version)
            if other is not version:
                raise InputError(f"dataset {version.label} is the same as {other.label}")
    notes += [f"{LEFT_OUT} the curves: {reason}." for reason in impossible.values()]
    possible = [each for each in checked.values() if _level_of(each) not in impossible]
    if not possible:
        raise InputError(next(iter(impossible.values())))
    return possible, notes


def _level_of(dataset: DatasetSpec) -> str:
    return with_settings(dataset.collection, dataset.steps)


def _require_few_enough(datasets: list[DatasetSpec], methods: list[MethodSpec], asked: int) -> None:
    tasks = {dataset.task for dataset in datasets}
    able = {task: len([m for m in methods if output_for(m, task)]) for task in tasks}
    count = sum(able[d.task] * len(task_named(d.task).replicates(d, asked)) for d in datasets)
    if count > MAX_RUNS:
        raise InputError(f"the study has {count:,} runs; the limit is {MAX_RUNS:,}")


def _has_slides(dataset: DatasetSpec, section: Section | None) -> bool:
    """Tell whether it has several slides. A simulator says so by a setting called `slides`."""
    count = section.summary["n_slides"] if section else dataset.settings.get("slides")
    return isinstance(count, int) and count > 1


def _entries(source: StudySource, kind: str, entries: list[Any], resolve: Any) -> Iterator[Any]:
    for number, entry in enumerate(entries, start=1):
        with within(f"{kind} {number}") if source.place else nullcontext():
            variants = resolve(entry, source.base)
        yield from variants


def _controls(
    listed: list[MethodSpec], base: Path, *, for_slides: bool = False
) -> list[MethodSpec]:
    taken = {name for method in listed for name in (method.reference, method.name)}
    names = [name for name, each in builtin_methods().items() if each.control and name not in taken]
    names = [name for name in names if builtin_methods()[name].for_slides == for_slides]
    return [resolve_methods(name, base)[0].spec for name in names]


def _data_seed(seed: int, dataset: DatasetSpec, replicate: int) -> int:
    """Derive the seed without the settings, so that a sweep varies one thing on paired slides."""
    task = task_named(dataset.task)
    # Without labels, replicates are compared spot by spot, so they must have the same data.
    is_corrupted_anew = dataset.corruption and not task.without_labels
    is_random = dataset.simulator or is_corrupted_anew or task.random_step
    return derive_seed(seed, replicate if is_random else 0, "data", dataset.simulator)
