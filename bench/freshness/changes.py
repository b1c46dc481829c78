"""Compares what a step used with the machine as it is now."""

import os
import platform
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

from ..usage import survey
from ..usage.modules import modules_in, on_python_path
from ..usage.paths import ABSENT
from ..usage.places import PACKAGES, paths_of, place_of, shown
from ..usage.record import FileState, Usage
from ..usage.states import stamp_if_slow, state_of
from ..usage.variables import variables_among, words_in


class ChangeFinder:
    """One look at the machine, in which each file is examined once."""

    def __init__(self, *, check_environment: bool = True) -> None:
        """Variables such as PATH are compared too, unless `check_environment` is false."""
        self._check_environment = check_environment
        self._state_of = cache(state_of)
        self._project_digest = cache(survey.project_digest)
        self._library_digest = cache(survey.library_digest)

    def first(self, usage: Usage, project: str, written_until: Mapping[str, float]) -> str | None:
        """Return what has changed, as in "helper.py changed", or None if nothing has.

        `written_until` has the places that the method's runs wrote, and when the last one ended.
        """
        return next(self._all(usage, project, written_until), None)

    def _all(self, usage: Usage, project: str, written_until: Mapping[str, float]) -> Iterator[str]:
        if usage.python not in ("", platform.python_version()):
            yield "Python changed"
        yield from self._of_files(usage, project, written_until)
        yield from _of_searches(usage, project)
        if usage.project_digest and usage.project_digest != self._project_digest(project):
            newest = shown(survey.newest_file(project)[1], project)
            yield f"the study's folder changed, where the newest file is {newest}"
        for folder, packages in usage.libraries.items():
            if packages != self._library_digest(folder):
                where = "this environment" if folder == PACKAGES else folder
                yield f"the packages in {where} changed"
        if self._check_environment:
            yield from _of_variables(usage, project)

    def _of_files(
        self, usage: Usage, project: str, written_until: Mapping[str, float]
    ) -> Iterator[str]:
        for place, state in usage.files.items():
            for number, path in enumerate(paths_of(place, usage.project, project)):
                if place in usage.stamps and usage.stamps[place] == stamp_if_slow(path):
                    continue
                now = self._state_of(state.use, path)
                if now != state and not _is_untouched_since(path, written_until.get(place)):
                    name = shown(place, usage.project) if number == 0 else path
                    yield f"{name} {_what_happened(place, state, now)}"


def _what_happened(place: str, before: FileState, now: FileState) -> str:
    if before.found == ABSENT:
        return "is new"
    is_of_a_package = not place.startswith("/")
    return "is gone" if now.found == ABSENT and not is_of_a_package else "changed"


def _of_searches(usage: Usage, project: str) -> Iterator[str]:
    """Yield the modules that an import would now find, or no longer find."""
    for place, search in usage.searches.items():
        folders = [place] if place == PACKAGES else paths_of(place, usage.project, project)
        for folder in folders:
            before = Counter(search.found)
            now = Counter(modules_in(folder, search.modules))
            different = (before - now) + (now - before)
            if different:
                yield f"{shown(f'{place}/{min(different)}', usage.project)} changed"


def _of_variables(usage: Usage, project: str) -> Iterator[str]:
    def is_same(then: str, now: str | None) -> bool:
        return now in (then, *map(place_of, paths_of(then, usage.project, project)))

    before = usage.on_python_path.found
    offered = on_python_path(usage.on_python_path.modules, project)
    if len(offered) != len(before) or not all(map(is_same, before, offered)):
        yield "PYTHONPATH changed"
    for name, place in usage.programs.items():
        program = shutil.which(name)
        if not program or not is_same(place, place_of(program)):
            yield f"the PATH leads to another {name}"
    scripts = [paths_of(place, usage.project, project)[0] for place in usage.scripts]
    variables = variables_among(words_in(scripts) | set(usage.words), usage.prefixes, project)
    for name, _ in sorted(variables.items() ^ usage.variables.items()):
        yield f"the variable {name} changed"


def _is_untouched_since(path: str, time: float | None) -> bool:
    return time is not None and os.path.exists(path) and os.stat(path).st_ctime <= time
