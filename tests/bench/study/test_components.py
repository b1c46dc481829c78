"""Users' metrics, clusterers and simulators."""

import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from tissuebench import bench
from tissuebench.bench.scoring.metrics import Metric
from tissuebench.bench.study.components import find
from tissuebench.simulators import SimulationError, simulator

EXAMPLES = Path(__file__).parents[3] / "examples"
STUDY = """
controls = false
own_pipelines = false
clusterers = ["kmeans"]
datasets = [{path = "section.h5ad", label = "band"}]
methods = ["pca"]
"""
RINGS = '''
import anndata, numpy as np
from tissuebench.bench import clusterer
from tissuebench.simulators import simulator

@simulator(labels="ring")
def rings(*, seed, spots=100, contrast=5):
    rng = np.random.default_rng(seed)
    positions = rng.uniform(-1, 1, (spots, 2))
    ring = (np.hypot(*positions.T) > 0.8).astype(int)
    counts = rng.poisson(1 + contrast * (np.arange(8) % 2 == ring[:, None]))
    return anndata.AnnData(counts, obs={"ring": ring}, obsm={"spatial": positions})

@clusterer
def halves(embedding, *, column=0):
    """Either side of zero."""
    return np.where(embedding[:, column] > 0, "right", "left")
'''


def constant(value, name="steady", better="higher"):
    return (
        "from tissuebench.bench import metric\n"
        f"@metric(task='clustering', better='{better}', range=(0, 1))\n"
        f"def {name}(*, truth):\n    return {value}\n"
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory, make_section):
    folder = tmp_path_factory.mktemp("project")
    make_section().write_h5ad(folder / "section.h5ad")
    (folder / "study.toml").write_text(STUDY)
    bench.run_study(folder / "study.toml", folder / "results", report=False, quiet=True)
    return folder


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path, dirs_exist_ok=True))
    return tmp_path


def with_metric(name, out="results"):
    overrides = {"metrics": name}
    return bench.run_study("study.toml", out, overrides=overrides, report=False, quiet=True)


def value_of(results, metric):
    return results.metrics.set_index("metric")["value"][metric]


def test_a_metric_added_to_a_finished_study_runs_no_method(project, cli):
    shutil.copy(EXAMPLES / "my_metric.py", project)
    before = bench.load_results("results")
    assert cli("run", "study.toml", "--out", "results", "--metric", "my_metric.py:purity")[0] == 0
    (project / "my_metric.py").unlink()  # a results folder opens without it
    after = bench.make_report("results")
    pd.testing.assert_frame_equal(after.runs, before.runs)
    pd.testing.assert_frame_equal(after.metrics[:-1], before.metrics)
    obs = after.to_anndata(after.runs["run_id"][0]).obs
    table = contingency_matrix(obs["band"], obs["kmeans for band"])
    assert value_of(after, "purity") == pytest.approx(table.max(axis=0).sum() / 150)
    page = (project / "results/report.html").read_text()
    assert "purity ↑" in page
    sources = pd.read_csv(project / "results/figures/settings.csv").set_index("name")["source"]
    assert sources["purity"] == "supplied by the user"
    assert "scanpy" not in page


def test_a_score_follows_its_code_and_the_gate_its_direction(project):
    (project / "a.py").write_text(constant("float(open('level').read())", better="lower"))
    (project / "b.py").write_text(constant(0.1, better="lower"))
    (project / "level").write_text("0.2")
    baseline = bench.write_baseline(with_metric("a.py:steady"), "baseline")
    assert str(project) not in (baseline / "baseline.json").read_text()
    shutil.copytree("results", "first")

    (project / "level").write_text("0.6")
    assert "level changed" in str(bench.check_results("results", baseline))
    assert value_of(with_metric("a.py:steady"), "steady") == 0.6
    failed = [each for each in bench.check_results("results", baseline).comparisons if each.fails]
    assert [(each.verdict, each.subject) for each in failed] == [
        ("regressed", "steady (band, kmeans)")
    ]
    with pytest.raises(bench.InputError, match="level differs"):
        bench.make_report(["first", "results"], "merged")

    assert value_of(with_metric("b.py:steady"), "steady") == 0.1
    assert "steady: its function, direction or range" in str(
        bench.check_results("results", baseline)
    )
    with pytest.raises(bench.InputError, match="different functions by steady"):
        bench.make_report(["first", "results"], "merged")


