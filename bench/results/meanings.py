"""Decides which scores mean the same in several folders, and so can be merged.

Our metrics and clusterers declare a version, which rises whenever their values change. So an edit
to any other code, such as a reader, does not keep two folders from merging.

The embeddings' `own` scores are left out if the folders differ in the default clusterer, or in the
version of a clusterer that an own pipeline uses. A folder of format 1 has no versions, and merges
only with others that the same code scored.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from ..errors import InputError
from ..freshness.agreement import Version
from ..records.plan import ClustererSpec, MetricSpec, Run
from ..scoring.groups import OWN_LABELS
from ..scoring.registry import score_groups
from ..store.folder import ResultsFolder
from ..study.sweeps import with_settings
from ..usage.places import OURS
from ..usage.record import Usage

NOT_MERGED = "Left out of the merged tables"


class ScoreName(NamedTuple):
    """A name in the `metric` or the `clusterer` column of the tables."""

    column: Literal["metric", "clusterer"]
    name: str


OWN_PIPELINES = ScoreName("clusterer", OWN_LABELS)


@dataclass(frozen=True)
class Disagreements:
    """The metrics and clusterers that have more than one meaning, each with the reason."""

    reasons: dict[ScoreName, str]

    @classmethod
    def among(cls, entries: Iterable[tuple[ResultsFolder, Run]]) -> Self:
        """Compare what the stored scores of these runs mean."""
        first_seen: dict[tuple[ScoreName, str], tuple[object, ResultsFolder]] = {}
        reasons: dict[ScoreName, str] = {}
        for folder, run in entries:
            for name, aspect, value in _meanings(folder, run):
                expected, other = first_seen.setdefault((name, aspect), (value, folder))
                if value != expected and name not in reasons:
                    reasons[name] = (
                        f"{aspect} is {expected} in {other.path.name} "
                        f"and {value} in {folder.path.name}"
                    )
        return cls(reasons)

    def removed_from(self, run: Run) -> Run:
        """Return the run without these scores, or raise `InputError` if it would have none."""
        metrics = [name for name in run.metrics if ScoreName("metric", name) not in self.reasons]
        clusterers = [
            each
            for each in run.clusterers
            if ScoreName("clusterer", each.label) not in self.reasons
        ]
        own = None if OWN_PIPELINES in self.reasons else run.own_clusterer
        needs_clusterer = run.output == "embedding" and (run.clusterers or run.own_clusterer)
        if not (metrics or run.added_metrics) or (needs_clusterer and not (clusterers or own)):
            reasons = "; ".join(dict.fromkeys(self.reasons.values()))
            raise InputError(
                f"no score of {run.method.row_label} means the same in these folders: "
                f"{reasons}. Run both studies again to rescore them"
            )
        kept = {"metrics": metrics, "clusterers": clusterers, "own_clusterer": own}
        return run.model_copy(update=kept)

    def notes(self, merged: Sequence[Run]) -> list[str]:
        """Say what is left out of these merged runs and why, in a note for each."""
        notes = []
        for name, reason in self.reasons.items():
            note = f"{NOT_MERGED}: the {name.column} {name.name}, since {reason}."
            if name == OWN_PIPELINES:
                note = note_on_own_pipelines(reason, merged)
            notes.append(note)
        return notes


def note_on_own_pipelines(reason: str, merged: Sequence[Run]) -> str:
    """Say why the embeddings' own pipelines are left out, and what ranks in their place."""
    note = f"{NOT_MERGED}: the embeddings' own pipelines, since {reason}."
    common = common_clusterers(merged)
    if not common:
        return note
    return (
        f"{note} So all embeddings are ranked through {common[0].label}, and not through the "
        "clusterer and refinement that their authors advise."
    )


def common_clusterers(runs: Iterable[Run]) -> list[ClustererSpec]:
    """List the shared clusterers that all these embeddings were planned to go through."""
    planned = [run.clusterers for run in runs if run.output == "embedding" and run.clusterers]
    labels = [{each.label for each in clusterers} for clusterers in planned]
    first = planned[0] if planned else []
    return [each for each in first if all(each.label in own for own in labels)]


