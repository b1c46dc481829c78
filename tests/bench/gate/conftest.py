import csv
import itertools

import pytest

RUN = {"status": "ok", "data_digest": "d", "setup": "CPU", "wall_s": 10, "peak_rss_mib": 500}


@pytest.fixture
def stored(tmp_path):
    """Write a baseline folder in format 1, by hand, so that no change of ours can move it.

    Each keyword is a metric or a column of runs.csv, with a value for each replicate.
    """
    numbers = itertools.count()

    def write(method="m", **columns):
        folder = tmp_path / f"stored-{next(numbers)}"
        folder.mkdir()
        (folder / "baseline.json").write_text('{"tissuebench_baseline_format": 1, "study": "s"}')
        runs = [["dataset", "method", "replicate", *RUN, "gpu_allocated_mib"]]
        scores = [["dataset", "method", "replicate", "truth", "clusterer", "metric", "value"]]
        for replicate, values in enumerate(zip(*columns.values(), strict=True)):
            given, key = RUN | dict(zip(columns, values, strict=True)), ["slide", method, replicate]
            runs.append([*key, *(given[name] for name in RUN), ""])
            if given["status"] == "ok":
                scores += [[*key, "t", "own", m, given[m]] for m in given if m not in RUN]
        for name, rows in (("runs.csv", runs), ("scores.csv", scores)):
            with (folder / name).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        return folder

    return write
