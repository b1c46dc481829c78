"""Noting, from inside a Python process, the modules, files and variables that it asks for.

That is all that TissueBench's own steps use. For other code `tracer` sees the files, and needs from
here only which folders were listed to find a module: other files may come and go in those.

A wrapper that replaces PYTHONPATH, or starts Python with -I, leaves this module out. Any new file
in a folder that it imports from then repeats its runs, so a wrapper should add to the variable.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from importlib.machinery import FileFinder, SourceFileLoader

from .journal import (
    JOURNAL_VARIABLE,
    LIST,
    SEARCH,
    TRACED_VARIABLE,
    UNKNOWN,
    VARIABLE,
    Journal,
)
from .paths import absolute, is_installed, stamp_at

TYPE_CHECKING = False  # importing typing would add to each command's time
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
STARTUP_FOLDER = os.path.join(HERE, "startup")
OUR_FOLDERS = tuple(
    os.path.join(os.path.dirname(os.path.dirname(HERE)), name, "")
    for name in ("bench", "methods", "simulators")
)
IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "pkg_resources")
TALKS_TO_A_SERVER = "it talks to a server"


def is_users(path: str) -> bool:
    """Say whether a file belongs neither to an installed package nor to TissueBench."""
    return not (is_installed(path) or path.startswith(OUR_FOLDERS))


def start() -> Journal | None:
    """Watch this process, if the harness asked for a journal."""
    if not os.access(os.environ.get(JOURNAL_VARIABLE, ""), os.W_OK):
        return None
    journal = Journal(os.environ[JOURNAL_VARIABLE])
    is_traced = TRACED_VARIABLE in os.environ
    _watch_imports(journal, is_traced=is_traced)
    sys.addaudithook(_AuditListener(journal, is_traced=is_traced).hear)
    if journal.is_of_users_code:
        _watch_variables(journal)
    return journal


def pass_to_children() -> None:
    """Make every Python that this process starts watch itself too."""
    folders = [STARTUP_FOLDER, os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def _watch_imports(journal: Journal, *, is_traced: bool) -> None:
    find_spec = FileFinder.find_spec
    get_code = SourceFileLoader.get_code

    def searching(finder: Any, name: str, target: Any = None) -> Any:
        folder = absolute(finder.path)
        package, _, module = name.rpartition(".")
        # What lies within a library is known from the files that it gives.
        matters = not package or (package != "tissuebench" and is_users(folder + "/"))
        journal.note(SEARCH, folder, module if matters else "", os.getpid())
        return find_spec(finder, name, target)

    def loading(loader: Any, name: str) -> Any:
        path = absolute(loader.path)
        if not is_traced:
            journal.opened(path, os.O_RDONLY)
        if is_users(path):
            # Python trusts bytecode over a source file of the same size changed in the same second.
            return loader.source_to_code(loader.get_data(loader.path), loader.path)
        return get_code(loader, name)

    FileFinder.find_spec = searching  # type: ignore[method-assign,assignment]
    SourceFileLoader.get_code = loading  # type: ignore[method-assign,assignment]


def _watch_variables(journal: Journal) -> None:
    """Note each variable that is asked for by name. A copy of them all asks for none."""
    environment: Any = type(os.environ)
    get_value = environment.__getitem__
    get_names = environment.__iter__
    listed: dict[Any, Any] = {}

    def listing(variables: Any) -> Iterator[Any]:
        for name in get_names(variables):
            # This very string is kept, so that `is` tells iteration from a lookup by name.
            listed[name] = name
            yield name

    def asking(variables: Any, name: Any) -> Any:
        if isinstance(name, str) and listed.get(name) is not name and "\0" not in name:
            journal.note(VARIABLE, name)
        return get_value(variables, name)

    environment.__getitem__ = asking
    environment.__iter__ = listing


class _AuditListener:
    """Turns Python's audit events into entries of the journal."""

    def __init__(self, journal: Journal, *, is_traced: bool) -> None:
        self._journal = journal
        self._busy_threads: set[int] = set()
        self._has_own_server = False
        self._handlers = {"os.listdir": self._listed, "os.scandir": self._listed}
        if not is_traced:
            self._handlers["open"] = self._opened
            self._handlers["import"] = self._imported
            self._handlers["os.rename"] = self._renamed
        if journal.is_of_users_code and not is_traced:
            self._handlers["os.mkdir"] = self._made_folder
            self._handlers["socket.bind"] = self._bound
            self._handlers["socket.connect"] = self._connected

    def hear(self, event: str, arguments: Any) -> None:
        # The journal opens files too, and those are not the step's.
        if event in self._handlers and get_ident() not in self._busy_threads:
            self._busy_threads.add(get_ident())
            try:
                self._handlers[event](arguments)
            finally:
                self._busy_threads.discard(get_ident())

    def _listed(self, arguments: Any) -> None:
        path = _path_of(os.curdir if arguments[0] is None else arguments[0])
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if os.path.isdir(path) and not caller.startswith(IMPORT_MACHINERY):
            self._journal.note(LIST, path, stamp_at(path))

    def _opened(self, arguments: Any) -> None:
        path = _path_of(arguments[0])
        is_bookkeeping = path == self._journal.file or path.endswith(".pyc")
        if path and not is_bookkeeping and not os.path.isdir(path):
            self._journal.opened(path, arguments[2])

    def _imported(self, arguments: Any) -> None:
        compiled_module = _path_of(arguments[1])
        if compiled_module:
            self._journal.opened(compiled_module, os.O_RDONLY)

    def _renamed(self, arguments: Any) -> None:
        target = _path_of(arguments[1])
        if target:
            self._journal.replaced(target, by_renaming=True)

    def _made_folder(self, arguments: Any) -> None:
        path = _path_of(arguments[0])
        if path:
            self._journal.made(path)

    def _bound(self, arguments: Any) -> None:
        self._has_own_server = True

    def _connected(self, arguments: Any) -> None:
        address = arguments[1]
        if isinstance(address, tuple):
            is_local = str(address[0]).startswith(("127.", "::1", "localhost"))
            if not (is_local and self._has_own_server):
                self._journal.note(UNKNOWN, TALKS_TO_A_SERVER)


def _path_of(argument: Any) -> str:
    """Return an argument as an absolute path, or an empty text if it is none, as a descriptor."""
    if isinstance(argument, (str, bytes, os.PathLike)):
        return absolute(os.fsdecode(argument))
    return ""
