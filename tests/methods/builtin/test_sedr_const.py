import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from tissuebench.methods import NotApplicable, builtin_methods
from tissuebench.methods.builtin.const import contrast
from tissuebench.methods.builtin.const.model import Const, contexts_of
from tissuebench.methods.builtin.sedr.model import Sedr, link_pairs
from tissuebench.methods.dic.inference import conquer
from tissuebench.methods.dic.tensor_graph import Graph
from tissuebench.methods.dic.trainer import Patch, Trainer, Training
from tissuebench.methods.graphs.space import Space
from tissuebench.methods.nn import dec, vgae

N, WIDTH = 40, 9
WIDTHS = {"hidden": 7, "latent": 4, "graph_hidden": 6, "graph_latent": 3}
RNG = np.random.default_rng(0)
SPACE = Space(RNG.uniform(size=(N, 2)), np.zeros(N))
X = torch.from_numpy(RNG.normal(size=(N, WIDTH)).astype(np.float32))
TARGET = torch.from_numpy(RNG.dirichlet(np.ones(10), N).astype(np.float32))
EDGES = vgae.convolution_edges(X, SPACE, neighbors=3)
GRAPH = Graph.of(EDGES)
CHOSEN = torch.from_numpy(kneighbors_graph(SPACE.coordinates, 3).toarray()).float()
LINKED = torch.maximum(CHOSEN, CHOSEN.T) + torch.eye(N)
P = LINKED / torch.outer(LINKED.sum(1), LINKED.sum(1)).sqrt()

both_methods = pytest.mark.parametrize("name", ["sedr", "const"])


def embed(name, adata, **settings):
    return builtin_methods()[name].run(adata, n_clusters=3, **settings)["embedding"]


def build(kind, **options):
    """In inference mode, which leaves only the draws that the dense statements repeat."""
    torch.manual_seed(0)
    model = kind(WIDTH, **WIDTHS, **options).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def dense_encoding(model, features, sample=True):
    dense = model.dense_encoder(features)
    hidden = (P @ dense @ model.convolution.weight).relu()
    posterior = Normal(
        P @ hidden @ model.mean.weight, (P @ hidden @ model.log_deviation.weight).exp()
    )
    latent = posterior.mean + sample * posterior.stddev * torch.randn(N, 3)
    prior_loss = kl_divergence(posterior, Normal(0, 1)).sum(1).mean() / N
    return dense, torch.cat([dense, latent], 1), prior_loss


def dense_q(embedding, centres):
    return functional.normalize(1 / (1 + torch.cdist(embedding, centres) ** 2), p=1)


def dense_clustering_loss(model, embedding):
    return (TARGET * (TARGET / dense_q(embedding, model.centres)).log()).mean()


def dense_contrast(u, v):
    def one_way(u, v):
        between, within = (u @ v.T / 0.5).exp(), (u @ u.T / 0.5).exp()
        return -(between.diag() / (between.sum(1) + within.sum(1) - within.diag())).log()

    return ((one_way(u, v) + one_way(v, u)) / 2).mean()


def assert_same_loss(ours, theirs, parameters):
    """Values and gradients, given the same random draws."""
    results = []
    parameters = list(parameters)
    for loss in (ours, theirs):
        torch.manual_seed(1)
        value = loss()
        results.append([value, *torch.autograd.grad(value, parameters, allow_unused=True)])
    torch.testing.assert_close(*results, atol=2e-6, rtol=1e-4)


def test_clustering_formulas_on_a_worked_example():
    q = dec.soft_assignment(torch.tensor([[0.0], [1.0]]), torch.tensor([[0.0], [2.0]]))
    torch.testing.assert_close(q, torch.tensor([[5 / 6, 1 / 6], [1 / 2, 1 / 2]]))
    p = dec.target_distribution(q, q.sum(0))
    torch.testing.assert_close(p, torch.tensor([[25 / 27, 2 / 27], [1 / 3, 2 / 3]]))
    assert dec.divergence(q, target=torch.eye(2)).item() == pytest.approx(math.log(6 / 5 * 2) / 2)


