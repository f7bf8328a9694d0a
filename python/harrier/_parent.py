"""Has the task that this process serves, if any, lend its slot while calls of its own are unfinished.

The worker counts the task as waiting while a connection to it is open. internal/nest/doc.go has the protocol.
"""

import contextlib
import json
import os
import socket
import threading
from concurrent.futures import Future
from typing import Any

_HELLO_TIMEOUT = 60.0  # long, since the process may be suspended meanwhile


class _Wait:
    """One connection, for all the unfinished calls. With a stale or garbled variable it does nothing."""

    def __init__(self, variable: str) -> None:
        self.calls = 0
        self.heritage: dict[str, object] = {}
        self._connection: socket.socket | None = None
        address, _, ticket = variable.partition(" ")
        with contextlib.suppress(OSError, ValueError, OverflowError):
            abstract = address.startswith("@")
            host, _, port = address.rpartition(":")
            self._connection = socket.socket(socket.AF_UNIX if abstract else socket.AF_INET)
            self._connection.settimeout(_HELLO_TIMEOUT)
            self._connection.connect("\0" + address[1:] if abstract else (host, int(port)))
            self._connection.sendall(ticket.encode() + b"\nw")
            with self._connection.makefile("rb") as said:
                self.heritage = json.loads(said.readline())

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def leave(self, _: Future[Any]) -> None:
        with _lock:
            self.calls -= 1
            if not self.calls:
                self.close()


_lock = threading.RLock()  # a signal's handler may submit or cancel
_latest: _Wait | None = None


def lend_until(call: Future[Any]) -> dict[str, object]:
    """Lend the slot until the call is done, and return the fields that the call's job inherits."""
    global _latest
    variable = os.environ.get("HARRIER_PARENT")
    if not variable:
        return {}
    with _lock:
        if not (_latest and _latest.calls):
            _latest = _Wait(variable)
        wait = _latest
        wait.calls += 1
    call.add_done_callback(wait.leave)
    return wait.heritage


def forget() -> None:
    """End the wait, whatever calls are unfinished."""
    global _latest
    if wait := _latest:
        _latest = None
        wait.close()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    forget()  # the child's copy would hold the parent's connection open


os.register_at_fork(after_in_child=_after_fork)
