"""The client's side of what a process needs before it runs an executor's calls: files, modules and the initializer.

Each call names them by a context, which a process only compares with its last. _process.py is the other side.
"""

import pickle
import sys
import threading
from collections.abc import Callable
from typing import Any

from harrier import _messages, _pickles, _sent
from harrier._calls import Call
from harrier._errors import Error
from harrier._globals import Sharing
from harrier._messages import Place
from harrier._sources import Sources
from harrier._values import Blob, Spool, read
from harrier._work import CallPickler, Input

_AUTORELOAD = "IPython.extensions.autoreload"  # before each cell, it may patch modules without reloading them


class Setup:
    def __init__(self, files: dict[str, str], initializer: Callable[..., object] | None, initargs: tuple[Any, ...]):
        self._files, self._initializer, self._initargs = files, initializer, initargs
        self.sources = Sources()
        self.sharing = Sharing() if initializer else None
        self._lock = threading.RLock()
        self._start: list[Blob] | None = None  # the first of them tells of the others
        self._context: tuple[bytes, list[Blob]] = b"", []
        self._count, self._last = 0, object()  # of sys.modules
        self._cell: object = None
        self._unsent = True

    def begin(self, spool: Spool) -> None:
        """Read the files and pickle the initializer, unless that has been done."""
        if self._start is None:
            with self._lock:
                if self._start is None:
                    self._start = self._pack_start(spool) if self._files or self._initializer else []
                    self._initargs = ()

    def context(self, spool: Spool) -> tuple[bytes, list[Blob]]:
        """Return that of a call that has just been pickled, and the blobs that it stands for."""
        with self._lock:
            if _AUTORELOAD in sys.modules and (cell := _notebook_cell()) != self._cell:
                self.sources.forget()
                self._cell, self._count = cell, 0
            count, last = len(sys.modules), _last_import()
            if count != self._count or last is not self._last or self.sources.wanted or self._unsent:
                self._unsent |= self.sources.update()
                self._count, self._last = count, last
                if self._unsent:
                    self._context, self._unsent = self._pack_context(spool), False
            return self._context

    def _pack_context(self, spool: Spool) -> tuple[bytes, list[Blob]]:
        start = self._start or []
        modules = [spool.write([pickle.dumps(self.sources.modules, 5)])] if self.sources.modules else []
        context = _messages.pack_context(start[0].place if start else None, modules[0].place if modules else None)
        return context, start + modules

    def _pack_start(self, spool: Spool) -> list[Blob]:
        listing: _sent.Listing = []
        blobs = [spool.write(_sent.pack(self._files, listing))] if self._files else []
        files = blobs[0].place if blobs else None
        parcel, inputs = None, list[Place]()
        if self._initializer:
            pickler = CallPickler(spool)
            pickler.for_initializer = True
            parcel = pickler.parcel([self._initializer, *self._initargs], "the initializer or its arguments")
            values = [_copy(each, spool) for each in pickler.inputs]
            inputs = [value if isinstance(value, bytes) else value.place for value in values]
            blobs += [*pickler.blobs, *(value for value in values if isinstance(value, Blob))]
        return [spool.write([pickle.dumps((listing, files, parcel, inputs), 5)]), *blobs]


def _copy(given: Input, spool: Spool) -> bytes | Blob:
    """A handle or a future in initargs is another executor's, which may end first."""
    if not isinstance(given, Call):
        return spool.value([read(given)])
    try:
        result = given.result()
    except Exception as cause:
        raise Error(f"a future in initargs has no result: {_pickles.describe(cause)}", "invalid") from cause
    return spool.value(_pickles.store(result, "a result in initargs"))


def _notebook_cell() -> object:
    return getattr(sys.modules["IPython"].get_ipython(), "execution_count", None)


def _last_import() -> object:
    """A module that is imported anew or reloaded goes last in sys.modules, with a new spec."""
    try:
        return object.__getattribute__(next(reversed(sys.modules.values())), "__spec__")
    except AttributeError:
        return None
    except RuntimeError:  # another thread is importing
        return object()