@pytest.mark.parametrize("target", [None, TARGET], ids=["first stage", "second stage"])
def test_sedr_loss_equals_the_dense_formulas(target):
    model, pairs = build(Sedr), link_pairs(GRAPH, np.random.default_rng(0))

    def dense():
        is_masked = torch.randperm(N) < 32
        masked = torch.where(is_masked[:, None], X + model.mask_vector, X)
        _, z, prior_loss = dense_encoding(model, masked)
        rebuilt = P @ z @ model.decoder.weight
        i, j = pairs.edge_index
        links = functional.binary_cross_entropy((z @ z.T)[i, j].sigmoid(), LINKED[i, j])
        factor = N**2 / (2 * (N**2 - LINKED.sum()))
        shared = 10 * (rebuilt - X).square().mean() + 0.1 * (factor * links + prior_loss)
        if target is not None:
            return shared + dense_clustering_loss(model, z)
        cosines = (functional.normalize(rebuilt) * functional.normalize(masked)).sum(1)
        return shared + ((1 - cosines[is_masked]) ** 3).mean()

    assert_same_loss(partial(model.stage_loss, X, GRAPH, pairs, target), dense, model.parameters())


def test_negative_pairs_are_non_neighbours_from_the_whole_slice():
    pairs = link_pairs(GRAPH, np.random.default_rng(0))
    sender, receiver = pairs.edge_index
    assert torch.equal(pairs.weight, LINKED[receiver, sender])
    assert pairs.weight.sum() == LINKED.sum()
    assert 0.75 * LINKED.sum() < (pairs.weight == 0).sum() <= LINKED.sum()
    assert sender[pairs.weight == 0].max() == N - 1


def test_const_first_loss_equals_the_dense_formulas_but_for_a_constant():
    model = build(Const, contexts=3)

    def dense():
        _, z, prior_loss = dense_encoding(model, X)
        links = functional.binary_cross_entropy_with_logits(z @ z.T * LINKED, LINKED)
        links = links - (1 - LINKED.mean()) * math.log(2)
        factor = N**2 / (2 * (N**2 - LINKED.sum() + N))
        return 10 * (model.decoder(z) - X).square().mean() + 0.1 * (factor * links + prior_loss)

    assert_same_loss(partial(model.loss, X, GRAPH), dense, model.parameters())


def test_const_second_loss_equals_the_dense_formulas():
    model = build(Const, contexts=2)
    model.first_contexts = model.dense_encoder(X)[:2].detach()

    def dense():
        h, z, _ = dense_encoding(model, X)
        u, v = (
            functional.normalize(model.projection(model.dense_encoder(X * kept)))
            for kept in [torch.rand(WIDTH) >= 0.2, torch.rand(WIDTH) >= 0.3]
        )
        both = torch.cat([h, model.dense_encoder(X[torch.randperm(N)])])
        entropy = partial(
            functional.binary_cross_entropy_with_logits, target=(torch.arange(2 * N) < N).float()
        )
        summary = h.mean(1, keepdim=True).sigmoid().expand_as(h).repeat(2, 1)
        centres = model.first_contexts
        for points in [functional.normalize(h).detach()] * 10 + [functional.normalize(h)]:
            shares = (100 * points @ functional.normalize(centres).T).softmax(1)
            centres = shares.T @ points / shares.sum(0)[:, None]
        return (
            10 * dense_clustering_loss(model, z)
            + 0.3 * dense_contrast(u, v)
            + 0.1 * entropy((both @ model.bilinear * summary).sum(1) + model.bilinear_bias)
            + 0.1 * entropy((both * (shares @ centres).sigmoid().repeat(2, 1)).sum(1))
        )

    ours = partial(model.second_loss, Patch(np.arange(N), X, GRAPH), TARGET)
    assert_same_loss(ours, dense, model.parameters())


def test_a_context_that_no_spot_favours_stays_finite():
    contexts = contexts_of(torch.ones(5, 2), torch.tensor([[1.0, 1.0], [-1.0, -1.0]]))
    torch.testing.assert_close(contexts, torch.full((5, 2), 0.5**0.5).sigmoid())


@pytest.mark.parametrize("in_kernels", [True, False])
@given(spots=st.sampled_from([1, 7, 32, 33, 100, 600]), width=st.sampled_from([5, 20, 35]))
def test_contrast_in_tiles_equals_the_dense_formula(in_kernels, spots, width):
    torch.manual_seed(spots)
    views = list(functional.normalize(torch.randn(2, spots, width), dim=2).requires_grad_())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contrast, "suits_kernels", lambda _: in_kernels)
        patch.setattr(contrast, "working_bytes", lambda: 8 * 150**2)
        ours = partial(contrast.contrastive_loss, *views, temperature=0.5)
        assert_same_loss(ours, partial(dense_contrast, *views), views)


