"""Runs one method on a user's own section, and stores its output beside the data."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from rich.progress import Progress

from ...methods import BadSetting, Method, NotApplicable, Unavailable
from ...methods.graphs import Space
from ...methods.numerics.no_fit import NoFit
from ...methods.progress import listening
from ...methods.registry import shipped_methods
from ..errors import BadOutput, InputError
from ..execution.display import progress_bars
from ..execution.prepare import without_truth
from ..process.child import Child
from ..process.devices import with_gpus
from ..process.gpu import parse_device
from ..process.machine import Slot, slots
from ..readers import ReadOptions, read_section
from ..readers.section import as_input, input_files
from ..records.plan import Device, MethodSpec
from ..scoring.clusterers import CLUSTERERS, Clusterer
from ..scoring.pipeline import clustered
from ..study.datasets import require_something_to_run_on
from ..study.methods import resolve_single
from ..study.plan import output_for
from ..study.question import QUESTION, take_question, worked_out
from ..study.scores import own_clusterer
from ..study.sections import file_named
from ..util.arrays import load_array
from ..util.h5ad import require_free_output, write_h5ad
from ..worker.loading import import_needs, load_component, load_method, seed_globals
from ..worker.outputs import conform


def apply_method(
    method: str | Method,
    path: str | Path | AnnData,
    out: str | Path | None = None,
    *,
    task: str | None = None,
    seed: int = 0,
    device: str = "cpu",
    n_clusters: int | None = None,
    goal: str | None = None,
    spots_are_cells: bool | None = None,
    settings: Mapping[str, Any] | None = None,
    python: str | None = None,
    options: ReadOptions | None = None,
    overwrite: bool = False,
) -> AnnData:
    """Run one method on a section, and return the section with the method's output added.

    Parameters
    ----------
    method
        A name from `tissuebench list methods`, "file.py:function", or a function that `method`
        has declared.
    path
        A file, a vendor's folder, the name of a section from `tissuebench list datasets`, or an
        AnnData, which may be a view or backed. It is never changed.
    out
        An h5ad to write the result to as well.
    task
        For a method with several outputs: "clustering" gives `obsm` or `obs`, and "imputation" a
        layer. By default, the method gives its first kind of output.
    seed
        The method's seed.
    device
        "cpu", or "cuda" for a method that can use a GPU. "cuda:N" chooses one GPU of several, and
        runs the method in a process of its own.
    n_clusters
        With it, an embedding is also clustered, by the method's own pipeline. By default, the
        number of classes in the label of `options`, if there is one.
    goal
        "domains" or "cell-types". By default, worked out from the labels or else from the spots.
    spots_are_cells
        By default, worked out from the platform or from whether the spots lie on a grid.
    settings
        The method's own settings, by name.
    python
        Another environment or interpreter to run the method in. By default, it runs in this
        process.
    options
        How to read the section.
    overwrite
        Whether `out` may replace an existing file.

    Returns
    -------
    AnnData
        A copy of the whole input, plus `obsm[name]`, `obs[name]` or `layers[name]`, where `name`
        is the method's.

    Raises
    ------
    InputError
        If the section, an option or a setting is unusable, or an option would have no effect.
    """
    given = as_input(file_named(path, Path.cwd()))
    options = options or ReadOptions()
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    spec = resolve_single(method, settings or {}, python)
    output = output_for(spec, task) if task else spec.outputs[0]
    if output is None:
        raise InputError(f"{spec.label} cannot do {task}")
    said = take_question({"goal": goal, "spots_are_cells": spots_are_cells})
    will_cluster = output == "embedding" and bool(n_clusters or options.label or options.labels)
    is_asked = will_cluster or bool(set(QUESTION) & set(spec.takes))
    if said and not is_asked:
        raise InputError(f"{min(said)} has no effect: {spec.label} does not ask for it")
    kind, gpu = parse_device(device)
    _refuse_idle_options(spec, output, options, n_clusters, kind)
    if out is not None:
        out = Path(out).expanduser()
        require_free_output(out, inputs=input_files(given, options), overwrite=overwrite)
    slot = slots(1)[0]
    if kind == "cuda":
        (slot,) = with_gpus([slot], gpu, [spec])
    name = spec.declared_name if ":" in spec.name else spec.name

    section = read_section(given, options)
    require_something_to_run_on(section)
    section.check_free(name)
    n_clusters = n_clusters or next(iter(section.summary["labels"].values()), None)
    if spec.needs_n_clusters and not n_clusters:
        raise InputError(f"{name} needs the number of clusters: give --n-clusters or --label")
    adata = without_truth(section.adata, np.arange(section.adata.n_obs))
    provided = {"output": output, "seed": seed, "device": kind, "n_clusters": n_clusters}
    question, decided = worked_out(section, said) if is_asked else ({}, "")
    provided |= question
    notes = "; ".join(note for note in [*section.notes, decided] if note)
    pipeline = own_clusterer(spec, **question) if will_cluster else None
    if n_clusters and n_clusters > adata.n_obs:
        raise InputError(f"{adata.n_obs:,} spots cannot make {n_clusters:,} clusters")

    with progress_bars() as bars:
        bars.console.print(notes, markup=False, highlight=False, soft_wrap=True)
        try:
            # Only a new process is sure to obey CUDA_VISIBLE_DEVICES.
            if spec.python or slot.gpu is not None:
                outputs = _run_elsewhere(spec, adata, provided, _MethodBar(bars, name), slot)
            else:
                outputs = _run_here(spec, adata, provided, _MethodBar(bars, name))
        except (BadSetting, NotApplicable, Unavailable) as reason:
            raise InputError(f"{name}: {reason}") from None
    if pipeline and n_clusters and "labels" not in outputs:
        code = pipeline.code
        space = Space.of(section.adata)
        clusterer = load_component(code.request, Clusterer) if code else CLUSTERERS[pipeline.name]
        embedding = np.array(outputs["embedding"])
        try:
            found = clustered(
                clusterer, pipeline, embedding, space, n_clusters=n_clusters, seed=seed
            )
            outputs["labels"] = found.labels
        except NoFit as reason:
            print(f"{name} has an embedding but no labels: {reason}", file=sys.stderr)
    result = section.with_outputs(name, **outputs)
    if out is not None:
        write_h5ad(result, Path(out))
    return result


def _refuse_idle_options(
    spec: MethodSpec, output: str, options: ReadOptions, n_clusters: int | None, device: Device
) -> None:
    """Raise `InputError` for an option that would have no effect on this method."""
    if options.reference:
        raise InputError("--reference has no effect here: its labels are only for scores")
    if device != "cpu" and "device" not in spec.takes and not spec.python:
        raise InputError(f"--device has no effect: {spec.label} takes no device")
    if options.image and not _may_read_image(spec):
        advice = " without histology=true" if "histology" in spec.defaults else ""
        raise InputError(f"--image has no effect: {spec.label} uses no image{advice}")
    label = None
    if options.labels:
        label = "--labels"
    elif options.label:
        label = "--label"
    count = None if n_clusters is None else "--n-clusters"
    if (count or label) and "n_clusters" not in spec.takes and output != "embedding":
        raise InputError(
            f"{count or label} has no effect: {spec.label} takes no number of clusters, "
            "and nothing is scored"
        )
    if count and label:
        raise InputError(f"{label} has no effect beside --n-clusters; give one of them")
    if n_clusters is not None and n_clusters < 1:
        raise InputError(f"--n-clusters must be at least 1, not {n_clusters}")


def _may_read_image(spec: MethodSpec) -> bool:
    if spec.reference not in shipped_methods():
        return True  # Only our own methods are known not to.
    crops = any(need.endswith(".image_crops") for need in load_method(spec.code.request).needs)
    return crops and bool((spec.defaults | spec.settings).get("histology", True))


def _run_here(
    spec: MethodSpec, adata: Any, provided: dict[str, Any], bar: "_MethodBar"
) -> dict[str, Any]:
    """Run the method in this process, and return its checked outputs by kind."""
    spots, genes = adata.obs_names.copy(), adata.var_names.copy()
    declared = load_method(spec.code.request)
    import_needs(declared)
    seed_globals(provided["seed"])
    with listening(bar):
        given = declared.run(adata, **provided, **spec.settings)
    return {kind: conform(v, kind, spots=spots, genes=genes) for kind, v in given.items()}


def _run_elsewhere(
    spec: MethodSpec, adata: Any, provided: dict[str, Any], bar: "_MethodBar", slot: Slot
) -> dict[str, Any]:
    """Run the method in a child process, and return its checked outputs by kind."""

    def on_message(message: dict[str, Any]) -> None:
        if message.get("stage"):
            bar.enter(message["stage"])

    with tempfile.TemporaryDirectory() as scratch:
        prediction = Path(scratch, "prediction")
        log = Path(scratch, "log")
        adata.write_h5ad(Path(scratch, "data.h5ad"))
        request = {**spec.code.request, "settings": spec.settings, "keep_other_outputs": True}
        request |= {"input": scratch, "prediction": str(prediction), "provided": provided}
        outcome = Child(
            "worker.steps:run_method",
            request,
            slot,
            log,
            python=spec.python,
            device=provided["device"],
            on_message=on_message,
        ).run()
        if outcome.status in ("unavailable", "skipped") and not outcome.interrupted:
            raise NotApplicable(outcome.message)
        if outcome.status != "ok":
            print(log.read_text("utf-8", errors="replace"), end="", file=sys.stderr)
            raise BadOutput(f"{spec.label}: {outcome.message}")
        files = {kind: prediction.with_name(kind) for kind in outcome.value["other_outputs"]}
        files[provided["output"]] = prediction
        return {kind: _in_memory(load_array(file)) for kind, file in files.items()}


def _in_memory(array: Any) -> Any:
    """Copy an array that is mapped from a file, since the file is about to be removed."""
    return np.array(array) if isinstance(array, np.ndarray) else array


class _MethodBar:
    """Shows a method's stages and progress as one bar."""

    def __init__(self, bars: Progress, name: str) -> None:
        self._bars = bars
        self._name = name
        self._task = bars.add_task(name, total=1)

    def enter(self, stage: str) -> None:
        self._bars.update(self._task, description=f"{self._name}: {stage}", completed=0)

    def leave(self) -> None:
        self._bars.update(self._task, description=self._name, completed=0)

    def advance(self, done: int, total: int) -> None:
        self._bars.update(self._task, completed=done / total)

    def note(self, values: dict[str, object]) -> None:
        pass

    def reuse(self, name: str, key: object, make: Callable[[], Any]) -> Any:
        return make()
