"""Times a method.

It runs during the method's call and its user's own modules, and stands still while libraries are
imported and while numba compiles.
"""

from __future__ import annotations

import importlib
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any


class Clock:
    """A stopwatch of wall time and processor time, whose states can be nested."""

    def __init__(self, on_change: Callable[[bool, float], None]) -> None:
        """Make a stopped clock. `on_change` is told whether it now runs, and its wall time."""
        self._on_change = on_change
        self._states = [False]
        self._totals = (0.0, 0.0)
        self._started_at = (0.0, 0.0)
        self._watching_numba = False

    def read(self) -> tuple[float, float]:
        """Return wall seconds, and processor seconds of this process and its finished children."""
        return self._including_this_stretch() if self._states[-1] else self._totals

    def add(self, wall: float, cpu: float) -> None:
        """Count seconds that were spent at another time."""
        self._totals = (self._totals[0] + wall, self._totals[1] + cpu)

    def _including_this_stretch(self) -> tuple[float, float]:
        wall, cpu = _now()
        return (
            self._totals[0] + wall - self._started_at[0],
            self._totals[1] + cpu - self._started_at[1],
        )

    @contextmanager
    def set(self, *, running: bool) -> Iterator[None]:
        """Run the clock, or stop it, for the length of a block."""
        self._push(running)
        try:
            yield
        finally:
            self._pop()

    def _push(self, running: bool) -> None:
        if _on_main_thread():
            self._states.append(running)
            self._switch(was_running=self._states[-2])

    def _pop(self) -> None:
        if _on_main_thread():
            self._switch(was_running=self._states.pop())

    def _switch(self, *, was_running: bool) -> None:
        if was_running and not self._states[-1]:
            self._totals = self._including_this_stretch()
            self._on_change(False, self._totals[0])
        elif self._states[-1] and not was_running:
            self._on_change(True, self._totals[0])
            self._started_at = _now()

    def follow_imports(self, is_timed: Callable[[ModuleType], bool]) -> None:
        """Stand still during imports, except while the code of a module that `is_timed` runs."""
        # The interpreter calls this function for each module not yet loaded, and only for those.
        machinery: Any = importlib.import_module("_frozen_importlib")
        find_and_load = machinery._find_and_load
        exec_module = SourceFileLoader.exec_module

        def importing(name: str, *args: Any) -> Any:
            with self.set(running=False):
                module = find_and_load(name, *args)
                if name == "numba":
                    self._watch_numba()
            return module

        def executing(loader: Any, module: ModuleType) -> None:
            if not is_timed(module):
                return exec_module(loader, module)
            code = loader.get_code(loader.name)
            with self.set(running=True):
                return exec(code, vars(module))

        machinery._find_and_load = importing
        SourceFileLoader.exec_module = executing  # type: ignore[method-assign,assignment]
        if "numba" in sys.modules:
            self._watch_numba()

    def _watch_numba(self) -> None:
        from numba.core import event

        clock = self

        class Compilation(event.Listener):  # type: ignore[misc]
            def on_start(self, _: object) -> None:
                clock._push(running=False)

            def on_end(self, _: object) -> None:
                clock._pop()

        if not self._watching_numba:
            self._watching_numba = True
            event.register("numba:compiler_lock", Compilation())


def _now() -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def _on_main_thread() -> bool:
    """While another thread imports, the main one may well be working."""
    return threading.current_thread() is threading.main_thread()