def test_contrast_keeps_nothing_quadratic_for_the_backward_pass():
    sizes = []
    views = functional.normalize(torch.randn(2, 600, 5), dim=2).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda t: t):
        contrast.contrastive_loss(*views, temperature=0.5)
    assert max(sizes) == views.numel()


@torch.no_grad()
def test_inference_in_blocks_equals_one_dense_pass():
    model = build(Sedr)
    expected = dense_encoding(model, X + 0.8 * model.mask_vector, sample=False)[1]
    found = conquer(model.layers(), X.numpy(), EDGES, block_spots=7)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@torch.no_grad()
def test_patches_share_the_statistics_and_the_target_of_the_whole_slice(monkeypatch):
    monkeypatch.setattr(vgae, "DROPOUT", 0.0)
    model = build(Const, contexts=3)
    regional = X + 5 * torch.from_numpy(SPACE.coordinates[:, :1]).float()
    edges_among = partial(vgae.convolution_edges, neighbors=3)
    trainer = Trainer(model, regional.numpy(), SPACE, edges_among, Training(1, 0.01), patch_size=10)
    target = vgae.slide_target(trainer, model)

    one_batch = regional
    for block in model.blocks:
        norm, values = block.norm, block.linear(one_batch)
        normal = functional.batch_norm(values, None, None, norm.weight, norm.bias, True, eps=0.001)
        one_batch = functional.elu(normal)
    dense, z, _ = dense_encoding(model, regional, sample=False)
    torch.testing.assert_close(dense, one_batch)
    q = dense_q(z, model.centres)
    torch.testing.assert_close(target, functional.normalize(q**2 / q.sum(0), p=1))

    without_dropout = model.blocks[1].norm.running_var.sum()
    monkeypatch.setattr(vgae, "DROPOUT", 0.5)
    vgae.pool_batch_statistics(trainer, model)
    assert model.blocks[1].norm.running_var.sum() > 1.3 * without_dropout


@both_methods
@pytest.mark.parametrize("settings", [{}, {"patch_size": 40, "epochs": 8}], ids=str)
def test_finds_planted_bands(make_section, name, settings):
    adata = make_section()
    embedding = embed(name, adata, neighbors=6, **{"epochs": 30, **settings})
    found = KMeans(3, n_init=5, random_state=0).fit_predict(embedding)
    assert adjusted_rand_score(adata.obs["band"], found) > 0.7


@both_methods
def test_one_patch_equals_training_without_dic_and_four_do_not(make_section, name):
    without_dic, one, four = (
        embed(name, make_section(), epochs=2, **settings)
        for settings in [{"dic": False, "patch_size": 40}, {}, {"patch_size": 40}]
    )
    assert np.array_equal(without_dic, one)
    assert not np.allclose(without_dic, four)


@both_methods
@pytest.mark.parametrize(
    "settings", [{"preprocessing": "stagate"}, {"dec_epochs": 0}, {"radius": "auto"}], ids=str
)
def test_settings_take_effect(make_section, name, settings):
    usual, changed = (embed(name, make_section(), epochs=1, **each) for each in [{}, settings])
    assert np.isfinite(changed).all()
    assert not np.allclose(usual, changed)


@both_methods
def test_slides_of_one_or_a_few_spots_train(make_section, name):
    adata = make_section()
    adata.obs["slide"] = ["a"] + ["b"] * 3 + ["c"] * 146
    assert np.isfinite(embed(name, adata, epochs=2)).all()
    with pytest.raises(NotApplicable, match="10 spots"):
        embed(name, make_section(9), preprocessing="pca")


@pytest.mark.gpu
@both_methods
def test_finds_planted_bands_in_patches_on_the_gpu(make_section, name):
    adata = make_section()
    embedding = embed(name, adata, neighbors=6, epochs=20, patch_size=40, device="cuda")
    found = KMeans(3, n_init=5, random_state=0).fit_predict(embedding)
    assert adjusted_rand_score(adata.obs["band"], found) > 0.6
