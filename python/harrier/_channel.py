"""A process's end of the executor protocol: requests, answers, and the files of values."""

import binascii
import json
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from harrier import _pickles
from harrier._errors import Error
from harrier._messages import Place
from harrier._pickles import Bytes

_REQUESTS, _ANSWERS = 3, 4
_SLIGHT = 512  # bytes that are not worth a file, however many values a call makes
_MAPPED_FROM = 256 << 10  # a smaller file is read faster
_MAX_MAPPED = 256  # at once, since each mapping takes a descriptor

_mapped: "weakref.WeakSet[mmap.mmap]" = weakref.WeakSet()  # an actor may keep its arguments


class Channel:
    DESCRIPTORS = _REQUESTS, _ANSWERS

    def __init__(self) -> None:
        for descriptor in self.DESCRIPTORS:
            os.set_inheritable(descriptor, False)  # the programs that calls start must not hold them
        self._requests = open(_REQUESTS, "rb", buffering=1 << 16)  # noqa: SIM115
        self._id = 0
        self._pid = os.getpid()
        self._serving = False
        self._lock = threading.RLock()  # a call's threads may give notices

    def requests(self, pending: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        while pending:
            self._id, self._serving = pending[0]["id"], True
            yield pending.pop(0)
        decode = json.JSONDecoder().raw_decode
        for line in self._requests:
            request = decode(line.decode())[0]
            self._id, self._serving = request["id"], True
            yield request

    def answer(self, output: bytes) -> None:
        self._send(b'{"id":%d,"output_base64":"%b"}\n' % (self._id, binascii.b2a_base64(output, newline=False)))

    def _send(self, line: bytes) -> None:
        """Answer the request, after all that the call has printed."""
        for stream in sys.stdout, sys.stderr:
            try:  # noqa: SIM105  # which would be slower
                stream.flush()
            except (AttributeError, ValueError, OSError):  # the call has replaced or closed it
                pass
        with self._lock:
            self._serving = False
            _write_line(line)

    def say(self, **fields: object) -> None:
        self._send(self._line(fields))

    def notify(self, notice: bytes) -> bool:
        """Pass some bytes to the present call's client. It is False between calls, and in a child process."""
        if os.getpid() != self._pid:
            return False
        with self._lock:
            if self._serving:
                _write_line(self._line({"notice_base64": binascii.b2a_base64(notice, newline=False).decode()}))
            return self._serving

    def _line(self, fields: Mapping[str, object]) -> bytes:
        return json.dumps({"id": self._id, **fields}).encode() + b"\n"

    def _ask(self, **question: object) -> list[str]:
        with self._lock:
            _write_line(self._line(question))
        reply = json.loads(self._requests.readline())
        if "error" in reply:  # the attempt has failed with it already
            raise Error(reply["error"], "files_failed")
        paths: list[str] = reply["paths"]
        return paths

    def path(self, place: dict[str, Any]) -> str:
        return self._ask(open_values=[place])[0]

    def open(self, places: list[Place]) -> list[Bytes]:
        """Give the bytes at each place. What a call changes in a file's, nobody else sees."""
        elsewhere = [place for place in places if not isinstance(place, bytes)]
        paths = iter(self._ask(open_values=elsewhere) if elsewhere else ())
        return [place if isinstance(place, bytes) else _read(next(paths)) for place in places]

    def keep(self, values: list[list[Bytes]]) -> list[bytes | int]:
        """Return each value if it can go in the answer. Leave the others with the worker, and return their sizes."""
        sizes = [_pickles.size_of(pieces) for pieces in values]
        limit = _pickles.INLINE if sum(sizes) < _pickles.INLINE else _SLIGHT
        kept: list[bytes | int] = [
            b"".join(pieces) if size < limit else size for pieces, size in zip(values, sizes, strict=True)
        ]
        if stored := [number for number, value in enumerate(kept) if isinstance(value, int)]:
            paths = self._ask(create_values=[{"name": str(number), "size": kept[number]} for number in stored])
            for number, path in zip(stored, paths, strict=True):
                _write(path, values[number])
        return kept


def _write_line(line: bytes) -> None:
    while line:
        line = line[os.write(_ANSWERS, line) :]


def _read(path: str) -> memoryview:
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size >= _MAPPED_FROM and len(_mapped) < _MAX_MAPPED:
            _mapped.add(mapping := mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY))
            return memoryview(mapping)
        return _pickles.receive(file.readinto, size)


def _write(path: str, pieces: list[Bytes]) -> None:
    try:
        with open(path, "r+b") as file:
            file.writelines(pieces)
    except OSError as cause:
        raise Error(f"the worker cannot store the result: {cause}; make room on its disk", "store_failed") from None
