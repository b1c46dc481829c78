"""The script that starts every child process: `python boot.py SOCKET_FD`."""

from __future__ import annotations

import errno
import faulthandler
import gc
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent


def mount_tissuebench() -> None:
    """Make the harness's own copy of the package importable, installed here or not."""
    namespace = importlib.machinery.ModuleSpec("tissuebench", None, is_package=True)
    namespace.submodule_search_locations = [str(HERE.parent.parent)]
    sys.modules["tissuebench"] = importlib.util.module_from_spec(namespace)


def status_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "disk_full"
    by_class = {
        "NotApplicable": "skipped",
        "Unavailable": "unavailable",
        "MemoryError": "out_of_memory",
    }
    if isinstance(error, RuntimeError) and "CUDA" in str(error) and "out of memory" in str(error):
        return "gpu_out_of_memory"
    if isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error):
        return "out_of_memory"
    return next(
        (by_class[c.__name__] for c in type(error).mro() if c.__name__ in by_class), "error"
    )


def message_of(error: BaseException) -> str:
    ours = type(error).__module__.startswith("tissuebench.")
    text = str(error) if ours else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:500]


def main() -> None:
    faulthandler.enable()
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != HERE]
    mount_tissuebench()
    channel = importlib.import_module("tissuebench.bench.worker.channel").Channel(
        int(sys.argv.pop())
    )
    order = channel.receive()
    if order["cores"] and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, order["cores"])
    try:
        module, function = order["step"].split(":")
        with importlib.import_module("tissuebench.bench.worker.startup").quick_imports():
            step = getattr(importlib.import_module(f"tissuebench.bench.{module}"), function)
        result = {"status": "ok", "message": "", "value": step(order["request"], channel)}
    except BaseException as error:
        channel.send("result", status=status_of(error), message=message_of(error), value=None)
        traceback.print_exc()
    else:
        channel.send("result", **result)
    gc.freeze()  # or exiting spends up to a second collecting what the system is about to free


if __name__ == "__main__":
    main()
