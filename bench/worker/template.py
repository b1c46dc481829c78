"""Imports some modules and then only forks. Each copy of the process does one step, and exits.

It never runs a step itself, so no copy can inherit anything from another.
"""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Sequence
from importlib import import_module

from ..usage.journal import JOURNAL_VARIABLE, Journal
from ..util.garbage import quick_imports
from .channel import Channel
from .pages import ResidentPages


def serve(modules: Sequence[str], harness: Channel, journal: Journal) -> Channel:
    """Fork a copy whenever the harness asks. This returns only in a copy, with its channel."""
    with quick_imports():
        for module in modules:
            import_module(module)
    journal.file = os.devnull
    pages = ResidentPages()
    if _has_numbas_threads() or not pages.can_be_owned():
        os._exit(0)
    harness.send("ready")
    copy = 0
    while True:
        descriptors = socket.recv_fds(harness.socket, 1, 2)[1]
        if copy:  # only now, so that its id stays its own while the harness may use it
            os.waitpid(copy, 0)
        if not descriptors:
            os._exit(0)
        copy = os.fork()
        if copy == 0:
            harness.close()
            connection, output = descriptors
            return _set_apart(connection, output, pages, journal)
        for descriptor in descriptors:
            os.close(descriptor)
        ended = os.waitid(os.P_PID, copy, os.WEXITED | os.WNOWAIT)
        assert ended is not None
        was_killed = ended.si_code != os.CLD_EXITED
        harness.send("ended", code=-ended.si_status if was_killed else ended.si_status)


def _set_apart(connection: int, output: int, pages: ResidentPages, journal: Journal) -> Channel:
    os.setsid()
    os.write(connection, f"{os.getpid()}\n".encode())
    for standard in (1, 2):
        os.dup2(output, standard)
    os.close(output)
    channel = Channel(connection)
    os.environ.update(channel.receive())
    journal.file = os.environ[JOURNAL_VARIABLE] or os.devnull
    pages.own()
    return channel


def _has_numbas_threads() -> bool:
    """Say whether numba has started its threads, which do not survive a fork."""
    return bool(getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False))
