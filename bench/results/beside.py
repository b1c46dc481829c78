"""Sets a study beside runs that were made before, such as our published ones.

A study with fewer replicates than the rivals is compared with only that many of theirs. The rivals'
controls stand in for the study's on the sections that they have. If their folder has kept its
labels, their methods are mapped, and `run` scores them by each of the study's metrics that needs no
embedding.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..errors import InputError
from ..records.plan import ClustererSpec, DatasetSpec, Plan, Run
from ..records.results import Scores
from ..scoring.clusterers import CLUSTERERS
from ..store.folder import ResultsFolder
from ..store.shared_folder import is_results_folder, open_folder
from ..study.groups import marks_of
from ..study.schema import Study, StudySource
from ..study.sections import LEFT_OUT
from ..util.hashing import PACKAGE_ROOT, digest
from .meanings import note_on_own_pipelines
from .withholding import is_users_method

# A wheel has this folder at the same place as the repository does; see pyproject.toml.
PUBLISHED: dict[str | Path, Path] = {"real": PACKAGE_ROOT / "results/accuracy/real"}
MOST_NAMED = 5


@dataclass(frozen=True)
class Rivals:
    """The runs that a study is set beside. A dataset's id, made from its content, matches them."""

    folder: ResultsFolder
    plan: Plan

    @classmethod
    def open(cls, given: str | Path) -> Self:
        """Open our published runs of this name, or else the results folder at this path."""
        path = PUBLISHED[given] if given in PUBLISHED else Path(given).expanduser()
        if not is_results_folder(path):
            names = ", ".join(map(str, PUBLISHED))
            raise InputError(f"--beside takes {names} or a results folder, and {given} is neither")
        folder = open_folder(path)
        return cls(folder, folder.manifest().plan)

    @property
    def name(self) -> str:
        return self.folder.path.name

    def matched_study(self, source: StudySource) -> StudySource:
        """Give a study the rivals' clusterers, and by default their seed and replicates."""
        replicates = 1 + max(run.replicate for run in self.plan.runs)
        content = {"seed": self.plan.seed, "replicates": replicates, **source.content}
        own = content.get("clusterers", [])
        if isinstance(own, list):  # anything else is refused when the study is checked
            listed = [*self._current_clusterers(), *own]
            content["clusterers"] = listed or Study.model_fields["clusterers"].default
        return replace(source, content=content)

    def matched_plan(self, plan: Plan) -> Plan:
        """Drop the runs of controls that the rivals have, and note the datasets that they lack."""
        notes = list(dict.fromkeys([*plan.notes, *self.notes_on_datasets([plan])]))
        done = {_question(run) for run in self.plan.runs if not run.method.tuning}
        runs = [run for run in plan.all_runs if not (run.method.control and _question(run) in done)]
        # If the study has nothing but controls, those are what it compares.
        if all(run.method.control for run in plan.runs):
            runs = plan.all_runs
        return plan.model_copy(update={"notes": notes}).with_runs(runs)

    def notes_on_datasets(self, plans: Sequence[Plan]) -> list[str]:
        """Name the datasets that the rivals lack, or raise `InputError` if those are all."""
        theirs = {run.dataset_id for run in self.plan.runs}
        runs = [run for plan in plans for run in plan.runs]
        matched = {run.dataset.label for run in runs if run.dataset_id in theirs}
        absent = {run.dataset.label: run.dataset for run in runs}
        absent = {label: each for label, each in absent.items() if label not in matched}
        if not absent:
            return []
        names = _some_of(list(absent))
        problem = f"{self.name} has no runs on {names}"
        reason = self._why_unmatched(next(iter(absent.values())), plans[0].seed)
        if not matched:
            raise InputError(f"{problem}. {reason}")
        return [f"{problem}, which therefore cannot be ranked beside its methods. {reason}"]

    def plan_beside(self, plans: Sequence[Plan]) -> Plan:
        """Return the rivals' runs on the datasets and replicates of these plans, named as there.

        A built-in method's run that the plans have too is left out, as are metrics that they lack.
        """
        notes = self.notes_on_datasets(plans)
        own = [run for plan in plans for run in plan.all_runs]
        done = {_question(run) for run in own if not is_users_method(run.method)}
        examples = {(run.dataset_id, run.replicate): run for run in own}
        runs = [
            _asked_like(run, examples[run.dataset_id, run.replicate])
            for run in self.plan.runs
            if (run.dataset_id, run.replicate) in examples and _question(run) not in done
        ]
        runs, changed = self._without_changed_clusterers(runs)
        if changed:
            reason = f"{self.name} was made with an earlier version of {_some_of(changed)}"
            notes.append(note_on_own_pipelines(reason, [*own, *runs]))
        tuned = list(dict.fromkeys(run.method.row_label for run in runs if run.method.tuning))
        if tuned:
            notes.append(
                f"{LEFT_OUT} the runs of {self.name}: {_some_of(tuned)}, since tuning depends on "
                "all its sections. Merge the two folders to compare with those."
            )
        changes = {
            "name": self.name,
            "description": "",
            "notes": notes,
            "runs": [run for run in runs if not run.method.tuning],
            "shared": [],
        }
        return self.plan.model_copy(update=changes)

    def _current_clusterers(self) -> Iterator[Mapping[str, Any]]:
        """Yield a study's entry for each of the rivals' clusterers that has not changed since."""
        for run in self.plan.runs:
            scores = self.folder.scores(run) if run.output == "embedding" else None
            if scores and not scores.error:
                ours = (each for each in run.clusterers if not each.code)
                yield from (_as_entry(each) for each in ours if not _has_changed(each, scores))
                return

    def _without_changed_clusterers(self, runs: list[Run]) -> tuple[list[Run], list[str]]:
        """Drop the scores through clusterers that would give other labels today.

        If one is in a rival's own pipeline, it is named, and no rival keeps its own pipeline.
        """
        changed: set[str] = set()
        in_pipelines: set[str] = set()
        for run in runs:
            scores = self.folder.scores(run)
            if scores and run.output == "embedding":
                changed |= {each.label for each in run.clusterers if _has_changed(each, scores)}
                if run.own_clusterer and _has_changed(run.own_clusterer, scores):
                    in_pipelines.add(run.own_clusterer.name)
        kept = []
        for run in runs:
            clusterers = [each for each in run.clusterers if each.label not in changed]
            own = None if in_pipelines else run.own_clusterer
            if run.output == "embedding" and not (clusterers or own):
                raise InputError(
                    f"every clusterer of {self.name} has changed since; run its study again"
                )
            kept.append(run.model_copy(update={"clusterers": clusterers, "own_clusterer": own}))
        return kept, sorted(in_pipelines)

    def _why_unmatched(self, dataset: DatasetSpec, seed: int) -> str:
        marks = set(marks_of(dataset)) if dataset.path else set()
        sections = {run.dataset.label: run.dataset for run in self.plan.runs}
        twins = [
            each
            for each in sections.values()
            if marks & set(marks_of(each)) or each.name == dataset.name
        ]
        if not twins:
            names = list(dict.fromkeys(each.collection or each.name for each in sections.values()))
            return f"It has {_some_of(names, 3 * MOST_NAMED)}."
        if seed != self.plan.seed:
            return f"It has {twins[0].label} with the seed {self.plan.seed}, and not {seed}."
        return (
            f"It has {twins[0].label} only for {twins[0].task}, with the content, labels, goal and "
            "steps of its own study."
        )


