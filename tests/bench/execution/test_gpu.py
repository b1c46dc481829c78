"""The GPU bookkeeping against a stand-in driver. The tests marked `gpu` use a real one."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from tissuebench.bench.execution import gpu
from tissuebench.bench.execution.meter import MIB, Meter


@pytest.mark.parametrize(
    ("listed_pid", "expected"), [(os.getpid(), 900), (1, None)], ids=["ours", "host"]
)
def test_three_figures_and_an_unmatched_process_is_empty(monkeypatch, listed_pid, expected):
    listed = [SimpleNamespace(pid=listed_pid, usedGpuMemory=900 * MIB)]
    monkeypatch.setattr(gpu, "_devices", lambda: ["device"])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", lambda device: listed)
    meter = Meter(os.getpid(), gpu=True)
    mark = {"kind": "mark", "wall": 0, "cpu": 0, "largest_child": 0}
    meter.hear(mark | {"stage": "method", "gpu": None})
    meter.hear(mark | {"stage": None, "gpu": [100 * MIB, 200 * MIB]})
    cost = meter.finish()
    assert (cost.gpu_allocated_mib, cost.gpu_reserved_mib, cost.gpu_process_mib) == (
        100,
        200,
        expected,
    )
    assert meter.gpu_peak == (expected or 200) * MIB