def test_a_broken_metric_or_clusterer_is_named_and_costs_the_method_nothing(project, cli):
    (project / "a.py").write_text(constant(7))
    (project / "b.py").write_text(RINGS.replace("embedding[:, column]", "embedding[:5, 0]"))
    before = bench.load_results("results")
    added = "--metric", "a.py:steady", "--clusterer", "b.py:halves"
    status, out, _ = cli("run", "study.toml", "--out", "results", *added)
    assert status == 1
    assert "the metric steady failed: it returned 7, outside its range of 0 to 1" in out
    assert "the clusterer halves failed: the labels have shape (5,)" in out
    assert "Nothing: 1 of 1 run finished" in out
    after = bench.load_results("results")
    assert after.runs[["status", "wall_s"]].equals(before.runs[["status", "wall_s"]])
    kept = after.metrics.dropna(subset="value")["value"]
    assert kept.tolist() == before.metrics["value"].dropna().tolist()
    with pytest.raises(bench.InputError, match="lacks scores"):
        bench.write_baseline(after, "baseline")


def test_metrics_share_no_module_and_no_state(project):
    for name, level in (("a", 0.25), ("b", 0.5)):
        (project / name).mkdir()
        (project / name / "utils.py").write_text(f"LEVELS = [0, {level}]")
        (project / name / "m.py").write_text(
            "import utils\n" + constant("utils.LEVELS.pop()", name)
        )
    overrides = {"metrics": ["a/m.py:a", "b/m.py:b"], "clusterers": "leiden"}
    scores = bench.run_study("study.toml", "results", overrides=overrides, report=False).metrics
    assert scores.query("metric in ['a', 'b']")["value"].tolist() == [0.25, 0.5] * 2


def test_a_file_that_changes_while_a_study_is_scored_leaves_one_version(project):
    # The first run's scoring is the last to see the old value.
    (project / "level").write_text("0.2")
    (project / "a.py").write_text(constant("float(open('level').read())"))
    (project / "edit.py").write_text(
        "from tissuebench.methods import method\n@method(output='labels')\ndef edit(adata):\n"
        f"    open('{project}/level', 'w').write('0.6')\n"
        "    return adata.obsm['spatial'][:, 0] > 150\n"
    )
    (project / "study.toml").write_text(STUDY.replace('["pca"]', '["pca", "edit.py:edit"]'))
    assert (
        with_metric("a.py:steady").metrics.query("metric == 'steady'")["value"].tolist()
        == [0.6] * 2
    )


@pytest.mark.parametrize("value", [np.ones(2), "good", np.inf, 1.1])
def test_a_metric_gives_one_number_in_its_range(value):
    declared = bench.metric(task="clustering", better="higher", range=(0, 1))
    with pytest.raises(ValueError, match="it returned"):
        declared(lambda: value).of()
    assert [declared(lambda v=v: v).of() for v in (np.nan, None, np.float32(1))] == [None, None, 1]


