"""One executor's calls, from their futures to the bridge and back.

One thread writes, so the calls that are made while it does go together, with no timer. It also completes the calls
that have waited for other futures. Another thread reads the results, and runs the futures' callbacks.
"""

import contextlib
import functools
import itertools
import logging
import os
import pickle
import shutil
import struct
import tempfile
import threading
import time
import weakref
from collections.abc import Mapping

from harrier import _away, _bridge, _messages, _pickles
from harrier._away import Away
from harrier._bridge import Bridge
from harrier._calls import Call
from harrier._echo import Echo
from harrier._errors import Error, detached
from harrier._values import Blob, Made, Remote, Spool, Value
from harrier._work import Input, Work

_OUTPUT = struct.Struct("<QB")
_MAX_WRITE = 4096  # frames
_JOB_TASKS = 1 << 20  # after so many calls the bridge starts another job
_MAX_BURDEN = 8  # times a result's size, in the arguments that are kept to make it again
_MAX_BODY = 15 << 20
END = object()

actors: "weakref.WeakSet[Session]" = weakref.WeakSet()  # of this process
_log = logging.getLogger("harrier")


class Entry:
    """An unfinished call."""

    __slots__ = ("awaited", "call", "echo", "loads", "sources", "stale", "work")

    def __init__(self, call: Call, work: Work, loads: bool) -> None:
        self.call, self.work, self.loads = call, work, loads
        self.sources: list[Blob | Remote] = []
        self.awaited = 0
        self.echo: Echo | None = None
        self.stale = False  # the job of its inputs takes no more tasks


