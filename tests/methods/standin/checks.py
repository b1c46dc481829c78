"""Runs every torch method on the stand-in device. `test_devices.py` starts this file."""

import gc
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from tissuebench import simulators
from tissuebench.methods import builtin_methods
from tissuebench.methods.builtin.const import model as const
from tissuebench.methods.builtin.hergast import attention
from tissuebench.methods.builtin.xsigra.vgg import Vgg16
from tissuebench.methods.dic import inference, layer_checks, products, tensor_graph
from tissuebench.methods.graphs import device_knn
from tissuebench.methods.nn import vgae
from tissuebench.methods.numerics import devices

EXAMPLE = Path(__file__).parents[3] / "examples/my_pyg_model.py"
METHODS = {
    name: method
    for name, method in builtin_methods().items()
    if "device" in method.parameters and method.implementation == "tissuebench"
}
METHODS["gcn"] = runpy.run_path(EXAMPLE)["gcn"]
SMALL = {"epochs": 1, "hidden": 16, "crop_resolution": 4, "start": "kmeans", "patch_size": 50}
RUNS = [
    *((name, {}) for name in METHODS),
    *((name, {"dic": False}) for name in ("hergast", "stagate", "graphst", "sedr", "gcn")),
    ("hergast", {"output": "expression"}),
    ("hergast", {"layer": "pyg", "cardinality": False, "attention_dropout": 0.0}),
    ("stagate", {"output": "expression"}),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Run a method briefly, and return its output."""
    weights = tmp_path_factory.mktemp("vgg")
    save_file(Vgg16([2] * 13, outputs=8, grid=1).state_dict(), weights / "model.safetensors")

    def run(name, adata, device, output=None, **settings):
        method = METHODS[name]
        small = SMALL | {"weights": str(weights)}
        settings = {key: small[key] for key in small if key in method.parameters} | settings
        torch.manual_seed(0)
        outputs = method.run(adata, device=device, n_clusters=3, output=output, **settings)
        return outputs[output or method.outputs[0]]

    return run


@pytest.fixture(scope="module")
def section():
    return simulators.tissue(spots=120, genes=30, stain=True)


@pytest.mark.parametrize(("name", "settings"), RUNS, ids=str)
def test_the_device_gives_what_the_cpu_gives(monkeypatch, stand_in, run, section, name, settings):
    for module in (vgae, const):  # ours draws other numbers on the CPU
        monkeypatch.setattr(module, "dropout", functional.dropout)
    expected = run(name, section, "cpu", **settings)
    stand_in.peak = before = stand_in.allocated
    with stand_in:
        found = run(name, section, stand_in.name, **settings)
    assert stand_in.peak > before
    np.testing.assert_allclose(found, expected, atol=2e-3 * np.abs(expected).max())


def peak_of(stand_in, run, name, adata, **settings):
    gc.collect()
    stand_in.peak = before = stand_in.allocated
    with stand_in:
        run(name, adata, stand_in.name, **settings)
    return stand_in.peak - before


@pytest.mark.parametrize("name", ["hergast", "stagate", "graphst", "const", "spagcn"])
def test_with_dic_the_peak_is_set_by_a_patch(monkeypatch, stand_in, run, make_section, name):
    """Patches have 200 spots, and the sizes of all other pieces are scaled down with them."""
    monkeypatch.setattr(devices, "MAX_WORKING_BYTES", devices.MAX_WORKING_BYTES // 100)
    monkeypatch.setattr(device_knn, "MEMBERS", 128)
    monkeypatch.setattr(inference, "BLOCK_SPOTS", 80)
    monkeypatch.setattr(layer_checks, "PROBED_SPOTS", 8)
    small, large = (make_section(spots=200 * cuts**2, genes=100) for cuts in (2, 3))
    settings = {"patch_size": 200}
    peaks = [peak_of(stand_in, run, name, adata, **settings) for adata in (small, large)]
    assert peaks[1] == pytest.approx(peaks[0], rel=0.1)
    assert peak_of(stand_in, run, name, large, dic=False, **settings) > 2 * peaks[1]


def test_components_and_neighbours_keep_to_the_studys_limit(
    monkeypatch, stand_in, run, make_section
):
    adata, limit = make_section(spots=900, genes=400), 800_000
    settings = {"components": 10, "patch_size": 225}
    assert peak_of(stand_in, run, "hergast", adata, **settings) > limit
    monkeypatch.setenv(devices.LIMIT_VARIABLE, str(limit))
    assert peak_of(stand_in, run, "hergast", adata, **settings) < limit


def seeded_dropout(values, *_):
    return values * torch.empty_like(values).uniform_(generator=torch.Generator())


def unsorted_senders(graph, by_receiver, by_slot, sound=tensor_graph._edge_products):
    flipped = vars(graph) | {"sender_slot": graph.sender_slot.flip(0)}
    return sound(tensor_graph.Graph(**flipped), by_receiver, by_slot)


FAULTS = {
    "a graph left on the host": ("graphst", tensor_graph.Graph, "to", lambda self, _: self),
    "features left on the host": (
        *("spagcn", inference, "dense_tensor"),
        lambda rows, _: torch.from_numpy(rows),
    ),
    "a result not brought back": ("stagate", torch.Tensor, "cpu", lambda self: self),
    "a compiled CPU kernel": ("hergast", attention, "attend_in_torch", attention.attend),
    "an operator of the CPU alone": ("const", products, "suits_onednn", lambda *_: True),
    "a generator of the host": ("sedr", vgae, "dropout", seeded_dropout),
    "an invalid sparse matrix": ("sigra", tensor_graph, "_edge_products", unsorted_senders),
}
COMPLAINTS = r"two devices|numpy|no kernel|generator of the host|sorted and distinct"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(monkeypatch, stand_in, run, section, fault):
    name, *change = FAULTS[fault]
    monkeypatch.setattr(*change)
    with stand_in, pytest.raises((RuntimeError, TypeError), match=COMPLAINTS):
        run(name, section, stand_in.name)
