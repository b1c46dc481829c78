"""From a method's name to its function, and the files that the function came from."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ...methods import Method, Unavailable
from ...methods.contract import PROVIDED
from ...methods.registry import find_method
from ..errors import InputError, unknown


def load_method(reference: str, base: Path, module: str = "") -> Method:
    """Load a built-in name, `file.py:function` or `module:function`, looking in `base`."""
    if ":" not in reference:
        return find_method(reference, module)[0]
    place, _, name = reference.rpartition(":")
    members = vars(_import_from(place, base))
    if name not in members:
        declared = [key for key, value in members.items() if isinstance(value, Method)]
        raise InputError(unknown("function", name, declared))
    if not isinstance(members[name], Method):
        raise InputError(f'{name} needs a decorator such as @method(output="embedding")')
    found: Method = members[name]
    return found


def _import_from(place: str, base: Path) -> ModuleType:
    if not place.endswith(".py"):
        sys.path.insert(0, str(base))
        return importlib.import_module(place)
    path = (base / Path(place).expanduser()).resolve()
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    # Under its own name and with its folder on the path, as when it is run as a script, so that it
    # can import its neighbours and send its functions to other processes.
    sys.path.insert(0, str(path.parent))
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def import_needs(method: Method) -> None:
    for module in method.needs:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            advice = f"; install it with: {method.install}" if method.install else ""
            raise Unavailable(f"needs the Python package {error.name}{advice}") from None


def package_of(reference: str) -> str:
    """Of `package.module:function`, and of no other kind of name."""
    place = reference.rpartition(":")[0]
    return "" if place.endswith(".py") else place.partition(".")[0]


def facts_of(method: Method) -> dict[str, Any]:
    """What the harness needs to know of a method, without importing it."""
    parameters = method.parameters.values()
    settings = [
        each
        for each in parameters
        if each.name not in PROVIDED and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    return {
        "outputs": method.outputs,
        "scale": method.scale,
        "control": method.control,
        "implementation": method.implementation,
        "summary": method.summary,
        "citation": method.citation,
        "takes": [name for name in PROVIDED if name in method.parameters],
        "needs_n_clusters": any(
            p.name == "n_clusters" and p.default is p.empty for p in parameters
        ),
        "declared_name": method.name,
        "defaults": {s.name: s.default for s in settings if s.default is not s.empty},
        "required": [s.name for s in settings if s.default is s.empty],
        "open_ended": any(each.kind is each.VAR_KEYWORD for each in parameters),
    }
