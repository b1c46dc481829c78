"""Lines of JSON between a child process and the harness."""

from __future__ import annotations

import json
import os
import socket
from typing import Any


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._lines = self._socket.makefile("rb")
        self._owner = os.getpid()

    def send(self, kind: str, **content: Any) -> None:
        # A process that the method forks shares the socket, but must not speak for the method.
        if os.getpid() == self._owner:
            line = json.dumps({"kind": kind, **content}, default=plain)
            self._socket.sendall(line.encode() + b"\n")

    def receive(self) -> Any:
        return json.loads(self._lines.readline()) if os.getpid() == self._owner else None


def plain(value: Any) -> Any:
    """JSON for what is not: NumPy's values as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
