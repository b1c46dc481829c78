"""One training step of HERGAST, with our layer and with `RGATConv`. Run by `make benchmark`."""

import numpy as np
import pytest
import torch

from tissuebench.methods import dic
from tissuebench.methods.graphs import Space
from tissuebench.methods.nn.graph import Graph
from tissuebench.methods.nn.hergast import Hergast, relational_edges

SPOTS, COMPONENTS = 2500, 200
FORMS = {
    "hergast": ({"neighbors": 8, "expression_neighbors": 6}, {}),
    "hergast-released": (
        {"neighbors": 4, "expression_neighbors": 3, "direction": "send"},
        {"cardinality": False, "decoder_layers": 2},
    ),
}


@pytest.mark.parametrize("layer", ["sparse", "pyg"])
@pytest.mark.parametrize("form", FORMS)
def test_training_step(benchmark, form, layer):
    graph_settings, model_settings = FORMS[form]
    rng = np.random.default_rng(0)
    features = rng.normal(size=(SPOTS, COMPONENTS)).astype(np.float32)
    space = Space(rng.uniform(size=(SPOTS, 2)), np.zeros(SPOTS))
    batch = (
        torch.from_numpy(features),
        Graph.of(relational_edges(features, space, **graph_settings)),
    )
    model = Hergast(COMPONENTS, layer=layer, **model_settings)
    optimizer = torch.optim.Adam(model.parameters())
    before = model.eval().loss(*batch).item()

    benchmark.group = f"{form}: training step, {SPOTS} spots"
    benchmark.pedantic(
        lambda: dic.step(optimizer, model.train().loss(*batch), max_gradient_norm=5),
        rounds=5 if layer == "pyg" else 100,
        warmup_rounds=2,
    )
    assert model.eval().loss(*batch).item() < before
