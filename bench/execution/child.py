"""One step in a fresh interpreter: started, watched, held to its limits and cleaned up after."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from ..errors import Cancelled
from ..hashing import PACKAGE_ROOT
from ..results.records import Cost, Status
from ..study.units import format_size
from . import guard
from .machine import Slot, kernel_oom_kills
from .meter import Meter

BOOT_SCRIPT = PACKAGE_ROOT / "bench/worker/boot.py"
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
SAMPLE_INTERVAL_S = (0.05, 0.25)
# A time limit is for the method's own time. Each stretch of setup gets at least this.
SETUP_ALLOWANCE_S = 300
EXIT_ALLOWANCE_S = 2


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    value: Any = None
    cost: Cost = field(default_factory=Cost)
    disk_full: bool = False


@dataclass(frozen=True)
class Child:
    """`step` is "module:function" within `tissuebench.bench`; it is called with `request`."""

    step: str
    request: dict[str, Any]
    slot: Slot
    log: Path
    python: str | None = None
    cwd: str | None = None
    device: str = "cpu"
    memory: int | None = None
    gpu_memory: int | None = None
    seconds: float | None = None
    cancel: Event = field(default_factory=Event)
    on_message: Callable[[dict[str, Any]], None] = lambda message: None

    def run(self) -> Outcome:
        oom_kills = kernel_oom_kills()
        with self._started() as (process, connection):
            meter = Meter(process.pid, gpu=self.device == "cuda")
            result = self._watch(process, connection, meter)
            cost = meter.finish()
        status, message, value = result or _death(process.returncode, oom_kills)
        if status == "disk_full":
            return Outcome("error", message, disk_full=True)
        return Outcome(status, message, value, cost)

    @contextmanager
    def _started(self) -> Iterator[tuple["subprocess.Popen[bytes]", socket.socket]]:
        mark = uuid.uuid4().hex
        ours, theirs = socket.socketpair()
        watch = [sys.executable, "-P", guard.__file__, mark]
        with (
            ours,
            theirs,
            self.log.open("ab") as log,
            subprocess.Popen(watch, stdin=subprocess.PIPE, bufsize=0, process_group=0) as guardian,
            subprocess.Popen(
                [self.python or sys.executable, str(BOOT_SCRIPT), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.cwd,
                env=self._environment(mark),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            ) as process,
        ):
            assert guardian.stdin is not None
            with guardian.stdin:
                guardian.stdin.write(f"{process.pid}\n".encode())
                theirs.close()
                order = {"step": self.step, "request": self.request, "cores": self.slot.cores}
                with suppress(ConnectionError):
                    ours.sendall(json.dumps(order).encode() + b"\n")
                yield process, ours

    def _environment(self, mark: str) -> dict[str, str]:
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(self.slot.threads))
        environment |= {guard.MARK_VARIABLE: mark, "PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
        environment["MPLBACKEND"] = "agg"  # a notebook's backend does not exist out here
        if self.device == "cpu":
            environment["CUDA_VISIBLE_DEVICES"] = ""  # a run on the CPU is not to use a GPU unseen
        return environment

    def _watch(
        self, process: "subprocess.Popen[bytes]", connection: socket.socket, meter: Meter
    ) -> tuple[Any, str, Any] | None:
        """Status, message and value; None if the child died without a word."""
        unread, next_sample = b"", 0.0
        while not self.cancel.is_set():
            if (now := time.monotonic()) >= next_sample:
                meter.sample()
                # Reading a large family's pages is slow, and takes CPU from the method.
                shortest, longest = SAMPLE_INTERVAL_S
                next_sample = now + min(max(shortest, 20 * (time.monotonic() - now)), longest)
            if exceeded := self._exceeded(meter):
                return *exceeded, None
            exited = process.poll() is not None
            received = _receive(connection, max(next_sample - time.monotonic(), 0.001))
            if exited and not received:
                return None
            *lines, unread = (unread + received).split(b"\n")
            for message in map(json.loads, lines):
                meter.hear(message)
                self.on_message(message)
                if message["kind"] == "mark" and not self._exceeded(meter):
                    with suppress(ConnectionError):
                        connection.sendall(b"null\n")
                elif message["kind"] == "result":
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(EXIT_ALLOWANCE_S)
                    return message["status"], message["message"], message["value"]
        raise Cancelled

    def _exceeded(self, meter: Meter) -> tuple[Status, str] | None:
        memory = self.memory or self.slot.memory
        if meter.peak > memory:
            whose = "the limit" if self.memory else "the default limit"
            return "out_of_memory", f"needed more than {whose} of {format_size(memory)}"
        if self.gpu_memory and meter.gpu_peak > self.gpu_memory:
            return "gpu_out_of_memory", f"passed the GPU limit of {format_size(self.gpu_memory)}"
        if self.seconds and meter.method_seconds > self.seconds:
            return "timeout", f"passed the time limit of {self.seconds:g} s"
        allowance = max(self.seconds or 0, SETUP_ALLOWANCE_S)
        if self.seconds and meter.seconds_off_the_clock > allowance:
            return "timeout", f"spent over {allowance:g} s loading, compiling or saving"
        return None


def _receive(connection: socket.socket, seconds: float) -> bytes:
    readable = select.poll()
    readable.register(connection, select.POLLIN)
    with suppress(ConnectionError):
        if readable.poll(1000 * seconds) and (received := connection.recv(2**16)):
            return received
    time.sleep(0.001)  # a closed socket is always readable
    return b""


def _death(code: int, oom_kills_before: int) -> tuple[Any, str, None]:
    if code == -signal.SIGKILL and kernel_oom_kills() > oom_kills_before:
        return "out_of_memory", "killed by the kernel for lack of memory", None
    if code < 0:
        return "error", f"killed by signal {-code} ({signal.strsignal(-code)})", None
    return "error", f"the process exited with status {code} before it gave a result", None
