"""What NVIDIA's driver says of the GPUs. Without a driver, it says nothing."""

from collections.abc import Collection
from functools import cache
from typing import Any

import pynvml

from ..errors import InputError


def require_device(device: str) -> None:
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
            raise InputError(f"--device cuda: torch {torch.__version__} {cause}")


@cache
def _devices() -> list[Any]:
    try:
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(n) for n in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:
        return []


def gpu_name() -> str | None:
    return ", ".join(sorted({pynvml.nvmlDeviceGetName(device) for device in _devices()})) or None


def gpu_process_memory(pids: Collection[int]) -> int | None:
    """Bytes that these processes hold. None if the driver lists none, as in many containers."""
    try:
        listed = [p for d in _devices() for p in pynvml.nvmlDeviceGetComputeRunningProcesses(d)]
    except pynvml.NVMLError:
        return None
    used = [p.usedGpuMemory for p in listed if p.pid in pids and p.usedGpuMemory is not None]
    return sum(used) if used else None
