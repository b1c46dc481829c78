"""Starts a step as a copy of a process that has done its imports, which are most of a short run.

Whenever there is no template to be had, the step gets a fresh interpreter, with the same result.
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, Self

from ..usage.entries import read_journal
from ..usage.journal import JOURNAL_VARIABLE, LIST, READ, SEARCH
from ..usage.paths import stamp_at
from ..util.files import PARTIAL_PREFIX
from ..util.hashing import PACKAGE_ROOT
from .machine import Slot

BOOT_SCRIPT = PACKAGE_ROOT / "bench/worker/boot.py"
LEAST_SLOT_MEMORY = 2 * 2**30  # an idle template holds about 100 MiB
START_ALLOWANCE_S = 300
POLL_S = 0.05


@dataclass(frozen=True)
class TemplateSpec:
    """Holds all that a template's state depends on, except for files."""

    modules: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]
    cwd: str | None
    cores: tuple[int, ...]


class Template:
    """Controls one process that runs `worker.template`. That ends when its socket is closed."""

    def __init__(self, spec: TemplateSpec, scratch: Path) -> None:
        """Start the process, without waiting for its imports."""
        self._socket, theirs = socket.socketpair()
        self._used = b""
        self._stamps: dict[str, str] = {}
        descriptor, journal = tempfile.mkstemp(prefix=PARTIAL_PREFIX, dir=scratch)
        os.close(descriptor)
        self._journal = Path(journal)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, str(BOOT_SCRIPT), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=spec.cwd,
                env=dict(spec.environment) | {JOURNAL_VARIABLE: journal},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        with suppress(ConnectionError):
            self._socket.sendall(_line({"preload": spec.modules, "cores": spec.cores}))

    def gets_ready(self, cancel: Event) -> bool:
        """Wait for its imports. If they do not finish, end the process."""
        deadline = time.monotonic() + START_ALLOWANCE_S
        while not (cancel.is_set() or time.monotonic() > deadline):
            if _readable([self._socket], POLL_S):
                if not read_line(self._socket):
                    break
                self._remember(self._journal)
                self._journal.unlink()
                return True
        self._process.kill()
        self.close()
        return False

    def _remember(self, journal: Path) -> None:
        """Note the state of each file that the template's imports used."""
        self._used = journal.read_bytes()
        for kind, _, path, detail in read_journal(journal):
            if kind in (READ, LIST, SEARCH) and not path.startswith(("/proc/", "/sys/")):
                self._stamps.setdefault(path, stamp_at(path) if kind == SEARCH else detail)

    def is_current(self) -> bool:
        """Tell whether it is alive, and an interpreter that started now would import the same."""
        is_alive = self._process.poll() is None
        return is_alive and all(stamp_at(path) == then for path, then in self._stamps.items())

    def copy(
        self, ours: socket.socket, theirs: socket.socket, output: int, variables: dict[str, str]
    ) -> "TemplateCopy | None":
        """Fork a process that talks through `theirs`. Its journal begins with the template's."""
        journal = variables[JOURNAL_VARIABLE]
        if journal:
            with Path(journal).open("ab") as file:
                file.write(self._used)
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), output])
        if ours not in _readable([ours, self._socket], None):
            self._process.kill()  # it or its copy has died, and the next step starts another
            return None
        copy = TemplateCopy(int(read_line(ours)), self)
        with suppress(ConnectionError):
            ours.sendall(_line(variables))
        return copy

    def exit_status(self, seconds: float | None) -> int | None:
        """Wait this long for the present copy to end, and return its exit status, only once.

        If the template itself was killed, its status stands for the copy's.
        """
        if not _readable([self._socket], seconds):
            return None
        line = read_line(self._socket)
        return int(json.loads(line)["code"]) if line else self._process.wait()

    def close(self) -> None:
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()
        self._journal.unlink(missing_ok=True)


@dataclass
class TemplateCopy:
    """Stands for a forked process, with as much of `subprocess.Popen` as `Child` uses."""

    pid: int
    template: Template
    returncode: int | None = None

    def poll(self) -> int | None:
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> int | None:
        if self.returncode is None:
            self.returncode = self.template.exit_status(timeout)
        return self.returncode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.wait()


class Templates:
    """Keeps the templates of one slot during one study. One thread at a time may use it."""

    def __init__(self, slot: Slot) -> None:
        # On macOS, system libraries are not safe after a fork.
        self._is_possible = sys.platform == "linux" and slot.memory >= LEAST_SLOT_MEMORY
        self._templates: dict[TemplateSpec, Template] = {}
        self._starting: dict[TemplateSpec, Template] = {}
        self._refused: set[TemplateSpec] = set()

    def start(self, spec: TemplateSpec, scratch: Path) -> None:
        """Start a template that will be needed, unless there is one. Do not wait for it."""
        is_known = spec in self._templates or spec in self._starting or spec in self._refused
        if self._is_possible and not is_known:
            self._starting[spec] = Template(spec, scratch)

    def ready(self, spec: TemplateSpec, scratch: Path, cancel: Event) -> Template | None:
        """Return a current template for `spec`, starting it if need be, or None if it fails."""
        self._wait_for(spec, cancel)
        if spec in self._templates and not self._templates[spec].is_current():
            self._templates.pop(spec).close()
        self.start(spec, scratch)
        self._wait_for(spec, cancel)
        return self._templates.get(spec)

    def settle(self, cancel: Event) -> None:
        """Wait for all that are starting, so that none takes the cores of a step that is timed."""
        for spec in list(self._starting):
            self._wait_for(spec, cancel)

    def close(self, *, but_for: object = None) -> None:
        """End them all, except the one that the process `but_for` is a copy of."""
        spared = but_for.template if isinstance(but_for, TemplateCopy) else None
        for templates in (self._templates, self._starting):
            for spec, template in list(templates.items()):
                if template is not spared:
                    templates.pop(spec).close()

    def _wait_for(self, spec: TemplateSpec, cancel: Event) -> None:
        if spec in self._starting:
            if self._starting[spec].gets_ready(cancel):
                self._templates[spec] = self._starting[spec]
            else:
                self._refused.add(spec)
            del self._starting[spec]


def _line(message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _readable(sockets: list[socket.socket], seconds: float | None) -> list[socket.socket]:
    waiting = select.poll()
    for each in sockets:
        waiting.register(each, select.POLLIN)
    ready = dict(waiting.poll(None if seconds is None else 1000 * seconds))
    return [each for each in sockets if each.fileno() in ready]


def read_line(connection: socket.socket) -> bytes:
    """Read one line and nothing past it. The result is empty once the socket is closed."""
    line = b""
    with suppress(ConnectionError):
        while (byte := connection.recv(1)) not in (b"", b"\n"):
            line += byte
    return line
