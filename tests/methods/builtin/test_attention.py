import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tissuebench.methods.builtin.hergast.attention import (
    PygAttention,
    RelationalAttention,
    attend_in_torch,
)
from tissuebench.methods.builtin.hergast.attention_kernels import attend
from tissuebench.methods.dic.tensor_graph import Graph
from tissuebench.methods.graphs.build import with_self_loops
from tissuebench.methods.graphs.edges import Edges


def random_graph(spots, seed):
    relations = [sparse.random(spots, spots, 0.1, random_state=seed + r) for r in range(2)]
    return Graph.of(Edges.from_relations([with_self_loops(r) for r in relations]))


@pytest.mark.parametrize("cardinality", [False, True])
@given(seed=st.integers(0, 10_000), spots=st.integers(1, 60))
def test_outputs_and_gradients_equal_rgatconv(cardinality, seed, spots):
    torch.manual_seed(seed)
    ours = RelationalAttention(20, 12, relations=2, shared=True, cardinality=cardinality, dropout=0)
    if cardinality:
        torch.nn.init.uniform_(ours.cardinality, -0.3, 0.3)
    theirs = PygAttention(ours)
    graph = random_graph(spots, seed)
    features = torch.randn(spots, 20, requires_grad=True)
    upstream = torch.randn(spots, 12) / spots**0.5

    def run(layer, parameters):
        output = layer(features, graph)
        wanted = [features, *parameters[: 3 + cardinality]]
        return output, *torch.autograd.grad(output, wanted, upstream)

    conv = theirs.conv
    torch.testing.assert_close(
        run(ours, [ours.weight, ours.query, ours.key, ours.cardinality]),
        run(theirs, [conv.weight, conv.q, conv.k, conv.w]),
        atol=1e-5,
        rtol=0,
    )


@given(seed=st.integers(0, 10_000), spots=st.integers(1, 60))
def test_a_query_and_key_per_relation_equal_the_papers_dense_equations(seed, spots):
    torch.manual_seed(seed)
    layer = RelationalAttention(20, 12, relations=2, shared=False, cardinality=True, dropout=0)
    torch.nn.init.uniform_(layer.cardinality, -0.3, 0.3)
    graph = random_graph(spots, seed)
    features = torch.randn(spots, 20, requires_grad=True)
    upstream = torch.randn(spots, 12) / spots**0.5

    scores, messages = [], []
    for relation in range(2):
        sender, receiver = graph.edge_index[:, graph.edge_type == relation]
        absent = torch.full((spots, spots), -torch.inf)
        absent[receiver, sender] = 0
        messages.append(features @ layer.weight[relation])
        query, key = messages[-1] @ layer.query[relation], messages[-1] @ layer.key[relation]
        scores.append(torch.nn.functional.leaky_relu(query + key.T, 0.2) + absent)
    scores, messages = torch.cat(scores, dim=1), torch.cat(messages)
    summed = scores.isfinite().float() @ messages
    expected = scores.softmax(dim=1) @ messages + layer.cardinality * summed

    def with_gradients(output):
        return output, *torch.autograd.grad(output, [features, *layer.parameters()], upstream)

    torch.testing.assert_close(
        with_gradients(layer(features, graph)), with_gradients(expected), atol=1e-5, rtol=0
    )


def test_gather_gradients_match_finite_differences():
    graph = random_graph(12, 0)
    messages = torch.randn(24, 3, dtype=torch.float64, requires_grad=True)
    weights = torch.randn(len(graph.receiver), dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(graph.gather, (messages, weights))


@pytest.mark.parametrize("scale", [1, 1e3])
@given(seed=st.integers(0, 10_000), spots=st.integers(1, 700), width=st.integers(1, 140))
def test_the_kernels_equal_the_torch_form_under_dropout(scale, seed, spots, width):
    torch.manual_seed(seed)
    relations = [sparse.random(spots, spots, min(1, 2 / spots), rng=seed + r) for r in range(2)]
    graph = Graph.of(Edges.from_relations(relations))  # some spots hear from nobody
    projected = torch.randn(2 * spots, width + 3)
    projected[:, width:] *= scale
    inputs = projected.requires_grad_(), torch.randn(width, requires_grad=True)
    kept, upstream = 2.0 * (torch.rand(len(graph.receiver)) < 0.5), torch.randn(spots, width)

    def run(form):
        output = form(*inputs, kept, graph)
        return output, *torch.autograd.grad(output, inputs, upstream)

    torch.testing.assert_close(run(attend), run(attend_in_torch), atol=2e-4, rtol=1e-4)


def test_softmax_survives_huge_scores():
    graph = random_graph(30, 0)
    attention = graph.softmax(1e4 * torch.randn(len(graph.receiver)))
    np.testing.assert_allclose(np.bincount(graph.receiver, attention), 1, rtol=1e-5)


def test_dropout_stays_on_with_the_cardinality_term():
    layer = RelationalAttention(5, 4, relations=2, shared=False, cardinality=True, dropout=0.3)
    inputs = torch.randn(30, 5), random_graph(30, 0)
    assert not torch.equal(layer(*inputs), layer(*inputs))
    layer.eval()
    assert torch.equal(layer(*inputs), layer(*inputs))


@pytest.mark.gpu
def test_gpu_equals_cpu():
    layer = RelationalAttention(20, 12, relations=2, shared=False, cardinality=True, dropout=0)
    features, graph = torch.randn(50, 20), random_graph(50, 0)

    def run(device):
        output = layer.to(device)(features.to(device), graph.to(device))
        return [t.cpu() for t in (output, *torch.autograd.grad(output.sum(), layer.parameters()))]

    torch.testing.assert_close(run("cuda"), run("cpu"), atol=1e-4, rtol=1e-4)


def test_loading_the_kernels_leaves_torchs_threads_as_they_were():
    code = (
        "import torch; torch.set_num_threads(1);"
        "import tissuebench.methods.builtin.hergast.attention_kernels;"
        "print(torch.get_num_threads())"
    )
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=environment)) == 1
