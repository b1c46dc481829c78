"""Copies a results folder for publishing: its records, without data, paths or secrets.

Numbers stay, and so do the names of methods, sections, slides, label columns and files, without any
URL or any folder outside the study's. A command keeps its program, and the names of its options and
files. Descriptions and citations keep ordinary words, numbers and DOIs.

A user's method or simulator with a withheld setting gets new ids, since an id is a digest against
which a guess could be checked. Others' runs of it then stand in rows of their own.
"""

import json
import re
import secrets
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..records.plan import ClustererSpec, Plan, Run
from ..records.results import FORMAT, RunRecord, Scored, Scores
from ..records.storage import Record
from ..scoring.groups import ScoreGroup
from ..scoring.metrics import of_truth
from ..scoring.registry import score_groups
from ..store.folder import MANIFEST, ResultsFolder
from ..store.kept_labels import write_labels
from ..store.shared_folder import SharedFolder
from ..usage.journal import READ
from ..usage.places import ENVIRONMENT, OURS, PACKAGES
from ..usage.record import FileState, Usage
from ..usage.survey import CODE_SUFFIXES
from ..util.hashing import digest
from ..util.validation import refuse_unknown
from .allowed_text import FILE_NAME
from .labels import LabelReader, label_files, name_when_shared
from .withholding import RecordFilter, is_users_method

WITHHELD = "Withheld from this shared copy"
# All that is published of a message that users' code may have written.
KIND_OF_FAILURE = re.compile(
    r"((scoring|making the dataset|for \d+ clusters|the (metric|clusterer) .+? failed[^:]*): )?"
    r"(([A-Z][a-z]*)*(Error|Exception)(?=:)|\S+ exited with status \d+$)?"
)
DIGEST = re.compile(r"\b[0-9a-f]{16}\b")
SHARED_PLACE = re.compile(r"/[0-9a-f]{16}(/|$)")
SMALLEST_UNGUESSABLE_FILE = 1024  # bytes


def copy_records(
    source: ResultsFolder, out: Path | str, keep: Collection[str] = (), *, labels: bool = False
) -> SharedFolder:
    """Write what may be published of a folder's records into the new folder `out`."""
    target = SharedFolder(ResultsFolder.for_writing(out).path)
    if (target.path / MANIFEST).exists():
        raise InputError(f"{target.path} already holds results; choose a new folder")
    public = SharingFilter(source, keep)
    manifest = public.without_telling_digests(public.manifest)
    pairs = list(zip(source.manifest().plan.all_runs, manifest.plan.all_runs, strict=True))

    @cache
    def copy_usage(name: str) -> str:
        usage = source.usage(name)
        if usage is None:
            return public.salted(name) if name else ""
        usage = public.without_telling_digests(public.usage(usage))
        new_name = digest(json.dumps(usage.model_dump()))
        target.add(target.usage_file(new_name), usage)
        return new_name

    for run, shown in pairs:
        record, scores = source.record(run), source.scores(run)
        if record:
            copy = public.record(shown, record).model_copy(update={"used": copy_usage(record.used)})
            target.add(target.run(shown) / "record.json", public.without_telling_digests(copy))
        if record and record.data and scores:
            filtered = public.scores(shown, scores)
            # A tuned method that shares this run may have scored it through other clusterers.
            groups = (target.scores(shown) or Scores()).groups
            stored_groups = score_groups(run, record.data)
            for old, new in zip(stored_groups, score_groups(shown, record.data), strict=True):
                if old.key in filtered.groups:
                    groups[new.key] = _renamed(filtered.groups[old.key], old, new)
            filtered.groups = groups
            filtered.used = [copy_usage(name) for name in scores.used]
            filtered.files = {}  # their names are digests of the clusterers' settings
            target.add(target.run(shown) / "scores.json", filtered)
    for run, shown in {run.dataset_id: (run, shown) for run, shown in pairs}.values():
        build = source.dataset_build(run)
        if build:
            outdated = public.text.sentence(build.outdated)
            build = public.copy(build, used=copy_usage(build.used), outdated=outdated)
            target.add(target.dataset_build_file(shown), build)

    manifest.tissuebench_format = FORMAT
    manifest.plan = manifest.plan.model_copy(update={"notes": manifest.plan.notes + public.notes()})
    target.add(target.path / MANIFEST, manifest)
    if labels:
        write_labels(target.path, _labels_by_dataset(source, pairs))
    target.save()
    return target


