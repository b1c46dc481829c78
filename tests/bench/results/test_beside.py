"""A study is set beside earlier runs of the same sections, and is ranked fairly among them."""

import shutil
from pathlib import Path

import anndata
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from tissuebench import bench
from tissuebench.bench.api.beside import merge_beside, plan_beside
from tissuebench.bench.reporting.text.verdicts import notices
from tissuebench.bench.results.beside import Rivals
from tissuebench.bench.results.merge import merge_results, plans_in
from tissuebench.bench.scoring.clusterers import CLUSTERERS
from tissuebench.bench.store.kept_labels import read_labels, write_labels

SAMPLE = Path(__file__).parents[2] / "formats/2/sharing/section.h5ad"
METHODS = """
    @method(output="embedding")
    def embed(adata):
        return adata.obsm["spatial"]* [1, 0.01]

    @method(output="labels")
    def fragile(adata):
        assert adata.n_obs > 60
        return adata.obsm["spatial"][:, 0] > np.median(adata.obsm["spatial"][:, 0])
"""
METRIC = """
from tissuebench.bench import metric

@metric(task="clustering", better="higher")
def largest(*, predicted):
    return {factor} * int(max((predicted == each).sum() for each in set(predicted)))
"""


def section(path):
    return {"path": str(path), "label": "band", "goal": "domains"}


def study(methods, *paths, **keys):
    datasets = [section(path) for path in paths]
    return {"methods": methods, "datasets": datasets, "metrics": ["ari"], "threads": 1} | keys


def run(content, out, **options):
    return bench.run_study(content, out, report=False, quiet=True, **options)


def said(results):
    return " ".join(notices(results._findings()))


@pytest.fixture(scope="module")
def home(tmp_path_factory, write_methods):
    """Three sections, earlier runs on two of them, and two shared copies of those runs."""
    home = tmp_path_factory.mktemp("beside")
    write_methods(home, METHODS)
    whole = anndata.read_h5ad(SAMPLE)
    for name, step in {"a": 1, "b": 2, "c": 3}.items():
        whole[::step].copy().write_h5ad(home / f"{name}.h5ad")
    shutil.copy(home / "a.h5ad", home / "renamed.h5ad")
    methods = [{"name": "pca", "alias": "rival"}, "random-labels"]
    keys = {"controls": False, "own_pipelines": False, "clusterers": ["kmeans"], "seed": 7}
    run(study(methods, home / "a.h5ad", home / "b.h5ad", **keys), home / "earlier")
    bench.share_results(home / "earlier", home / "bare")
    bench.share_results(home / "earlier", home / "labelled", labels=True)
    return home


@pytest.fixture(scope="module")
def mine(home):
    keys = {"controls": False, "metrics": ["ari", "nmi", "marker_morans_i"]}
    content = study([f"{home}/mine.py:embed"], home / "renamed.h5ad", **keys)
    return run(content, home / "mine", beside=home / "labelled")


def test_a_section_is_known_by_its_content_and_rivals_keep_their_scores(home, mine):
    assert mine.folder.path == home / "mine/beside-labelled"
    assert set(mine.runs["dataset"]) == {"renamed"}
    assert list(mine.runs["method_name"]) == ["mine.py:embed", "rival", "random-labels"]
    assert mine.runs["seed"].nunique() == mine.runs["data_digest"].nunique() == 1
    earlier = bench.load_results(home / "earlier").metrics.query("dataset == 'a'")
    rivals = mine.metrics.query("metric == 'ari' and method != 'mine.py:embed'")
    assert list(rivals["value"]) == list(earlier["value"])
    # The rivals have no own pipelines, and would rank last through those.
    assert set(mine.summary()["clusterer"]) == {"kmeans"}


