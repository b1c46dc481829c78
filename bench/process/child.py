"""Runs one step in a fresh process, holds it to its limits, and cleans up after it."""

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
from typing import Any, TypeAlias, cast

import psutil

from ..errors import Cancelled
from ..records.results import Cost, Status
from ..usage.journal import JOURNAL_VARIABLE, TRACED_VARIABLE
from ..util.hashing import PACKAGE_ROOT
from ..util.units import format_size
from ..worker import gpu_errors
from ..worker.blame import OUTSIDE_SIGNALS
from ..worker.cuda import LIMIT_VARIABLE
from ..worker.reporter import UNNAMED_STAGE
from . import guard
from .gpu import VISIBLE_VARIABLE
from .machine import Slot, kernel_oom_kills
from .meter import Meter
from .room import is_disk_full
from .templates import BOOT_SCRIPT, TemplateCopy, Templates, TemplateSpec, read_line

TRACER = "import sys; sys.path.append(sys.argv.pop(1)); import usage.tracer as t; t.main()"
GUARD_OPTIONS = "-PS" if sys.platform == "linux" else "-P"  # on Linux it needs no package
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
# NumPy, SciPy and torch each have their own threads. OpenBLAS's would spin for 2^28 cycles when
# idle, on the cores that the next library needs; this lets them sleep after 2^16.
IDLE_THREADS_SLEEP = {"OPENBLAS_THREAD_TIMEOUT": "16"}
# Otherwise JAX and TensorFlow take most of the GPU at once, and that would be their figure.
NO_PREALLOCATION = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
LAST_LOG_LINES = 20
SAMPLE_INTERVAL_S = (0.05, 0.25)
# A time limit is for the method's own time. Each stretch of setup gets at least this.
SETUP_ALLOWANCE_S = 300
EXIT_ALLOWANCE_S = 2

Process: TypeAlias = "subprocess.Popen[bytes] | TemplateCopy"


@dataclass(frozen=True)
class StepOutcome:
    """Says how a step ended, what it returned and what it cost."""

    status: Status
    message: str = ""
    value: Any = None
    cost: Cost = field(default_factory=Cost)
    at_stated_limit: bool = False  # it met the study's own limit, and not the machine's
    may_pass: bool = False  # the cause may lie outside, such as others' use of the GPU
    interrupted: bool = False  # the machine stopped it, which says nothing of the step
    suspended: bool = False  # it was paused for a while, so its times are wrong


