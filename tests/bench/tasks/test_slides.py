"""Several slides that are fitted together, from the plan to the report."""

import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from tissuebench import bench, simulators
from tissuebench.bench.execution.prepare import prepare
from tissuebench.bench.execution.score import complete_scores
from tissuebench.bench.process.machine import hardware
from tissuebench.bench.records.results import DatasetRecord, Manifest, RunRecord, Scores
from tissuebench.bench.records.storage import write_record
from tissuebench.bench.records.truth import Truth
from tissuebench.bench.results.merge import merge_results
from tissuebench.bench.store.folder import ResultsFolder
from tissuebench.bench.util.arrays import save_array

NAMES = ["=1+1", "<b>$x$", "one class", "no labels"]
METRICS = """
from tissuebench.bench import metric

@metric(task="clustering", better="higher")
def first_axis(*, embedding, truth):
    return float(embedding[truth == truth.min(), 0].mean())

@metric(task="clustering", better="higher", needs=["slides"])
def slide_count(*, space):
    return len(set(space.slides))

@metric(task="clustering", better="higher")
def fussy(*, space):
    return 1 / (len(set(space.slides)) - 1)
"""


def scored(out, dataset, metrics):
    """The records of `pca` and `random-labels`, with noisy truths in place of their outputs."""
    study = {"datasets": [dataset], "methods": ["pca", "random-labels"], "controls": False}
    plan = bench.plan_study(
        study | {"clusterers": ["kmeans"], "own_pipelines": False, "metrics": metrics}
    )
    folder, run = ResultsFolder.for_writing(out), plan.runs[0]
    folder.begin(Manifest(versions={}, hardware=hardware("cpu"), plan=plan))
    request = {"dataset": run.dataset.model_dump(), "seed": run.data_seed}
    data = DatasetRecord(**prepare(request | {"target": str(folder.dataset(run))}, None))
    write_record(folder.dataset(run) / "dataset.json", data)
    truth, rng = Truth.load(folder.dataset(run)).labels[0], np.random.default_rng(0)
    noisy = 2 * np.eye(max(data.classes.values()))[truth]
    noisy += rng.normal(size=noisy.shape)
    for run, prediction in zip(plan.runs, [noisy, noisy.argmax(axis=1)], strict=True):
        write_record(folder.run(run) / "record.json", RunRecord(status="ok", data=data))
        for name in ("prediction", *(f"prediction-{count}" for count in data.classes.values())):
            save_array(folder.run(run) / name, prediction)
        complete_scores(folder, run, data, scores := Scores(), "")
        write_record(folder.run(run) / "scores.json", scores)
    results = bench.load_results(out)
    results.write_tables()
    return results


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("slides"), np.random.default_rng(0)
    adata = simulators.tissue(spots=600, genes=20)
    slides = rng.choice(NAMES, 600, p=[0.5, 0.3, 0.1, 0.1])
    labels = np.where(slides == "one class", "b", rng.choice(["a", "b", "c"], 600)).astype(object)
    labels[(slides == "no labels") | (rng.random(600) < 0.1)] = None
    adata.obs = adata.obs[[]].assign(layer=labels, sample=pd.Categorical(slides, ["-", *NAMES]))
    adata.uns.clear()
    adata.write_h5ad(folder / "all.h5ad")
    (folder / "slide_metrics.py").write_text(METRICS)
    return folder


def dataset_in(project):
    return {"path": str(project / "all.h5ad"), "label": "layer", "slide": "sample"}


@pytest.fixture(scope="module")
def results(project):
    own = [f"{project}/slide_metrics.py:{name}" for name in ("first_axis", "slide_count")]
    return scored(project / "results", dataset_in(project), ["all", *own])


def test_each_slide_scores_as_in_scikit_learn_under_its_own_name(results, project):
    original = anndata.read_h5ad(project / "all.h5ad").obs
    values = results.slides.set_index(["run_id", "slide", "metric"]).sort_index()
    for run_id, column in zip(
        results.runs["run_id"], ["kmeans for layer", "prediction"], strict=True
    ):
        obs = results.to_anndata(run_id).obs.loc[original.index]
        assert list(obs["slide"]) == list(original["sample"])
        for name in NAMES[:2]:
            spots = (original["sample"] == name) & original["layer"].notna()
            pair, rows = (original["layer"][spots], obs[column][spots]), values.loc[run_id, name]
            assert rows["value"]["ari"] == pytest.approx(sk.adjusted_rand_score(*pair))
            assert rows["value"]["nmi"] == pytest.approx(sk.normalized_mutual_info_score(*pair))
            assert set(rows["n_labelled"]) == {spots.sum()}