def test_kept_labels_are_mapped_and_scored_by_a_metric_that_their_folder_lacks(mine):
    scores = mine.metrics.query("method == 'rival'").set_index("metric")
    spots = mine.to_anndata(scores["run_id"].iloc[0]).obs
    pair = spots["band"], spots["kmeans for band"]
    assert scores.loc["ari", "value"] == pytest.approx(adjusted_rand_score(*pair))
    assert scores.loc["nmi", "value"] == pytest.approx(normalized_mutual_info_score(*pair))
    assert scores["value"].notna()["marker_morans_i"]
    panels = [axes for axes in mine.plot_maps("Maps").axes if axes.get_title()]
    assert [len(axes.images) for axes in panels] == [1, 1, 1, 1]


def test_markers_are_listed_for_the_true_classes_and_for_each_method(mine):
    (detail,) = mine._findings().details
    assert {row[0].text for row in detail.table.rows} == {"(true classes)", "embed"}
    adata = mine.to_anndata(mine.runs["run_id"][0])
    for method, column in [("(true classes)", "band"), ("embed", "kmeans for band")]:
        listed = detail.frame[detail.frame["method"] == method]
        assert len(listed)
        for row in listed.itertuples():
            inside = adata[adata.obs[column] == row.cluster, row.gene].to_df()
            assert (row.spots, row.seen_inside) == (len(inside), (inside > 0).mean().item())


def test_without_labels_rivals_get_no_panels_and_no_new_scores(home, mine, tmp_path):
    assert not (home / "bare/labels.npz").exists()
    results = bench.make_report(home / "mine", tmp_path / "both", beside=home / "bare")
    titles = [axes.get_title() for axes in results.plot_maps("Maps").axes if axes.get_title()]
    assert titles == ["Truth: band", "embed"]
    assert set(results.runs["status"]) == {"ok"}
    assert "scores by nmi: the runs of bare" in said(results)
    with pytest.raises(bench.InputError, match="has not kept its labels"):
        results.to_anndata(results.runs["run_id"].iloc[1])


@pytest.mark.slow
def test_a_users_metric_scores_rivals_anew_when_it_is_edited(home, tmp_path):
    def largest(results):
        return results.metrics.query("metric == 'largest' and method == 'rival'")["value"].tolist()

    def reported():
        merged = merge_beside(plans_in([tmp_path / "out"]), home / "labelled")
        return largest(bench.load_results(merged.path))

    keys = {"controls": False, "metrics": ["ari", f"{tmp_path}/scores.py:largest"], "seed": 7}
    content = study(["random-labels"], home / "a.h5ad", **keys)
    (tmp_path / "scores.py").write_text(METRIC.format(factor=1))
    results = run(content, tmp_path / "out", beside=home / "labelled")
    rival = results.to_anndata(results.runs.query("method == 'rival'")["run_id"].item())
    assert largest(results) == reported() == [rival.obs["kmeans for band"].value_counts().max()]
    assert list(results.runs["method"]) == ["random-labels", "rival"]
    # A report runs no user's code, so it has no score to show until the study is run beside them.
    (tmp_path / "scores.py").write_text(METRIC.format(factor=-10))
    run(content, tmp_path / "out")
    assert reported() == []


def test_controls_are_run_only_where_the_rivals_lack_them(home):
    content = study(["banksy"], home / "a.h5ad", home / "c.h5ad")
    plan = plan_beside(content, home / "bare", device="cpu", overrides=None)
    planned = {(each.dataset.name, each.method.name) for each in plan.runs}
    assert {("c", "random-labels"), ("a", "coordinates"), ("a", "banksy")} <= planned
    assert ("a", "random-labels") not in planned
    assert plan.notes[-1].startswith("bare has no runs on c, which therefore cannot be ranked")


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("c", {}, "bare has no runs on c. It has a, b."),
        ("a", {"seed": 1}, "It has a with the seed 7, and not 1"),
    ],
)
def test_a_study_with_no_section_among_the_rivals_is_refused(home, tmp_path, name, keys, message):
    with pytest.raises(bench.InputError, match=message):
        run(study(["pca"], home / f"{name}.h5ad", **keys), tmp_path / "out", beside=home / "bare")
    assert not (tmp_path / "out").exists()


