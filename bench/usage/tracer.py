"""A process that starts a worker, and notes each file that it or its descendants look at.

The kernel shows it the calls, so it sees R, shells and compiled libraries as well as Python. It is
apart from the harness so that a busy or stopped harness never holds a method up.
"""

from __future__ import annotations

import array  # noqa: F401  (socket.send_fds imports it, at a time when nothing can be opened)
import os
import resource
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from typing import NoReturn

from . import seccomp
from .journal import JOURNAL_VARIABLE, TRACED_VARIABLE, UNKNOWN, Journal
from .system_calls import Call, Interpreter


def main() -> NoReturn:
    """The arguments are the cores to use, and the worker's command, which ends with its socket."""
    cores, *command = sys.argv[1:]
    journal = Journal(os.environ[JOURNAL_VARIABLE])
    if cores and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, map(int, cores.split(",")))
    ours, theirs = socket.socketpair()
    if not (worker := os.fork()):
        try:
            socket.send_fds(theirs, [b"."], [seccomp.install_filter()])
            os.environ[TRACED_VARIABLE] = str(os.getppid())
        except (OSError, ValueError, AttributeError):
            os._exit(0)
        _become(command)
    theirs.close()
    if not (listeners := socket.recv_fds(ours, 1, 1)[1]):
        os.waitpid(worker, 0)
        journal.note(UNKNOWN, "this system cannot show which files a method opens")
        _become(command)

    os.close(int(command[-1]))
    seccomp.adopt_orphans()
    threading.Thread(target=_follow, args=(listeners[0], journal), daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    _exit_like(ended[1])


def _become(command: list[str]) -> NoReturn:
    os.write(int(command[-1]), f"{os.getpid()}\n".encode())  # so that the harness measures it
    os.execv(command[0], command)


def _follow(listener: int, journal: Journal) -> None:
    interpreter = Interpreter(journal)
    try:
        for call in seccomp.calls(listener):
            interpreter.note(Call(*call))
    except BaseException:
        traceback.print_exc()
        os.killpg(0, signal.SIGTERM)  # or the worker would wait for ever


def _exit_like(status: int) -> NoReturn:
    if os.WIFSIGNALED(status):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))