@dataclass(frozen=True)
class Child:
    """Describes one step, and the process that is to run it.

    `step` is "module:function" within `tissuebench.bench`, and is called with `request`. `memory`,
    `gpu_memory` and `seconds` are the study's limits.
    """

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
    journal: Path | None = None  # an existing file, in which to note what the step uses
    traced: bool = False  # whether to follow more than Python can see
    templates: Templates | None = None
    preload: tuple[str, ...] = ()  # modules that it is sure to import; only if all its code is ours
    cancel: Event = field(default_factory=Event)
    on_message: Callable[[dict[str, Any]], None] = lambda message: None

    @property
    def template_spec(self) -> TemplateSpec:
        """The template that this step can be a copy of."""
        environment = tuple(self._environment().items())
        return TemplateSpec(self.preload, environment, self.cwd, self.slot.cores)

    def run(self) -> StepOutcome:
        """Run the step to its end or to a limit. Raise `Cancelled` if the harness is stopping."""
        oom_kills = kernel_oom_kills()
        with self._started() as (process, connection):
            meter = self._meter(process, connection)
            result = self._watch(process, connection, meter)
            cost = meter.finish()
            code = process.returncode
        status, message, value = result or ("error", _last_words(code), None)
        if self.device == "cuda" and (result is None or status == "transient"):
            status, message = self._gpu_failure_in_log(message) or (status, message)
        may_pass = status in ("transient", "unavailable")
        if status == "transient":
            status = "error"
        if status != "ok" and self.cancel.is_set():
            raise Cancelled  # whatever stops the harness may have reached the child first
        cause = self._outside_cause(status, message, code, meter, oom_kills)
        if cause:
            return StepOutcome("skipped", cause, interrupted=True)
        at_limit = self._is_stated_limit(status, meter)
        if status == "gpu_limit":
            status = "gpu_out_of_memory"
            message = f"{self._gpu_limit_passed()}: {message}"
        if status == "gpu_out_of_memory" and not at_limit:
            may_pass = True
        return StepOutcome(
            cast(Status, status),
            message,
            value,
            cost,
            at_stated_limit=at_limit,
            may_pass=may_pass,
            suspended=meter.was_suspended,
        )

    def _is_stated_limit(self, status: str, meter: Meter) -> bool:
        """Tell whether the step failed at one of the study's limits, and not at the machine's."""
        if status in ("timeout", "gpu_limit"):
            return True
        stated = {"out_of_memory": self.memory, "gpu_out_of_memory": self.gpu_memory}
        exceeded = self._exceeded(meter)
        return exceeded is not None and exceeded[0] == status and bool(stated.get(status))

    def _gpu_failure_in_log(self, message: str) -> tuple[str, str] | None:
        """Look for the GPU's part in the failure of a command or a crash, which only printed it."""
        lines = self.log.read_text("utf-8", errors="replace").splitlines()
        for line in reversed(lines[-LAST_LOG_LINES:]):
            advice = gpu_errors.advice_on(line, was_given_gpu=True)
            if advice:
                return "interrupted", f"{advice} ({message})"
            if gpu_errors.memory_status(line) == "gpu_out_of_memory":
                return "gpu_out_of_memory", f"the GPU is full ({message})"
        return None

    def _gpu_limit_passed(self) -> str:
        return f"passed the GPU limit of {format_size(self.gpu_memory or 0)}"

    def _outside_cause(
        self, status: str, message: str, code: int | None, meter: Meter, oom_kills_before: int
    ) -> str | None:
        """Say what the machine did, if the failure may be its doing."""
        if status == "timeout" and meter.was_suspended:
            return "it was suspended, and its time ran out meanwhile"
        if status not in ("error", "interrupted"):
            return None
        if kernel_oom_kills() > oom_kills_before:
            return f"the machine ran out of memory: {message}"
        if code and -code in OUTSIDE_SIGNALS:
            return _last_words(code)
        if status == "error" and is_disk_full(self.log.parent):
            return f"the disk is full: {message}"
        return message if status == "interrupted" else None

    @contextmanager
    def _started(self) -> Iterator[tuple[Process, socket.socket]]:
        """Start the process and its guard, and send the order. The guard kills it at the end."""
        mark = uuid.uuid4().hex
        ours, theirs = socket.socketpair()
        reading, writing = os.pipe()
        self.log.touch()
        watch = [sys.executable, GUARD_OPTIONS, guard.__file__, mark, str(reading), str(self.log)]
        with (
            ours,
            theirs,
            os.fdopen(reading, "rb") as to_log,
            os.fdopen(writing, "wb") as output,
            subprocess.Popen(
                watch, stdin=subprocess.PIPE, bufsize=0, process_group=0, pass_fds=[reading]
            ) as guardian,
            self._process(ours, theirs, writing, mark) as process,
        ):
            assert guardian.stdin is not None
            with guardian.stdin:
                guardian.stdin.write(f"{process.pid}\n".encode())
                for handed_over in (theirs, to_log, output):
                    handed_over.close()
                order = {"step": self.step, "request": self.request, "cores": self.slot.cores}
                with suppress(ConnectionError):
                    ours.sendall(json.dumps(order).encode() + b"\n")
                yield process, ours

    def _process(
        self, ours: socket.socket, theirs: socket.socket, output: int, mark: str
    ) -> Process:
        """Copy a template if there is one, and otherwise start a new interpreter."""
        own = {guard.MARK_VARIABLE: mark, JOURNAL_VARIABLE: str(self.journal or "")}
        if self.templates and self.preload:
            template = self.templates.ready(self.template_spec, self.log.parent, self.cancel)
            copy = template.copy(ours, theirs, output, own) if template else None
            if copy:
                return copy
        return subprocess.Popen(
            self._command(theirs.fileno()),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=self.cwd,
            env=self._environment() | own,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )

    def _command(self, channel: int) -> list[str]:
        worker = [self.python or sys.executable, str(BOOT_SCRIPT), str(channel)]
        if not self.traced:
            return worker
        cores = ",".join(map(str, self.slot.cores))
        return [
            sys.executable,
            "-I",
            "-S",
            "-c",
            TRACER,
            str(PACKAGE_ROOT / "bench"),
            cores,
            *worker,
        ]

    def _meter(self, process: Process, connection: socket.socket) -> Meter:
        """Attach a meter to the worker. A tracer's first line is its worker's process id."""
        if self.traced:
            with suppress(ValueError, psutil.NoSuchProcess):
                return Meter(int(read_line(connection)), gpu=self.device == "cuda")
        return Meter(process.pid, gpu=self.device == "cuda")

    def _environment(self) -> dict[str, str]:
        environment = IDLE_THREADS_SLEEP | dict(os.environ)
        environment |= dict.fromkeys(THREAD_VARIABLES, str(self.slot.threads))
        environment |= {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
        environment["MPLBACKEND"] = "agg"  # a notebook's backend does not exist out here
        environment.pop(TRACED_VARIABLE, None)
        environment.pop(LIMIT_VARIABLE, None)
        if self.device == "cpu":
            environment[VISIBLE_VARIABLE] = ""  # a run on the CPU is not to use a GPU unseen
            return environment
        if self.slot.gpu is not None:
            environment[VISIBLE_VARIABLE] = self.slot.gpu
        if self.gpu_memory:
            environment[LIMIT_VARIABLE] = str(self.gpu_memory)
        return NO_PREALLOCATION | environment

    def _watch(
        self, process: Process, connection: socket.socket, meter: Meter
    ) -> tuple[Any, str, Any] | None:
        """Follow the child, and return its status, message and value, or None if it died."""
        unread = b""
        next_sample = 0.0
        while not self.cancel.is_set():
            now = time.monotonic()
            if now >= next_sample:
                meter.sample()
                if self.templates and meter.peak > self.slot.memory / 2:
                    self.templates.close(but_for=process)
                # Reading a large tree's pages is slow, and takes CPU from the method.
                shortest, longest = SAMPLE_INTERVAL_S
                next_sample = now + min(max(shortest, 20 * (time.monotonic() - now)), longest)
            exited = process.poll() is not None
            received = _receive(connection, max(next_sample - time.monotonic(), 0.001))
            if exited and not received:
                return None
            stage = meter.stage  # as it was before a mark ends it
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
            # Only now, since a harness that was itself stopped has news to catch up on.
            exceeded = self._exceeded(meter)
            if exceeded:
                meter.sample()
                status, reason = exceeded
                if status != "timeout" and stage not in (None, UNNAMED_STAGE):
                    reason += f', in the stage "{stage}"'
                return status, reason, None
        raise Cancelled

    def _exceeded(self, meter: Meter) -> tuple[Status, str] | None:
        """Return the status and message of the first limit that the step has passed, if any."""
        memory = self.memory or self.slot.memory
        if meter.peak > memory:
            whose = "the limit" if self.memory else "the default limit"
            return "out_of_memory", f"needed more than {whose} of {format_size(memory)}"
        if self.gpu_memory and meter.gpu_peak > self.gpu_memory:
            return "gpu_out_of_memory", self._gpu_limit_passed()
        if self.seconds and meter.method_seconds > self.seconds:
            return "timeout", f"passed the time limit of {self.seconds:g} s"
        allowance = max(self.seconds or 0, SETUP_ALLOWANCE_S)
        if self.seconds and meter.seconds_off_the_clock > allowance:
            return "timeout", f"spent over {allowance:g} s loading, compiling or saving"
        return None


def _receive(connection: socket.socket, seconds: float) -> bytes:
    """Wait this long at most for bytes from the child."""
    readable = select.poll()
    readable.register(connection, select.POLLIN)
    with suppress(ConnectionError):
        received = connection.recv(2**16) if readable.poll(1000 * seconds) else b""
        if received:
            return received
    time.sleep(0.001)  # a closed socket is always readable
    return b""


def _last_words(code: int | None) -> str:
    if code and code < 0:
        return f"killed by signal {-code} ({signal.strsignal(-code)})"
    return f"the process exited with status {code} before it gave a result"
