"""How numpy's arrays and memmaps travel in joblib's batches."""

import os
import sys
import weakref
from typing import Any

from harrier import _pickles
from harrier._values import Handle, Spool
from harrier._work import CallPickler

_LARGE = 1 << 20


class Arrays:
    """The large arrays of one call of a Parallel. As under loky, each is read once, however many tasks have it."""

    def __init__(self, shares_files: bool) -> None:
        self.shares_files = shares_files
        self._handles: dict[int, tuple[weakref.ref[Any], Handle[Any]]] = {}
        weakref.finalize(self, self._handles.clear)  # its references' callbacks make a cycle with it

    def handle(self, array: Any, spool: Spool) -> Handle[Any]:
        handles, key = self._handles, id(array)
        if key not in handles:
            blob = spool.share(_pickles.store(sys.modules["numpy"].asarray(array), "an array"))
            spool.recent.append([blob])  # for the next loop
            handles[key] = weakref.ref(array, lambda _: handles.pop(key, None)), Handle(blob)
        return handles[key][1]


class BatchPickler(CallPickler):
    def __init__(self, spool: Spool, arrays: Arrays) -> None:
        super().__init__(spool)
        self._arrays, self._numpy = arrays, sys.modules.get("numpy")

    def reducer_override(self, value: Any) -> Any:
        numpy = self._numpy
        if not numpy or type(value) not in (numpy.ndarray, numpy.memmap) or value.dtype.hasobject:
            return super().reducer_override(value)
        # Not at the top, since importing joblib imports the backend, which imports this module.
        from joblib._memmapping_reducer import _get_backing_memmap, _reduce_memmap_backed

        backing = _get_backing_memmap(value)
        is_file = isinstance(backing, numpy.memmap) and backing.mode != "c"
        if is_file and self._arrays.shares_files and _can_be_reopened(value, backing):
            return _reduce_memmap_backed(value, backing)
        handle = self._arrays.handle(value, self._spool) if value.nbytes >= _LARGE else None
        if is_file:
            return _read_only, (handle or numpy.array(value),)
        return super().reducer_override(handle or value)


def _can_be_reopened(view: Any, backing: Any) -> bool:
    forwards = view.size and all(stride >= 0 for stride in view.strides)
    return bool(forwards and backing.filename and os.path.exists(backing.filename))


def _read_only(array: Any) -> Any:
    """A write to a memmap's copy must fail, since it would never reach the file."""
    array.flags.writeable = False
    return array
