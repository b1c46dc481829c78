"""Holds the worker's two main steps: describing a user's component, and running a method."""

from __future__ import annotations

import platform
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...methods.progress import shortening, stage
from ..errors import InputError
from ..util.arrays import save_array
from ..util.garbage import quick_imports
from .channel import Channel
from .cuda import TorchOnGpu
from .loading import import_needs, load_component, load_method, package_of, seed_globals
from .projection import Projector
from .reporter import Reporter


def describe(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    """Load a component, and return the facts that planning needs, such as its settings."""
    if not find_spec("anndata"):
        raise InputError(f"{sys.executable} has no anndata, which a method's environment needs")
    module, name = request["kind"]
    facts: dict[str, Any] = load_component(request, getattr(import_module(module), name)).facts
    return facts


def run_method(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    """Run a method on a prepared dataset, save its prediction, and return its notes."""
    reporter = Reporter(channel, package_of(request["reference"]))
    output = request["provided"]["output"]
    prediction = Path(request["prediction"])
    torch_on_gpu = TorchOnGpu(channel)
    if request["provided"]["device"] == "cuda":
        torch_on_gpu.follow_import()
    with quick_imports():
        method = load_method(request)
        import_needs(method)  # first, so that an empty environment gets the install command

        import anndata

        from ..util.stored_blocks import save_blocks
        from .outputs import conform, conform_blocks, is_in_blocks

    adata = anndata.read_h5ad(Path(request["input"]) / "data.h5ad")
    spots, genes = adata.obs_names.copy(), adata.var_names.copy()
    seed_globals(request["provided"]["seed"])
    epochs = request.get("project_epochs")
    projector = Projector(epochs, reporter.now, lambda: channel.send("cut")) if epochs else None
    with torch_on_gpu.guarding(), shortening(projector), reporter.measuring():
        outputs = method.run(adata, **request["provided"], **request["settings"])
        value = outputs.pop(output)
        if hasattr(value, "block_until_ready"):  # JAX returns an array before it has computed it
            value.block_until_ready()
        in_blocks = is_in_blocks(value, output)
        if in_blocks:
            with stage("blocks"), reporter.paused():
                blocks = reporter.timing(value)
                blocks = chain(list(islice(blocks, 1)), blocks)  # a generator trains only now
                if projector and projector.skipped:
                    for _ in blocks:  # made for their cost alone
                        pass
                else:
                    checked = conform_blocks(blocks, n_spots=len(spots), n_genes=len(genes))
                    save_blocks(prediction, checked, (len(spots), len(genes)))
    facts: dict[str, Any] = {
        "notes": reporter.notes,
        "versions": {"python": platform.python_version()},
    }
    if projector and projector.skipped:
        return {**facts, "skipped": projector.skipped}  # what it gave is not the method's answer
    if not in_blocks:
        save_array(prediction, conform(value, output, spots=spots, genes=genes))
    if request.get("keep_other_outputs"):
        facts["other_outputs"] = list(outputs)
        for kind, other in outputs.items():
            save_array(prediction.with_name(kind), conform(other, kind, spots=spots, genes=genes))
    return facts
