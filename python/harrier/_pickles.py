"""Turns values into pieces of bytes and back, without copying large buffers.

A stored value is a pickle. If that has buffers apart from it, the value is a table of sizes, the pickle and the
buffers. Each of those is aligned, so that an array can stay where its file is mapped.
"""

import contextlib
import io
import mmap
import pickle
import struct
import sys
import traceback
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import cloudpickle

from harrier import _exceptions, _mismatch, _reductions
from harrier._errors import Error

Bytes = bytes | memoryview

INLINE = 64 << 10  # less than this travels in messages, and more through the stores
STORED_APART = 4 << 10  # a stored value keeps a buffer of this size out of its pickle
ATOMS = frozenset({int, float, bool, type(None), str, bytes})  # they need no cloudpickle, and have no identity to keep

_TABLE = b"\x01"  # no pickle begins so
_COUNT = struct.Struct("<cQ")
_ALIGNMENT = 64
_HUGE = 4 << 20


class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Keeps the buffers of at least ``apart`` bytes out of its pickles."""

    def __init__(self, apart: int = sys.maxsize, going_back: bool = False) -> None:
        self.going_back = going_back  # from a worker
        buffers: list[memoryview] = []

        def stays(buffer: pickle.PickleBuffer) -> bool:
            if (view := buffer.raw()).nbytes >= apart:
                buffers.append(view)
            return view.nbytes < apart

        self.buffers = buffers
        self._written: list[Any] = []
        super().__init__(SimpleNamespace(write=self._written.append), 5, stays)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseException):
            return _exceptions.reduce(value)
        if type(value).__name__ == "ndarray" and type(value).__module__ == "numpy" and value.nbytes >= INLINE:
            return _reduce_array(value)
        if isinstance(value, type):
            return _reductions.reduce_class(value, super().reducer_override(value), self.going_back)
        reduced = _reductions.reduce(value)
        return super().reducer_override(value) if reduced is NotImplemented else reduced

    def take(self, value: object, what: str) -> list[Bytes]:
        """Return the pieces of one more pickle, which may refer to the objects of earlier ones."""
        try:
            self.dump(value)
            return [piece if type(piece) is bytes else pickle.PickleBuffer(piece).raw() for piece in self._written]
        except Exception as cause:
            raise Error(f"cannot pickle {what}: {describe(cause)}", "unpicklable") from cause
        finally:
            self._written.clear()

    def store(self, value: object, what: str) -> list[Bytes]:
        """Return the pieces of a stored value. It must be the first that is taken."""
        stream = self.take(value, what)
        if not self.buffers:
            return stream
        parts: list[list[Bytes]] = [stream]
        parts.extend([buffer] for buffer in self.buffers)
        sizes = [size_of(part) for part in parts]
        pieces: list[Bytes] = [_COUNT.pack(_TABLE, len(sizes)) + struct.pack(f"<{len(sizes)}Q", *sizes)]
        end = len(pieces[0])
        for part, size in zip(parts, sizes, strict=True):
            gap = -end % _ALIGNMENT
            pieces += [bytes(gap), *part]
            end += gap + size
        return pieces


def _reduce_array(array: Any) -> Any:
    """numpy would copy a strided array into the pickle, and write a broadcast one out in full."""
    if array.flags.forc or array.dtype.hasobject:
        return NotImplemented
    if 0 in array.strides and not array.flags.writeable:
        distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        if distinct.shape != array.shape:
            return sys.modules["numpy"].broadcast_to, (distinct, array.shape)
    return array.copy().__reduce_ex__(5)


def size_of(pieces: Iterable[Bytes]) -> int:
    return sum(map(len, pieces))


def store(value: object, what: str) -> list[Bytes]:
    return [pickle.dumps(value, 5)] if type(value) in ATOMS else Pickler(STORED_APART).store(value, what)


@_mismatch.explaining
def load(stored: Bytes, what: str) -> Any:
    """Load a stored value. Its buffers stay in a memoryview, which must be writable and have no other user."""
    if stored[:1] != _TABLE:
        return checked(what, pickle.loads, stored)
    view = writable(stored)
    _, count = _COUNT.unpack_from(view)
    parts, end = [], _COUNT.size + 8 * count
    for size in struct.unpack_from(f"<{count}Q", view, _COUNT.size):
        start = end + -end % _ALIGNMENT
        end = start + size
        parts.append(view[start:end])
    return checked(what, lambda: pickle.loads(parts[0], buffers=parts[1:]))


def writable(data: Bytes) -> memoryview:
    return memoryview(bytearray(data)) if isinstance(data, bytes) else data


def checked(what: str, unpickle: Callable[..., Any], *args: object) -> Any:
    try:
        return unpickle(*args)
    except Exception as cause:
        remedy = "the client and the workers need the same packages"
        raise Error(f"cannot unpickle {what}: {describe(cause)}; {remedy}", "unpicklable") from cause


def describe(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[:1000]


def joined(pieces: list[Bytes]) -> io.BufferedIOBase:
    """Read pieces as one file."""
    return io.BytesIO(pieces[0]) if len(pieces) == 1 and type(pieces[0]) is bytes else io.BufferedReader(_Chain(pieces))


class _Chain(io.RawIOBase):
    def __init__(self, pieces: list[Bytes]) -> None:
        self._left = [memoryview(piece) for piece in reversed(pieces) if len(piece)]

    def readable(self) -> bool:
        return True

    def readinto(self, into: Any) -> int:
        if not self._left:
            return 0
        piece = self._left.pop()
        size = min(len(into), len(piece))
        into[:size] = piece[:size]
        if size < len(piece):
            self._left.append(piece[size:])
        return size


def receive(read_into: Callable[[memoryview], int | None], size: int) -> memoryview:
    """Read so many bytes into new memory."""
    if size < _HUGE:
        view = memoryview(bytearray(size))
    else:  # a bytearray would be filled with zeros first, a small page at a time
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with contextlib.suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        view = memoryview(memory)
    done = 0
    while done < size:
        if not (count := read_into(view[done:])):
            raise EOFError(f"it ended after {done:,} of {size:,} bytes")
        done += count
    return view
