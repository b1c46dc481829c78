"""Finds each record in a results folder, and lets processes take turns to write there."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ..errors import Cancelled, InputError
from ..records.plan import Run
from ..records.results import FORMAT, DatasetBuild, DatasetRecord, Manifest, RunRecord, Scores
from ..records.storage import Record, read_record, write_record
from ..usage.record import Usage
from ..util.files import PARTIAL_PREFIX, atomic
from ..util.hashing import digest

MANIFEST = "study.json"
SHARED_RECORDS = "records.json.gz"
TABLES = ("runs", "metrics", "stages")
OPTIONAL_TABLES = ("slides", "tuning")
REPORT = "report.html"
TABLE_FILES = tuple(f"{name}.csv" for name in (*TABLES, *OPTIONAL_TABLES))
DERIVED_FILES = (*TABLE_FILES, REPORT)


class _FormatStamp(BaseModel):
    """The one field that the manifest of every format has."""

    tissuebench_format: int


@dataclass(frozen=True)
class ResultsFolder:
    """A folder of results. Its readers return None for a record that is missing or damaged."""

    path: Path
    _usages: dict[str, Usage] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """Open an existing results folder."""
        path = Path(path).expanduser().absolute()
        if not path.exists():
            raise InputError(f"no such folder: {path}")
        return cls(path).require_known_format()

    @classmethod
    def for_writing(cls, path: Path | str) -> Self:
        """Take a results folder, or a place that is free to become one. Nothing is created yet."""
        path = Path(path).expanduser().absolute()
        if path.is_file():
            raise InputError(f"{path} is a file; results need a folder")
        names = [entry.name for entry in path.iterdir()] if path.is_dir() else []
        if SHARED_RECORDS in names:
            raise InputError(f"{path} already holds results, as a shared copy; choose a new folder")
        if MANIFEST in names:
            return cls.open(path)
        if any(not name.startswith((PARTIAL_PREFIX, ".DS_Store", ".gitkeep")) for name in names):
            raise InputError(f"{path} holds files that are not TissueBench results; choose another")
        return cls(path)

    def require_known_format(self) -> Self:
        stamp = self.read(self.path / MANIFEST, _FormatStamp)
        if stamp is None:
            raise InputError(f"{self.path} is not a TissueBench results folder")
        if stamp.tissuebench_format > FORMAT:
            raise InputError(f"{self.path} was written by a newer TissueBench; upgrade to read it")
        return self

    def read(self, file: Path, model: type[Record]) -> Record | None:
        return read_record(file, model)

    def manifest(self) -> Manifest:
        manifest = self.read(self.path / MANIFEST, Manifest)
        if manifest is None:
            raise InputError(f"{self.path / MANIFEST} is damaged; run the study again to mend it")
        return manifest

    def begin(self, manifest: Manifest, *, keep_report: bool = False) -> None:
        """Make this the folder's study. Tables of the previous one go; its records stay."""
        if not (self.path / MANIFEST).exists():
            write_record(self.path / MANIFEST, manifest)  # first, since it marks the folder as ours
        with self.lock("tables"):
            for name in TABLE_FILES if keep_report else DERIVED_FILES:
                (self.path / name).unlink(missing_ok=True)
            write_record(self.path / MANIFEST, manifest)

    def run(self, run: Run) -> Path:
        return self.path / "runs" / (run.stored_as or run.id)

    def dataset(self, run: Run) -> Path:
        return self.path / "datasets" / run.dataset_id

    def record(self, run: Run) -> RunRecord | None:
        return self.read(self.run(run) / "record.json", RunRecord)

    def scores(self, run: Run) -> Scores | None:
        return self.read(self.run(run) / "scores.json", Scores)

    def dataset_record(self, run: Run) -> DatasetRecord | None:
        return self.read(self.dataset(run) / "dataset.json", DatasetRecord)

    def dataset_build_file(self, run: Run) -> Path:
        return self.path / "used" / f"dataset-{run.dataset_id}.json"

    def dataset_build(self, run: Run) -> DatasetBuild | None:
        return self.read(self.dataset_build_file(run), DatasetBuild)

    def usage_file(self, name: str) -> Path:
        return self.path / "used" / f"{name}.json.gz"

    def usage(self, name: str) -> Usage | None:
        if name not in self._usages:
            try:
                text = gzip.decompress(self.usage_file(name).read_bytes())
                self._usages[name] = Usage.model_validate(json.loads(text))
            except (OSError, EOFError, ValueError, zlib.error):
                return None
        return self._usages[name]

    def store_usage(self, usage: Usage) -> str:
        """Store a usage and return its name, a digest: most runs of a method use the same files."""
        text = json.dumps(usage.model_dump())  # unlike pydantic's, it takes any file's name
        name = digest(text)
        if self.usage(name) is None:
            with atomic(self.usage_file(name)) as partial:
                partial.write_bytes(gzip.compress(text.encode(), mtime=0))
        return name

    @contextmanager
    def lock(self, name: str, cancel: Event | None = None) -> Iterator[None]:
        """Exclude other threads and processes. The system frees the lock of one that dies."""
        lock = FileLock(self.path / "locks" / name)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                if cancel and cancel.is_set():
                    raise Cancelled from None
        try:
            yield
        finally:
            lock.release()
