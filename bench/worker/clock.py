"""A clock that stands still while Python imports a module or numba compiles a function."""

from __future__ import annotations

import importlib
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Clock:
    def __init__(self) -> None:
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
        self._count_pause(+1)
        try:
            yield
        finally:
            self._count_pause(-1)

    def _count_pause(self, change: int) -> None:
        # While another thread imports, the main one may well be working.
        if threading.current_thread() is not threading.main_thread():
            return
        was_running = not self._pauses
        self._pauses += change
        if was_running or not self._pauses:
            self._wall_offset -= change * time.perf_counter()
            self._cpu_offset -= change * time.process_time()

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
                clock._count_pause(+1)

            def on_end(self, _: object) -> None:
                clock._count_pause(-1)

        if not self._watching_numba:
            self._watching_numba = True
            event.register("numba:compiler_lock", Compilation())
