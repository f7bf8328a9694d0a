"""Stands in for the folder (``partd.File``) that Dask shuffles through.

Workers share no folder, and a call may run twice. So a task's appends come back with its result, and the client
keeps them, once. A task that reads is stopped, and sent again with the parts that it asked for.
"""

import contextlib
import os
import pickle
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import IO, Any

from harrier import _pickles
from harrier._errors import Error

Part = tuple[str, Hashable]  # a store's name, and a key in it
Parts = dict[Part, bytes]
Piece = tuple["Store", Hashable, bytes]

_stores: "weakref.WeakValueDictionary[str, Store]" = weakref.WeakValueDictionary()
_stores_lock = threading.Lock()
_running = threading.local()


class _Lacking(BaseException):
    """Stops a task that reads what it was not given. No ``except Exception`` catches it."""


class Visit:
    """What one task on a worker does to stores."""

    def __init__(self, given: Parts) -> None:
        self.given = given
        self.written: list[Piece] = []
        self.lacking: set[Part] = set()

    def __enter__(self) -> "Visit":
        _running.visit = self
        return self

    def __exit__(self, _kind: object, error: object, _traceback: object) -> bool:
        del _running.visit
        return isinstance(error, _Lacking)


def _visit() -> Visit:
    if visit := getattr(_running, "visit", None):
        return visit  # type: ignore[no-any-return]
    raise Error("a shuffle's data is reached only by the tasks of its graph; compute the whole collection", "invalid")


class Store:
    """In the client it holds the data, in a file with no name, for as long as Dask holds the store."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._places: dict[Hashable, list[tuple[int, int]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _store_named, (self._name,)

    # What partd's encoders call, on a worker.

    def append(self, data: Mapping[Hashable, bytes], **_: object) -> None:
        _visit().written += [(self, key, bytes(value)) for key, value in data.items()]

    def _get(self, keys: Iterable[Hashable], **_: object) -> list[bytes]:
        visit, parts = _visit(), [(self._name, key) for key in keys]
        visit.lacking |= {part for part in parts if part not in visit.given}
        if visit.lacking:
            raise _Lacking
        return [visit.given[part] for part in parts]

    def drop(self) -> None:
        """Dask calls this when a task fails. The client's file goes with the graph."""

    # What the client calls.

    def keep(self, key: Hashable, data: bytes) -> None:
        with self._lock:
            if not self._file:
                self._file = tempfile.TemporaryFile(dir=_folder())  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._places.setdefault(key, []).append((start, len(data)))

    def kept(self, key: Hashable) -> bytes:
        with self._lock:
            if not self._file:
                return b""
            pieces = []
            for start, size in self._places.get(key, []):
                self._file.seek(start)
                pieces.append(self._file.read(size))
            return b"".join(pieces)


def _folder() -> str | None:
    folder: str | None = sys.modules["dask"].config.get("temporary_directory", None)
    return folder


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing flushes, to a disk that may be full
        file.close()


def _store_named(name: str) -> Store:
    with _stores_lock:
        return _stores.setdefault(name, Store(name))


def open_file(path: str | None = None, dir: str | None = None) -> object:
    """Take the place of ``partd.File``. A path that the user has chosen stays a folder."""
    if path:
        import partd

        return partd.File(path)
    return _store_named(uuid.uuid4().hex)


def open_encoded(encoder: Callable[[object], object] | None) -> object:
    """Take the place of a data frame's ``maybe_buffered_partd``."""
    import partd

    return (encoder or partd.PandasBlocks)(open_file())


def encode_items(items: list[object]) -> bytes:
    """Take the place of a bag's encoder, whose plain pickle cannot find a class that travelled with the call."""
    import partd

    try:
        return bytes(partd.python.dumps(items))
    except (pickle.PicklingError, AttributeError):
        return _pickles.dumps(items, "the items of a shuffle")


def commit(written: list[Piece]) -> None:
    try:
        for store, key, data in written:
            store.keep(key, data)
    except OSError as cause:
        remedy = "make room, or set Dask's temporary_directory"
        raise Error(f"cannot keep a shuffle's data on the client's disk: {cause}; {remedy}") from None


def read(parts: Iterable[Part]) -> Parts:
    return {(name, key): _stores[name].kept(key) for name, key in parts}
