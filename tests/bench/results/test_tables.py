import json

import pandas as pd
import pytest

from tissuebench import bench


@pytest.fixture(scope="module")
def results(tmp_path_factory, run_small):
    datasets = [{"simulator": "genes", "spots": 50, "name": "=1+1", "sweep": {"noise": [0.5]}}]
    methods = [
        "spatial-mean",
        {"name": "spatial-mean", "alias": "@wide", "sweep": {"neighbors": [20]}},
    ]
    return run_small(tmp_path_factory.mktemp("tables"), methods, datasets=datasets)


def test_tables_have_the_documented_columns_and_one_per_swept_setting(results):
    runs, metrics, stages = (
        pd.read_csv(results.folder.path / f"{name}.csv") for name in ["runs", "metrics", "stages"]
    )
    assert runs[["n_spots", "n_genes", "noise", "neighbors"]].to_numpy().tolist() == [
        [50, 100, 0.5, 8],
        [50, 100, 0.5, 20],
    ]
    assert set(metrics["run_id"]) == set(stages["run_id"]) == set(runs["run_id"])
    assert list(stages) == ["run_id", "stage", "wall_s", "cpu_s", "peak_rss_mib"]
    assert list(metrics)[:8] == [
        *["run_id", "dataset", "method", "replicate", "truth", "clusterer", "metric", "value"]
    ]


def test_names_do_not_become_formulas(results):
    written = pd.read_csv(results.folder.path / "metrics.csv").iloc[-1]
    assert written[["dataset", "method"]].tolist() == ["'=1+1 (noise=0.5)", "'@wide (neighbors=20)"]
    assert results.metrics["dataset"][0] == "=1+1 (noise=0.5)"


def test_tables_are_rebuilt_from_the_records(results):
    table = results.folder.path / "runs.csv"
    before = table.read_bytes()
    table.unlink()
    bench.load_results(results.folder.path).write_tables()
    assert table.read_bytes() == before


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"tissuebench_format": 99}))
    with pytest.raises(bench.InputError, match="newer TissueBench"):
        bench.load_results(tmp_path)
