"""Goes through a folder before a study runs, and decides which stored runs can be reused.

A run is repeated if its data or anything that it used has changed, or if its prediction is damaged.
A change in the scoring only takes its scores again. A finished run is never repeated for other
jobs, threads or hardware.

A failure that may pass by itself is always tried again: an error of a command, a child process or
a file operation, a missing package, or a GPU that filled before the study's limit was reached.
Other failures are tried again if the machine has more room or `retry` is given. A run that met a
limit is also tried again under other limits, with fewer jobs, or on other hardware.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..process.machine import Slot, hardware
from ..process.room import has_grown
from ..records.plan import Plan, Run
from ..records.results import LIMIT_STATUSES, OTHER_DATA, DatasetBuild, RunRecord, Scores
from ..records.storage import write_record
from ..store.earlier import bring_back, earlier_runs, set_aside
from ..store.folder import ResultsFolder
from ..store.integrity import is_intact
from ..util.words import counted
from .check import FreshnessCheck
from .versions import outdated_runs

MOST_REASONS = 3
ROUTINE = "routine"  # the run was interrupted or is being retried, which is not printed


class _Objection(NamedTuple):
    """Why one stored result of a run does not stand."""

    place: Path
    record: RunRecord
    reason: str
    could_be_kept: bool  # as an outdated result


@dataclass
class Review:
    """Decides which stored results a study reuses, and counts the reasons for the others."""

    folder: ResultsFolder
    slot: Slot | None = None  # None if the runs will be on other machines
    retry: bool = False
    keep_outdated: bool = False
    repeated: Counter[str] = field(default_factory=Counter)
    left_to_others: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)
    rescored: Counter[str] = field(default_factory=Counter)
    _could_keep: bool = False

    def __post_init__(self) -> None:
        self._check = FreshnessCheck(self.folder)

    def survey(self, plan: Plan, ours: Collection[str], before: Plan | None) -> None:
        """Settle every run of a plan. Those of other shards count, since they share the tables."""
        self._check = FreshnessCheck(self.folder, plan.runs)
        for run in {run.dataset_id: run for run in plan.runs}.values():
            self._review_dataset(run)
        namesakes = {_name(run): run for run in before.runs} if before else {}
        for run in plan.runs:
            # A lock may be held for hours, by a harness that is doing this very run.
            if self.folder.record(run) or earlier_runs(self.folder, run):
                with self.folder.lock(run.id):
                    self.settle(run, ours=run.id in ours)
            elif run.id in ours and _name(run) in namesakes:
                self._explain_new_id(run, namesakes[_name(run)])

    def settle(self, run: Run, *, ours: bool = True) -> None:
        """Put the stored result that stands, if any, in the run's place. Its lock must be held."""
        current = self.folder.record(run)
        stored = [(self.folder.run(run), current)] if current else []
        objections = []
        for place, record in [*stored, *earlier_runs(self.folder, run)]:
            damage = self._damage(run, place, record)
            reason = damage or self._why_repeat(run, place, record, ours=ours)
            if not reason:
                self._keep(run, place, record, outdated="")
                return
            could_be_kept = record.status == "ok" and not damage
            objections.append(_Objection(place, record, reason, could_be_kept))
        usable = [objection for objection in objections if objection.could_be_kept]
        if usable and self.keep_outdated:
            place, record, reason, _ = usable[0]
            self.kept[reason] += 1
            self._keep(run, place, record, outdated=reason)
            return
        self._could_keep |= bool(usable)
        set_aside(self.folder, run)
        reasons = [objection.reason for objection in objections if objection.reason != ROUTINE]
        if reasons:
            tally = self.repeated if ours else self.left_to_others
            tally[reasons[0]] += 1

    def changed_during_study(
        self, plan: Plan, runs: Sequence[Run], kept: Collection[str]
    ) -> dict[str, str]:
        """Undo what was made from files that changed while the study ran.

        Return the reason, by the id of each run to do again. The runs in `kept` stay as they are.
        """
        reasons = self._set_older_versions_aside(plan, runs, kept)
        self._check = FreshnessCheck(self.folder, runs)
        for run in runs:
            # Our own code does not change during a study, so only users' components are checked.
            change = self._check.dataset_change(run) if run.dataset.code else None
            if change:
                self._review_dataset(run)
                reasons[run.id] = change
            change = self._check.scores_change(run) if run.scoring_code else None
            if change:
                (self.folder.run(run) / "scores.json").unlink(missing_ok=True)
                reasons[run.id] = change
        return reasons

    def outdated(self, runs: Sequence[Run]) -> set[str]:
        """Return the ids of the stored runs that do not stand, and change nothing."""
        self._check = FreshnessCheck(self.folder, runs)
        ids = set()
        for run in runs:
            record = self.folder.record(run)
            if record and self._why_repeat(run, self.folder.run(run), record, ours=True):
                ids.add(run.id)
        return ids

    def lines(self) -> Iterator[str]:
        """Yield the sentences that tell the user what the survey decided."""
        if self.repeated:
            advice = " To keep them and mark them, add --keep-outdated." if self._could_keep else ""
            yield f"Repeating {_tally(self.repeated)}.{advice}"
        if self.left_to_others:
            yield f"Setting aside, until their shards run again, {_tally(self.left_to_others)}."
        if self.kept:
            yield f"Keeping, marked as outdated, {_tally(self.kept)}."
        if self.rescored:
            yield f"Scoring again, from the stored predictions, {_tally(self.rescored)}."

    def _set_older_versions_aside(
        self, plan: Plan, runs: Sequence[Run], kept: Collection[str]
    ) -> dict[str, str]:
        stored = {run.id: self.folder.record(run) for run in plan.runs}
        records = {run_id: record for run_id, record in stored.items() if record}
        outdated = outdated_runs(self.folder, plan.runs, records)
        reasons = {}
        for run in runs:
            build = self.folder.dataset_build(run)
            is_unchecked = build and build.outdated  # its dataset could not be made again
            if run.id in outdated and run.id not in kept and not is_unchecked:
                reasons[run.id] = outdated[run.id].reason
                with self.folder.lock(run.id):
                    if self.folder.record(run) == records[run.id]:  # or another harness redid it
                        set_aside(self.folder, run)
        return reasons

    def _review_dataset(self, run: Run) -> None:
        """Mark a dataset as outdated, or as current again."""
        if self._build_with_new_mark(run) is None:
            return  # without waiting for the lock, which is held while a dataset is made
        with self.folder.lock(run.dataset_id):
            build = self._build_with_new_mark(run)
            if build:
                write_record(self.folder.dataset_build_file(run), build)

    def _build_with_new_mark(self, run: Run) -> DatasetBuild | None:
        """Return the record of a dataset with today's verdict, or None if it has that already."""
        build = self.folder.dataset_build(run)
        if build is None:
            return None
        unchecked = self._check.why_unchecked("your code", build.used)
        change = unchecked or self._check.dataset_change(run) or ""
        return None if change == build.outdated else build.model_copy(update={"outdated": change})

    def _keep(self, run: Run, place: Path, record: RunRecord, *, outdated: str) -> None:
        bring_back(self.folder, run, place)
        here = self.folder.run(run)
        if record.outdated != outdated:
            write_record(here / "record.json", record.model_copy(update={"outdated": outdated}))
        scores = self.folder.scores(run)
        reason = self._why_rescore(run, scores) if scores else None
        if reason:
            self.rescored[reason] += 1
            (here / "scores.json").unlink()

    def _why_rescore(self, run: Run, scores: Scores) -> str | None:
        unchecked = self._check.why_unchecked("your code", *scores.used)
        change = unchecked or self._check.scores_change(run)
        if change:
            return change
        if not is_intact(self.folder.run(run), scores.files):
            return "their stored clusters are damaged"
        if scores.failures:
            return f"{next(iter(scores.failures))} had failed"
        return None

    def _damage(self, run: Run, place: Path, record: RunRecord) -> str | None:
        """Say why a result cannot even be kept as an outdated one."""
        if not is_intact(place, record.files):
            return "the stored prediction is damaged"
        build = self.folder.dataset_build(run)
        if build and not build.outdated and record.data not in (None, build.data):
            return OTHER_DATA
        return None

    def _why_repeat(self, run: Run, place: Path, record: RunRecord, *, ours: bool) -> str | None:
        """Say why the method must be run again, or return None if this result stands."""
        if record.provisional and record.status != "ok":
            return ROUTINE if ours else None
        is_current = place == self.folder.run(run) and not record.outdated
        change = self._check.method_change(run, record, is_current=is_current)
        if change or not ours:
            return change
        if record.status != "ok" and self.retry:
            return ROUTINE
        if record.provisional:
            return record.message
        if run.device == "cuda" and record.limits.gpu_memory != run.limits.gpu_memory:
            return "the GPU limit changed"  # torch and the method are told it, and adapt to it
        unchecked = self._check.why_unchecked(run.method.name, record.used)
        if unchecked or record.status == "ok":
            return unchecked
        return self._new_chance(run, record)

    def _new_chance(self, run: Run, failure: RunRecord) -> str | None:
        """Say why a run that failed might now finish."""
        if has_grown(failure.room, self.slot.memory if self.slot else None):
            return "the machine has more room than when they failed"
        if failure.status in LIMIT_STATUSES:
            if failure.limits != run.limits:
                return "the limits changed"
            # Jobs share out the cores.
            if self.slot and self.slot.jobs < (failure.jobs or 1):
                return "they met a limit with more --jobs"
            if self.slot and failure.hardware != hardware(run.device, self.slot.gpu):
                return "they met a limit on other hardware"
        return None

    def _explain_new_id(self, run: Run, namesake: Run) -> None:
        """Count why a run that finished under the same name in the tables is not this one."""
        record = self.folder.record(namesake)
        if not record or record.status != "ok":
            return
        if not record.used:
            reason = "TissueBench 0.1.0 did not record what they used"
        elif run.project_epochs != namesake.project_epochs:
            reason = "the projected epochs changed"
        elif run.dataset_id != namesake.dataset_id:
            reason = "the data changed"
        elif run.prediction:
            reason = "the prediction changed"
        elif run.method.reference != namesake.method.reference:
            reason = "the function changed"
        else:
            reason = "the settings changed"
        self.repeated[reason] += 1


def _name(run: Run) -> tuple[str, str, int]:
    return run.dataset.label, run.method.label, run.replicate


def _tally(reasons: Counter[str]) -> str:
    """Word the counts, as in "3 runs: helper.py changed (2); the data changed (1)"."""
    if len(reasons) == 1:
        parts = list(reasons)
    else:
        parts = [f"{reason} ({count:,})" for reason, count in reasons.most_common(MOST_REASONS)]
    if len(reasons) > MOST_REASONS:
        parts.append("other reasons")
    return f"{counted(reasons.total(), 'run')}: {'; '.join(parts)}"
