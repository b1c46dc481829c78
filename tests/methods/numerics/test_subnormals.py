import platform

import numpy as np
import pytest
import torch

from tissuebench.methods.dic import GraphModel, Trainer, Training
from tissuebench.methods.graphs import Edges, Space, spatial_graph
from tissuebench.methods.numerics import subnormals

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="only x86 is slow at subnormal numbers"
)


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def share_kept():
    """Make subnormal products on every thread, and give the share that are not zero."""
    products = torch.full((200_000,), 1e-30) * 1e-10
    return np.mean(products.numpy().view(np.int32) != 0)


def test_threads_that_already_run_flush_within_the_block_and_not_after_an_error():
    assert share_kept() == 1
    with subnormals.flushed():
        assert share_kept() == 0
    assert share_kept() == 1
    with pytest.raises(KeyError), subnormals.flushed():
        raise KeyError
    assert share_kept() == 1


def test_a_caller_who_flushes_keeps_doing_so():
    with subnormals.flushed():
        with subnormals.flushed():
            pass
        assert share_kept() == 0


def test_training_flushes_them():
    seen = []

    class Model(GraphModel):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def loss(self, features, graph):
            seen.append(share_kept())
            return (self.weight * features).sum()

    def edges_among(features, space):
        return Edges.from_relations([spatial_graph(space, 3)])

    features = np.random.default_rng(0).random((20, 2), np.float32)
    Trainer(Model(), features, Space(features, np.zeros(20)), edges_among, Training(2, 0.1)).train()
    assert seen == [0, 0]
    assert share_kept() == 1
