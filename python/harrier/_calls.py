"""A call's future, and a large result that is still on its worker."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import IO, Any, NoReturn

from harrier import _pickles
from harrier._errors import Error, detached
from harrier._values import Remote, Value


class Away:
    """Stands for a result until it is asked for."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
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
            return self._remote.read(timeout)
        if isinstance(self._saved, Error):
            raise detached(self._saved)
        file, end, size = self._saved
        return _pickles.receive(lambda into: os.preadv(file.fileno(), [into[: 1 << 30]], end - len(into)), size)

    def save(self, opener: Callable[[], IO[bytes]]) -> None:
        """Bring it to the client's disk, so that it outlasts the executor and the cluster."""
        with self._lock:
            if self._loaded:
                return
            try:
                file = opener()
                size = self._remote.copy(file)
                self._saved = file, file.tell(), size
            except Error as cause:
                self._saved = detached(cause)
            except OSError as cause:
                remedy = "read it before the executor is shut down, or set TMPDIR"
                self._saved = Error(
                    f"the result could not be kept on the client's disk: {cause}; {remedy}", "store_failed"
                )


class Call(futures.Future[Any]):
    """A future that stays pending until it ends, since a task can be cancelled even while it runs."""

    def __init__(self, number: int, withdraw: Callable[[int], None]) -> None:
        super().__init__()
        self.number, self._withdraw = number, [withdraw]
        self.values: list[Value] = []  # as the worker pickled them, once it has succeeded

    def __reduce__(self) -> NoReturn:
        raise TypeError("a future can only be passed to a call, and not be put, returned or stored")

    def cancel(self) -> bool:
        if self.values or not super().cancel():
            return self.cancelled()
        with contextlib.suppress(IndexError):  # it was cancelled before
            self._withdraw.pop()(self.number)
            self.set_running_or_notify_cancel()  # wait() and as_completed() hear of it only so
        return True

    def result(self, timeout: float | None = None) -> Any:
        deadline = timeout and time.monotonic() + timeout
        try:
            value = super().result(timeout)
        finally:
            del self  # or the frames of its exception would make a cycle with it
        if type(value) is not Away:
            return value
        # result(0) is how a future that is done gets read, which must not fail.
        return value.load(max(0.001, deadline - time.monotonic()) if deadline else None)

    def succeed(self, values: list[Value], result: object) -> None:
        self.values = values
        try:
            self.set_result(result)
        except futures.InvalidStateError:  # it has been cancelled
            self.values = []

    def fail(self, error: BaseException) -> None:
        with contextlib.suppress(futures.InvalidStateError):
            self.set_exception(error)