def _labels_by_dataset(
    source: ResultsFolder, pairs: list[tuple[Run, Run]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each dataset's predicted labels, under the names that the shared plan leads to."""
    reader = LabelReader(source)
    by_dataset: dict[str, list[tuple[Run, Run]]] = {}
    for run, shown in pairs:
        by_dataset.setdefault(shown.dataset_id, []).append((run, shown))
    for dataset_id, runs in by_dataset.items():
        kept = {}
        for run, shown in runs:
            record, found = source.record(run), reader.of(run)
            if record and record.data:
                files = label_files(run, record.data), label_files(shown, record.data)
                for old, new in zip(*files, strict=True):
                    if old in found:
                        kept[name_when_shared(shown, new)] = found[old]
        yield dataset_id, kept


class SharingFilter(RecordFilter):
    """The filter for a folder that is published, which also withholds ordinary words and paths.

    A password can be an ordinary word. So a user's setting is published only if it is a default,
    tells variants apart or is named in `keep`, and a user's message only by its kind of failure.
    """

    def __init__(self, folder: ResultsFolder, keep: Collection[str] = ()) -> None:
        self._keep = keep
        self._salt = secrets.token_hex()  # never stored, so that no guess can be checked
        self._withheld: dict[str, None] = {}
        stored = folder.manifest().plan
        refuse_unknown("setting", dict.fromkeys(keep), _settings_of(stored))
        super().__init__(folder)
        self._telling_digests = _digests_of_withheld_text(stored, self.manifest.plan)
        if self._withheld or stored.slurm:
            self._telling_digests.add(stored.file_digest)

    def salted(self, text: str) -> str:
        """Return a digest that tells this text from others, and from which it cannot be found."""
        return digest(self._salt, text)

    def notes(self) -> list[str]:
        """Say what has been withheld, besides the folders of files."""
        return [f"{WITHHELD}: {'; '.join(self._withheld)}."] if self._withheld else []

    def note_withheld(self, subject: str) -> None:
        self._withheld[subject] = None

    def is_kept(self, setting: str) -> bool:
        return setting in self._keep

    def allows(self, text: str, *, is_declared: bool) -> bool:
        return is_declared and self.text.is_option(text)

    def clusterer(self, spec: ClustererSpec) -> ClustererSpec:
        return self.filtered_clusterer(spec)

    def message(self, run: Run, record: RunRecord) -> str:
        is_our_verdict = record.status == "skipped" and record.provisional
        if record.status in ("error", "unavailable", "skipped") and not is_our_verdict:
            return self.failure(run, record.message)
        return super().message(run, record)

    def failure(self, run: Run, message: str) -> str:
        shown = self.text.sentence(message)
        if is_users_method(run.method) or run.dataset.code or run.scoring_code:
            kind = KIND_OF_FAILURE.match(message)
            assert kind is not None  # since all its parts are optional
            rest = message[kind.end() :].lstrip(": ")
            parts = self.text.sentence(kind[0].rstrip(": ")), self.text.withheld(rest)
            shown = ": ".join(part for part in parts if part)
        if shown != message:
            self.note_withheld(f"messages of {run.method.name}")
        return shown

    def place(self, path: str) -> str:
        """Give each folder a name of its own, so that two files of one name remain two."""
        is_outside = path.startswith(("/", "~")) or ".." in path.split("/")
        if not is_outside or SHARED_PLACE.match(path):
            return path
        for project in sorted(self.projects, reverse=True):
            if f"{path}/".startswith(f"{project}/"):
                return f"/{self.salted(project)}{path.removeprefix(project)}"
        folder, _, name = path.rpartition("/")
        if FILE_NAME.fullmatch(name):
            return f"/{self.salted(folder)}/{name}"
        return f"/{self.salted(path)}"

    def usage(self, usage: Usage) -> Usage:
        """Keep what tells two versions of a method apart. A package's version stands for it."""
        self.projects.add(usage.project)
        files = {
            self.place(place): self._state(place, state)
            for place, state in usage.files.items()
            if state.use == READ and not place.startswith((PACKAGES, ENVIRONMENT))
        }
        return Usage(
            project=self.place(usage.project),
            python=usage.python,
            files=files,
            scripts=[self.place(script) for script in usage.scripts],
            versions=usage.versions,
            unknown="its folder was shared without its files",
        )

    def _state(self, place: str, state: FileState) -> FileState:
        """A small file may hold only a password, which its plain digest would give away."""
        is_code = place.startswith(OURS) or place.endswith(CODE_SUFFIXES)
        is_large = Path(place).is_file() and Path(place).stat().st_size >= SMALLEST_UNGUESSABLE_FILE
        if is_code or is_large:
            return state
        return FileState(state.use, self.salted(state.found))

    def without_telling_digests(self, record: Record) -> Record:
        """Salt each digest in a record against which a guess at withheld text could be checked."""

        def replacement(found: re.Match[str]) -> str:
            return self.salted(found[0]) if found[0] in self._telling_digests else found[0]

        text = DIGEST.sub(replacement, json.dumps(record.model_dump()))
        return type(record).model_validate(json.loads(text))


def _digests_of_withheld_text(stored: Plan, shown: Plan) -> set[str]:
    digests = set()
    for before, after in zip(stored.all_runs, shown.all_runs, strict=True):
        method, dataset = before.method, before.dataset
        given = {"command", "settings", "defaults", "per_dataset"}
        if method.model_dump(include=given) != after.method.model_dump(include=given):
            digests |= {before.id, method.fingerprint}
            if method.tuning:
                digests.add(method.tuning.fingerprint)
        if method.defaults != after.method.defaults:  # which stand in its code
            digests |= set(method.sources.values())
        if dataset.code and dataset.settings != after.dataset.settings:
            digests |= {before.id, before.dataset_id, dataset.fingerprint, dataset.series}
            digests |= {dataset.content, *dataset.code.sources.values()}
    return digests


def _settings_of(plan: Plan) -> list[str]:
    names = set()
    for run in plan.all_runs:
        clusterers = [each for each in [run.own_clusterer, *run.clusterers] if each]
        names |= {*run.method.defaults, *run.settings, *run.dataset.settings}
        names |= {key for each in clusterers for key in each.settings}
    return sorted(names)


def _renamed(scored: Scored, old: ScoreGroup, new: ScoreGroup) -> Scored:
    """Return a group's scores under the keys of the shared plan, which name no folder."""
    keys: dict[str, str] = {}
    for before, after in zip(old.metrics, new.metrics, strict=True):
        keys |= {before.key: after.key, of_truth(before.key): of_truth(after.key)}

    def values(stored: dict[str, float | None]) -> dict[str, float | None]:
        return {keys[key]: value for key, value in stored.items() if key in keys}

    slides = {
        name: slide.model_copy(update={"values": values(slide.values)})
        for name, slide in scored.slides.items()
    }
    stage = scored.clustering.model_copy(update={"name": new.key}) if scored.clustering else None
    changes = {"values": values(scored.values), "slides": slides, "clustering": stage}
    return scored.model_copy(update=changes)
