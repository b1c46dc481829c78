"""Turns the footprint of a step that has just ended into its `Usage`."""

import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from . import survey
from .footprint import LOST, Footprint
from .journal import LOOK, READ, SEARCH, START, UNKNOWN, UNTRACED, VARIABLE
from .modules import modules_in, on_python_path
from .packages import Package, packages_of
from .places import OURS, PACKAGES, SITES, shown
from .record import ModuleSearch, Usage
from .states import is_script, stamp_if_slow
from .variables import (
    LOCATING_VARIABLES,
    MACHINE_VARIABLES,
    WORD,
    prefix_of,
    variables_among,
    words_in,
)
from .witness import is_users

ALWAYS_REPORTED = "R anndata igraph numpy pandas scanpy scikit-learn scipy torch torch-geometric"


@dataclass(frozen=True)
class Recording:
    """What a step used, as the machine stands just after it."""

    footprint: Footprint
    own_python: bool = True
    is_foreign: bool = False  # the code is not ours, and may read variables
    arguments: Sequence[str] = ()  # its command and settings, which may name variables
    method_files: Sequence[str] = ()  # to count among its scripts, though they are installed
    started_at: float = 0

    @cached_property
    def usage(self) -> Usage:
        places = self.footprint.places
        project = self.footprint.project
        searches = self._searches()
        modules = sorted({module for names in searches.values() for module in names})
        # A stamp vouches for the file as it is now, which a lost one was not when it was read.
        intact = [path for path in self._read if self.footprint.states[path].found != LOST]
        stamps = {places[path]: stamp_if_slow(path) for path in intact}
        return Usage(
            project=project,
            python=platform.python_version() if self.own_python else "",
            files={places[path]: state for path, state in self.footprint.states.items()},
            stamps={place: stamp for place, stamp in stamps.items() if stamp},
            written=[places[path] for path in self.footprint.left_behind],
            searches={
                place: ModuleSearch(modules=sorted(names), found=modules_in(folder, names))
                for (place, folder), names in sorted(searches.items())
            },
            on_python_path=ModuleSearch(modules=modules, found=on_python_path(modules, project)),
            programs=dict(sorted(self._programs())),
            scripts=[places[path] for path in self._scripts],
            words=sorted(self._argument_words | self._variables_asked_for),
            prefixes=self._prefixes,
            variables=variables_among(
                self._named | self._variables_asked_for, self._prefixes, project
            ),
            versions={package.name: package.version for package in self._packages},
            project_digest=self._project_digest(),
            libraries=self._libraries(),
            unknown=min(self._texts(UNKNOWN), default=""),
        )

    @property
    def changed_meanwhile(self) -> str | None:
        """The name of a file that someone else changed after the step had read it."""
        for place, state in self.usage.files.items():
            if state == (READ, LOST):
                return shown(place, self.usage.project)
        return None

    @property
    def main_versions(self) -> dict[str, str]:
        """The versions that a paper would name: of the usual packages, and the method's own."""
        usual = ALWAYS_REPORTED.split()
        return {
            package.name: package.version
            for package in self._packages
            if package.name in usual or package.imported_as in self._named
        }

    def _texts(self, kind: str) -> list[str]:
        """Return the paths of the entries of one kind, or the texts that stand in their place."""
        return [entry.path for entry in self.footprint.entries if entry.kind == kind]

    @cached_property
    def _is_untraced(self) -> bool:
        return bool(self._texts(UNTRACED))

    def _project_digest(self) -> str:
        if not self._is_untraced:
            return ""
        found = survey.project_digest(self.footprint.project)
        changed_at, _ = survey.newest_file(self.footprint.project)
        return LOST if changed_at > self.started_at else found

    def _libraries(self) -> dict[str, str]:
        if not self._is_untraced:
            return {}
        folders = survey.libraries_of(self.footprint.states, self.footprint.project)
        places = {PACKAGES if folder in SITES else folder for folder in folders}
        return {place: survey.library_digest(place) for place in sorted(places)}

    def _searches(self) -> dict[tuple[str, str], set[str]]:
        """Return the modules sought in each folder, by the folder's place and path."""
        searches: dict[tuple[str, str], set[str]] = {}
        for kind, _, path, module in self.footprint.entries:
            place = self.footprint.places.get(path, OURS)
            if kind == SEARCH and module and not place.startswith(OURS):
                key = (PACKAGES, PACKAGES) if path in SITES else (place, path)
                searches.setdefault(key, set()).add(module)
        return {
            (place, folder): modules
            for (place, folder), modules in searches.items()
            if not self.footprint.was_made(folder)
        }

    def _programs(self) -> Iterator[tuple[str, str]]:
        """Yield the name and place of each program that was found through the PATH."""
        started = self._texts(START)[1:]  # the first is the worker
        presumed = self._texts(LOOK) if self._is_untraced else []
        for path in started + presumed:
            name = os.path.basename(path)
            is_by_name = path not in self.arguments and shutil.which(name) == path
            if is_by_name and path in self.footprint.states:
                yield name, self.footprint.places[path]

    @cached_property
    def _read(self) -> list[str]:
        return [path for path, state in self.footprint.states.items() if state.use == READ]

    @cached_property
    def _scripts(self) -> list[str]:
        if not self.is_foreign:
            return []
        own = {path for path in self._read if is_users(path) or path in self.method_files}
        return sorted(filter(is_script, own.difference(self.footprint.left_behind)))

    @cached_property
    def _argument_words(self) -> set[str]:
        if not self.is_foreign:
            return set()
        text = " ".join([LOCATING_VARIABLES, *self.arguments]).replace(self.footprint.project, "")
        return set(WORD.findall(text))

    @cached_property
    def _variables_asked_for(self) -> set[str]:
        if not self.is_foreign:
            return set()
        return {name for name in self._texts(VARIABLE) if not MACHINE_VARIABLES.fullmatch(name)}

    @cached_property
    def _prefixes(self) -> list[str]:
        if not self.is_foreign:
            return []
        names = [package.imported_as for package in self._packages]
        names += [name for name, _ in self._programs()]
        return sorted(set(map(prefix_of, names)))

    @cached_property
    def _named(self) -> set[str]:
        """The words of the user's scripts, command and settings."""
        return words_in(self._scripts) | self._argument_words

    @cached_property
    def _packages(self) -> list[Package]:
        places = self.footprint.places
        return sorted(packages_of(path for path in self._read if not places[path].startswith(OURS)))
