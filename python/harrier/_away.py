"""Large results that have not been read yet."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from concurrent import futures
from typing import IO

from harrier import _pickles
from harrier._errors import Error, detached
from harrier._values import Blob, Remote

STALL = 5.0  # seconds without a byte, after which a value is taken to be lost


class Away:
    """Stands for a result until it is asked for."""

    def __init__(self, value: Blob | Remote) -> None:
        self._value = value
        self._lock = threading.Lock()
        self._loaded: list[object] = []
        self._saved: tuple[IO[bytes], int, int] | Error | None = None

    def load(self, timeout: float | None) -> object:
        if not self._lock.acquire(timeout=-1 if timeout is None else timeout):
            raise futures.TimeoutError
        try:
            if not self._loaded:
                self._loaded.append(_pickles.load(self._read(timeout), "the result"))
            return self._loaded[0]
        except TimeoutError:
            raise futures.TimeoutError from None
        finally:
            self._lock.release()

    def _read(self, timeout: float | None) -> memoryview:
        if self._saved is None:
            return self._value.read(timeout)
        if isinstance(self._saved, Error):
            raise detached(self._saved)
        file, end, size = self._saved
        return _pickles.receive(lambda into: os.preadv(file.fileno(), [into[: 1 << 30]], end - len(into)), size)

    def save(self, file: Callable[[], IO[bytes]], timeout: float) -> bool:
        """Append it to a file, unless it has been read. It is False if that has stalled, and may be tried again."""
        with self._lock:
            try:
                if not self._loaded:
                    size = self._value.copy(file(), timeout)
                    self._saved = file(), file().tell(), size
            except TimeoutError:
                self._saved = Error("the result was lost with its worker, and not made again before shutdown", "lost")
                return False
            except Error as cause:
                self._saved = detached(cause)
            except OSError as cause:
                remedy = "read it before the executor is shut down, or set TMPDIR"
                self._saved = Error(f"cannot keep the result on the client's disk: {cause}; {remedy}", "store_failed")
        return True


def save_all(results: list[Away], worth_waiting: Callable[[], bool]) -> None:
    """Bring them to the client's disk, so that they outlast the executor and the cluster."""
    files: list[IO[bytes]] = []

    def file() -> IO[bytes]:
        if not files:
            files.append(_scratch_file())
        return files[0]

    timeout = STALL
    for away in results:
        while not away.save(file, timeout):
            if timeout < STALL or not worth_waiting():
                timeout = STALL / 50  # the others are taken only if they are there
                break


def _scratch_file() -> IO[bytes]:
    """It has no name, and lasts as long as the futures whose results it has."""
    with tempfile.TemporaryFile() as made:
        descriptor = os.dup(made.fileno())
    file = open(descriptor, "r+b", buffering=0, closefd=False)  # noqa: SIM115
    weakref.finalize(file, os.close, descriptor)
    return file
