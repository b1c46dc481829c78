"""Lists the versions of the main packages that produced a folder's numbers."""

from collections.abc import Mapping

from ..records.results import Manifest, RunRecord, Scores
from ..store.folder import ResultsFolder

# Format 1 has every package that a method imported, under the name that it is imported by.
INSTALLED_AS = {"sklearn": "scikit-learn", "torch_geometric": "torch-geometric"}


def versions_used(
    folder: ResultsFolder,
    manifest: Manifest,
    records: Mapping[str, RunRecord],
    scores: Mapping[str, Scores | None],
) -> dict[str, list[str]]:
    """Return each main package's versions that made the data, ran the methods and scored them."""
    runs = [run for run in manifest.plan.runs if run.id in records]
    stated: list[Mapping[str, str]] = []
    for run in runs:
        record = records[run.id]
        if record.used:
            stated.append(record.versions)
            scored = scores[run.id]
            if scored:
                stated.append(scored.versions)
        elif record.hardware:
            own = {INSTALLED_AS.get(name, name): each for name, each in record.versions.items()}
            # No code of ours calls scanpy, though format 1 always gives its version.
            used = [name for name in manifest.versions if name != "scanpy" or name in own]
            stated.append({name: own.get(name, manifest.versions[name]) for name in used})
    builds = map(folder.dataset_build, {run.dataset_id: run for run in runs}.values())
    stated += [build.versions for build in builds if build]
    found: dict[str, dict[str, None]] = {}
    for versions in stated:
        for name, version in versions.items():
            found.setdefault(name, {})[version] = None
    first = ("python", "tissuebench")
    return {n: list(found[n]) for n in sorted(found, key=lambda n: (n not in first, n.lower()))}