def test_a_slide_without_two_classes_has_rows_and_no_scores(results):
    rows = results.slides[results.slides["slide"].isin(NAMES[2:])]
    assert dict(zip(rows["slide"], rows["n_classes"], strict=True)) == {
        "one class": 1,
        "no labels": 0,
    }
    assert rows["value"].isna().all()


def test_users_metrics_get_each_slide_and_the_embedding(results):
    adata = results.to_anndata(results.runs["run_id"][0])
    spots = (adata.obs["slide"] == NAMES[1]) & (adata.obs["layer"] == "a")
    rows = results.slides.query("metric == 'first_axis'").set_index(["method", "slide"])["value"]
    assert rows["pca", NAMES[1]] == pytest.approx(adata.obsm["prediction"][spots, 0].mean())
    assert rows["random-labels"].isna().all()


def test_metrics_that_compare_slides_are_only_pooled(results):
    pooled = results.metrics.set_index(["method", "metric"], verify_integrity=True)["value"]
    assert pooled["pca", "slide_count"] == 3
    assert pooled["pca", "slide_mixing"] > 0.9
    assert np.isnan(pooled["random-labels", "slide_mixing"])
    assert not {"slide_count", "slide_mixing"} & set(results.slides["metric"])


def test_a_metric_that_fails_on_a_slide_is_named_with_it(project, tmp_path):
    results = scored(tmp_path, dataset_in(project), [f"{project}/slide_metrics.py:fussy"])
    assert results.scoring_failures[0].startswith("the metric fussy failed on slide ")
    assert results.metrics["value"].notna().all()


def test_the_report_shows_slides_as_text(results):
    folder = bench.make_report(results.folder.path).folder.path
    page = (folder / "report.html").read_text()
    table = page.partition("ARI ↑ by slide")[2].partition("</table>")[0]
    assert "&lt;b&gt;$x$" in table
    for value in results.slides.query("metric == 'ari'")["value"].dropna():
        assert f"{value:.3f}" in table
    assert "Slide mixing" in repr(results)
    for file in (folder / "slides.csv", *folder.glob("figures/maps-*.csv")):
        assert set(pd.read_csv(file)["slide"]) == {"'=1+1", *NAMES[1:]}


def test_the_table_is_merged_set_aside_and_absent_for_one_slide(results, tmp_path):
    merged = bench.load_results(merge_results([results.folder.path], tmp_path / "merged").path)
    pd.testing.assert_frame_equal(merged.slides, results.slides)
    merged.write_tables()
    single = scored(tmp_path / "one", {"simulator": "tissue", "spots": 100, "genes": 20}, ["all"])
    assert "slide_mixing" not in set(single.metrics["metric"])
    merge_results([single.folder.path], merged.folder.path)
    (kept,) = tmp_path.rglob("slides.csv")
    assert kept.parent.parent == merged.folder.path / "earlier/tables"


def test_a_folder_from_before_slides_were_scored_owes_nothing(results, tmp_path):
    folder = shutil.copytree(results.folder.path, tmp_path / "old")

    def without_slides(fields):
        return {key: fields[key] for key in fields if key not in ("slides", "slide_mixing")}

    for file in folder.rglob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_text(), object_hook=without_slides)))
    old = bench.load_results(folder)
    old.write_tables()
    assert list(old.runs["status"]) == ["ok", "ok"]
    assert not (folder / "slides.csv").exists()


def test_the_harmony_control_is_planned_only_for_several_slides(project):
    tissue = {"simulator": "tissue", "spots": 100, "genes": 20}
    datasets = [
        dataset_in(project) | {"name": "file"},
        tissue | {"name": "two", "slides": 2},
        tissue | {"name": "one"},
        tissue | {"name": "imputed", "slides": 2, "task": "imputation"},
    ]
    runs = bench.plan_study({"datasets": datasets, "methods": ["banksy"]}).runs
    assert [run.dataset.name for run in runs if run.method.name == "pca-harmony"] == ["file", "two"]