class Session:
    def __init__(self, settings: Mapping[str, object]) -> None:
        self._folder = os.path.join(tempfile.gettempdir(), f"harrier-arguments.{os.urandom(12).hex()}")
        self.bridge = Bridge({**settings, "spool": self._folder, "job_tasks": _JOB_TASKS})
        self.spool = Spool(self.bridge, self._folder)
        self.keeps_results = True
        self._numbers = itertools.count(1)
        # Reentrant, since the garbage collector may close a session on any thread at any time.
        self._lock = threading.RLock()
        self._entries: dict[int, Entry] = {}
        self._away: weakref.WeakSet[Away] = weakref.WeakSet()
        self._copies: weakref.WeakKeyDictionary[Blob | Remote, Value] = weakref.WeakKeyDictionary()
        self._closed = self._cancelled = False
        self._broken: Error | None = None
        self._waiter: str | None = "a call"  # what to call one that has no slot, until that has been said
        self._withdraw = functools.partial(self.bridge.post, _bridge.CANCEL)
        self._threads = [threading.Thread(target=run, name="harrier", daemon=True) for run in (self._write, self._read)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Work, loads: bool = True) -> Call:
        """Without ``loads`` the future's result is None, and only its values are of use."""
        call = Call(number := next(self._numbers), self._withdraw)
        entry = Entry(call, work, loads)
        with self._lock:
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._broken:
                return failed(self._broken)
            self._entries[number] = entry
        self._send_when_ready(entry, [each for each in work.inputs if isinstance(each, Call)] if work.inputs else [])
        return call

    def _send_when_ready(self, entry: Entry, awaited: list[Call]) -> None:
        if awaited:
            entry.awaited = len(awaited)
            for each in awaited:
                each.add_done_callback(functools.partial(self._on_input, entry.call.number))
        else:
            self.bridge.outbox.put(entry)

    def _on_input(self, number: int, _: object) -> None:
        with self._lock:
            if entry := self._entries.get(number):
                entry.awaited -= 1
                if not entry.awaited:
                    self.bridge.outbox.put(entry)

    def close(self) -> None:
        """Take no more calls. The threads end when those that were taken have."""
        with self._lock:
            self._closed = True
            self._end_if_done()

    def is_busy(self) -> bool:
        return bool(self._entries)

    def _end_if_done(self) -> None:
        if self._closed and not self._entries:
            self.bridge.outbox.put(END)

    def _forget(self, entry: Entry) -> None:
        self._entries.pop(entry.call.number, None)
        self._end_if_done()

    def cancel_all(self) -> None:
        self._cancelled = True
        for entry in reversed(self._entries.copy().values()):  # or each would start in the slot of the one before it
            entry.call.cancel()

    def join(self, timeout: float | None = None) -> bool:
        """Report whether the threads have ended. A callback cannot wait for its own."""
        deadline = None if timeout is None else time.monotonic() + timeout
        for thread in self._threads if threading.current_thread() not in self._threads else ():
            thread.join(None if deadline is None else max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in self._threads)

    # The writer.

    def _write(self) -> None:
        while self._write_some():
            pass
        if self.keeps_results:
            _away.save_all(list(self._away), self._can_make_again)
        self.bridge.hang_up()

    def _can_make_again(self) -> bool:
        try:
            return not self._cancelled and self.bridge.slots() > 0
        except Error:
            return False

    def _write_some(self) -> bool:
        outbox, frames = self.bridge.outbox, list[bytes]()
        while (item := outbox.get()) is not END:
            if type(item) is functools.partial:  # it takes a while
                self.bridge.write(b"".join(frames))
                item()
                return True
            frames.append(item if type(item) is bytes else self._encode(item))
            if outbox.empty() or len(frames) == _MAX_WRITE:
                break
        self.bridge.write(b"".join(frames))
        return item is not END

    def _encode(self, entry: Entry) -> bytes:
        call, inputs = entry.call, entry.work.inputs
        error = _failure_among(inputs) if inputs and not call.done() else None
        if error is None and not call.done():
            try:
                values = [self._value_of(each, entry.stale) for each in inputs] if inputs else ()
                frame, entry.sources = entry.work.frame(call.number, values, self.spool)
                if len(frame) <= _MAX_BODY:
                    return frame
                error = Error(f"the call has {len(entry.sources):,} large inputs; pass it at most 250,000", "too_large")
            except Error as trouble:
                error = detached(trouble)
        if error is not None:
            call.fail(error)
        self._forget(entry)
        return b""

    def _value_of(self, source: Input, stale: bool) -> Value:
        """A value of another executor, or of an earlier job, comes by way of this client."""
        value = source.values[0] if isinstance(source, Call) else source
        if isinstance(value, bytes) or (value.bridge is self.bridge and not (stale and isinstance(value, Remote))):
            return self._copies.get(value, value) if isinstance(value, Remote) else value
        if value not in self._copies:
            if isinstance(source, Call) and value.bridge is not self.bridge:  # whose executor may have ended
                self._copies[value] = self.spool.value(_pickles.store(source.result(), "a result"))
            else:
                self._copies[value] = self.spool.value([value.read()])
        return self._copies[value]

    # The reader.

    def _read(self) -> None:
        for kind, number, body in self.bridge.frames():
            if entry := self._entries.get(number):  # or else the session has broken
                self._on_answer(entry, kind, body)
            del entry  # or its values would last until the next answer
        status = self.bridge.wait()
        shutil.rmtree(self._folder, ignore_errors=True)  # in case it was killed
        self._break(Error(f"the executor's `harrier` process has ended with status {status}", "lost"))

    def _break(self, error: Error) -> None:
        """Fail the unfinished calls and all later ones, with the first such error."""
        with self._lock:
            self._broken = self._broken or error
            entries = list(self._entries.values())
        for entry in entries:
            entry.call.fail(detached(self._broken))
            self._forget(entry)

    def _on_answer(self, entry: Entry, kind: int, body: bytes) -> None:
        if kind == _bridge.PRINTED:
            entry.echo = entry.echo or Echo(entry.call.fail)
            entry.echo.take(body[0], body[1:])
            return
        if kind == _bridge.WAITING:
            self._on_waiting(body.decode())
            return
        if entry.echo:
            entry.echo.finish()
        if kind == _bridge.STALE:
            entry.stale = True
            self.bridge.outbox.put(entry)
            return
        try:
            if kind == _bridge.FAILED:
                entry.call.fail(_bridge.failure(body))
            elif (values := self._values_in(entry, body)) and _is_burdened(values):
                self.bridge.outbox.put(functools.partial(self._bring_home, entry, values))
                return
            elif values:
                self._succeed(entry, values)
        except Error as trouble:
            entry.call.fail(detached(trouble))
        except BaseException as trouble:  # unpickling runs the user's code, which must not end this thread
            entry.call.fail(trouble.with_traceback(None))
        self._forget(entry)

    def _on_waiting(self, why: str) -> None:
        """To wait is normal, unless the program's own actors may have the slots."""
        if self._waiter and any(not each._broken for each in list(actors)):
            remedy = "each actor holds a slot and its resources until it is closed, so close one, or add a worker"
            _log.warning("%s is waiting for a slot: %s; %s", self._waiter, why, remedy)
            self._waiter = None

    def _values_in(self, entry: Entry, body: bytes) -> list[Value]:
        """There are none if the call has raised."""
        key, length = _OUTPUT.unpack_from(body)
        start = _OUTPUT.size + length
        made = Made(self.bridge, key, entry.sources) if key else None
        tag, data = body[start : start + 1], body[start + 1 :]
        if tag == _messages.RETURNED:
            return [data]
        if tag == _messages.VALUES:
            kept = enumerate(pickle.loads(data))
            return [Remote(made, name, each) if made and isinstance(each, int) else each for name, each in kept]
        entry.call.fail(_messages.unpack_exception(tag + data, body[_OUTPUT.size : start].decode(errors="replace")))
        return []

    def _succeed(self, entry: Entry, values: list[Value]) -> None:
        result = None
        if entry.loads and isinstance(values[0], bytes):
            result = _pickles.load(values[0], "the result")
        elif entry.loads and not isinstance(values[0], bytes):
            self._away.add(result := Away(values[0]))
        entry.call.succeed(values, result)

    def _bring_home(self, entry: Entry, values: list[Value]) -> None:
        """A copy here need never be made again, so the arguments that it came from can go. The writer runs this."""
        with contextlib.suppress(Error, TimeoutError):
            values = [
                self.spool.write([each.read(_away.STALL)]) if isinstance(each, Remote) else each for each in values
            ]
        self._succeed(entry, values)
        self._forget(entry)


def _is_burdened(values: list[Value]) -> bool:
    if len(values) == 1 and type(values[0]) is bytes:
        return False
    remote = [each for each in values if isinstance(each, Remote)]
    return bool(remote) and remote[0].made.burden > _MAX_BURDEN * sum(each.size for each in remote)


def failed(error: Error) -> Call:
    call = Call(0, lambda _: None)
    call.fail(detached(error))
    return call


def _failure_among(inputs: list[Input]) -> BaseException | None:
    for each in inputs:
        if isinstance(each, Call) and not each.values:
            return (
                Error("a future that it was given was cancelled", "cancelled") if each.cancelled() else each.exception()
            )
    return None
