"""Carrying out runs in one slot of the machine: dataset, method, scores, each only if missing."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Protocol

from ..arrays import has_array
from ..reach import reach_digest
from ..results.folder import Folder, write_record
from ..results.records import LIMIT_STATUSES, Cost, DatasetRecord, RunRecord, Scores
from ..scoring.groups import prediction_files, score_groups
from ..study.commands import fill
from ..study.specs import Run
from .child import Child, Outcome
from .freshness import edited_since_planning
from .machine import Slot, hardware

SCORING_CODE = "bench/scoring/**/*.py"  # all of it, since metrics are imported by name


class Watcher(Protocol):
    def say(self, line: str) -> None: ...
    def doing(self, run: Run, activity: str | None, share: float | None) -> None: ...
    def finished(self, run: Run, *, reused: bool) -> None: ...


@dataclass(frozen=True)
class Runner:
    folder: Folder
    slot: Slot
    planned_at: float
    watcher: Watcher
    cancel: Event = field(default_factory=Event)
    failed_datasets: dict[str, Outcome] = field(default_factory=dict)

    def run_series(self, series: Sequence[Run]) -> None:
        """Run sizes in rising order. After one meets a limit, the larger ones are skipped."""
        reason = None
        for run in series:
            with self.folder.lock(run.id, self.cancel):
                reused = is_done(self.folder, run)
                record = self.folder.record(run) if reused else self._complete(run, reason)
            self.watcher.finished(run, reused=reused)
            if record and record.status in LIMIT_STATUSES:
                spots = run.dataset.settings.get("spots") or 0
                reason = reason or f"{record.status} at {spots:,} spots: {record.message}"

    def _complete(self, run: Run, reason_to_skip: str | None) -> RunRecord:
        record = self.folder.record(run)
        if record is None and reason_to_skip:
            skipped = RunRecord(status="skipped", message=reason_to_skip, provisional=True)
            return self._store(run, skipped)
        data = self._dataset(run)
        if isinstance(data, Outcome):
            status = data.status if data.status in LIMIT_STATUSES else "error"
            failure = RunRecord(status=status, provisional=True)
            failure.message = f"making the dataset: {data.message}"
            return record or self._store(run, failure)
        files = ["prediction", *prediction_files(run, data).values()]
        is_stored = all(has_array(self.folder.run(run) / name) for name in files)
        if not (record and record.data == data and is_stored):
            (self.folder.run(run) / "record.json").unlink(missing_ok=True)
            shutil.rmtree(self.folder.run(run), ignore_errors=True)
            self.folder.run(run).mkdir(parents=True, exist_ok=True)
            record = self._store(run, self._run_method(run, data))
        if record.status == "ok":
            self._score(run, data)
        return record

    def _store(self, run: Run, record: RunRecord) -> RunRecord:
        write_record(self.folder.run(run) / "record.json", record)
        return record

    def _child(self, step: str, request: dict[str, Any], **options: Any) -> Outcome:
        return Child(step, request, self.slot, cancel=self.cancel, **options).run()

    def _dataset(self, run: Run) -> DatasetRecord | Outcome:
        """The dataset's record, or the outcome of the step that failed to make it."""
        target = self.folder.dataset(run)
        self.watcher.doing(run, "dataset", None)
        with self.folder.lock(run.dataset_id, self.cancel):
            if failure := self.failed_datasets.get(run.dataset_id):
                return failure
            data = self.folder.dataset_record(run)
            if data is None:
                shutil.rmtree(target, ignore_errors=True)
                target.mkdir(parents=True, exist_ok=True)
                request = {"dataset": run.dataset.model_dump(), "seed": run.data_seed}
                request["target"] = str(target)
                outcome = self._child("execution.prepare:prepare", request, log=target / "log.txt")
                if outcome.status != "ok":
                    return self.failed_datasets.setdefault(run.dataset_id, outcome)
                data = DatasetRecord.model_validate(outcome.value)
                write_record(target / "dataset.json", data)
            if run.method.command and not (target / "input/names.json").exists():
                step, request = "execution.prepare:export_text", {"input": str(target / "input")}
                outcome = self._child(step, request, log=target / "log.txt")
                if outcome.status != "ok":
                    return outcome
        return data

    def _run_method(self, run: Run, data: DatasetRecord) -> RunRecord:
        sources: dict[str, str] = {}

        def on_message(message: dict[str, Any]) -> None:
            if message["kind"] == "facts":
                sources.update(message["sources"])
            elif message["kind"] in ("mark", "progress"):
                self.watcher.doing(run, message.get("stage"), message.get("share"))

        def attempt(file: str, n_clusters: int | None) -> Outcome:
            self.watcher.doing(run, "starting", None)
            return self._child(
                *self._order(run, file, n_clusters),
                log=self.folder.run(run) / "log.txt",
                python=run.method.python,
                cwd=run.method.base,
                device=run.device,
                memory=run.limits.memory,
                gpu_memory=run.limits.gpu_memory,
                seconds=run.limits.time,
                on_message=on_message,
            )

        # The first truth's attempt gives the run its cost and notes, unless a later one fails.
        outcome = attempt("prediction", next(iter(data.classes.values()), None))
        counts = {file: data.classes[truth] for truth, file in prediction_files(run, data).items()}
        for file, count in counts.items():
            if outcome.status == "ok" and file != "prediction":
                later = attempt(file, count)
                if later.status != "ok":
                    outcome = replace(later, message=f"for {count} clusters: {later.message}")
        if edited := edited_since_planning(run, sources, self.planned_at):
            message = f"{edited} changed while the study ran; run the study again"
            return RunRecord(status="error", message=message, provisional=True, data=data)
        return RunRecord(
            status=outcome.status,
            message=outcome.message,
            provisional=outcome.status == "unavailable" or outcome.disk_full,
            data=data,
            cost=outcome.cost if outcome.status in ("ok", *LIMIT_STATUSES) else Cost(),
            limits=run.limits,
            hardware=hardware(run.device),
            threads=self.slot.threads,
            cores=list(self.slot.cores),
            jobs=self.slot.jobs,
            sources=sources,
            **(outcome.value or {}),
        )

    def _order(self, run: Run, file: str, n_clusters: int | None) -> tuple[str, dict[str, Any]]:
        method, here = run.method, self.folder.run(run)
        files = {"input": str(self.folder.dataset(run) / "input")}
        files["prediction"] = str(here / file)
        provided = {"seed": run.seed, "device": run.device, "n_clusters": n_clusters}
        if method.command:
            table = str(here / "output.csv")
            arguments = fill(method.command, method.settings | provided | files | {"output": table})
            request = {"arguments": arguments, "table": table, "output": run.output}
            return "worker.command:run_command", files | request
        call = {"reference": method.reference, "base": method.base, "settings": method.settings}
        return "worker.steps:run_method", files | call | {
            "provided": provided | {"output": run.output}
        }

    def _score(self, run: Run, data: DatasetRecord) -> None:
        self.watcher.doing(run, "scoring", None)
        scores = current_scores(self.folder, run) or Scores(code=reach_digest(SCORING_CODE))
        request = {"folder": str(self.folder.path), "run": run.model_dump()}
        request |= {"data": data.model_dump(), "scores": scores.model_dump(exclude={"error"})}
        outcome = self._child("scoring.score:score", request, log=self.folder.run(run) / "log.txt")
        if outcome.status == "ok":
            scores = Scores.model_validate(outcome.value)
            for stage in outcome.cost.stages:
                if stage.name in scores.groups:
                    scores.groups[stage.name].clustering = stage
        else:
            scores.error = f"scoring: {outcome.message}"
        write_record(self.folder.run(run) / "scores.json", scores)


def current_scores(folder: Folder, run: Run) -> Scores | None:
    scores = folder.scores(run)
    return scores if scores and scores.code == reach_digest(SCORING_CODE) else None


def is_done(folder: Folder, run: Run) -> bool:
    record = folder.record(run)
    if record is None or record.status != "ok" or record.data is None:
        return record is not None
    scores = current_scores(folder, run)
    is_scored = all(group.is_complete(scores) for group in score_groups(run, record.data))
    return is_scored and not has_other_data(folder, run)


def has_other_data(folder: Folder, run: Run) -> bool:
    """Whether a deleted dataset has been drawn again, and came out differently."""
    record, data = folder.record(run), folder.dataset_record(run)
    return bool(record and record.status == "ok" and data and data != record.data)
