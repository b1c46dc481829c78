"""Noting, from inside a Python process, the modules that it looks for and the files that it opens.

That is all that TissueBench's own steps use. For other code `tracer` sees the files, and needs from
here only which folders were listed to find a module: other files may come and go in those.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import FileFinder, SourceFileLoader

from .journal import (
    JOURNAL_VARIABLE,
    LIST,
    REPLACE,
    SEARCH,
    TRACED_VARIABLE,
    Journal,
    absolute,
    is_installed,
    stamp_of,
)

TYPE_CHECKING = False  # importing typing would add to each command's time
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
STARTUP_FOLDER = os.path.join(HERE, "startup")
OUR_FOLDERS = tuple(
    os.path.join(os.path.dirname(os.path.dirname(HERE)), name, "")
    for name in ("bench", "methods", "simulators")
)
IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "pkg_resources")


def is_users(path: str) -> bool:
    return not (is_installed(path) or path.startswith(OUR_FOLDERS))


def start() -> Journal | None:
    """Watch this process, if the harness asked for a journal."""
    if not os.access(os.environ.get(JOURNAL_VARIABLE, ""), os.W_OK):
        return None
    journal = Journal(os.environ[JOURNAL_VARIABLE])
    _watch_imports(journal, is_traced=TRACED_VARIABLE in os.environ)
    _watch_files(journal, is_traced=TRACED_VARIABLE in os.environ)
    return journal


def pass_to_children() -> None:
    folders = [STARTUP_FOLDER, os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def _watch_imports(journal: Journal, *, is_traced: bool) -> None:
    find_spec, get_code = FileFinder.find_spec, SourceFileLoader.get_code

    def searching(finder: Any, name: str, target: Any = None) -> Any:
        folder = absolute(finder.path)
        package, _, module = name.rpartition(".")
        # What lies within a library is known from the files that it gives.
        matters = not package or (package != "tissuebench" and is_users(folder + "/"))
        journal.note(SEARCH, folder, module * matters, os.getpid())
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


def _watch_files(journal: Journal, *, is_traced: bool) -> None:
    def listed(path: str, arguments: Any) -> None:
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if os.path.isdir(path) and not caller.startswith(IMPORT_MACHINERY):
            journal.note(LIST, path, stamp_of(os.stat(path)))

    def opened(path: str, arguments: Any) -> None:
        if path != journal.file and not path.endswith(".pyc") and not os.path.isdir(path):
            journal.opened(path, arguments[2])

    def extension_loaded(path: str, arguments: Any) -> None:
        journal.opened(path, os.O_RDONLY)

    def replaced(path: str, arguments: Any) -> None:
        journal.note(REPLACE, path)

    # By audit event: the position of the path among its arguments, and what to do with it.
    handlers = {"os.listdir": (0, listed), "os.scandir": (0, listed)}
    if not is_traced:
        handlers |= {"open": (0, opened), "os.rename": (1, replaced)}
        handlers["import"] = 1, extension_loaded

    def hear(event: str, arguments: Any) -> None:
        if event in handlers:
            position, handle = handlers[event]
            path = arguments[position]
            if path is None and handle is listed:
                path = os.curdir
            if isinstance(path, (str, bytes, os.PathLike)):
                handle(absolute(os.fsdecode(path)), arguments)

    sys.addaudithook(hear)
