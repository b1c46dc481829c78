import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from tissuebench import bench
from tissuebench.bench.errors import InputError
from tissuebench.bench.tasks.unlabelled.held_out import bits_gained

METHOD = """
@method(output="embedding", clusterer="kmeans")
def sums(adata):
    return adata.X @ np.eye(3)[adata.var_names.astype(int) % 3]
"""


@pytest.fixture(scope="module")
def studied(tmp_path_factory, make_section, write_methods):
    """A user's method, and the true bands as a stored prediction that lacks ten spots."""
    folder, adata = tmp_path_factory.mktemp("unlabelled"), make_section()
    adata.write_h5ad(folder / "section.h5ad")
    adata.obs["band"][10:].rename_axis("barcode").to_csv(folder / "bands.csv")
    stored = {"name": "<b>bands", "prediction": str(folder / "bands.csv")}
    study = {
        "datasets": [{"path": str(folder / "section.h5ad"), "n_clusters": 3}],
        "methods": [f"{write_methods(folder, METHOD)}:sums", stored],
        "controls": False,
        "metrics": ["all"],
    }
    return study, adata, bench.run_study(study, folder / "results", quiet=True)


def test_it_plans_seeds_and_halves_and_reuses_them(studied, tmp_path):
    study, _, results = studied
    assert results.runs[["dataset", "method", "replicate", "status"]].to_numpy().tolist() == [
        ["section", "mine.py:sums", 0, "ok"],
        ["section", "<b>bands", 0, "ok"],
        ["section", "mine.py:sums", 1, "ok"],
        ["section, half 1", "mine.py:sums", 0, "ok"],
        ["section, half 2", "mine.py:sums", 1, "ok"],
    ]
    copy = shutil.copytree(results.folder.path, tmp_path / "copy")
    again = bench.run_study(study, copy, quiet=True, report=False)
    assert again.runs["wall_s"].equals(results.runs["wall_s"])


def test_each_half_is_scored_on_the_other_and_no_label_is_kept(studied):
    _, adata, results = studied
    first, second = (results.to_anndata(run) for run in results.runs["run_id"][3:])
    assert not (first.X + second.X != adata[first.obs_names].X).nnz
    assert not (first.layers["held_out"] != second.X).nnz
    assert "band" not in first.obs
    bits = results.metrics.query("metric == 'held_out_bits'")["value"].iloc[0]
    assert bits == pytest.approx(bits_gained(first.obs["own for held_out"].to_numpy(), second.X))


def test_the_report_has_the_consensus_and_its_markers(studied):
    _, adata, results = studied
    figures, page = results.folder.path / "figures", results.folder.path / "report.html"
    spots = pd.read_csv(figures / "consensus-section.csv", dtype={"spot": str}).set_index("spot")
    assert adjusted_rand_score(adata.obs["band"][spots.index], spots["consensus"]) == 1
    assert set(spots.index[spots["uncertain"]]) == set(adata.obs_names[:10])
    found = pd.read_csv(figures / "markers-section.csv").query("clustering == 'consensus'")
    band_of = adata.obs["band"].cat.codes.groupby(spots["consensus"]).first()
    assert len(found) == 24
    assert np.array_equal(found["gene"] % 3, band_of[found["cluster"]])
    text = page.read_text()
    assert "<b>bands" not in text
    assert "ranks first" not in text + repr(results)
    assert results.summary()["rank"].isna().all()
    assert "docs/findings/unlabelled.md" in text


def test_the_consensus_can_be_simulated(studied, cli):
    _, adata, results = studied
    assert cli("consensus", results.folder.path, "--out", "mine.h5ad")[0] == 0
    saved = bench.read_section("mine.h5ad", bench.ReadOptions(label="consensus")).adata
    assert not (adata[saved.obs_names].X != saved.X).nnz
    assert np.array_equal(adata[saved.obs_names].obsm["spatial"], saved.obsm["spatial"])
    dataset = {"simulator": "twin", "section": "mine.h5ad", "label": "consensus"}
    study = {"datasets": [dataset], "methods": studied[0]["methods"][:1], "controls": False}
    simulated = bench.run_study(study, "simulated", quiet=True, report=False)
    assert simulated.runs[["task", "goal"]].to_numpy().tolist() == [["clustering", "domains"]]
    assert simulated.metrics.query("metric == 'ari'")["value"].max() > 0.95
    assert "favours any method that made them" in repr(simulated)


def test_a_report_says_what_has_been_deleted(studied, tmp_path):
    folder = shutil.copytree(studied[2].folder.path, tmp_path / "copy")
    shutil.rmtree(folder / "datasets")
    next(folder.glob(f"runs/{studied[2].runs['run_id'][0]}/clusters-*")).unlink()
    said = repr(results := bench.make_report(folder))
    assert "clusters of 1 run are missing" in said
    assert "data of 1 section are gone" in said
    with pytest.raises(InputError, match="run the study again"):
        results.consensus()


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({}, r"give --label \(band\), or --n-clusters"),
        ({"task": "unlabelled"}, "needs --n-clusters"),
        ({"n_clusters": 3, "label": "band"}, "not both"),
        ({"n_clusters": 3, "task": "imputation"}, "leave out task"),
        ({"n_clusters": 3, "dropout": 0.1}, "dropout needs a truth"),
        ({"n_clusters": 76}, "at most 75"),
        *(({"n_clusters": bad}, "whole number from 2") for bad in (0, 1, 501, 2.5, True, "3")),
    ],
)
def test_an_unclear_question_is_refused(studied, entry, reason):
    dataset = {"path": studied[0]["datasets"][0]["path"]} | entry
    with pytest.raises(InputError, match=reason):
        bench.plan_study({"datasets": [dataset], "methods": ["pca"]})


def test_each_number_of_clusters_has_runs_of_its_own(studied):
    dataset = {"path": studied[0]["datasets"][0]["path"], "sweep": {"n_clusters": [3, 4]}}
    runs = bench.plan_study({"datasets": [dataset], "methods": ["pca"], "replicates": 3}).runs
    assert len({run.id for run in runs}) == len(runs) == 2 * (3 + 2) * 4


@pytest.mark.parametrize(
    ("goal", "added", "halves"),
    [
        ("cell-types", [], {0, 1, 2}),
        ("domains", [], {0}),
        ("domains", ["spatial_coherence"], {0}),
        ("domains", ["held_out_bits"], {0, 1, 2}),
    ],
)
def test_halves_run_only_if_they_can_rank_or_are_asked_for(studied, goal, added, halves):
    study = {"datasets": [studied[0]["datasets"][0] | {"goal": goal}], "methods": ["pca"]}
    runs = bench.plan_study(study, overrides={"metrics": added}).runs
    assert {run.dataset.half for run in runs} == halves
