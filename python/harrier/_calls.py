"""A call, and the job that carries a batch of calls."""

import base64
import contextlib
import json
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from typing import Any

from harrier import _pickles
from harrier._config import Address
from harrier._errors import Error, detached
from harrier._http import Answer


class Call(Future[Any]):
    """A future that stays pending until it ends, since a task can be cancelled even while it runs."""

    def __init__(self, payload: bytes, withdraw: "Callable[[Call], bool]") -> None:
        super().__init__()
        self._withdraw = withdraw
        # Guarded by the dispatcher's lock.
        self.payload = payload  # kept while the call may have to be sent again
        self.job: Job | None = None
        self.index = 0
        self.withdrawn = False
        self.losses = 0
        self.heritage: Mapping[str, object] = {}

    def cancel(self) -> bool:
        if not super().cancel():
            return False
        if self._withdraw(self):
            self.set_running_or_notify_cancel()  # wait() and as_completed() hear of it only so
        return True

    def fail(self, error: BaseException) -> None:
        self.payload = b""
        with contextlib.suppress(InvalidStateError):  # it has been cancelled
            self.set_exception(error)

    def finish(self, result: Mapping[str, Any]) -> None:
        """End the call as a result of the HTTP API says."""
        self.payload = b""
        if self.withdrawn:
            return
        try:
            if result["state"] != "succeeded":
                raise _failure(result)
            value, error = _pickles.unpack_outcome(base64.b64decode(result.get("output_base64", "")), result["worker"])
        except Error as trouble:
            value, error = None, detached(trouble)
        except BaseException as trouble:  # unpickling runs the user's code, which must not end this thread
            value, error = None, trouble.with_traceback(None)
        if error is not None:
            self.fail(error)
        else:
            with contextlib.suppress(InvalidStateError):
                self.set_result(value)


def _failure(result: Mapping[str, Any]) -> Error:
    where = f" on worker {result['worker']}" if result["worker"] else ""
    return Error(f"the call's task ended {result['state']}{where}: {result['error']}", result["error_code"])


class Job:
    """A batch that a scheduler has accepted."""

    def __init__(self, answer: Answer, calls: list[Call]) -> None:
        self.path = "/v1/jobs/" + answer.response.getheader("Harrier-Job-Id", "")
        self.address: Address = answer.address
        self.stream: Answer | None = answer  # while it is being read
        self.accepted = time.monotonic()
        self.calls = dict(enumerate(calls))  # those with no result yet
        self.results = 0  # that have been read
        self.wanted = len(calls)  # those of them that are not cancelled
        self.unwanted: list[int] = []  # cancelled, but the cluster has yet to hear


class JobEncoder:
    """Writes jobs by hand: json.dumps would scan every payload for characters that base64 never has."""

    def __init__(self, function: str, settings: Mapping[str, object]) -> None:
        self.function = function
        self._settings = settings
        self._heads = {
            waits: json.dumps({**settings, **extra, "tasks": []}, allow_nan=False).encode().removesuffix(b"]}")
            for waits, extra in ((False, {}), (True, {"wait_for_workers": True}))
        }
        # The session gets these calls processes of their own. Its line has 42 bytes, so its base64 has no padding.
        session = base64.b64encode(b"\xffsession %b\n" % uuid.uuid4().hex.encode())
        self._task = b'{"func":%b,"input_base64":"%b' % (json.dumps(function).encode(), session)

    def encode(self, calls: list[Call], wait_for_workers: bool) -> bytes:
        tasks = (b'"},' + self._task).join([base64.b64encode(call.payload) for call in calls])
        inherited = self._inherit(calls[-1].heritage)
        tail = b'"}],' + json.dumps(inherited).encode().removeprefix(b"{") if inherited else b'"}]}'
        return b"".join((self._heads[wait_for_workers], self._task, tasks, tail))

    def _inherit(self, heritage: Mapping[str, object]) -> dict[str, object]:
        """Follow the rule of inherit in internal/client/parent.go."""
        fields = {name: value for name, value in heritage.items() if name not in self._settings}
        if fields.pop("opportunistic", False) and (way := self._settings.get("yield")) != "never":
            fields |= {"opportunistic": True} if way else {"opportunistic": True, "yield": "share"}
        return fields
