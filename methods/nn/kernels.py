"""Calls compiled kernels on torch's tensors."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor


def suits_kernels(values: Tensor) -> bool:
    """Say whether a tensor is float32 on the CPU, which is all that the kernels take."""
    return values.is_cpu and values.dtype == torch.float32


def run(kernel: Any, *arguments: Any) -> None:
    """Call a kernel on the tensors' own memory, with as many threads as torch uses."""
    numba.set_num_threads(thread_count())
    kernel(*(_as_array(each) if isinstance(each, Tensor) else each for each in arguments))


def thread_count() -> int:
    """Return the number of threads that `run` gives a kernel."""
    return int(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))


def _as_array(tensor: Tensor) -> Any:
    array = tensor.detach().numpy()
    return array.view(np.uint32) if array.dtype == np.int32 else array
