"""From a method's name to its function, and the files that the function came from."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from ...methods import Method, Unavailable
from ...methods.contract import PROVIDED
from ...methods.registry import find_method
from ..errors import InputError, unknown
from ..hashing import file_digest

PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def load_method(reference: str, base: Path) -> Method:
    """Load a built-in name, `file.py:function` or `module:function`, looking in `base`."""
    if ":" not in reference:
        return find_method(reference)[0]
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


def user_sources(reference: str, base: Path) -> dict[str, str]:
    """Digests of the user's own loaded code, by path relative to `base`. Not libraries."""
    if ":" not in reference:
        return {}
    place = reference.rpartition(":")[0]
    is_file = place.endswith(".py")
    package = None if is_file else place.partition(".")[0]
    files = {(base / Path(place).expanduser()).resolve()} if is_file else set()
    home = next(iter(files)).parent if is_file else base.resolve()
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        top = name.partition(".")[0]
        if not isinstance(file, str) or top in ("tissuebench", "__main__", "__mp_main__"):
            continue
        if top == package or _is_users(Path(file), home):
            files.add(Path(file).resolve())
    return {os.path.relpath(f, base): file_digest(f) for f in sorted(files) if f.is_file()}


def _is_users(file: Path, home: Path) -> bool:
    if PACKAGE_FOLDERS & set(file.parts) or file.is_relative_to(sysconfig.get_path("stdlib")):
        return False
    # Libraries generate modules in temporary and hidden folders.
    scratch = Path(tempfile.gettempdir())
    if file.is_relative_to(home) and not scratch.is_relative_to(home):
        file = file.relative_to(home)
    elif file.parent == home:
        return True
    return not file.is_relative_to(scratch) and not any(part[0] == "." for part in file.parts)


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