def declared(name="mine", task="clustering", function=lambda predicted: 0, **facts):
    return bench.metric(name=name, task=task, better="higher", **facts)(function)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrics": [declared("ari")]}, "ari is a name of TissueBench's own"),
        ({"metrics": [declared("wall_s")]}, "wall_s is a name of TissueBench's own"),
        ({"metrics": ["ari", declared(title="ARI")]}, "two metrics have one title"),
        ({"metrics": [declared(), declared(range=(0, 1))]}, "both called mine"),
        ({"metrics": [declared(task="clusters")]}, "did you mean 'clustering'"),
        ({"metrics": [declared(function=lambda true: 0)]}, "input 'true'; did you mean 'truth'"),
        ({"metrics": [declared(needs=["signal"])]}, "unknown need 'signal'"),
        ({"datasets": [{"simulator": simulator(name="genes")(lambda seed: 0)}]}, "of ours"),
        ({"metrics": [len]}, "len needs a decorator such as @metric"),
        ({"metrics": ["absent.py:mine"]}, "no such file"),
        ({"metrics": [3]}, "a metric's name should be text"),
        ({"clusterers": [bench.clusterer(name="own")(lambda x: x)]}, "own is a name of"),
        ({"clusterers": [{"name": bench.clusterer(lambda x, k=1: x), "K": 2}]}, "mean 'k'"),
        ({"datasets": [{"simulator": simulator()(lambda seed: 0), "task": "clustering"}]}, "truth"),
        ({"datasets": [{"simulator": simulator()(lambda seed, size: 0)}]}, "size is missing"),
    ],
)
def test_a_bad_component_is_refused_before_anything_runs(change, message):
    study = {"datasets": [{"simulator": "tissue"}], "methods": ["pca"]}
    with pytest.raises(bench.InputError, match=message):
        bench.plan_study(study | change)


def test_a_metric_gets_optional_inputs_and_a_tolerance_of_its_own_size():
    spread = declared("spread", function=lambda predicted, space=None, power=2: 0)
    study = {"datasets": [{"simulator": "tissue"}], "methods": ["pca"]}
    study["metrics"] = [spread, declared("percent", range=(0, 100))]
    unbounded, percent = bench.plan_study(study).runs[0].added_metrics
    assert unbounded.inputs == ["predicted", "space"]
    assert (unbounded.tolerance.at(1e-8), percent.tolerance.at(50)) == (2e-10, 2)


def test_a_metric_of_expression_gets_both_matrices_on_the_one_scale(run_small, tmp_path):
    @bench.metric(task="imputation", better="lower")
    def root_mean_square(*, predicted, truth):
        predicted -= truth  # which the next metric must not see
        return np.sqrt(np.mean(predicted**2))

    again = declared("again", "imputation", root_mean_square.function)
    slide = {"simulator": "tissue", "task": "imputation", "spots": 100, "genes": 30, "dropout": 0.5}
    metrics = [root_mean_square, again, "rmse"]
    scores = run_small(tmp_path, ["identity"], datasets=[slide], metrics=metrics).metrics
    assert scores["metric"].tolist() == ["rmse", "root_mean_square", "again"] * 2
    assert scores["value"].tolist() == pytest.approx([*scores["value"][::3].repeat(3)], rel=1e-5)
    assert scores["value"][0] > 0.1


def test_a_users_metric_scores_several_imputations_of_one_dataset(run_small, tmp_path):
    metrics = [declared(task="imputation"), "morans_i"]
    results = run_small(tmp_path, ["identity", "gene-means"], metrics=metrics)
    assert results.runs["status"].tolist() == ["ok", "ok"]


def test_a_users_simulator_and_clusterer_make_a_study(tmp_path, cli):
    (tmp_path / "parts.py").write_text(RINGS)
    study = {
        "datasets": [{"simulator": "parts.py:rings", "spots": 500}],
        "clusterers": ["parts.py:halves", {"name": "parts.py:halves", "column": 3}],
        "methods": ["pca"],
        "controls": False,
        "own_pipelines": False,
    }
    results = bench.run_study(study, "results", overrides={"spots": 80}, quiet=True)
    assert results.runs[["task", "dataset", "n_spots"]].iloc[0].tolist() == [
        *("clustering", "parts.py:rings", 80)
    ]
    ari = results.metrics.query("metric == 'ari'").set_index("clusterer")["value"]
    adata = results.to_anndata(results.runs["run_id"][0])
    expected = adjusted_rand_score(adata.obs["ring"], adata.obsm["prediction"][:, 3] > 0)
    assert ari.to_dict() == pytest.approx({"halves": 1, "halves (column=3)": expected})
    assert "halves, supplied by the user: Either side" in Path("results/report.html").read_text()

    assert cli("simulate", "parts.py:rings", "--out", "rings.h5ad", "--set", "spots=30")[0] == 0
    assert anndata.read_h5ad("rings.h5ad").n_obs == 30
    assert bench.read_section("rings.h5ad").summary["labels"] == {"ring": 2}


