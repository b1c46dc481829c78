"""What a method can tell the harness while it runs. With no listener, these do nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")


class Listener(Protocol):
    def enter(self, stage: str) -> None: ...
    def leave(self) -> None: ...
    def advance(self, done: int, total: int) -> None: ...
    def note(self, values: dict[str, object]) -> None: ...
    def reuse(self, name: str, key: object, make: Callable[[], Item]) -> Item: ...


class Shortener(Protocol):
    def __call__(self, items: range, every: int, caller: FrameType) -> Iterator[int] | None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_shortener: ContextVar[Shortener | None] = ContextVar("shortener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def shortening(shortener: Shortener | None) -> Iterator[None]:
    token = _shortener.set(shortener)
    try:
        yield
    finally:
        _shortener.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Record the time and memory of this block under `name` in `stages.csv`.

    Parameters
    ----------
    name
        What the block does, such as `"train"`.

    Examples
    --------
    >>> with stage("train"):
    ...     pass
    """
    listener = _listener.get()
    if listener:
        listener.enter(name)
    try:
        yield
    finally:
        if listener:
            listener.leave()


def track(items: Sequence[Item], *, every: int = 1, in_full: bool = False) -> Iterator[Item]:
    """Iterate over `items`, moving the run's progress bar.

    Under `--project-epochs`, a `for` loop over `track(range(n))` runs only its first few steps and
    its last, and the time of the others is projected. One with a `break` or `return` runs in full.

    Parameters
    ----------
    items
        Steps of known number, such as `range(epochs)`.
    every
        Say 20 if the loop does extra work when `epoch % 20 == 0`, so that a projection counts it.
    in_full
        Never cut this loop short, as when its steps differ in cost or each fills part of a result.

    Examples
    --------
    >>> for epoch in track(range(200)):
    ...     pass
    """
    if every < 1:
        raise ValueError(f"every must be at least 1, not {every}")
    listener, shortener = _listener.get(), _shortener.get()
    steps: Iterable[Any] = items
    if shortener and isinstance(items, range) and items.step == 1 and not in_full:
        steps = shortener(items, every, sys._getframe(1)) or items
    for done, item in enumerate(steps, start=1):
        yield item
        if listener:
            listener.advance(done, len(items))


def note(**values: object) -> None:
    """Record values that the method worked out from the data, such as a capped dimension.

    Parameters
    ----------
    **values
        They go by name into the `notes` column of `runs.csv`.

    Examples
    --------
    >>> note(components=33)
    """
    listener = _listener.get()
    if listener:
        listener.note(values)


def reused(name: str, key: object, make: Callable[[], Item]) -> Item:
    """Call `make`, unless this step's last result of that name was made for an equal `key`.

    Its time then counts again, so that each stage has the time that it would take alone.
    """
    listener = _listener.get()
    return listener.reuse(name, key, make) if listener else make()
