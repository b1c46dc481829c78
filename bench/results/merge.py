"""Gathering several results folders, such as the shards of one study, into one."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..files import atomic
from ..hashing import digest
from ..study.specs import Run
from .folder import Folder
from .records import Manifest
from .tables import with_final_status


def merge_results(paths: Sequence[Path | str], out: Path | str) -> Folder:
    """Copy the folders' runs into `out`. Results that differ never share a name."""
    sources = list(dict.fromkeys(Folder.open(path) for path in paths))
    target = Folder.for_writing(out)
    manifests = [source.manifest() for source in sources]
    if target.path.resolve() in [source.path.resolve() for source in sources]:
        raise InputError(f"{target.path} is one of the folders to merge; choose another for --out")

    entries = [(s, run) for s, m in zip(sources, manifests, strict=True) for run in m.plan.runs]
    _require_same_data_and_scoring(entries)
    disputed = _disputed_methods(entries)
    chosen: dict[str, tuple[Folder, Run, Run]] = {}  # the run as stored, and as it is to be
    for source, stored in entries:
        run = _kept_apart(source, stored) if stored.method.fingerprint in disputed else stored
        if run.id not in chosen or _progress(source, stored) > _progress(*chosen[run.id][:2]):
            chosen[run.id] = source, stored, run
    plans = [manifest.plan for manifest in manifests]
    merged = {
        "name": " + ".join(dict.fromkeys(plan.name for plan in plans)),
        "description": " ".join(dict.fromkeys(plan.description for plan in plans)).strip(),
        "notes": list(dict.fromkeys(note for plan in plans for note in plan.notes)),
        "runs": _told_apart([(source, run) for source, _, run in chosen.values()]),
    }
    target.begin(
        Manifest(
            versions=manifests[0].versions,
            hardware=manifests[0].hardware,
            plan=plans[0].model_copy(update=merged),
        )
    )
    for source, stored, run in chosen.values():
        with target.lock(run.id):
            found = source.record(stored), source.scores(stored)
            if found[0] and found != (target.record(run), target.scores(run)):
                _copy(source.run(stored), target.run(run), last="record.json")
        with target.lock(run.dataset_id):
            data = source.dataset_record(run)
            if data and data != target.dataset_record(run):
                _copy(source.dataset(run), target.dataset(run), last="dataset.json")
    return target


def _progress(folder: Folder, run: Run) -> tuple[bool, bool, bool]:
    record = folder.record(run)
    finished = with_final_status(run, record, folder.scores(run)).status == "ok"
    return finished, record is not None and not record.provisional, record is not None


def _require_same_data_and_scoring(entries: list[tuple[Folder, Run]]) -> None:
    first: dict[str, tuple[str, Folder]] = {}

    def require_same(subject: str, value: str, folder: Folder, problem: str) -> None:
        expected, other = first.setdefault(subject, (value, folder))
        if value != expected:
            raise InputError(f"{other.path} and {folder.path} {problem}")

    for folder, run in entries:
        if (record := folder.record(run)) and record.data:
            problem = f"drew different data for {run.dataset.label} from the same settings"
            require_same(run.dataset_id, record.data.digest, folder, problem)
        if record and (scores := folder.scores(run)):
            problem = "were scored by different TissueBench code; run both studies again to rescore"
            require_same("scoring", scores.code, folder, problem)


def _disputed_methods(entries: list[tuple[Folder, Run]]) -> set[str]:
    """Methods whose runs have the same ids in several folders, and yet are not interchangeable."""
    first: dict[object, object] = {}
    disputed = set()
    for folder, run in entries:
        record = folder.record(run)
        if record is None or record.provisional:
            continue
        facts: dict[object, object] = {
            (run.method.fingerprint, n): d for n, d in record.sources.items()
        }
        facts[run.id] = record.hardware, record.threads, record.jobs, run.clusterers, run.metrics
        if [key for key, value in facts.items() if first.setdefault(key, value) != value]:
            disputed.add(run.method.fingerprint)
    return disputed


def _kept_apart(folder: Folder, run: Run) -> Run:
    fingerprint = digest(run.method.fingerprint, str(folder.path))
    method = run.method.model_copy(update={"fingerprint": fingerprint})
    return run.model_copy(update={"id": digest(run.id, str(folder.path)), "method": method})


def _told_apart(chosen: list[tuple[Folder, Run]]) -> list[Run]:
    """Add the folder to a label that stands for different things in different folders."""
    short = len({folder.path.name for folder, _ in chosen}) == len({folder for folder, _ in chosen})

    def meaning(run: Run, side: str) -> object:
        if side == "dataset":
            return run.dataset.fingerprint, seeds[run.id]
        return run.method.fingerprint, run.device, run.threads

    study_seeds = {folder: folder.manifest().plan.seed for folder in {f for f, _ in chosen}}
    seeds = {run.id: study_seeds[folder] for folder, run in chosen}
    runs = [run for _, run in chosen]
    for side in ("dataset", "method"):
        first_seen: dict[str, dict[object, Folder]] = {}
        for folder, run in chosen:
            label = getattr(run, side).label
            first_seen.setdefault(label, {}).setdefault(meaning(run, side), folder)
        for position, run in enumerate(runs):
            spec = getattr(run, side)
            if len(first_seen[spec.label]) > 1:
                path = first_seen[spec.label][meaning(run, side)].path
                suffix = f" [{path.name if short else path}]"
                renamed = {"label": spec.label + suffix, "name": spec.name + suffix}
                runs[position] = run.model_copy(update={side: spec.model_copy(update=renamed)})
    return runs


def _copy(source: Path, target: Path, *, last: str) -> None:
    """Link or copy a run or dataset, ending with the file that says that it is whole."""
    (target / last).unlink(missing_ok=True)
    files = [path for path in source.rglob("*") if path.is_file()]
    for file in sorted(files, key=lambda path: path.name == last):
        with atomic(target / file.relative_to(source)) as partial:
            try:
                os.link(file, partial)
            except OSError:  # another disk, or one without links
                shutil.copyfile(file, partial)
