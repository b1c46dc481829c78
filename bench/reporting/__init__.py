"""The report, and the summary in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..files import write_text
from ..results.folder import Folder
from ..results.merge import merge_results
from ..results.tables import Results, load_results


def make_report(folders: Sequence[Path | str], out: Path | str | None = None) -> Results:
    """Rebuild a folder's tables and report from its records, or merge folders into `out`."""
    if not folders or (len(folders) > 1 and out is None):
        raise InputError("give one results folder, or several and --out to merge them into")
    in_place = out is None or [Path(out).resolve()] == [Path(f).resolve() for f in folders]
    folder = Folder.open(folders[0]) if in_place else merge_results(folders, str(out))
    with folder.lock("tables"):
        results = load_results(folder.path)
        results.write_tables()
        write_report(results)
    return results


def write_report(results: Results) -> None:
    write_text(results.folder.path / "report.html", results.runs.to_html())


def print_summary(results: Results) -> None:
    keys = ["dataset", "truth", "clusterer", "method"]
    print(results.metrics.pivot_table("value", keys, "metric").round(3).to_string())
