"""Whether what a step used is still as it was."""

import platform
import shutil
from collections.abc import Iterator
from functools import cache

from .journal import ABSENT
from .places import PACKAGES, paths_of, place_of, shown
from .record import Usage
from .states import modules_in, on_python_path, state_of, variables_among, words_in


class Changes:
    """One look at the machine: each file is examined once."""

    def __init__(self, *, of_shell: bool = True) -> None:
        """`of_shell`: whether this process has the variables that a run would get."""
        self._of_shell = of_shell
        self._state_of = cache(state_of)

    def first(self, usage: Usage, project: str) -> str | None:
        """What has changed, as in "helper.py changed"."""
        return next(self._all(usage, project), None)

    def _all(self, usage: Usage, project: str) -> Iterator[str]:
        if usage.python not in ("", platform.python_version()):
            yield "Python changed"
        for place, state in usage.files.items():
            for path in paths_of(place, usage.project, project):
                if (now := self._state_of(state.partition(" ")[0], path)) != state:
                    gone = "is gone" if now.endswith(ABSENT) and "<" not in place else "changed"
                    verb = "is new" if state.endswith(ABSENT) else gone
                    yield f"{shown(place, usage.project)} {verb}"
        for place, search in usage.searches.items():
            for folder in [place] if place == PACKAGES else paths_of(place, usage.project, project):
                if other := set(modules_in(folder, search.modules)) ^ set(search.found):
                    yield f"{shown(f'{place}/{min(other)}', usage.project)} changed"
        if self._of_shell:
            yield from self._in_shell(usage, project)

    def _in_shell(self, usage: Usage, project: str) -> Iterator[str]:
        def is_same(then: str, now: str | None) -> bool:
            return now in (then, *map(place_of, paths_of(then, usage.project, project)))

        before = usage.on_python_path.found
        offered = on_python_path(usage.on_python_path.modules, project)
        if len(offered) != len(before) or not all(map(is_same, before, offered)):
            yield "PYTHONPATH changed"
        for name, place in usage.programs.items():
            if not is_same(place, (found := shutil.which(name)) and place_of(found)):
                yield f"the PATH leads to another {name}"
        scripts = (paths_of(place, usage.project, project)[0] for place in usage.scripts)
        variables = variables_among(words_in(scripts) | set(usage.words), project)
        for name, _ in sorted(variables.items() ^ usage.variables.items()):
            yield f"the variable {name} changed"
