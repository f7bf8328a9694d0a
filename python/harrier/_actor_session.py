"""One actor's calls. They leave in the order in which they were made, and all fail once it has died."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from harrier import _bridge, _pickles, _session
from harrier._calls import Call
from harrier._errors import Error
from harrier._session import END, Entry, Session
from harrier._values import Blob
from harrier._work import Work

# These say that a call's data did not get through. Any other failure of a task has cost the process, or may have.
_SURVIVED = frozenset({"too_large", "output_too_large", "files_failed", "store_failed"})


class ActorSession(Session):
    """Its bridge holds a lease of one slot. Its calls are pickled by their executor, and into that one's spool."""

    def __init__(self, settings: Mapping[str, object], name: str) -> None:
        self._name, self._constructed = name, False
        self._line: deque[tuple[Entry, list[Call]]] = deque()  # with the futures that each may be waiting for
        super().__init__({**settings, "actor": True})
        self._waiter = f"the actor {name}"
        _session.actors.add(self)

    def construct(self, work: Work) -> None:
        self.submit(work).add_done_callback(self._on_constructed)

    def _on_constructed(self, call: Future[Any]) -> None:
        self._constructed = True
        if not call.cancelled() and (cause := call.exception()):
            self._die(f"its constructor failed with {_pickles.describe(cause)}", cause)

    def takes_calls(self) -> bool:
        return not (self._closed or self._broken)

    def submit(self, work: Work, loads: bool = True) -> Call:
        if self._closed:
            raise RuntimeError(f"the actor {self._name} is closed")
        if not self._broken and (work.blobs or work.inputs):  # now, since the executor may end before the call leaves
            work.blobs = [self._link(blob) for blob in work.blobs]
            work.inputs = [self._link(each) if isinstance(each, Blob) else each for each in work.inputs]
        return super().submit(work, loads)

    def _link(self, blob: Blob) -> Blob:
        if not isinstance(own := self._copies.get(blob), Blob):
            own = self._copies[blob] = self.spool.link(blob)
        return own

    def _send_when_ready(self, entry: Entry, awaited: list[Call]) -> None:
        if self._constructed and len(self._entries) == 1 and not entry.work.inputs:  # there is no call to overtake
            self.bridge.hasten(self._encode(entry))
            return
        with self._lock:
            self._line.append((entry, awaited.copy()))
        if awaited:
            for each in (*awaited, entry.call):  # its own end is a cancellation, which lets the later ones by
                each.add_done_callback(self._advance)
        self._advance()

    def _advance(self, _: object = None) -> None:
        with self._lock:
            while self._line:
                entry, awaited = self._line[0]
                while awaited and awaited[-1].done():
                    awaited.pop()
                if awaited and not entry.call.done():
                    return
                self.bridge.outbox.put(self._line.popleft()[0])

    def _encode(self, entry: Entry) -> bytes:
        entry.call.start()  # to stop it from now on might end the process
        return super()._encode(entry)

    def _on_answer(self, entry: Entry, kind: int, body: bytes) -> None:
        if kind == _bridge.FAILED and (cause := _bridge.failure(body)).code not in _SURVIVED:
            if entry.echo:
                entry.echo.finish()
            self._break(cause)
        else:
            super()._on_answer(entry, kind, body)

    def cancel_all(self) -> None:
        super().cancel_all()
        self._die("it was closed, and its calls were cancelled")

    def _can_make_again(self) -> bool:
        return False

    def _break(self, error: Error) -> None:
        self._die(str(error))

    def _die(self, why: str, cause: BaseException | None = None) -> None:
        """The end of its bridge frees its slot."""
        error = Error(f"the actor {self._name} has died: {why}", "actor_died")
        error.__cause__ = cause
        super()._break(error)
        self.bridge.outbox.put(END)
