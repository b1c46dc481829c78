"""Resolving a study's `[[methods]]` entries."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ...methods import Method, builtin_methods
from ...methods.contract import PROVIDED
from ..errors import InputError, unknown
from ..execution.child import SETUP_ALLOWANCE_S, Child
from ..execution.machine import slots
from ..hashing import code_digest, digest
from ..validation import first_problem, refuse_unknown
from ..worker.loading import facts_of
from .commands import command_facts
from .specs import MethodSpec
from .sweeps import Variant, expand, take_text

ENTRY_POINT_GROUP = "tissuebench.methods"
ENTRY_KEYS = ["name", "alias", "python", "command", "sweep"]


def plugin_methods() -> dict[str, str]:
    """Installed packages' methods: name to `module:function`."""
    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def resolve_methods(entry: Any, base: Path) -> list[Variant[MethodSpec]]:
    if not isinstance(entry, Mapping):
        entry = {"name": entry}
    entry = dict(entry)
    if callable(entry.get("name")):
        entry["name"] = _reference_to(entry["name"])
    name, alias, python = (take_text(entry, key) for key in ("name", "alias", "python"))
    if name is None:
        raise InputError(f"name is missing; the keys are: {', '.join(entry) or '(none)'}")

    command, reference = entry.pop("command", None), None
    if command is not None:
        if python or name in builtin_methods():
            raise InputError("a command needs a name of its own, and no python")
        facts = command_facts(command, entry.pop("output", None), entry.pop("scale", None))
    else:
        reference, python = _reference_of(name, base), python and _interpreter(python, base)
        facts = _facts(reference, python, base)
    title = alias or (Path(name).name if reference and ".py:" in name else name)
    identity = [
        facts["sources"] or reference,
        reference and reference.rpartition(":")[2],
        [command, _files_among(command or [], base), python, facts["outputs"], facts["scale"]],
        code_digest("methods/**/*.py") if reference else None,
    ]

    variants = []
    for typed, swept in expand(entry):
        settings = _checked(typed, facts, builtin_methods().get(reference or ""))
        files = [] if reference in builtin_methods() else _files_among(settings.values(), base)
        resolved = {
            "name": title,
            "label": title,
            "reference": reference,
            "command": command,
            "python": python,
            "base": str(base),
            "settings": settings,
            "swept": swept,
            "fingerprint": digest(identity, facts["defaults"] | settings, files),
        }
        apart = {} if command else {"name": name, "python": python}
        shown = typed | {key: value for key, value in apart.items() if value}
        variants.append(Variant(MethodSpec.model_validate(facts | resolved), shown))
    return variants


def _reference_to(function: Any) -> str:
    """How a fresh process can find a method that was passed as an object."""
    if isinstance(function, Method) and builtin_methods().get(function.name) is function:
        return function.name
    function = getattr(function, "function", function)
    module = sys.modules.get(function.__module__)
    file, name = getattr(module, "__file__", None), getattr(function, "__name__", "method")
    if not file or function.__module__ == "__main__" or name not in vars(module):
        raise InputError(
            f"each run is a fresh process, which cannot see {name}: save it in a file (in a "
            f'notebook, start its cell with %%writefile mine.py) and pass "mine.py:{name}"'
        )
    return f"{function.__module__ if '.' in function.__module__ else file}:{name}"


def _reference_of(name: str, base: Path) -> str:
    if name in builtin_methods():
        return name
    if name.endswith(".py"):
        raise InputError(f"name the function too, as in {name}:embed")
    if ":" not in name:
        if name not in plugin_methods():
            raise InputError(unknown("method", name, [*builtin_methods(), *plugin_methods()]))
        return plugin_methods()[name]
    place = name.rpartition(":")[0]
    if place.endswith(".py") and not (file := base / Path(place).expanduser()).is_file():
        raise InputError(f"no such file: {file}")
    return name


def _interpreter(python: str, base: Path) -> str:
    path = base / Path(python).expanduser()
    # Links are not followed: a virtual environment's python is a link out of the environment.
    found = shutil.which(path / "bin/python") or shutil.which(path) or shutil.which(python)
    if not found:
        raise InputError(f"python: found no interpreter or environment at {python}")
    return os.path.normpath(Path(found).absolute())


def _facts(reference: str, python: str | None, base: Path) -> dict[str, Any]:
    if reference in builtin_methods():
        return {**facts_of(builtin_methods()[reference]), "sources": {}}
    # Users' code is imported in a child: it may crash, hang, or need another environment.
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        outcome = Child(
            "worker.steps:describe",
            {"reference": reference, "base": str(base)},
            slots(1)[0],
            log,
            python=python,
            cwd=str(base),
            seconds=SETUP_ALLOWANCE_S,
        ).run()
    if outcome.status != "ok":
        raise InputError(f"cannot load {reference}: {outcome.message}")
    return dict(outcome.value)


def _checked(
    typed: dict[str, Any], facts: dict[str, Any], builtin: Method | None
) -> dict[str, Any]:
    if provided := [key for key in typed if key in PROVIDED]:
        raise InputError(f"{provided[0]} is given to a method by the harness, and is not a setting")
    if not facts["open_ended"]:
        refuse_unknown("setting", typed, [*facts["defaults"], *facts["required"], *ENTRY_KEYS])
    if missing := [key for key in facts["required"] if key not in typed]:
        raise InputError(f"the setting {missing[0]} has no default, and is not given")
    if misplaced := [key for key in typed if key in ENTRY_KEYS]:
        raise InputError(f"{misplaced[0]} cannot be swept; write one entry for each")
    try:
        settings: dict[str, Any] = json.loads(json.dumps(typed, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError("settings must be finite numbers, text, true, false or lists") from None
    if builtin:
        for key, value in settings.items():
            adapter = TypeAdapter(
                builtin.parameters[key].annotation, config=ConfigDict(strict=True)
            )
            try:
                settings[key] = adapter.validate_python(value)
            except ValidationError as error:
                raise InputError(first_problem(error, subject=key)) from None
    return settings


def _files_among(values: Any, base: Path) -> list[Path]:
    """The scripts, weights and the like that a method is pointed at."""
    return [base / v for v in values if isinstance(v, str) and os.path.isfile(base / v)]  # noqa: PTH113


def resolve_single(
    method: Any, settings: Mapping[str, Any], python: str | None = None
) -> MethodSpec:
    """One method outside a study, with paths relative to the working directory."""
    if reserved := [key for key in settings if key in ENTRY_KEYS]:
        raise InputError(f"{reserved[0]} is a key of a study, and not a setting of a method")
    return resolve_methods({**settings, "name": method, "python": python}, Path.cwd())[0].spec
