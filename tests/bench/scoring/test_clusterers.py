from types import SimpleNamespace
from unittest.mock import Mock

import anndata
import numpy as np
import pytest
import scanpy
from scipy.ndimage import gaussian_filter
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from tissuebench import bench
from tissuebench.bench.scoring import clusterers
from tissuebench.bench.scoring.clusterers import CLUSTERERS, leiden
from tissuebench.bench.worker.clock import Clock
from tissuebench.bench.worker.reporter import Reporter
from tissuebench.methods.builtin.spatialpca import spatialpca
from tissuebench.methods.graphs import leiden as communities


@pytest.mark.filterwarnings("ignore::ImportWarning")
@pytest.mark.slow
def test_the_graph_equals_scanpy():
    adata = anndata.AnnData(np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32))
    scanpy.pp.neighbors(adata, n_neighbors=15, use_rep="X")
    assert abs(communities.connectivities(adata.X, 15) - adata.obsp["connectivities"]).max() < 1e-4


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("name", CLUSTERERS)
def test_finds_blobs_in_any_units(name, scale):
    points, truth = make_blobs(300, 5, centers=4, random_state=0)
    found = CLUSTERERS[name].cluster(points * scale, n_clusters=4, seed=0)
    assert adjusted_rand_score(truth, found.labels) == 1


def test_the_mixture_shares_a_covariance_where_kmeans_assumes_a_round_one():
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 2
    points = rng.normal(size=(400, 2)) * [2.5, 0.2] + truth[:, None] * [3, 2]
    kmeans, mixture = (
        adjusted_rand_score(truth, CLUSTERERS[name].cluster(points, n_clusters=2, seed=0).labels)
        for name in ["kmeans", "mixture"]
    )
    assert kmeans < 0.6 < 0.99 < mixture


@pytest.mark.parametrize("n_clusters", [2, 7, 20])
def test_the_search_reaches_the_number_and_reports_a_resolution_that_repeats_it(n_clusters):
    points = np.random.default_rng(0).uniform(size=(400, 2))
    found = leiden.cluster(points, n_clusters=n_clusters, seed=1)
    again = leiden.cluster(points, n_clusters=99, seed=1, resolution=found.resolution)
    assert len(set(found.labels)) == n_clusters
    assert np.array_equal(found.labels, again.labels)


def test_the_search_gives_up_on_islands_and_survives_a_constant_embedding():
    points, _ = make_blobs(300, 5, centers=6, cluster_std=0.01, random_state=0)
    assert len(set(leiden.cluster(points, n_clusters=2, seed=0).labels)) == 6
    assert len(leiden.cluster(np.ones((50, 4)), n_clusters=2, seed=0).labels) == 50


@pytest.mark.parametrize(("n_spots", "neighbors"), [(3, 2), (400, 20)])
def test_sqrt_neighbours_are_the_root_of_the_number_of_spots(n_spots, neighbors):
    points = np.random.default_rng(0).uniform(size=(n_spots, 2))
    by_rule = leiden.cluster(points, n_clusters=2, seed=1, neighbors="sqrt")
    by_number = leiden.cluster(points, n_clusters=2, seed=1, neighbors=neighbors)
    assert np.array_equal(by_rule.labels, by_number.labels)


def test_a_sample_keeps_the_share_of_neighbours_and_labels_every_spot(monkeypatch):
    monkeypatch.setattr(clusterers, "MAX_WIDE_SPOTS", 1000)
    monkeypatch.setattr(communities, "neighbour_graph", Mock(wraps=communities.neighbour_graph))
    points, truth = make_blobs(2500, 5, centers=4, random_state=0)
    found = leiden.cluster(points, n_clusters=4, seed=0, neighbors="sqrt")
    sample, neighbors = communities.neighbour_graph.call_args.args
    assert (len(sample), neighbors) == (1000, 20)  # 50 of 2,500 are 20 of 1,000
    assert adjusted_rand_score(truth, found.labels) == 1


@pytest.mark.parametrize("most_spots", [2500, 6400])
def test_spatialpcas_clusterer_joins_the_repeats_of_a_smooth_domain(monkeypatch, most_spots):
    monkeypatch.setattr(clusterers, "MAX_WIDE_SPOTS", most_spots)
    fields = gaussian_filter(np.random.default_rng(0).normal(size=(80, 80, 20)), (3, 3, 0))
    stripes = np.indices((80, 80))[0] // 10 % 2
    fields /= fields.std()
    fields[..., 0] = gaussian_filter(6.0 * stripes, 1)
    embedding, truth = fields.reshape(-1, 20), stripes.ravel()
    neighbors = spatialpca.clusterer("domains", spots_are_cells=True)["neighbors"]
    usual = leiden.cluster(embedding, n_clusters=2, seed=0)
    own = leiden.cluster(embedding, n_clusters=2, seed=0, neighbors=neighbors)
    assert adjusted_rand_score(truth, usual.labels) < 0.2
    assert adjusted_rand_score(truth, own.labels) > 0.8


