"""With DIC, the memory that training adds depends on the patch and not on the slide."""

import subprocess
import sys

import pytest
from safetensors.torch import save_file

from tissuebench.methods import builtin_methods
from tissuebench.methods.builtin.xsigra.vgg import Vgg16

GRAPH_MODELS = [name for name, each in builtin_methods().items() if "dic" in each.parameters]
# Both sizes are cut into patches of exactly 5,000 spots.
MEASURE = """
import re, sys
from pathlib import Path
from unittest.mock import Mock
from tissuebench import simulators
from tissuebench.methods import builtin_methods, progress
from tissuebench.methods.numerics import allocator

def mib(field):
    return int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

open_stages, listener = [], Mock()

def enter(stage):
    if stage == "train":
        allocator.return_freed_memory()
        Path("/proc/self/clear_refs").write_text("5")
    open_stages.append((stage, mib("VmRSS")))

def leave():
    stage, before = open_stages.pop()
    if stage == "train":
        print(round(mib("VmHWM") - before), flush=True)
        sys.exit()

listener.enter, listener.leave = enter, leave
name, spots, weights = sys.argv[1:]
adata = simulators.tissue(spots=int(spots), genes=300, stain=True)
settings = {"epochs": 1, "patch_size": 5000} | ({"weights": weights} if name == "xsigra" else {})
with progress.listening(listener):
    builtin_methods()[name].run(adata, n_clusters=10, **settings)
"""


@pytest.mark.linux
@pytest.mark.parametrize("name", GRAPH_MODELS)
def test_from_20_000_to_80_000_spots(benchmark, report, tmp_path, name):
    # A small stand-in for VGG-16, whose passes would take hours and come before training.
    save_file(Vgg16([4] * 13, outputs=64, grid=1).state_dict(), tmp_path / "model.safetensors")

    def added_mib(spots):
        command = [sys.executable, "-c", MEASURE, name, str(spots), tmp_path]
        return int(subprocess.check_output(command))

    small, large = benchmark.pedantic(lambda: [added_mib(20_000), added_mib(80_000)])
    report(at_20_000_mib=small, at_80_000_mib=large)
    assert large < 1.1 * small + 20
