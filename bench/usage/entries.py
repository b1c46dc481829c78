"""Reading a journal, which only the harness does."""

import os
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    kind: str
    process: int
    path: str
    detail: str


def read_journal(file: Path) -> list[Entry]:
    fields = os.fsdecode(file.read_bytes()).split("\0")
    rows = zip(*[iter(fields)] * len(Entry._fields), strict=False)
    return [Entry(kind, int(process), path, detail) for kind, process, path, detail in rows]