def test_an_unknown_name_is_refused(cli):
    status, _, errors = cli("run", "quick", "--beside", "reel")
    assert status == 2
    assert "--beside takes real or a results folder, and reel is neither" in errors


def test_the_published_runs_set_the_replicates_clusterers_and_controls(cli, fetch_offline):
    fetch_offline("her2-C1")
    published = Rivals.open("real").plan.runs
    _, listing, _ = cli(
        *["run", "--data", "her2-C1", "--method", "banksy", "--beside", "real", "--dry-run"]
    )
    rows = [line.split("\t") for line in listing.splitlines() if "\tclustering\t" in line]
    expected = [r for r in published if (r.dataset.name, r.method.name) == ("her2-C1", "banksy")]
    assert [row[0] for row in rows] == [each.id for each in expected]


def test_no_rival_is_ranked_through_a_clusterer_that_has_changed(monkeypatch):
    rivals = Rivals.open("real")
    mine = rivals.plan.with_runs(r for r in rivals.plan.runs[:48] if r.method.name == "banksy")
    monkeypatch.setattr(CLUSTERERS["mclust"], "version", 99)
    plan = rivals.plan_beside([mine])
    labels = {each.label for r in plan.runs for each in r.clusterers}
    assert labels == {"leiden", "kmeans", "robust"}
    assert not any(each.own_clusterer for each in plan.runs)
    assert "earlier version of mclust. So all embeddings are ranked through leiden" in plan.notes[0]


def test_a_merge_ranks_on_the_shared_datasets_and_a_failure_still_ranks_last(home, tmp_path):
    keys = {"controls": False, "seed": 7}
    run(study([f"{home}/mine.py:fragile"], home / "a.h5ad", **keys), tmp_path / "a")
    both = bench.load_results(merge_results([home / "bare", tmp_path / "a"], tmp_path / "m").path)
    assert [board.dataset.label for board in both._findings().ranked("clustering")] == ["a"]
    assert "the 1 dataset that all methods were run on. It leaves out b, for lack of" in said(both)
    assert both._findings().order("clustering")[-1] == "random-labels"
    assert "leaves out b" not in said(both.choose(["rival", "random-labels"]))
    assert set(both.choose(data="b").summary()["dataset"]) == {"b"}
    with pytest.raises(bench.InputError, match="dataset of these results"):
        both.choose(data="z")

    paths = home / "a.h5ad", home / "b.h5ad"
    content = study([f"{home}/mine.py:fragile"], *paths, controls=False)
    failed = run(content, tmp_path / "a", beside=home / "bare")
    assert failed._findings().order("clustering")[-1] == "fragile"


def test_labels_survive_being_shared_again(home, tmp_path):
    bench.share_results(home / "labelled", tmp_path / "again", labels=True)
    with (
        np.load(home / "labelled/labels.npz") as first,
        np.load(tmp_path / "again/labels.npz") as second,
    ):
        assert list(first) == list(second)
        assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("most", [1, 127, 128, 40_000])
def test_any_labels_come_back_as_they_were(tmp_path, most):
    labels = np.random.default_rng(most).integers(-1, most, (3, 300), endpoint=True)
    labels[0, 0] = most
    write_labels(tmp_path, [("data", dict(zip("xyz", labels, strict=True)))])
    assert np.array_equal(list(read_labels(tmp_path, "data", 300, 3).values()), labels)
    assert read_labels(tmp_path, "other", 300, 3) == {}
    with pytest.raises(bench.InputError, match="damaged"):
        read_labels(tmp_path, "data", 299, 3)
    file = tmp_path / "labels.npz"
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(bench.InputError, match="damaged"):
        read_labels(tmp_path, "data", 300, 3)
