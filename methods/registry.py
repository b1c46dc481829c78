"""Finds methods by name: every `@method` in a module of `builtin` or `authors`."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

from . import authors, builtin
from .contract import Method

ADAPTER_SUFFIX = "-authors"


def builtin_methods() -> dict[str, Method]:
    """Return our own methods by name. Their heavy imports wait until they run."""
    return _methods_in(builtin)


def shipped_methods() -> dict[str, Method]:
    """Return our own methods, and the adapters for the authors' packages."""
    return {**_methods_in(builtin), **_methods_in(authors)}


def find_method(name: str, module_name: str = "") -> tuple[Method, ModuleType]:
    """Return a shipped method and its module, trying `module_name` or its namesake first."""
    package = authors if name.endswith(ADAPTER_SUFFIX) else builtin
    for module in _modules(package, first=module_name or name):
        declared = _declared(module)
        if name in declared:
            return declared[name], module
    raise KeyError(name)


def _methods_in(package: ModuleType) -> dict[str, Method]:
    found = {name: each for module in _modules(package) for name, each in _declared(module).items()}
    return dict(sorted(found.items()))


def _modules(package: ModuleType, first: str = "") -> Iterator[ModuleType]:
    for stem in sorted(
        _stems(package), key=lambda stem: not first.replace("-", "_").startswith(stem)
    ):
        yield import_module(f"{package.__name__}.{stem}")


@cache
def _stems(package: ModuleType) -> list[str]:
    return [entry.name for entry in pkgutil.iter_modules(package.__path__)]


def _declared(module: ModuleType) -> dict[str, Method]:
    return {member.name: member for member in vars(module).values() if isinstance(member, Method)}
