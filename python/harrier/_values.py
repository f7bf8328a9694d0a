"""Values as a client holds them: in memory, in a file that the bridge sends, or on the worker that made them."""

import contextlib
import hashlib
import io
import itertools
import os
import socket
import struct
import weakref
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import IO, TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from harrier import _bridge, _pickles
from harrier._bridge import Bridge
from harrier._errors import Error
from harrier._pickles import Bytes

if TYPE_CHECKING:
    from harrier._setup import Setup

T = TypeVar("T")

_BLOCK = 256 << 10
_SAMPLE = 4 << 10


class Blob:
    """A file in the spool. It goes, here and in the cluster, with this object."""

    def __init__(self, bridge: Bridge, number: int, path: str, digest: bytes, size: int) -> None:
        self.bridge, self._number, self.path, self.size = bridge, number, path, size
        self.digest = digest
        self.uncounted = size  # in a burden
        self.place = {"blob": digest.hex(), "size": size}
        self.entry = struct.pack("<Q32sQ", number, digest, size)

    def __del__(self) -> None:
        self.bridge.post(_bridge.DROP, self._number)

    def has(self, pieces: list[Bytes]) -> bool:
        """Comparing is several times as fast as hashing."""
        with open(self.path, "rb", buffering=0) as file:
            blocks = (memoryview(piece)[at : at + _BLOCK] for piece in pieces for at in range(0, len(piece), _BLOCK))
            return all(file.read(len(block)).startswith(block) for block in blocks)

    def read(self, _timeout: float | None = None) -> memoryview:
        with self._open() as file:
            return _pickles.receive(file.readinto, self.size)

    def copy(self, to: IO[bytes], _timeout: float) -> int:
        with self._open() as file:
            return _copy(file.readinto, self.size, to)

    def _open(self) -> io.FileIO:
        try:
            return io.FileIO(self.path)
        except FileNotFoundError:
            raise Error(
                "a handle is good only until its executor is shut down; put the value again", "invalid"
            ) from None


def _copy(read_into: Callable[[memoryview], int | None], size: int, to: IO[bytes]) -> int:
    for at in range(0, size, _BLOCK):
        block = _pickles.receive(read_into, min(_BLOCK, size - at))
        while block:
            block = block[to.write(block) :]
    return size


# The latest objects that were shared, and their blobs, for a time in which none can change.
Unchanged = deque[tuple[object, Blob]]


class Spool:
    """The folder of an executor's large arguments."""

    setup: "Setup"  # the executor's, for whatever pickles its calls

    def __init__(self, bridge: Bridge, folder: str) -> None:
        self._bridge, self._folder = bridge, folder
        self._numbers = itertools.count()
        self._alike: weakref.WeakValueDictionary[tuple[int, int], Blob] = weakref.WeakValueDictionary()
        # The blobs of the last two calls that had any, for calls that are made one after another.
        self.recent: deque[list[Blob]] = deque(maxlen=2)

    def share(self, pieces: list[Bytes], unchanged: "Unchanged | None" = None) -> Blob:
        """Use an earlier file if it has the same bytes. An object may have been changed since."""
        if unchanged is None or len(pieces) > 1:
            return self._find_or_write(pieces)
        owner = memoryview(pieces[0]).obj
        blob = next((blob for known, blob in unchanged if known is owner), None)
        if not blob:
            unchanged.append((owner, blob := self._find_or_write(pieces)))
        return blob

    def _find_or_write(self, pieces: list[Bytes]) -> Blob:
        last = memoryview(pieces[-1])
        look = _pickles.size_of(pieces), zlib.crc32(last[-_SAMPLE:], zlib.crc32(pieces[0][:_SAMPLE]))
        with contextlib.suppress(OSError):
            if (blob := self._alike.get(look)) and blob.has(pieces):
                return blob
        blob = self._alike[look] = self.write(pieces)
        return blob

    def write(self, pieces: Iterable[Bytes]) -> Blob:
        number, digest = next(self._numbers), hashlib.sha256()
        path = os.path.join(self._folder, str(number))
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with open(path, "xb") as file:
                for piece in pieces:
                    file.write(piece)
                    digest.update(piece)
        except BaseException as cause:
            with contextlib.suppress(OSError):
                os.remove(path)
            if isinstance(cause, OSError):
                remedy = "make room, or set TMPDIR"
                raise Error(
                    f"cannot keep a large argument in {self._folder}: {cause}; {remedy}", "store_failed"
                ) from None
            raise
        return Blob(self._bridge, number, path, digest.digest(), os.path.getsize(path))

    def link(self, blob: Blob) -> Blob:
        """Give this spool the file of another."""
        number = next(self._numbers)
        path = os.path.join(self._folder, str(number))
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            os.link(blob.path, path)
        except OSError:  # not every file system has links
            return self.write([blob.read()])
        return Blob(self._bridge, number, path, blob.digest, blob.size)

    def value(self, pieces: list[Bytes]) -> "bytes | Blob":
        return b"".join(pieces) if _pickles.size_of(pieces) < _pickles.INLINE else self.write(pieces)


class Made:
    """The values that one call has left on its worker. They are freed with this object."""

    def __init__(self, bridge: Bridge, key: int, sources: Sequence["Blob | Remote"]) -> None:
        self.bridge, self.key = bridge, key
        # A lost value is made again from the start, so this holds the blobs that it came from, but no values.
        self.lineage: tuple[object, ...] = tuple(
            filter(None, (source if isinstance(source, Blob) else source.made.lineage for source in sources))
        )
        # The bytes of those along the heaviest way back. One that many calls share counts for the first alone.
        self.burden: int = max((source.made.burden for source in sources if isinstance(source, Remote)), default=0)
        for source in sources:
            if isinstance(source, Blob):
                self.burden += source.uncounted
                source.uncounted = 0

    def __del__(self) -> None:
        self.bridge.post(_bridge.RELEASE, self.key)


class Remote:
    """One of those."""

    def __init__(self, made: Made, name: int, size: int) -> None:
        self.made, self.bridge, self.size = made, made.bridge, size
        self.place = {"task": made.key & 0xFFFFFFFF, "name": str(name)}
        self.entry = _bridge.NEED.pack(made.key, name)

    def read(self, timeout: float | None = None) -> memoryview:
        return self._fetch(lambda stream, size: _pickles.receive(stream.recv_into, size), timeout)

    def copy(self, to: IO[bytes], timeout: float) -> int:
        """Append it to a file, and return its size."""
        return self._fetch(lambda stream, size: _copy(stream.recv_into, size, to), timeout)

    def _fetch(self, take: Callable[[socket.socket, int], T], timeout: float | None) -> T:
        try:
            return self.bridge.fetch(self.entry, take, timeout)
        except Error as cause:
            raise Error(f"cannot fetch the result from its worker: {cause}", cause.code) from None


Value = bytes | Blob | Remote


def read(value: Value) -> Bytes:
    return value if isinstance(value, bytes) else value.read()


def token_of(argument: object) -> str:
    """Name a handle or a future for good, which is how Dask tells its tasks apart."""
    return str(vars(argument).setdefault("_token", os.urandom(16).hex()))


class Handle(Generic[T]):
    """What ``Executor.put`` returns. A call that has it anywhere in its arguments gets the value instead."""

    __module__ = "harrier"

    def __init__(self, value: Any) -> None:
        self._value: Value = value

    def __reduce__(self) -> NoReturn:
        raise TypeError("a handle can only be passed to a call, and not be put, returned or stored")

    def __dask_tokenize__(self) -> str:
        return token_of(self)

    def __deepcopy__(self, _: object) -> "Handle[T]":
        return self