def test_shards_of_two_versions_of_a_simulator_do_not_merge(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    Path("study.toml").write_text(
        'replicates = 2\nmetrics = ["ari"]\n'
        + STUDY.replace('path = "section.h5ad", label = "band"', 'simulator = "parts.py:rings"')
    )
    for shard, code in enumerate([RINGS, RINGS.replace("> 0.8", "> 0.5")], start=1):
        Path("parts.py").write_text(code)
        bench.run_study("study.toml", f"s{shard}", shard=(shard, 2), report=False, quiet=True)
    with pytest.raises(bench.InputError, match=r"parts\.py differs"):
        bench.make_report(["s1", "s2"], "both")

    monkeypatch.chdir(shutil.copytree(tmp_path / "a", tmp_path / "copy"))
    assert bench.check_results("s2", "s2").passed
    Path("parts.py").write_text(RINGS)
    assert "parts.py changed" in str(bench.check_results("s2", "s2"))


@pytest.mark.parametrize(
    ("counts", "parts", "message"),
    [
        (1, {}, "must return an AnnData with X and obsm"),
        (1, {"obsm": {"spatial": np.ones((3, 2))}}, r"declares obs\['kind'\]"),
        (1, {"obsm": {"spatial": np.ones((3, 1))}, "obs": {"kind": [*"abc"]}}, "two or three"),
        (-1, {"obsm": {"spatial": np.ones((3, 2))}, "obs": {"kind": [*"abc"]}}, "negative"),
    ],
)
def test_a_simulators_slide_is_checked(counts, parts, message):
    draw = simulator(labels="kind")(lambda seed: anndata.AnnData(np.full((3, 2), counts), **parts))
    with pytest.raises(SimulationError, match=message):
        draw()


def test_installed_components_go_by_their_entry_points_names(tmp_path, monkeypatch):
    (tmp_path / "parts.py").write_text(RINGS + constant(0.5))
    (tmp_path / "parts-1.dist-info").mkdir()
    (tmp_path / "parts-1.dist-info/METADATA").write_text("Name: parts\nVersion: 1\n")
    (tmp_path / "parts-1.dist-info/entry_points.txt").write_text(
        "[tissuebench.metrics]\nlevel = parts:steady\n"
        "[tissuebench.clusterers]\nsides = parts:halves\n"
        "[tissuebench.simulators]\ntarget = parts:rings\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    study = {"datasets": [{"simulator": "target"}], "methods": ["pca"], "controls": False}
    study |= {"metrics": ["level"], "clusterers": ["sides"], "own_pipelines": False}
    row = bench.run_study(study, "results", report=False, quiet=True).metrics.iloc[0]
    assert row[["dataset", "clusterer", "metric", "value"]].tolist() == [
        *("target", "sides", "level", 0.5)
    ]


def test_planning_leaves_nothing_that_an_import_wrote(tmp_path):
    (tmp_path / "helper.py").write_text("open('weights', 'w').write('from the first import')\n")
    (tmp_path / "mine.py").write_text("import helper\n" + constant(1))
    found = find(Metric, "mine.py:steady", {}, tmp_path)
    assert set(found.code.sources) == {"helper.py", "mine.py"}
    assert not (tmp_path / "weights").exists()
