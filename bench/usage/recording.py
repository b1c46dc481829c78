"""From the footprint of a step that has just ended to its `Usage`."""

import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .footprint import LOST, Footprint
from .journal import READ, SEARCH, START, UNKNOWN
from .packages import Package, packages_of
from .places import OURS, PACKAGES, SITES, shown
from .record import Search, Usage
from .states import (
    LOCATING_VARIABLES,
    is_script,
    modules_in,
    on_python_path,
    stamp_if_large,
    variables_among,
    words_in,
)
from .witness import is_users

ALWAYS_REPORTED = "R anndata igraph numpy pandas scanpy scikit-learn scipy torch torch-geometric"


@dataclass(frozen=True)
class Recording:
    footprint: Footprint
    own_python: bool = True
    is_foreign: bool = False  # the code is not ours, and may read variables
    arguments: Sequence[str] = ()  # its command and settings, which may name variables
    method_files: Sequence[str] = ()  # to count among its scripts, though they are installed

    @cached_property
    def usage(self) -> Usage:
        places, project = self.footprint.places, self.footprint.project
        searches = self._searches()
        modules = sorted({module for names in searches.values() for module in names})
        return Usage(
            project=project,
            python=platform.python_version() * self.own_python,
            files={places[path]: state for path, state in self.footprint.states.items()},
            stamps={places[path]: stamp for path in self._read if (stamp := stamp_if_large(path))},
            written=[places[path] for path in self.footprint.left_behind],
            searches={
                place: Search(modules=sorted(names), found=modules_in(folder, names))
                for (place, folder), names in sorted(searches.items())
            },
            on_python_path=Search(modules=modules, found=on_python_path(modules, project)),
            programs=dict(sorted(self._programs())),
            scripts=[places[path] for path in self._scripts],
            words=self._words,
            variables=variables_among(self._named, project),
            versions={package.name: package.version for package in self._packages},
            unknown=next(iter(self._paths(UNKNOWN)), ""),
        )

    @property
    def changed_meanwhile(self) -> str | None:
        """A file that someone else changed after the step had read it."""
        lost = (place for place, state in self.usage.files.items() if state == (READ, LOST))
        return next((shown(place, self.usage.project) for place in lost), None)

    @property
    def main_versions(self) -> dict[str, str]:
        """Of the packages that a paper would name: the usual ones, and the method's own."""
        usual = ALWAYS_REPORTED.split()
        return {
            package.name: package.version
            for package in self._packages
            if package.name in usual or package.imported_as in self._named
        }

    def _paths(self, kind: str) -> list[str]:
        return [entry.path for entry in self.footprint.entries if entry.kind == kind]

    def _searches(self) -> dict[tuple[str, str], set[str]]:
        """By the folder's place and path."""
        searches: dict[tuple[str, str], set[str]] = {}
        for kind, _, path, module in self.footprint.entries:
            place = self.footprint.places.get(path, OURS)
            if kind == SEARCH and module and not place.startswith(OURS):
                key = (PACKAGES, PACKAGES) if path in SITES else (place, path)
                searches.setdefault(key, set()).add(module)
        return {
            key: names for key, names in searches.items() if not self.footprint.was_made(key[1])
        }

    def _programs(self) -> Iterator[tuple[str, str]]:
        for path in self._paths(START)[1:]:  # the first is the worker
            name = os.path.basename(path)
            is_by_name = path not in self.arguments and shutil.which(name) == path
            if is_by_name and path in self.footprint.states:
                yield name, self.footprint.places[path]

    @cached_property
    def _read(self) -> list[str]:
        return [path for path, state in self.footprint.states.items() if state.use == READ]

    @cached_property
    def _scripts(self) -> list[str]:
        own = {path for path in self._read if is_users(path) or path in self.method_files}
        inputs = sorted(own.difference(self.footprint.left_behind))
        return [path for path in inputs if self.is_foreign and is_script(path)]

    @cached_property
    def _words(self) -> list[str]:
        text = " ".join([LOCATING_VARIABLES, *self.arguments]).replace(self.footprint.project, "")
        return sorted(set(re.findall(r"[A-Za-z_]\w*", text))) if self.is_foreign else []

    @cached_property
    def _named(self) -> set[str]:
        return words_in(self._scripts) | set(self._words)

    @cached_property
    def _packages(self) -> list[Package]:
        places = self.footprint.places
        return sorted(packages_of(path for path in self._read if not places[path].startswith(OURS)))
