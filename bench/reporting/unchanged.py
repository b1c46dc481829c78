"""Tells whether a folder's report would come out as it already is, so that a rerun can keep it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..records.results import Manifest
from ..scoring.registry import is_our_task
from ..util.files import write_text
from ..util.hashing import PACKAGE_ROOT, digest, file_stamp

NOTE = "used/report.txt"
INPUTS = ("runs/*/*", "datasets/*/*", "datasets/*/*/*", "used/dataset-*")
OUTPUTS = ("report.html", "figures/*")


class ReportSources:
    """The state of all that a report is made from. Take it before the records are read."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        # A user's task draws with code that we do not follow.
        self._is_all_known = all(is_our_task(run.dataset.task) for run in manifest.plan.runs)
        code = [file for file in (PACKAGE_ROOT / "bench").rglob("*.*") if file.suffix != ".pyc"]
        study = manifest.model_dump_json(exclude={"plan": {"created"}})
        self._state = digest(study, _stamps(code), _stamps(self._files(INPUTS)))

    def note_report(self) -> None:
        """Store that the present report was made from these sources."""
        write_text(self._folder / NOTE, self._with_report())

    def match_report(self) -> bool:
        """Say whether the report was made from these sources, and is untouched since."""
        note = self._folder / NOTE
        is_noted = note.is_file() and note.read_bytes() == self._with_report().encode()
        return self._is_all_known and is_noted

    def _with_report(self) -> str:
        return digest(self._state, _stamps(self._files(OUTPUTS)))

    def _files(self, patterns: Iterable[str]) -> list[Path]:
        return [file for pattern in patterns for file in self._folder.glob(pattern)]


def _stamps(files: Iterable[Path]) -> dict[str, tuple[int, ...]]:
    stamps: dict[str, tuple[int, ...]] = {}
    for file in files:
        with suppress(FileNotFoundError):  # another harness may be at work in the folder
            stamps[str(file)] = file_stamp(file)
    return stamps
