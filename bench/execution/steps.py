"""Starts each step of a run in a child process, and records what it used."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any

from ..freshness.check import edited_since_planning
from ..process.child import Child, StepOutcome
from ..process.isolated import KEPT_FILES, WatchedStep, new_journal, run_isolated, users_ledger
from ..process.machine import Slot
from ..process.templates import Templates
from ..process.working_folder import WorkingFolder
from ..records.plan import Code, Run
from ..store.folder import ResultsFolder
from ..usage.entries import JournalEntry, read_journal
from ..usage.footprint import Footprint
from ..usage.journal import UNTRACED
from ..usage.recording import Recording
from ..usage.survey import presumed_entries
from ..worker.pickles import variables_named_in


@dataclass(frozen=True)
class Steps:
    """Starts steps in one slot of the machine, for one results folder."""

    folder: ResultsFolder
    slot: Slot
    cancel: Event = field(default_factory=Event)
    templates: Templates | None = None

    def child(self, step: str, request: dict[str, Any], **options: Any) -> StepOutcome:
        """Run a step in a child process. The options are those of `Child`."""
        options |= {"cancel": self.cancel, "templates": self.templates}
        return Child(step, request, self.slot, **options).run()

    def expect(self, preload: tuple[str, ...], **options: Any) -> None:
        """Start the template of a later step with these options, while others are at work."""
        if self.templates and preload:
            later = Child("", {}, self.slot, Path(os.devnull), preload=preload, **options)
            self.templates.start(later.template_spec, self.folder.path)

    def settle(self) -> None:
        """Wait until no template is starting. Call this before any step that is timed."""
        if self.templates:
            self.templates.settle(self.cancel)

    def watched(self, step: str, request: dict[str, Any], log: Path, **options: Any) -> WatchedStep:
        """Run a step that has only our own code, and so writes nothing in the project."""
        with new_journal(log.parent) as journal:
            outcome = self.child(step, request, log=log, journal=journal, **options)
            return WatchedStep(outcome, read_journal(journal))

    def isolated(
        self,
        step: str,
        request_in: Callable[[WorkingFolder], dict[str, Any]],
        log: Path,
        *,
        project: str,
        keep_in: str = KEPT_FILES,
        **options: Any,
    ) -> WatchedStep:
        """Run a step that has users' code, in a private working folder."""

        def run_child(work: WorkingFolder, journal: Path) -> StepOutcome:
            request = request_in(work)
            return self.child(step, request, log=log, cwd=work.path, journal=journal, **options)

        ledger = users_ledger(otherwise=self.folder.path / "locks" / "written")
        return run_isolated(run_child, log, project=project, ledger_folder=ledger, keep_in=keep_in)

    def recording(
        self, run: Run, entries: list[JournalEntry], arguments: Sequence[str], **options: Any
    ) -> Recording:
        """Work out what a step used from its journal. The options are those of `Recording`."""
        results = self.folder.path
        project = run.method.base
        if any(entry.kind == UNTRACED for entry in entries):
            entries = entries + presumed_entries(arguments, project)
        if Path(project).is_relative_to(results.resolve()):
            ours = [results / "runs", results / "datasets"]
        else:
            ours = [results]
        scratch = {str(form) for each in ours for form in (each, each.resolve())}
        return Recording(Footprint(entries, project, scratch), arguments=arguments, **options)

    def recorded(
        self,
        run: Run,
        step: str,
        request: dict[str, Any],
        here: Path,
        calls: Sequence[Code],
        preload: tuple[str, ...] = (),
    ) -> tuple[StepOutcome, str, dict[str, str]]:
        """Run a step of our own. Return its outcome, the name of its `Usage` and its versions.

        `calls` has the users' components in it, which are followed as closely as a method is,
        and get a fresh interpreter.
        """
        log = here / "log.txt"
        started_at = time.time()
        if calls:
            watched = self.isolated(
                step,
                lambda work: _with_base(request, run.method.base, work.path),
                log,
                project=run.method.base,
                keep_in=f"{KEPT_FILES}-{step.rpartition(':')[2]}",
                traced=True,
            )
        else:
            watched = self.watched(step, request, log, preload=preload)
        recording = self.recording(
            run,
            watched.entries,
            words_in_pickles(calls),
            is_foreign=bool(calls),
            method_files=files_of(calls),
            started_at=started_at,
        )
        edit = edited_since_planning(calls)
        outcome = StepOutcome("error", edit) if edit else watched.outcome
        return outcome, self.folder.store_usage(recording.usage), versions_in(recording)


def files_of(codes: Sequence[Code]) -> list[str]:
    """Return the paths of the files that these components were described from."""
    return [os.path.normpath(Path(code.base, name)) for code in codes for name in code.sources]


def words_in_pickles(codes: Sequence[Code]) -> list[str]:
    """Return the words that may name variables in those components that have no file."""
    return [word for code in codes if code.pickle for word in variables_named_in(code.pickle)]


def versions_in(recording: Recording) -> dict[str, str]:
    """Return the versions to report for a step: Python's, ours and its main packages'."""
    ours = {"python": platform.python_version(), "tissuebench": version("tissuebench")}
    return ours | recording.main_versions


def _with_base(request: Any, project: str, image: str) -> Any:
    """Return a request in which each component of the project is loaded from its image."""
    if isinstance(request, list):
        return [_with_base(part, project, image) for part in request]
    if not isinstance(request, dict):
        return request
    if request.keys() <= Code.model_fields.keys() and request.get("base") == project:
        return request | {"base": image}
    return {key: _with_base(part, project, image) for key, part in request.items()}
