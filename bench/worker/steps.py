"""Describing a method, and running one."""

from __future__ import annotations

import platform
import random
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ..arrays import save_array
from ..errors import InputError
from .channel import Channel
from .loading import PACKAGE_FOLDERS, facts_of, import_needs, load_method, user_sources
from .reporter import Reporter
from .startup import quick_imports


def load_requested(request: dict[str, Any]) -> Any:
    # Python trusts bytecode over a source file of the same size changed in the same second.
    sys.dont_write_bytecode = ":" in request["reference"]
    return load_method(request["reference"], Path(request["base"]))


def describe(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    if not find_spec("anndata"):
        raise InputError(f"{sys.executable} has no anndata, which a method's environment needs")
    facts = facts_of(load_requested(request))
    return {**facts, "sources": user_sources(request["reference"], Path(request["base"]))}


def seed_globals(seed: int) -> None:
    """Seed the generators that a method may draw from without asking for `seed`."""
    import numpy as np

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def run_method(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    reporter = Reporter(channel)
    output = request["provided"]["output"]
    try:
        with quick_imports():
            method = load_requested(request)
            import_needs(method)  # first, so that an empty environment gets the install command

            import anndata

            from .outputs import conform

        adata = anndata.read_h5ad(Path(request["input"]) / "data.h5ad")
        spots, genes = adata.obs_names.copy(), adata.var_names.copy()
        seed_globals(request["provided"]["seed"])
        with reporter.measuring():
            value = method.run(adata, **request["provided"], **request["settings"])[output]
    finally:
        # Sent on failure too: mending one of these files is a reason to run again.
        channel.send("facts", sources=user_sources(request["reference"], Path(request["base"])))
    save_array(Path(request["prediction"]), conform(value, output, spots=spots, genes=genes))
    return {"notes": reporter.notes, "versions": loaded_versions()}


def loaded_versions() -> dict[str, str]:
    """Of the installed packages that this process imported, by their import names."""
    versions = {"python": platform.python_version()}
    for name, module in sorted(sys.modules.copy().items()):
        members = vars(module) if isinstance(module, ModuleType) else {}
        if "." not in name and PACKAGE_FOLDERS & set(Path(members.get("__file__") or "").parts):
            with suppress(PackageNotFoundError):
                versions[name] = str(members.get("__version__") or version(name))
    return versions
