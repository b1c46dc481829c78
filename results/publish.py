"""Run the published studies, or those named, and put a shared copy of each beside its file."""

import gzip
import sys
import tempfile
from pathlib import Path

from tissuebench import bench
from tissuebench.bench.results.beside import PUBLISHED

RESULTS = Path(__file__).resolve().parent
STUDIES = {file.stem: file for file in sorted(RESULTS.glob("*/*/*.toml"))}


def publish(results: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # The labels of large simulated slides would outweigh all else in the repository.
        is_offered = target in PUBLISHED.values()
        shared = bench.share_results(results, scratch, labels=is_offered).folder.path
        for name in ["records.json.gz", "runs.csv", *(["labels.npz"] if is_offered else [])]:
            (target / name).write_bytes((shared / name).read_bytes())
        scores = gzip.compress((shared / "metrics.csv").read_bytes(), mtime=0)
        (target / "metrics.csv.gz").write_bytes(scores)


def main(names: list[str]) -> str | None:
    if unknown := sorted(set(names) - set(STUDIES)):
        return f"{unknown[0]} is not published; the studies are {', '.join(STUDIES)}"
    for name in names or STUDIES:
        # Runs side by side slow each other, which only a study of accuracy can afford.
        jobs = "auto" if STUDIES[name].is_relative_to(RESULTS / "accuracy") else 1
        results = bench.run_study(STUDIES[name], jobs=jobs, report=False)
        if results.interrupted or (results.runs["status"] == "unavailable").any():
            return f"{name} is unfinished; see the messages in {results.folder.path / 'runs.csv'}"
        publish(results.folder.path, STUDIES[name].parent)
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
