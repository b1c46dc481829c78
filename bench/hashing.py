"""Short, stable names for specifications, files and source code."""

from __future__ import annotations

import hashlib
import json
from functools import cache
from pathlib import Path

PACKAGE_ROOT = Path(__file__).resolve().parent.parent


def digest(*parts: object) -> str:
    """Hash JSON-like values. A `Path` stands for the file's contents, so files may move."""
    text = json.dumps(parts, sort_keys=True, default=file_digest)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def derive_seed(*axes: object) -> int:
    # 31 bits, the most that R's set.seed takes.
    return int(digest(*axes), 16) % (2**31 - 1)


def file_stamp(path: Path) -> tuple[int, int]:
    """A cheap sign of whether a file has been touched."""
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns


def file_digest(path: Path) -> str:
    return _contents_digest(path, file_stamp(path))


@cache
def _contents_digest(path: Path, stamp: tuple[int, int]) -> str:
    contents = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            contents.update(block)
    return contents.hexdigest()[:16]


@cache
def code_digest(*patterns: str) -> str:
    """Hash TissueBench's own files that match these patterns, such as "methods/**/*.py"."""
    return digest([sorted(PACKAGE_ROOT.glob(pattern)) for pattern in patterns])
