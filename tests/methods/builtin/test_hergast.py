from functools import partial

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from tissuebench.methods import BadSetting, builtin_methods
from tissuebench.methods.builtin.hergast.model import Hergast, relational_edges
from tissuebench.methods.dic.inference import conquer
from tissuebench.methods.dic.tensor_graph import Graph
from tissuebench.methods.dic.trainer import Trainer, Training
from tissuebench.methods.graphs.space import Space
from tissuebench.simulators import SIMULATORS

HERGAST = builtin_methods()["hergast"]
RELEASED = builtin_methods()["hergast-released"]


def test_released_settings_reproduce_the_authors_graph_and_outputs(real_data):
    stored = dict(np.load(real_data / "expected/hergast_released.npz"))

    def defaults(*names):
        return {name: RELEASED.parameters[name].default for name in names}

    edges = relational_edges(
        stored["features"],
        Space(stored["coordinates"], np.zeros(400)),
        **defaults("neighbors", "expression_neighbors", "direction"),
    )
    assert sorted(zip(edges.sender, edges.receiver, edges.relation, strict=True)) == sorted(
        zip(stored["sender"], stored["receiver"], stored["relation"], strict=True)
    )

    model = Hergast(
        40, **defaults("hidden", "latent", "shared_query_key", "cardinality", "decoder_layers")
    )
    weights = {}
    for n in range(2):
        for part in ["weight", "query", "key"]:
            weights[f"encoder.{n}.{part}"] = stored[f"layer{n + 1}_{part}"]
        for part in ["weight", "bias"]:
            weights[f"decoder.{n}.{part}"] = stored[f"decoder{n + 1}_{part}"]
    model.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    embedding = conquer(model.eval().layers(), stored["features"], edges, block_spots=64)
    reconstruction = model.reconstruct(embedding, out=np.empty((400, 40), np.float32))
    np.testing.assert_allclose(embedding, stored["embedding"], atol=1e-5)
    np.testing.assert_allclose(reconstruction, stored["reconstruction"], atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"components": 0}, {"components": 0, "variable_genes": 12}, {"radius": "auto"}],
    ids=str,
)
@pytest.mark.parametrize("method", [HERGAST, RELEASED], ids=lambda method: method.name)
def test_finds_planted_bands(make_section, method, settings):
    adata = make_section()
    embedding = method.run(adata, epochs=20, **settings)["embedding"]
    found = KMeans(3, n_init=5, random_state=0).fit_predict(embedding)
    assert adjusted_rand_score(adata.obs["band"], found) > 0.7


