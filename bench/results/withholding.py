"""Decides what each field of a record may show to others, in a report or in a shared folder.

Numbers are always shown. Text is shown only in the fields that `AS_IT_IS` lists or that
`RecordFilter` has a rule for, so the text of a new field is withheld until it is listed here.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..records import plan as plans
from ..records import results as records
from ..records.plan import ClustererSpec, Code, DatasetSpec, MethodSpec, MetricSpec, Plan, Run
from ..records.results import Manifest, RunRecord, Scores
from ..records.storage import Record
from ..store.folder import ResultsFolder
from ..study.ablations import relinked
from ..study.sweeps import as_text
from ..usage.record import Usage
from .allowed_text import TextFilter, asks_for_credential
from .tables import StoredResults, read_results

# The fields whose text is our own, a digest, or a name that the tables go by.
AS_IT_IS: dict[type[BaseModel], str] = {
    Manifest: "versions other_shards",
    Plan: "file_digest",
    Run: "id dataset_id output device metrics stored_as",
    DatasetSpec: (
        "task layers unset part goal catalogue credit content counts_digest fingerprint series"
    ),
    MethodSpec: "outputs scale takes declared_name fingerprint",
    ClustererSpec: "name",
    MetricSpec: "name task better inputs truths needs definition",
    plans.Tuning: "fingerprint",
    plans.PredictionSpec: "output digest",
    records.Hardware: "cpu system gpu",
    records.DatasetRecord: "digest context_digest classes matrices has slides",
    records.DatasetBuild: "used versions files",
    RunRecord: "status versions room files used",
    records.Scored: "values no_fit",
    records.SlideScores: "values",
    Scores: "truth used versions files metric_versions clusterer_versions code",
}
COMMAND_WORD = re.compile(r"\{\w+\}|-[A-Za-z]|--[a-z][a-z_-]{0,24}(=\{\w+\})?")
NUMBERS = (bool, int, float, int | None, float | None)
SMALLEST_PIN = 1000


class ShownClusterer(ClustererSpec):
    """A clusterer whose settings are withheld, and which still finds its stored scores."""

    stored_identity: dict[str, Any]

    @property
    def identity(self) -> dict[str, Any]:
        return self.stored_identity


class RecordFilter:
    """Copies a folder's records without the text that could be a credential.

    This is the filter for a report, whose records stay where they are. `SharingFilter` is stricter.

    Attributes
    ----------
    manifest
        The folder's own, filtered. Its runs are in the same order.
    """

    def __init__(self, folder: ResultsFolder) -> None:
        stored = folder.manifest()
        runs = stored.plan.all_runs
        self.projects = {run.method.base for run in runs if run.method.base}
        self.text = TextFilter(_names(folder, runs), self.projects, stored.plan.model_dump_json())
        self._labels: dict[tuple[str, str], dict[str, int]] = {}
        # The plan comes first, so that its secrets are known before any message repeats them.
        self.manifest = self.copy(
            stored, plan=self._plan(stored.plan), folder=self.place(stored.folder)
        )

    def copy(self, record: Record, **filtered: Any) -> Record:
        """Copy a record with these fields, and withhold the text of all that are not listed."""
        others = [name for name in _unlisted_fields(type(record)) if name not in filtered]
        withheld = {name: self._without_text(getattr(record, name)) for name in others}
        return record.model_copy(update=withheld | filtered)

    def record(self, run: Run, record: RunRecord) -> RunRecord:
        """Return what may be shown of a run's record."""
        is_users = is_users_method(run.method)
        stages = [self.copy(s, name=self._stage_name(s.name, is_users)) for s in record.cost.stages]
        notes = self._settings(record.notes, run.method.name, is_users)
        return self.copy(
            record,
            message=self.message(run, record),
            outdated=self.text.sentence(record.outdated),
            notes=notes,
            cost=self.copy(record.cost, stages=stages),
            sources=self._sources(record.sources),
        )

    def scores(self, run: Run, scores: Scores) -> Scores:
        """Return what may be shown of a run's scores."""
        failures = {
            self.text.sentence(subject): self.failure(run, message)
            for subject, message in scores.failures.items()
        }
        error = self.failure(run, scores.error)
        groups = {key: self._scored(scored, key) for key, scored in scores.groups.items()}
        return self.copy(scores, groups=groups, error=error, failures=failures)

    def message(self, run: Run, record: RunRecord) -> str:
        """Return what may be shown of a run's message."""
        return self.text.sentence(record.message)

    def failure(self, run: Run, message: str) -> str:
        """Return what may be shown of the message of a step that failed."""
        return self.text.sentence(message)

    def place(self, path: str) -> str:
        """Return what stands for a path that the records go by. A report prints none of them."""
        return path

    def allows(self, text: str, *, is_declared: bool) -> bool:
        """Tell whether a user's setting may show this value.

        It `is_declared` if it is a function's default, or one of those that the tables compare.
        """
        return self.text.is_option(text) if is_declared else self.text.is_plain(text)

    def is_kept(self, setting: str) -> bool:
        """Tell whether the user has asked for a setting to be shown as it was typed."""
        return False

    def note_withheld(self, subject: str) -> None:
        """Take note that some of the text of `subject` is not shown."""

    def _scored(self, scored: records.Scored, key: str) -> records.Scored:
        slides = {name: self.copy(slide) for name, slide in scored.slides.items()}
        stage = self.copy(scored.clustering, name=key) if scored.clustering else None
        return self.copy(scored, slides=slides, clustering=stage)

    def _plan(self, plan: Plan) -> Plan:
        runs, shared = [self._run(r) for r in plan.runs], [self._run(r) for r in plan.shared]
        filtered = relinked(plan.all_runs, [*runs, *shared])
        runs, shared = filtered[: len(runs)], filtered[len(runs) :]
        description, *notes = map(self.text.sentence, [plan.description, *plan.notes])
        if (description, notes) != (plan.description, plan.notes):
            self.note_withheld("words of the study's description or notes")
        return self.copy(
            plan,
            runs=runs,
            shared=shared,
            name=self.text.name(plan.name),
            description=description,
            notes=notes,
            file=self.place(plan.file),
            slurm={},
        )

    def _run(self, run: Run) -> Run:
        prediction = run.prediction
        if prediction:
            source, remark = (
                self.text.name(prediction.source),
                self.text.sentence(prediction.remark),
            )
            prediction = self.copy(prediction, source=source, remark=remark)
        return self.copy(
            run,
            dataset=self._dataset(run.dataset),
            method=self._method(run.method),
            prediction=prediction,
            clusterers=[self.clusterer(each) for each in run.clusterers],
            own_clusterer=self.clusterer(run.own_clusterer) if run.own_clusterer else None,
            added_metrics=[self._metric(each) for each in run.added_metrics],
        )

    def _dataset(self, spec: DatasetSpec) -> DatasetSpec:
        name, is_users = self.text.name(spec.name), spec.code is not None
        declared = [*spec.unset, *_keys_in(spec.label, spec.settings)]
        settings, swept, corruption = (
            self._settings(each, name, is_users, declared)
            for each in (spec.settings, spec.swept, spec.corruption)
        )
        return self.copy(
            spec,
            name=name,
            label=self._label("dataset", spec.label, spec.settings | spec.swept, settings | swept),
            simulator=spec.simulator and self.text.name(spec.simulator),
            code=self._code(spec.code),
            truth_note=self.text.sentence(spec.truth_note),
            path=spec.path and self.place(spec.path),
            collection=self.text.name(spec.collection),
            group=self.text.name(spec.group),
            settings=settings,
            swept=swept,
            corruption=corruption,
        )

    def _method(self, spec: MethodSpec) -> MethodSpec:
        name, is_users = self.text.name(spec.name), is_users_method(spec)
        tuned = spec.tuning.settings if spec.tuning else {}
        declared = [*_keys_in(spec.label, spec.settings), *tuned]

        def filtered(settings: Mapping[str, Any]) -> dict[str, Any]:
            return self._settings(settings, name, is_users, declared)

        def described(text: str) -> str:
            return self.text.sentence(text) if is_users else text

        settings = filtered(spec.settings)
        defaults = self._settings(spec.defaults, name, is_users, declared=spec.defaults)
        tuning = spec.tuning
        if tuning:
            tuning = self.copy(
                tuning,
                label=self._label("method", tuning.label, spec.settings, settings),
                variant=self._label("variant", tuning.variant, spec.settings, settings),
                settings=filtered(tuning.settings),
            )
        return self.copy(
            spec,
            name=name,
            label=self._label("method", spec.label, spec.settings, settings),
            reference=spec.reference and self.place(spec.reference),
            command=spec.command and self._command(spec.command, name),
            python=spec.python and self.place(spec.python),
            base=self.place(spec.base),
            settings=settings,
            defaults=defaults,
            swept=filtered(spec.swept),
            per_dataset={key: filtered(each) for key, each in spec.per_dataset.items()},
            implementation=described(spec.implementation),
            summary=described(spec.summary),
            citation=described(spec.citation),
            sources=self._sources(spec.sources),
            pickle="",
            clusterers=self._settings(spec.clusterers, name, is_users, declared=spec.clusterers),
            prediction=self.text.name(spec.prediction),
            tuning=tuning,
            ablates="",  # until `relinked` gives it the full method's filtered label
        )

    def clusterer(self, spec: ClustererSpec) -> ClustererSpec:
        """Return the clusterer as the plan is to have it."""
        return ShownClusterer(**dict(self.filtered_clusterer(spec)), stored_identity=spec.identity)

    def filtered_clusterer(self, spec: ClustererSpec) -> ClustererSpec:
        settings = self._settings(spec.settings, spec.name, bool(spec.code), declared=spec.settings)
        return self.copy(
            spec,
            label=self._label("clusterer", spec.label, spec.settings, settings),
            settings=settings,
            summary=self.text.sentence(spec.summary) if spec.code else spec.summary,
            code=self._code(spec.code),
        )

    def _metric(self, spec: MetricSpec) -> MetricSpec:
        title, source = self.text.name(spec.title), self.text.sentence(spec.source)
        return self.copy(spec, title=title, source=source, code=self._code(spec.code))

    def _code(self, code: Code | None) -> Code | None:
        if code is None:
            return None
        reference, base = self.place(code.reference), self.place(code.base)
        sources = self._sources(code.sources)
        return self.copy(code, reference=reference, base=base, sources=sources, pickle="")

    def _sources(self, digests: Mapping[str, str]) -> dict[str, str]:
        return {self.place(file): contents for file, contents in digests.items()}

    def _stage_name(self, name: str, is_users: bool) -> str:
        return self.text.sentence(name) if is_users else name

    def _command(self, command: list[str], method: str) -> list[str]:
        """Keep the program, the names of options and files, and what the harness fills in."""
        shown = []
        for position, word in enumerate(command):
            if COMMAND_WORD.fullmatch(word) or (position == 0 and self.text.is_plain(word)):
                shown.append(word)
            else:
                self.text.keep_out_of_sentences(word.partition("=")[2])
                shown.append(self.text.file(word) or self.text.secret(word))
        if shown != command:
            self.note_withheld(f"the command of {method}")
        return shown

    def _settings(
        self,
        settings: Mapping[str, Any],
        owner: str,
        is_users: bool,
        declared: Collection[str] = (),
    ) -> dict[str, Any]:
        """Filter the values of settings. Those of our own parts are options, columns or paths."""
        shown = {}
        for key, value in settings.items():
            if self.is_kept(key):
                shown[key] = value
            elif is_users:
                shown[key] = self._users_value([key], value, is_declared=key in declared)
            else:
                shown[key] = self._our_value(value)
            if shown[key] != value:
                self.note_withheld(f"{key} of {owner}")
        return shown

    def _our_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._our_value(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._our_value(each) for each in value]
        if isinstance(value, str) and self.text.name(value) != value:
            return self.text.file(value) or self.text.secret(value)
        return value

    def _users_value(self, keys: list[str], value: Any, *, is_declared: bool) -> Any:
        """`keys` has the setting's name, and those of the tables within it that lead to `value`."""
        if isinstance(value, dict):
            return {
                self._key(key): self._users_value([*keys, key], each, is_declared=is_declared)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self._users_value(keys, each, is_declared=is_declared) for each in value]
        is_credential = any(asks_for_credential(key) for key in keys)
        if isinstance(value, int) and is_credential and abs(value) >= SMALLEST_PIN:
            return self.text.secret(str(value))
        if not isinstance(value, str):
            return value
        if is_credential:
            return self.text.secret(value)
        if self.allows(value, is_declared=is_declared):
            return value
        return self.text.file(value) or self.text.secret(value)

    def _key(self, key: str) -> str:
        return key if self.text.is_option(key) else self.text.secret(key)

    def _label(
        self, kind: str, label: str, settings: Mapping[str, Any], shown: Mapping[str, Any]
    ) -> str:
        """Filter a name with settings in it. Labels that differed still differ."""
        filtered = label
        for key in _keys_in(label, settings):
            typed = f"{key}={as_text(settings[key])}"
            if typed in filtered:
                filtered = filtered.replace(typed, f"{key}={as_text(shown[key])}")
            elif settings[key] != shown[key]:
                filtered = self.text.sentence(filtered)
        filtered = self.text.name(filtered)
        namesakes = self._labels.setdefault((kind, filtered), {})
        number = namesakes.setdefault(label, len(namesakes) + 1)
        return filtered if number == 1 else f"{filtered} [{number}]"

    def _without_text(self, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return self.copy(value)
        if isinstance(value, dict):
            return {self._without_text(key): self._without_text(v) for key, v in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._without_text(each) for each in value)
        if value is None or isinstance(value, int | float):
            return value
        return self.text.withheld(str(value))


@cache
def _unlisted_fields(model: type[BaseModel]) -> list[str]:
    """Name the fields that may hold text and that `AS_IT_IS` does not list."""
    listed = AS_IT_IS.get(model, "").split()
    fields = model.model_fields.items()
    return [name for name, info in fields if name not in listed and info.annotation not in NUMBERS]


def is_users_method(method: MethodSpec) -> bool:
    """Tell whether it is a user's function or command, whatever `implementation` it declares."""
    return bool(method.command) or ":" in (method.reference or "")


def _keys_in(label: str, settings: Mapping[str, Any]) -> list[str]:
    return [key for key in settings if re.search(rf"(^|[( ]){re.escape(key)}=", label)]


def _names(folder: ResultsFolder, runs: list[Run]) -> Iterator[str]:
    """Yield the names that the tables have anyway, and that a sentence may therefore repeat."""
    for run in {run.dataset_id: run for run in runs}.values():
        dataset, build = run.dataset, folder.dataset_build(run)
        yield from (dataset.name, dataset.collection, dataset.group, *(dataset.part or ()))
        if build:
            yield from (*build.data.classes, *build.data.slides)
    for run in runs:
        yield from (run.method.name, *(each.name for each in run.added_metrics))


@dataclass(frozen=True, kw_only=True)
class FilteredFolder(ResultsFolder):
    """A results folder whose plan, records and scores are read through a filter."""

    source: ResultsFolder
    filter: RecordFilter = field(compare=False)

    def read(self, file: Path, model: type[Record]) -> Record | None:
        return self.source.read(file, model)

    def usage(self, name: str) -> Usage | None:
        return self.source.usage(name)

    def manifest(self) -> Manifest:
        return self.filter.manifest.model_copy()

    def record(self, run: Run) -> RunRecord | None:
        record = self.source.record(run)
        return self.filter.record(run, record) if record else None

    def scores(self, run: Run) -> Scores | None:
        scores = self.source.scores(run)
        return self.filter.scores(run, scores) if scores else None


def for_report(results: StoredResults) -> StoredResults:
    """Read the results again without the text that could be a credential. Runs keep their ids."""
    source = results.folder
    records = RecordFilter(source)
    shown = read_results(FilteredFolder(source.path, source=source, filter=records))
    # These reasons name files that runs and datasets used, which no filtered record holds.
    outdated = {run_id: records.text.sentence(why) for run_id, why in shown.outdated.items()}
    return replace(shown, outdated=outdated)
