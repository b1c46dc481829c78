"""Which status an exception or a signal stands for.

Two are not for the tables: `interrupted` is the machine's doing, and a `passing` error may be.
"""

from __future__ import annotations

import errno
import re
import resource
import signal

# A scheduler, the kernel or a person sends these. A method's own crash ends in others.
OUTSIDE_SIGNALS = {
    getattr(signal, f"SIG{name}")
    for name in ("HUP", "INT", "QUIT", "KILL", "TERM", "USR1", "USR2", "XCPU", "XFSZ")
}
NO_ROOM_ON_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
GPU_IS_FULL = re.compile(
    r"CUDA.*out of memory|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY"
    r"|CU[A-Z]+_(STATUS_)?(ALLOC_FAILED|INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)",
    re.DOTALL,
)
BY_CLASS = {
    "NotApplicable": "skipped",
    "Unavailable": "unavailable",
    "MemoryError": "out_of_memory",
    "KeyboardInterrupt": "interrupted",
    # A missing folder, a quota, a child that was killed: no record shows when those are mended.
    **dict.fromkeys(("OSError", "SubprocessError", "BrokenExecutor", "CommandFailed"), "passing"),
}


def is_outside(code: int) -> bool:
    """Of a process's exit status. A shell reports a signal as 128 more than its number."""
    return -code in OUTSIDE_SIGNALS or code - 128 in OUTSIDE_SIGNALS


def status_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in NO_ROOM_ON_DISK:
        return "interrupted"
    if isinstance(code := getattr(error, "returncode", None), int) and is_outside(code):
        return "interrupted"
    if isinstance(error, RuntimeError) and GPU_IS_FULL.search(str(error)):
        return "gpu_out_of_memory"
    status = next(
        (BY_CLASS[c.__name__] for c in type(error).mro() if c.__name__ in BY_CLASS), "error"
    )
    if isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error):
        status = "out_of_memory"
    return "interrupted" if status == "out_of_memory" and _has_memory_ulimit() else status


def message_of(error: BaseException) -> str:
    ours = type(error).__module__.startswith("tissuebench.")
    text = str(error) if ours else f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError) and _has_memory_ulimit():
        text = f"under the ulimit on memory, {text}"
    return " ".join(text.split())[:500]


def _has_memory_ulimit() -> bool:
    limits = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)
