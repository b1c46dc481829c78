"""Which boards and methods differ in one swept setting and in nothing else."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ...records.plan import DatasetSpec, MethodSpec
from ...study.sweeps import as_text, with_settings

Item = TypeVar("Item")
Spec = DatasetSpec | MethodSpec


def settings_of(spec: Spec) -> dict[str, Any]:
    """Corruption steps that are not in use are absent, unless they were swept."""
    if isinstance(spec, DatasetSpec):
        return spec.settings | spec.corruption | spec.swept
    return spec.defaults | spec.settings


def differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({as_text(each.get(key)) for each in settings}) > 1]


def along(
    keys: Sequence[str], items: Iterable[Item], spec_of: Callable[[Item], Spec]
) -> dict[str, list[Item]]:
    """Groups of items that differ only in `keys`, under titles that tell the groups apart."""
    groups: dict[str, dict[str, list[Item]]] = {}
    rests: dict[str, dict[str, Any]] = {}
    for item in items:
        spec = spec_of(item)
        rest = settings_of(spec)
        if all(key in rest for key in keys):
            rest = {key: value for key, value in rest.items() if key not in keys}
            rest |= _source_of(spec)
            identity = as_text(dict(sorted(rest.items())))
            rests[identity] = rest
            groups.setdefault(spec.name, {}).setdefault(identity, []).append(item)
    titled = {}
    for name, namesakes in groups.items():
        every = [rests[identity] for identity in namesakes]
        tasks_differ = "task" in differing(every)
        for identity, group in namesakes.items():
            # Each task has settings of its own, so its name alone tells it from another.
            rivals = [rest for rest in every if rest.get("task") == rests[identity].get("task")]
            shown = differing(rivals) + ["task"] * tasks_differ
            if len({spec_of(item).label for item in group}) > 1:
                titled[with_settings(name, {key: rests[identity].get(key) for key in shown})] = (
                    group
                )
    return titled


def _source_of(spec: Spec) -> dict[str, Any]:
    """What else can set namesakes apart."""
    if isinstance(spec, DatasetSpec):
        return {"task": spec.task, "simulator": spec.simulator, "path": spec.path}
    return {"name": spec.reference, "command": spec.command, "python": spec.python}
