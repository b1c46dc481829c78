"""Carries out runs on one job's cores: dataset, method and scores, each only if it is missing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Protocol

from ..freshness.review import Review
from ..process.child import StepOutcome
from ..process.machine import Slot
from ..process.templates import Templates
from ..records.plan import WITH_PICKLES, Run
from ..records.results import LIMIT_STATUSES, DatasetBuild, RunRecord, Scores
from ..records.storage import write_record
from ..results.status import with_final_status
from ..scoring.registry import score_groups
from ..store.earlier import set_aside
from ..store.folder import ResultsFolder
from ..store.integrity import described, is_intact
from ..util.hashing import digest
from . import preloads
from .attempt import LEFT_IN_A_CACHE, Attempt
from .datasets import ready_dataset
from .steps import Steps


class Watcher(Protocol):
    """Whatever shows the user how a study is going."""

    def say(self, line: str) -> None: ...
    def say_once(self, line: str) -> None: ...
    def doing(self, run: Run, activity: str | None, share: float | None) -> None: ...
    def finished(self, run: Run, *, reused: bool) -> None: ...


@dataclass(frozen=True)
class Runner:
    """Carries out runs, one at a time, in a folder that a `Review` has surveyed."""

    folder: ResultsFolder
    slot: Slot
    planned_at: float
    watcher: Watcher
    templates: Templates | None = None  # of this slot alone
    cancel: Event = field(default_factory=Event)
    failed_datasets: dict[str, StepOutcome] = field(default_factory=dict)

    @property
    def _steps(self) -> Steps:
        return Steps(self.folder, self.slot, self.cancel, self.templates)

    def run_series(self, series: Sequence[Run]) -> None:
        """Run sizes in rising order. After one meets a limit, the larger ones are skipped."""
        reason_to_skip = None
        for run in series:
            with self.folder.lock(run.id, self.cancel):
                stored = self._stored(run)
                reused = is_done(self.folder, run)
                if not reused:
                    before = stored
                    self._complete(run, reason_to_skip)
                    stored = self._stored(run)
                    # Its dataset may only have been made again, and found to be the same.
                    reused = before == stored and is_done(self.folder, run)
            self.watcher.finished(run, reused=reused)
            record = with_final_status(run, *stored)
            if record.status in LIMIT_STATUSES and not reason_to_skip:
                spots = run.dataset.settings.get("spots") or 0
                reason_to_skip = f"{record.status} at {spots:,} spots: {record.message}"

    def _stored(self, run: Run) -> tuple[RunRecord | None, Scores | None]:
        return self.folder.record(run), self.folder.scores(run)

    def _complete(self, run: Run, reason_to_skip: str | None) -> None:
        record = _settled(self.folder.record(run))
        if record is None and reason_to_skip:
            self._store(run, RunRecord(status="skipped", message=reason_to_skip, provisional=True))
            return
        if record is None:
            self._expect_steps(run)
        build = self._dataset(run)
        self._steps.settle()
        if isinstance(build, StepOutcome):
            if record is None:
                self._store(run, _without_dataset(build))
            return
        if record and record.data != build.data:
            self.watcher.say_once(f"Repeating runs: {run.dataset.label} now comes out differently.")
            Review(self.folder).settle(run)
            record = _settled(self.folder.record(run))
        if record and not is_intact(self.folder.run(run), record.files, thorough=True):
            self.watcher.say_once("Repeating runs: the stored prediction is damaged.")
            record = None
        if record is None:
            record = self._attempt(run, build)
        if _has_prediction(record) and not _is_scored(self.folder, run, build):
            self._score(run, build)

    def _expect_steps(self, run: Run) -> None:
        """Let the method's and the scoring's imports proceed while the dataset is made."""
        if not run.prediction:
            preload = preloads.for_method(run.method)
            gpu_memory = run.limits.gpu_memory
            self._steps.expect(
                preload, cwd=run.method.base, device=run.device, gpu_memory=gpu_memory
            )
        if not run.scoring_code:
            self._steps.expect(preloads.for_scores(run))

    def _attempt(self, run: Run, build: DatasetBuild) -> RunRecord:
        set_aside(self.folder, run)
        self.folder.run(run).mkdir(parents=True, exist_ok=True)
        attempt = Attempt(self._steps, run, build, lambda message: self._show(run, message))
        record = attempt.record_of_stored() if run.prediction else attempt.record()
        self._store(run, record)
        if record.message.endswith(LEFT_IN_A_CACHE):
            self.watcher.say_once(f"{run.method.name}: {record.message}.")
        return record

    def _store(self, run: Run, record: RunRecord) -> None:
        write_record(self.folder.run(run) / "record.json", record)

    def _show(self, run: Run, message: dict[str, Any]) -> None:
        if message["kind"] in ("mark", "progress"):
            self.watcher.doing(run, message.get("stage"), message.get("share"))

    def _dataset(self, run: Run) -> DatasetBuild | StepOutcome:
        self.watcher.doing(run, "dataset", None)
        with self.folder.lock(run.dataset_id, self.cancel):
            build = self.failed_datasets.get(run.dataset_id) or ready_dataset(self._steps, run)
            if isinstance(build, StepOutcome) and not build.interrupted:
                self.failed_datasets[run.dataset_id] = build
        return build

    def _score(self, run: Run, build: DatasetBuild) -> None:
        self.watcher.doing(run, "scoring", None)
        here = self.folder.run(run)
        scores = _current_scores(self.folder, run, build)
        scores.error = ""
        scores.interrupted = False
        unused = {"method": {"pickle"}, "dataset": {"code"}}
        request = {
            "run": run.model_dump(context=WITH_PICKLES, exclude=unused),
            "data": build.data.model_dump(),
            "scores": scores.model_dump(),
            "folder": str(self.folder.path),
            "planned_at": self.planned_at,
        }
        preload = preloads.for_scores(run)
        began = time.monotonic()
        outcome, used, versions = self._steps.recorded(
            run, "execution.score:score", request, here, run.scoring_code, preload
        )
        if outcome.status == "ok":
            scores = Scores.model_validate(outcome.value)
            scores.used = sorted({*scores.used, used})
            scores.versions |= versions
            scores.seconds = (scores.seconds or 0) + time.monotonic() - began
            scores.files = described(here, here.glob("clusters-*"))
            for stage in outcome.cost.stages:
                if stage.name in scores.groups and not outcome.suspended:
                    scores.groups[stage.name].clustering = stage
        else:
            scores.error = f"scoring: {outcome.message}"
            scores.interrupted = outcome.interrupted
        write_record(here / "scores.json", scores)


def is_done(folder: ResultsFolder, run: Run) -> bool:
    """Say whether a run that a `Review` has left in place needs no further step."""
    record = _settled(folder.record(run))
    build = folder.dataset_build(run)
    if record is None or build is None or build.outdated or record.data != build.data:
        return False
    return not _has_prediction(record) or _is_scored(folder, run, build)


def _has_prediction(record: RunRecord) -> bool:
    return record.status == "ok" and not record.skipped


def _settled(record: RunRecord | None) -> RunRecord | None:
    """Return the record, unless it only says why the run could not be done that time."""
    if record and record.provisional and record.status != "ok":
        return None
    return record


def _current_scores(folder: ResultsFolder, run: Run, build: DatasetBuild) -> Scores:
    """Return a run's scores if they were taken against today's truth, and else empty ones."""
    files = {name: file.digest for name, file in build.files.items() if name.startswith("truth")}
    truth = digest(files)
    scores = folder.scores(run)
    return scores if scores and scores.truth == truth else Scores(truth=truth)


def _is_scored(folder: ResultsFolder, run: Run, build: DatasetBuild) -> bool:
    scores = _current_scores(folder, run, build)
    return all(group.is_complete(scores) for group in score_groups(run, build.data))


def _without_dataset(failure: StepOutcome) -> RunRecord:
    """Return the record of a run whose dataset could not be made."""
    is_telling = failure.interrupted or failure.status in LIMIT_STATUSES
    return RunRecord(
        status=failure.status if is_telling else "error",
        message=f"making the dataset: {failure.message}",
        provisional=True,
        interrupted=failure.interrupted,
    )