def test_a_large_graph_is_searched_in_two_passes_and_clustered_as_well(monkeypatch):
    points, _ = make_blobs(2000, 5, centers=12, cluster_std=2.5, random_state=0)
    graph = communities.neighbour_graph(points, 15)
    monkeypatch.setattr(communities, "MAX_COLD_SPOTS", 1000)
    monkeypatch.setattr(communities, "partition", passes := Mock(wraps=communities.partition))
    labels, resolution = communities.search(graph, 9, seed=0)
    assert (len(set(labels)), passes.call_count) == (9, 2)

    cold = communities.partition(graph, resolution, seed=0)
    ours, theirs = (graph.modularity(each, "weight", resolution) for each in (labels, cold))
    assert ours > theirs - 1e-3


def test_a_miss_is_mended_without_another_pass_over_the_spots(monkeypatch):
    points, truth = make_blobs(2000, 5, centers=6, cluster_std=2, random_state=0)
    partition, starts = communities.partition, []

    def splitting_one(graph, resolution, seed, start=None):
        starts.append(start)
        labels = partition(graph, resolution, seed, start)
        if start is not None:
            labels[np.flatnonzero(labels == 0)[:50]] = labels.max() + 1
        return labels

    cold = leiden.cluster(points, n_clusters=6, seed=0).labels
    monkeypatch.setattr(communities, "MAX_COLD_SPOTS", 1000)
    monkeypatch.setattr(communities, "partition", splitting_one)
    labels = leiden.cluster(points, n_clusters=6, seed=0).labels
    assert (len(set(labels)), len(starts)) == (6, 2)
    assert adjusted_rand_score(truth, labels) > adjusted_rand_score(truth, cold) - 0.01


def test_a_tiny_class_does_not_split_a_large_one(tmp_path):
    centres = [[0, 0, 0, 0], [9, 0, 0, 0], [0, 9, 0, 0], [90, 90, 90, 90]]
    points, truth = make_blobs([2000, 2000, 2000, 5], 4, centers=centres, random_state=0)
    adata = anndata.AnnData(np.ones((len(truth), 5), np.float32))
    adata.obs["type"], adata.obsm["spatial"] = truth.astype(str), points[:, :2]
    adata.write_h5ad(tmp_path / "blobs.h5ad")
    dataset = {"path": str(tmp_path / "blobs.h5ad"), "label": "type"}
    study = {"datasets": [dataset], "methods": ["coordinates"], "controls": False}
    study |= {"metrics": ["ari"], "own_pipelines": False}
    results = bench.run_study(study, out=tmp_path / "out", report=False)
    assert results.metrics["value"].item() > 0.99


def test_classes_are_weighed_among_the_labelled_spots():
    assert leiden.count_classes(np.repeat([-1, 0, 1, 2], [500_000, 40, 30, 30])) == 3
    assert leiden.count_classes(np.repeat([0, 1, 2], [500_000, 200, 199])) == 2


@pytest.mark.parametrize("max_cold_spots", [1000, 25_000])
def test_a_tiny_cluster_does_not_take_the_place_of_a_class(monkeypatch, max_cold_spots):
    monkeypatch.setattr(communities, "MAX_COLD_SPOTS", max_cold_spots)
    centres = [[0, 0, 0, 0], [6, 0, 0, 0], [0, 6, 0, 0], [90, 90, 90, 90]]
    points, truth = make_blobs([2000, 2000, 2000, 5], 4, centers=centres, random_state=0)
    labels = leiden.cluster(points, n_clusters=3, seed=0, neighbors=5).labels
    assert len(set(labels[truth == 3]) & set(labels[truth < 3])) == 0
    assert adjusted_rand_score(truth, labels) > 0.95


@pytest.fixture
def reporter(monkeypatch):
    monkeypatch.setattr(Clock, "follow_imports", Mock())  # which would outlast the test
    return Reporter(Mock())


def test_a_second_truth_shares_the_graph_and_gets_the_labels_that_it_would_alone(
    monkeypatch, reporter
):
    monkeypatch.setattr(communities, "MAX_COLD_SPOTS", 100)
    points, _ = make_blobs(600, 5, centers=6, random_state=3, cluster_std=3)
    alone = communities.search(communities.neighbour_graph(points, 15), 4, 0)[0]
    monkeypatch.setattr(communities, "neighbour_graph", Mock(wraps=communities.neighbour_graph))
    with reporter.measuring():
        leiden.cluster(points, n_clusters=6, seed=0)
        assert (leiden.cluster(points.copy(), n_clusters=4, seed=0).labels == alone).all()
        assert communities.neighbour_graph.call_count == 1
        leiden.cluster(points[::-1], n_clusters=4, seed=0)
        leiden.cluster(points[::-1], n_clusters=4, seed=0, neighbors=10)
        assert communities.neighbour_graph.call_count == 3


def test_a_clustering_that_reuses_a_graph_is_given_its_time(monkeypatch, reporter):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr("tissuebench.bench.worker.clock._now", lambda: (clock.seconds,) * 2)
    build = communities.neighbour_graph

    def in_a_minute(*arguments):
        clock.seconds += 60
        return build(*arguments)

    monkeypatch.setattr(communities, "neighbour_graph", in_a_minute)
    points, _ = make_blobs(200, 5, centers=4, random_state=0)
    with reporter.measuring():
        for count in (3, 4):
            leiden.cluster(points, n_clusters=count, seed=0)
    assert clock.seconds == 60
    assert reporter.now() == (120, 120)
