"""A call's future."""

import contextlib
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any, NoReturn

from harrier._away import Away
from harrier._values import Value, token_of


class Call(futures.Future[Any]):
    """A future that stays pending until it ends, since a task can be cancelled even while it runs."""

    def __init__(self, number: int, withdraw: Callable[[int], None]) -> None:
        super().__init__()
        self.number, self._withdraw = number, [withdraw]
        self.values: list[Value] = []  # as the worker pickled them, once it has succeeded

    def __reduce__(self) -> NoReturn:
        raise TypeError("a future can only be passed to a call, and not be put, returned or stored")

    def __dask_tokenize__(self) -> str:
        return token_of(self)

    def cancel(self) -> bool:
        if self.values or not super().cancel():
            return self.cancelled()
        with contextlib.suppress(IndexError):  # it was cancelled before
            self._withdraw.pop()(self.number)
            self.set_running_or_notify_cancel()  # wait() and as_completed() hear of it only so
        return True

    def start(self) -> None:
        """From now on it cannot be cancelled."""
        with self._condition:
            if not self.done():
                self.set_running_or_notify_cancel()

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