@pytest.mark.parametrize("method", [HERGAST, RELEASED], ids=lambda method: method.name)
def test_training_through_pyg_gives_the_same_embedding(make_section, method):
    ours, theirs = (
        method.run(make_section(60), epochs=5, attention_dropout=0.0, **settings)["embedding"]
        for settings in [{"shared_query_key": True}, {"layer": "pyg"}]
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("decoder_layers", [1, 2])
def test_the_loss_and_its_gradients_are_those_of_the_decoded_output(decoder_layers):
    torch.manual_seed(0)
    features = torch.randn(90, 40) + 1
    space = Space(np.random.default_rng(0).random((90, 2)), np.zeros(90, dtype=int))
    graph = Graph.of(relational_edges(features.numpy(), space, neighbors=4, expression_neighbors=3))
    model = Hergast(40, hidden=12, latent=5, decoder_layers=decoder_layers).eval()
    ours = model.loss(features, graph)
    expected = (model.decoder(model(features, graph)) - features).square().mean()
    torch.testing.assert_close(ours, expected)
    parameters = list(model.parameters())
    torch.testing.assert_close(
        *(torch.autograd.grad(each, parameters) for each in (ours, expected))
    )


def test_only_the_released_form_shares_its_query_and_key(make_section):
    for method in [HERGAST, RELEASED]:
        usual, shared = (
            method.run(make_section(), epochs=1, **settings)["embedding"]
            for settings in [{}, {"shared_query_key": True}]
        )
        assert np.array_equal(usual, shared) == (method is RELEASED)
    with pytest.raises(BadSetting, match="per relation"):
        HERGAST.run(make_section(), layer="pyg", shared_query_key=False)


@pytest.mark.parametrize(
    ("method", "data", "expected"),
    [
        (HERGAST, "cells", "auto"),
        (HERGAST, "grid", "none"),
        (HERGAST, "amplification", "none"),
        (RELEASED, "cells", "none"),
    ],
)
def test_the_graph_has_a_radius_where_the_papers_has(make_section, method, data, expected):
    adata = make_section()
    adata.uns["library_size"] = data != "amplification"
    if data == "grid":
        adata.obsm["spatial"] = np.indices((10, 15)).reshape(2, -1).T
    usual = method.run(adata, epochs=1)["embedding"]
    for radius in ["auto", "none"]:
        chosen = method.run(adata, epochs=1, radius=radius)["embedding"]
        assert np.array_equal(usual, chosen) == (radius == expected)


@pytest.mark.parametrize(("library_size", "expected"), [(True, "median-log"), (False, "none")])
def test_the_released_form_imputes_from_normalised_counts(make_section, library_size, expected):
    adata = make_section()
    adata.uns["library_size"] = library_size
    usual, chosen = (
        RELEASED.run(adata, output="expression", epochs=1, **settings)["expression"]
        for settings in [{}, {"normalization": expected}]
    )
    np.testing.assert_array_equal(usual, chosen)


def test_reconstruction_is_on_the_scale_of_the_counts_and_has_no_constant_gene(make_section):
    adata = make_section()
    adata.X = adata.X.multiply(np.arange(150)[:, None] % 2 * 4 + 1).tocsr()
    counts = adata.X.toarray()
    result = HERGAST.run(adata, output="expression", epochs=60)["expression"]
    np.testing.assert_allclose(result.sum(axis=1), counts.sum(axis=1), rtol=0.5)
    assert result.std(axis=0).min() > 0
    assert np.array_equal(adata.X.toarray(), counts)


@pytest.mark.parametrize("method", [HERGAST, RELEASED], ids=lambda method: method.name)
def test_large_unlogged_values_do_not_silence_the_embedding(method):
    genes = SIMULATORS["genes"]
    adata = genes.simulate(genes.settings(spots=400, pattern="disc"), seed=0)
    result = method.run(adata, output="expression", epochs=15, patch_size=25)
    assert (result["embedding"].std(axis=0) > 0.01).sum() >= 10


def test_only_the_released_form_keeps_zeros(make_section):
    adata = make_section()
    zeros = adata.X.toarray() == 0
    paper, released = (
        method.run(adata, output="expression", epochs=5)["expression"]
        for method in [HERGAST, RELEASED]
    )
    assert (paper[zeros] > 0).mean() > 0.9
    assert not released[zeros].any()


def test_only_library_sizes_are_normalised_away(make_section):
    adata = make_section()
    run = partial(HERGAST.run, adata, epochs=2, radius="none")
    unnormalized = run(normalization="none")["embedding"]
    assert not np.allclose(run()["embedding"], unnormalized)
    adata.uns["library_size"] = False
    assert np.array_equal(run()["embedding"], unnormalized)


def test_genes_left_out_of_the_model_keep_their_counts(make_section):
    adata = make_section()
    result = HERGAST.run(adata, output="expression", variable_genes=5, epochs=2)
    assert (result["expression"] == adata.X.toarray()).all(axis=0).sum() == 24 - 5


def test_one_patch_equals_training_without_dic_and_four_do_not(make_section):
    without_dic, one, four = (
        HERGAST.run(make_section(), epochs=3, **settings)["embedding"]
        for settings in [{"dic": False, "patch_size": 40}, {}, {"patch_size": 40}]
    )
    assert np.array_equal(without_dic, one)
    assert not np.allclose(without_dic, four)


@pytest.mark.gpu
def test_trains_in_patches_on_the_gpu(make_section):
    cpu, gpu = (
        HERGAST.run(make_section(), epochs=3, patch_size=40, attention_dropout=0.0, device=device)
        for device in ["cpu", "cuda"]
    )
    np.testing.assert_allclose(gpu["embedding"], cpu["embedding"], atol=1e-2)


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_an_epoch_never_waits_for_the_gpu(make_section):
    adata = make_section()
    edges_among = partial(relational_edges, neighbors=8, expression_neighbors=6)
    arguments = adata.X.toarray(), Space.of(adata), edges_among, Training(1, 1e-3, 1e-4, 5)
    trainer = Trainer(Hergast(24), *arguments, patch_size=40, device="cuda")
    trainer.epoch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.epoch()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(trainer.infer()).all()
