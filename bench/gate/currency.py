"""Whether a results folder is of the code as it is now. The gate would pass old code otherwise."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..hashing import file_digest
from ..results.records import RunRecord
from ..results.tables import Results
from ..study.specs import Run
from ..usage.changes import Changes
from ..usage.places import is_within, paths_of
from ..usage.record import Usage


def outdated_methods(results: Results) -> dict[str, str]:
    """By label, what has changed since a method's runs were made."""
    folder, manifest = results.folder, results.manifest
    changes = Changes(of_shell=False)  # `run` may have been given variables that `check` is not

    @cache
    def changed(used: str, base: str) -> str | None:
        if (usage := folder.usage(used)) is None:
            return "the record of what they used is lost"
        moved = os.path.normpath(
            folder.path / os.path.relpath(base, manifest.folder or folder.path)
        )
        places = (place for place in (moved, base, str(Path.cwd())) if _holds_project(place, usage))
        return changes.first(usage, next(places, base))

    def reasons(run: Run, record: RunRecord) -> Iterator[str | None]:
        yield results.outdated.get(run.id)
        if not record.used:
            yield _changed_source(run, record)
            return
        making, scores = folder.making(run), folder.scores(run)
        for used in [
            record.used,
            *([making.used] if making else []),
            *(scores.used if scores else []),
        ]:
            yield changed(used, run.method.base)

    found: dict[str, str] = {}
    for run in manifest.plan.runs:
        record = folder.record(run)
        if record and (reason := next(filter(None, reasons(run, record)), None)):
            found.setdefault(run.method.label, reason)
    return found


def _holds_project(folder: str, usage: Usage) -> bool:
    own = (place for place in usage.scripts if is_within(place, usage.project))
    return any(Path(paths_of(place, usage.project, folder)[0]).exists() for place in own)


def _changed_source(run: Run, record: RunRecord) -> str | None:
    """Format 1 knows only the user's files, and not where their project may have moved to."""
    for name, digest in (run.method.sources | record.sources).items():
        file = Path(run.method.base, name)
        if file.is_file() and file_digest(file) != digest:
            return f"{name} changed"
    return None
