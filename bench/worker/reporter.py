"""Tells the harness where a method's stages begin and end."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

from ...methods.progress import listening
from ..usage.witness import is_users
from . import cuda
from .channel import Channel, as_json
from .clock import Clock

UNNAMED_STAGE = "method"
PROGRESS_INTERVAL_S = 0.1


class _Kept(NamedTuple):
    """A result that a later stage may need again, with the seconds that it took."""

    key: object
    value: Any
    wall: float
    cpu: float


class Reporter:
    """Keeps the method's clock, and passes its stages, progress and notes on to the harness."""

    def __init__(self, channel: Channel, package: str = "") -> None:
        """Start timing the user's modules, and those of `package` wherever it lies."""
        self._channel = channel
        self._clock = Clock(lambda runs, wall: channel.send("clock", runs=runs, wall=wall))
        self._clock.follow_imports(partial(_is_users_module, package=package))
        self._stages: list[str] = []
        self._last_progress = 0.0
        self._kept: dict[str, _Kept] = {}
        self.notes: dict[str, object] = {}

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Measure the time and memory of the block as the method's."""
        self.enter(UNNAMED_STAGE)
        with listening(self), self._clock.set(running=True):
            yield
            cuda.synchronize()  # a method can return while the GPU still works for it
        self.leave()

    def paused(self) -> AbstractContextManager[None]:
        return self._clock.set(running=False)

    def timing(self, items: Iterator[Any]) -> Iterator[Any]:
        """While paused, run the clock whenever the method makes its next item."""
        while True:
            with self._clock.set(running=True):
                made = list(islice(items, 1))
                cuda.synchronize()
            if not made:
                return
            yield made.pop()

    def enter(self, stage: str) -> None:
        self._stages.append(str(stage))
        self._mark()

    def leave(self) -> None:
        self._stages.pop()
        self._mark()

    def advance(self, done: int, total: int) -> None:
        if time.monotonic() - self._last_progress > PROGRESS_INTERVAL_S:
            self._last_progress = time.monotonic()
            self._channel.send("progress", share=done / total, gpu=cuda.peaks())

    def note(self, values: dict[str, object]) -> None:
        self.notes.update(as_json(values))

    def reuse(self, name: str, key: object, make: Callable[[], Any]) -> Any:
        """Return the kept result for this key and count its time again, or else make it."""
        if name in self._kept and self._kept[name].key == key:
            self._clock.add(self._kept[name].wall, self._kept[name].cpu)
        else:
            self._kept.pop(name, None)  # so that two are never held at once
            began = self.now()
            value = make()
            wall, cpu = self.now()
            self._kept[name] = _Kept(key, value, wall - began[0], cpu - began[1])
        return self._kept[name].value

    def now(self) -> tuple[float, float]:
        """Return the clock's wall and CPU seconds, once a GPU has done what it was given."""
        cuda.synchronize()
        return self._clock.read()

    def _mark(self) -> None:
        """Wait, off the clock, while the harness reads and resets this process's peak memory."""
        cuda.synchronize()
        with self._clock.set(running=False):
            wall, cpu = self._clock.read()
            children = resource.getrusage(resource.RUSAGE_CHILDREN)
            self._channel.send(
                "mark",
                stage=self._stages[-1] if self._stages else None,
                wall=wall,
                cpu=cpu,
                largest_child=children.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
                gpu=cuda.peaks(),
            )
            self._channel.receive()


def _is_users_module(module: ModuleType, package: str) -> bool:
    in_package = module.__name__.partition(".")[0] == package != "tissuebench"
    return in_package or is_users(str(module.__file__))
