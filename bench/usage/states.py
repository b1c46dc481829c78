"""Describes the state of a file or a folder, as far as a method could depend on it."""

import ast
import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..util.files import PARTIAL_PREFIX
from ..util.hashing import digest, file_digest, file_stamp
from .journal import LIST, LOOK, PROBE
from .paths import ABSENT, presence
from .record import FileState
from .witness import OUR_FOLDERS

RESULTS_MARKS = ("study.json", "baseline.json", "records.json.gz")
MAX_SCRIPT_BYTES = 2**20
LARGE_BYTES = 2**26
GLIMPSE_BYTES = 2**19
# Editors, file managers and tools make these beside a user's files.
CLUTTER = re.compile(
    r"__pycache__|tissuebench-results.*|\.(DS_Store|git|idea|vscode|ipynb_checkpoints|\w+_cache)"
    rf"|\.(#|_|nfs|~lock\.).*|\..+\.sw[a-p]|{re.escape(PARTIAL_PREFIX)}.*"
)
LOG = re.compile(r".*\.(log|err)|nohup\.out|slurm-.*\.out|.*\.[oe]\d+|log\.txt")


def state_of(use: str, path: str) -> FileState:
    """Return what this use of the path would find now."""
    if use == PROBE:
        return FileState(use, presence(path))
    try:
        if use == LIST:
            return FileState(use, digest(listing(path)))
        if use == LOOK:
            return FileState(use, glimpse(path))
        return FileState(use, contents_digest(path))
    except OSError:
        return FileState(use, ABSENT)


def stamp_if_slow(path: str) -> str | None:
    """Return a quick sign of a file that is too slow to examine whenever a study is resumed."""
    with suppress(OSError):
        if _is_our_code(path):
            return file_digest(path)
        stamp = file_stamp(path)
        if stamp[0] >= LARGE_BYTES:
            return " ".join(map(str, stamp))
    return None


def listing(folder: str) -> list[str]:
    """Return the names in a folder, but for clutter and our own results."""
    names = [name for name in os.listdir(folder) if not CLUTTER.fullmatch(name)]
    return sorted(name for name in names if not holds_results(f"{folder}/{name}"))


def holds_results(folder: str) -> bool:
    """Say whether a folder is one of results, or a baseline."""
    return any(os.path.exists(f"{folder}/{mark}") for mark in RESULTS_MARKS)


def is_log(path: str) -> bool:
    """Say whether a file is named as the output of a terminal or a cluster's job is."""
    return bool(LOG.fullmatch(os.path.basename(path)))


def is_script(path: str) -> bool:
    """Say whether a file is small and holds text."""
    is_small = os.path.isfile(path) and os.path.getsize(path) <= MAX_SCRIPT_BYTES
    return is_small and os.access(path, os.R_OK) and b"\0" not in Path(path).read_bytes()


def glimpse(path: str) -> str:
    """Return a digest of a file's size and its two ends, which for a small file is all of it."""
    if not os.path.isfile(path):
        return ABSENT
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        ends = file.read(GLIMPSE_BYTES)
        file.seek(max(size - GLIMPSE_BYTES, len(ends)))
        ends += file.read(GLIMPSE_BYTES)
    return digest(size, hashlib.sha256(ends).hexdigest())


def contents_digest(path: str) -> str:
    """Return a digest of a whole file. Our own code counts without its comments."""
    if not os.path.isfile(path):
        return ABSENT
    contents = file_digest(path)
    return _without_comments(path, contents) if _is_our_code(path) else contents


def _is_our_code(path: str) -> bool:
    return path.endswith(".py") and path.startswith(OUR_FOLDERS)


@cache
def _without_comments(path: str, contents: str) -> str:
    try:
        tree = ast.parse(Path(path).read_bytes())
    except SyntaxError:
        return contents
    _remove_docstrings(tree)
    return digest(ast.unparse(tree))


def _remove_docstrings(node: ast.AST) -> None:
    documented = ast.Module, ast.ClassDef, ast.FunctionDef
    if isinstance(node, documented) and ast.get_docstring(node, clean=False) is not None:
        del node.body[0]
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            _remove_docstrings(child)
