"""What training tells the allocator, heard by a stand-in for glibc."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from tissuebench.methods.dic.trainer import Trainer, Training
from tissuebench.methods.graphs.build import spatial_graph
from tissuebench.methods.graphs.edges import Edges
from tissuebench.methods.graphs.space import Space
from tissuebench.methods.numerics import allocator

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@pytest.fixture
def options(monkeypatch):
    """Each option's values, in the order they were set."""
    told = {}
    glibc = Mock(mallopt=lambda option, value: told.setdefault(option, []).append(value))
    monkeypatch.setattr(allocator, "_GLIBC", glibc)
    return told


@pytest.fixture
def trainer():
    rng = np.random.default_rng(0)
    space = Space(rng.uniform(size=(20, 2)), np.zeros(20))
    edges = Edges.from_relations([spatial_graph(space, 3)])
    features = np.ones((20, 2), np.float32)
    model = torch.nn.Linear(2, 1)
    return Trainer(model, features, space, lambda *_: edges, Training(3, 0.1))


def is_keeping(options):
    return options[M_MMAP_MAX][-1] == 0 or options[M_TRIM_THRESHOLD][-1] == -1


@pytest.mark.parametrize("call", ["epoch", "train"])
def test_an_interrupted_training_gives_the_allocator_back(options, trainer, call):
    def loss(patch):
        assert is_keeping(options)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        getattr(trainer, call)(loss)
    assert not is_keeping(options)


@pytest.mark.parametrize("call", ["epoch", "train"])
def test_memory_is_kept_until_the_last_epoch_ends_and_no_longer(options, trainer, call):
    getattr(trainer, call)(lambda patch: trainer.model(patch.features).sum())
    assert set(options[M_MMAP_MAX][:-1]) == {0}
    assert not is_keeping(options)
