"""Finding the built-in methods: every `@method` in a module of `builtin`."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from . import builtin
from .contract import Method


def builtin_methods() -> dict[str, Method]:
    """The built-in methods by name. Their heavy imports wait until they run."""
    found: dict[str, Method] = {}
    for entry in pkgutil.iter_modules(builtin.__path__):
        members = vars(import_module(f"{builtin.__name__}.{entry.name}")).values()
        found.update({member.name: member for member in members if isinstance(member, Method)})
    return dict(sorted(found.items()))