def _has_changed(clusterer: ClustererSpec, scores: Scores) -> bool:
    """Tell whether a built-in clusterer made these scores in another version than today's."""
    if clusterer.code or scores.error:  # which leaves no versions to compare
        return False
    today = CLUSTERERS.get(clusterer.name)
    return today is None or scores.clusterer_version(clusterer.name) != today.version


def _question(run: Run) -> tuple[str, str, int]:
    """Return what a run asks, whatever device or number of threads answers it."""
    return run.dataset_id, digest(run.method.fingerprint, run.settings), run.replicate


def _asked_like(rival: Run, own: Run) -> Run:
    """Return a rival's run with the dataset of one of the study's own, and no metric beyond its."""
    added = {each.name for each in own.added_metrics}
    changes = {
        "dataset": own.dataset,
        "metrics": [name for name in rival.metrics if name in own.metrics],
        "added_metrics": [each for each in rival.added_metrics if each.name in added],
    }
    return rival.model_copy(update=changes)


def _as_entry(clusterer: ClustererSpec) -> dict[str, Any]:
    """Write a built-in clusterer as a study would, with the settings that its label shows."""
    settings = clusterer.settings | clusterer.steps
    typed = [key for key in settings if f"{key}=" in clusterer.label]
    typed.sort(key=lambda key: clusterer.label.index(f"{key}="))
    return {"name": clusterer.name} | {key: settings[key] for key in typed}


def _some_of(names: Sequence[str], most: int = MOST_NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
