"""A clock that stands still while Python imports a module or numba compiles a function."""

from __future__ import annotations

import importlib
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Clock:
    def __init__(self, on_change: Callable[[bool, float], None]) -> None:
        """`on_change` learns whether the clock now runs, and its wall time."""
        self._on_change = on_change
        self._pauses = 0
        self._wall_offset = self._cpu_offset = 0.0
        self._watching_numba = False

    def read(self) -> tuple[float, float]:
        """Wall seconds, and CPU seconds of this process and of its finished children."""
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        wall, cpu = (0.0, 0.0) if self._pauses else (time.perf_counter(), time.process_time())
        cpu += children.ru_utime + children.ru_stime
        return wall - self._wall_offset, cpu - self._cpu_offset

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pause()
        try:
            yield
        finally:
            self._resume()

    def _pause(self) -> None:
        if _on_main_thread():
            self._pauses += 1
            if self._pauses == 1:
                self._wall_offset -= time.perf_counter()
                self._cpu_offset -= time.process_time()
                self._on_change(False, -self._wall_offset)

    def _resume(self) -> None:
        if _on_main_thread():
            if self._pauses == 1:
                self._on_change(True, -self._wall_offset)
                self._wall_offset += time.perf_counter()
                self._cpu_offset += time.process_time()
            self._pauses -= 1

    def pause_for_imports_and_compilation(self) -> None:
        # The interpreter calls this function for each module not yet loaded, and only for those.
        machinery: Any = importlib.import_module("_frozen_importlib")
        find_and_load = machinery._find_and_load

        def timed(name: str, *args: Any) -> Any:
            with self.paused():
                module = find_and_load(name, *args)
                if name == "numba":
                    self._watch_numba()
            return module

        machinery._find_and_load = timed
        if "numba" in sys.modules:
            self._watch_numba()

    def _watch_numba(self) -> None:
        from numba.core import event

        clock = self

        class Compilation(event.Listener):  # type: ignore[misc]
            def on_start(self, _: object) -> None:
                clock._pause()

            def on_end(self, _: object) -> None:
                clock._resume()

        if not self._watching_numba:
            self._watching_numba = True
            event.register("numba:compiler_lock", Compilation())


def _on_main_thread() -> bool:
    """While another thread imports, the main one may well be working."""
    return threading.current_thread() is threading.main_thread()
