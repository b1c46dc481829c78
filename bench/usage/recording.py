"""From the journal of a step that has just ended to its `Usage`."""

import os
import platform
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from . import journal as kinds
from .journal import ABSENT, FOLDER, LIST, PROBE, READ, stamp_of
from .packages import Package, packages_of
from .places import OURS, PACKAGES, SITES, is_within, place_of, shown
from .record import Search, Usage
from .states import (
    LOCATING_VARIABLES,
    is_script,
    modules_in,
    on_python_path,
    state_of,
    variables_among,
    words_in,
)
from .witness import is_users

# Stands for a state that was not seen in time. No file is ever found in it.
LOST = "lost"
WRITING = {kinds.UPDATE, kinds.APPEND, kinds.REPLACE}
STARTUP_FILE = re.compile(r"/(site|dist)-packages/([^/]+\.pth|__editable__[^/]*\.py)$")
COMPILED_PACKAGE = re.compile(r"/__init__[^/]*\.so$")  # Python asks this of every package
ALWAYS_REPORTED = "R anndata igraph numpy pandas scanpy scikit-learn scipy torch torch-geometric"


@dataclass(frozen=True)
class Recording:
    entries: Sequence[tuple[str, int, str, str]]
    project: str
    scratch: Collection[str]  # the folders of the step's own input and output
    own_python: bool = True
    is_foreign: bool = False  # the code is not ours, and may read variables
    command: Sequence[str] = ()
    method_files: Sequence[str] = ()  # to count among its scripts, though they are installed

    @cached_property
    def usage(self) -> Usage:
        searches = self._searches()
        modules = sorted({module for names in searches.values() for module in names})
        return Usage(
            project=self.project,
            python=platform.python_version() * self.own_python,
            files={self._places[path]: state for path, state in sorted(self._states.items())},
            rewritten=sorted(self._places[path] for path in self._states if self._touched(path)),
            searches={
                place: Search(modules=sorted(names), found=modules_in(folder, names))
                for (place, folder), names in sorted(searches.items())
            },
            on_python_path=Search(modules=modules, found=on_python_path(modules, self.project)),
            programs=dict(sorted(self._programs())),
            scripts=[self._places[path] for path in self._scripts],
            words=self._words,
            variables=variables_among(self._named, self.project),
            versions={package.name: package.version for package in self._packages},
            unknown=next(iter(self._paths(kinds.UNKNOWN)), ""),
        )

    @property
    def changed_meanwhile(self) -> str | None:
        """A file that someone else changed after the step had read it."""
        lost = (path for path, state in self._states.items() if state == f"{READ} {LOST}")
        return next((shown(self._places[path], self.project) for path in lost), None)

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
        return [path for each, _, path, _ in self.entries if each == kind]

    @cached_property
    def _places(self) -> dict[str, str]:
        paths = {path for kind, _, path, _ in self.entries if kind != kinds.UNKNOWN}
        outside = (path for path in paths if not any(is_within(path, s) for s in self.scratch))
        return {path: place for path in outside if (place := place_of(path))}

    @cached_property
    def _histories(self) -> dict[str, dict[str, str]]:
        """For each path, the detail of the first entry of each kind, in the order of events."""
        searched = {(pid, path) for kind, pid, path, _ in self.entries if kind == kinds.SEARCH}
        histories: dict[str, dict[str, str]] = {}
        for kind, pid, path, detail in self.entries:
            is_for_import = kind == kinds.OPEN_FOLDER and (pid, path) in searched
            if path in self._places and kind != kinds.SEARCH and not is_for_import:
                kind = LIST if kind == kinds.OPEN_FOLDER else kind
                histories.setdefault(path, {}).setdefault(kind, detail)
        return histories

    @cached_property
    def _written(self) -> set[str]:
        return {path for kind, _, path, _ in self.entries if kind in WRITING}

    @cached_property
    def _written_into(self) -> set[str]:
        return {os.path.dirname(path) for path in self._written}

    def _touched(self, path: str) -> bool:
        return path in self._written or path in self._written_into

    @cached_property
    def _states(self) -> dict[str, str]:
        states = {path: state for path in self._histories if (state := self._state(path))}
        used = [path for path, state in states.items() if not state.endswith(ABSENT)]
        folders = {*map(os.path.dirname, used), *self._written_into, *self.scratch, self.project}
        above = {str(up) for folder in folders for up in _up_from(folder)}
        own = {str(up) for p in used if is_users(p) for up in _up_from(p.removesuffix(".py"))}
        return {
            path: state
            for path, state in states.items()
            if not (state == f"{PROBE} {FOLDER}" and path in above)
            and not (state == f"{PROBE} {ABSENT}" and COMPILED_PACKAGE.search(path))
            and not (state.startswith(PROBE) and path in SITES)  # `searches` covers those
            and not (STARTUP_FILE.search(path) and not _leads_to(path, own))
        }

    def _state(self, path: str) -> str | None:
        """None if the step does not depend on it."""
        history = self._histories[path]
        order = list(history)
        before = order[: order.index(kinds.REPLACE)] if kinds.REPLACE in history else order
        if self._is_own_product(path, before):
            # One that it would have used, had it been there, is a cache: others may replace it.
            was_sought = any(self._was_absent(str(up)) for up in _up_from(path))
            is_cache = was_sought and (READ in history or self._was_absent(path))
            return state_of(READ, path) if is_cache and os.path.isfile(path) else None
        for kind, opened in ((READ, READ), (READ, kinds.UPDATE), (LIST, LIST)):
            if opened in history:
                if kind == LIST and self._places[path].startswith(OURS):
                    return None  # the list of our methods
                state = state_of(kind, path)
                is_as_read = self._touched(path) or _stamp(path) == history[opened]
                return state if is_as_read else f"{kind} {LOST}"
        return f"{PROBE} {history[PROBE]}" if PROBE in history and not self._touched(path) else None

    def _is_own_product(self, path: str, before_replacing: list[str]) -> bool:
        if kinds.REPLACE in self._histories[path]:
            return READ not in before_replacing
        # A folder that the step made or renamed holds only what the step put there.
        return not kinds.is_installed(path) and any(
            kinds.REPLACE in self._histories.get(str(up), ()) for up in PurePath(path).parents
        )

    def _was_absent(self, path: str) -> bool:
        return next(iter(self._histories.get(path, {}).items()), None) == (PROBE, ABSENT)

    def _searches(self) -> dict[tuple[str, str], set[str]]:
        """By the folder's place and path."""
        searches: dict[tuple[str, str], set[str]] = {}
        for kind, _, path, module in self.entries:
            place = self._places.get(path, OURS)
            if kind == kinds.SEARCH and module and not place.startswith(OURS):
                key = (PACKAGES, PACKAGES) if path in SITES else (place, path)
                searches.setdefault(key, set()).add(module)
        return {
            (place, path): modules
            for (place, path), modules in searches.items()
            if kinds.REPLACE not in self._histories.get(path, ())
        }

    def _programs(self) -> Iterator[tuple[str, str]]:
        for path in self._paths(kinds.START)[1:]:  # the first is the worker
            name = os.path.basename(path)
            if path in self._states and path not in self.command and shutil.which(name) == path:
                yield name, self._places[path]

    @cached_property
    def _read(self) -> list[str]:
        return sorted(path for path, state in self._states.items() if state.startswith(READ))

    @cached_property
    def _scripts(self) -> list[str]:
        own = (path for path in self._read if is_users(path) or path in self.method_files)
        return [path for path in own if self.is_foreign and is_script(path)]

    @cached_property
    def _words(self) -> list[str]:
        text = " ".join([LOCATING_VARIABLES, *self.command]).replace(self.project, "")
        return sorted(set(re.findall(r"[A-Za-z_]\w*", text))) if self.is_foreign else []

    @cached_property
    def _named(self) -> set[str]:
        return words_in(self._scripts) | set(self._words)

    @cached_property
    def _packages(self) -> list[Package]:
        return sorted(packages_of(p for p in self._read if not self._places[p].startswith(OURS)))


def _up_from(path: str) -> list[PurePath]:
    return [PurePath(path), *PurePath(path).parents]


def _stamp(path: str) -> str | None:
    with suppress(OSError):
        return stamp_of(os.stat(path))
    return None


def _leads_to(startup_file: str, folders: set[str]) -> bool:
    """Python reads the files of every editable install as it starts, used or not."""
    with suppress(OSError):
        text = Path(startup_file).read_text(errors="replace")
        return not (folders - {"/"}).isdisjoint(re.split(r"[\n'\"]", text))
    return False
