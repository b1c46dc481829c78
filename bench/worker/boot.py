"""Starts every child process, as `python boot.py SOCKET_FD`."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import importlib.machinery
import importlib.util
import os
import signal
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent


def mount_tissuebench() -> None:
    """Make the harness's own copy of the package importable, installed here or not."""
    namespace = importlib.machinery.ModuleSpec("tissuebench", None, is_package=True)
    namespace.submodule_search_locations = [str(HERE.parent.parent)]
    sys.modules["tissuebench"] = importlib.util.module_from_spec(namespace)


def main() -> None:
    """Receive an order from the harness, carry out its step, and send back the result."""
    faulthandler.enable()
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != HERE]
    # Blocked, it still continues a stopped process, and then stays pending for the harness to see.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
    mount_tissuebench()
    witness = importlib.import_module("tissuebench.bench.usage.witness")
    journal = witness.start()
    if journal:
        witness.pass_to_children()
        journal.opened(str(HERE / "boot.py"), os.O_RDONLY)
    blame = importlib.import_module("tissuebench.bench.worker.blame")
    channels = importlib.import_module("tissuebench.bench.worker.channel")
    channel = channels.Channel(int(sys.argv.pop()))
    order = channel.receive()
    if order["cores"] and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, order["cores"])
    if "preload" in order:
        template = importlib.import_module("tissuebench.bench.worker.template")
        channel = template.serve(order["preload"], channel, journal)
        order = channel.receive()
    # Python trusts bytecode over a source file of the same size changed in the same second.
    is_users_function = ":" in order["request"].get("reference", "")
    if is_users_function:
        sys.dont_write_bytecode = True
    try:
        module, function = order["step"].split(":")
        with importlib.import_module("tissuebench.bench.util.garbage").quick_imports():
            step = getattr(importlib.import_module(f"tissuebench.bench.{module}"), function)
        result = {"status": "ok", "message": "", "value": step(order["request"], channel)}
    except BaseException as error:
        status = blame.status_of(error)
        channel.send("result", status=status, message=blame.message_of(error), value=None)
        traceback.print_exc()
    else:
        channel.send("result", **result)
    gc.freeze()  # or exiting spends up to a second collecting what the system is about to free


if __name__ == "__main__":
    main()
