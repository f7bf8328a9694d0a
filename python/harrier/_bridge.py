"""The child process that talks to the cluster. internal/bridge has the other end, and describes the frames."""

import contextlib
import json
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from queue import SimpleQueue
from typing import Any, TypeVar

from harrier import _pickles, _program
from harrier._errors import Error

T = TypeVar("T")

SETTINGS, CALL, CANCEL, RELEASE, DROP, OUTPUT, FAILED, STALE, PRINTED, WAITING = range(10)
HEADER = struct.Struct("<BQI")
NEED = struct.Struct("<QI")

_STREAM_BUFFER = 1 << 20  # so that the two processes take turns less often
_WHOLE = 2 << 10  # an idle socket takes so much at once, so that Ctrl-C cannot cut it short
_MAX_BREAKS = 3  # of one value's stream


class Bridge:
    def __init__(self, settings: Mapping[str, object]) -> None:
        # A SimpleQueue may be used from __del__, which can interrupt anything. One thread takes from it.
        self.outbox: SimpleQueue[Any] = SimpleQueue()
        body = json.dumps(settings).encode()
        self.outbox.put(HEADER.pack(SETTINGS, 0, len(body)) + body)
        self._writing = threading.RLock()
        program = _program.find()
        self._frames, frames = socket.socketpair()
        self._questions, questions = socket.socketpair(type=socket.SOCK_DGRAM)
        for ours in self._frames, self._questions:
            ours.settimeout(None)  # whatever the program's default is
        with frames, questions:
            theirs = frames.fileno(), questions.fileno()
            try:  # in a session of its own, so that Ctrl-C is for Python to act on
                self._process = subprocess.Popen(
                    [program, "__bridge", *map(str, theirs)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=theirs,
                    start_new_session=True,
                )
            except OSError as cause:
                self.disown()
                raise Error(f"cannot start {program}: {cause}", "unavailable") from cause

    def post(self, kind: int, number: int) -> None:
        self.outbox.put(HEADER.pack(kind, number, 0))

    def write(self, frames: bytes) -> None:
        with self._writing, contextlib.suppress(OSError):  # the reader finds out why
            self._frames.sendall(frames, getattr(socket, "MSG_NOSIGNAL", 0))

    def hasten(self, frame: bytes) -> None:
        """Spare a frame the wait for the writer's thread. It may overtake what is in the outbox."""
        if len(frame) <= _WHOLE:
            self.write(frame)
        else:
            self.outbox.put(frame)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._frames.shutdown(socket.SHUT_WR)

    def frames(self) -> Iterator[tuple[int, int, bytes]]:
        with self._frames.makefile("rb", 1 << 16) as stream, contextlib.suppress(OSError):
            read, unpack, size_of_header = stream.read, HEADER.unpack, HEADER.size
            while len(header := read(size_of_header)) == size_of_header:
                kind, number, size = unpack(header)
                if len(body := read(size)) < size:
                    return
                yield kind, number, body

    def wait(self) -> int:
        """Follows the last frame, and returns the process's exit status."""
        status = self._process.wait()
        self.disown()
        return status

    def disown(self) -> None:
        for ours in self._frames, self._questions:
            socket.socket._real_close(ours)  # type: ignore[attr-defined]  # even if the reader's thread is gone

    def slots(self) -> int:
        with self._ask(NEED.pack(0, 0), None) as (_, count):
            return count

    def fetch(self, need: bytes, take: Callable[[socket.socket, int], T], timeout: float | None = None) -> T:
        """Have a function read a value of some size, again if it raises EOFError."""
        for _ in range(_MAX_BREAKS):
            with self._ask(need, timeout) as (answer, size), contextlib.suppress(EOFError):
                return take(answer, size)
        raise Error(f"its transfer broke off {_MAX_BREAKS} times", "unavailable")

    @contextlib.contextmanager
    def _ask(self, question: bytes, timeout: float | None) -> Iterator[tuple[socket.socket, int]]:
        answer, theirs = socket.socketpair()
        with answer:
            answer.settimeout(timeout)
            try:
                with theirs:
                    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _STREAM_BUFFER)
                    socket.send_fds(self._questions, [question], [theirs.fileno()])
                kind, number, size = HEADER.unpack(_pickles.receive(answer.recv_into, HEADER.size))
                if kind == FAILED:
                    raise failure(bytes(_pickles.receive(answer.recv_into, size)))
            except TimeoutError:
                raise
            except (OSError, EOFError):
                raise Error("the executor has ended", "lost") from None
            yield answer, number


def failure(body: bytes) -> Error:
    return Error(*json.loads(body))