def require_comparable(entries: Iterable[tuple[ResultsFolder, Run]]) -> None:
    """Raise `InputError` if the folders differ in their data, or in the code of users' parts."""
    first_seen: dict[str, tuple[str, ResultsFolder]] = {}
    users_code: dict[str, Version] = {}
    compared: set[tuple[str, str]] = set()

    def require_same(subject: str, value: str, folder: ResultsFolder, problem: str) -> None:
        expected, other = first_seen.setdefault(subject, (value, folder))
        if value != expected:
            raise InputError(f"{other.path} and {folder.path} {problem}")

    def require_same_users_code(subject: str, folder: ResultsFolder, used: str) -> None:
        usage = folder.usage(used)
        if usage is None or not usage.scripts or (subject, used) in compared:
            return
        compared.add((subject, used))
        other = users_code.setdefault(subject, Version([])).admit(_without_our_code(usage))
        if other:
            raise InputError(f"{other} differs between the folders' {subject}; run both again")

    for folder, run in entries:
        parts: list[MetricSpec | ClustererSpec] = [*run.added_metrics, *run.clusterers]
        for part in parts:
            if part.code:
                subject, function = f"{type(part).__name__} {part.name}", Path(part.code.reference)
                problem = f"mean different functions by {part.name}"
                require_same(subject, function.name, folder, problem)
        record, build, scores = folder.record(run), folder.dataset_build(run), folder.scores(run)
        if record is None:
            continue
        if record.data:
            data = record.data.digest + record.data.context_digest
            problem = f"drew different data for {run.dataset.label} from the same settings"
            require_same(run.dataset_id, data, folder, problem)
        if build and run.dataset.code:
            require_same_users_code(f"{run.dataset.simulator} slides", folder, build.used)
        if scores:
            # Format 1 has no versions, but only a digest of all the scoring code.
            problem = "were scored by different TissueBench code; run both studies again to rescore"
            require_same("scoring", scores.code, folder, problem)
            for used in scores.used:
                require_same_users_code("scores", folder, used)


def _without_our_code(usage: Usage) -> Usage:
    files = {place: state for place, state in usage.files.items() if not place.startswith(OURS)}
    versions = {name: each for name, each in usage.versions.items() if name != "tissuebench"}
    return usage.model_copy(update={"files": files, "versions": versions})


def _meanings(folder: ResultsFolder, run: Run) -> Iterator[tuple[ScoreName, str, object]]:
    """Yield each name that the run has scores under, an aspect of its meaning, and its value.

    Users' own metrics and clusterers are compared by their files instead.
    """
    record, scores = folder.record(run), folder.scores(run)
    if record is None or record.data is None or scores is None:
        return
    for group in score_groups(run, record.data):
        if not group.is_complete(scores):
            continue
        for metric in group.metrics:
            name = ScoreName("metric", metric.name)
            if not metric.code:
                yield name, f"the version of {metric.name}", scores.metric_version(metric.name)
            if not metric.code and run.prediction and run.prediction.missing:
                yield (
                    name,
                    "the version of the rule for missing spots",
                    scores.missing_spots_version,
                )
        clusterer = group.clusterer
        if clusterer is None or clusterer.code:
            continue
        name = ScoreName("clusterer", group.clusterer_label)
        yield name, f"the version of {clusterer.name}", scores.clusterer_version(clusterer.name)
        if name != OWN_PIPELINES:
            yield name, clusterer.label, _in_full(clusterer)
        elif not run.method.declared_clusterer(run.dataset.goal, bool(run.dataset.spots_are_cells)):
            yield name, f"the default clusterer for {run.dataset.goal}", _in_full(clusterer)


def _in_full(clusterer: ClustererSpec) -> str:
    settings = clusterer.settings | clusterer.steps
    return with_settings(clusterer.name, dict(sorted(settings.items())))
