"""The bytes of a call and of its outcome, as both the client and the worker see them.

A call is a header, the pickle of a ``Head``, and the pickle of a ``Rest``. An outcome is a tag and a pickle;
an exception's also has its traceback before it, and its chain after it.
"""

import contextlib
import functools
import io
import pickle
import struct
import sys
import traceback
from typing import Any, NamedTuple

from harrier import _exceptions, _installed, _mismatch, _pickles, _tracebacks
from harrier._errors import Error, RemoteTraceback, detached
from harrier._voice import Listening

# A place is some bytes, or what a process asks its worker to open.
Place = bytes | dict[str, Any]
# A parcel has so many pickles with one memo, in some segments, and their buffers. Bytes are a parcel of one pickle.
Parcel = bytes | list[Any]
# The arguments, which are a tuple if they are plain; the names of the last of them; the places of the inputs; and
# the context.
Rest = tuple[Parcel | tuple[object, ...], tuple[str, ...], list[Place], bytes]

# None of these begins valid UTF-8, so they always travel in the _base64 fields.
_MAGIC = b"\xffH3"
RETURNED, VALUES, _RAISED = b"\xfe", b"\xfc", b"\xfd"
_HEADER = struct.Struct("!3sBBI")  # magic, Python's major and minor version, the length of the next pickle
_CONTEXT = struct.Struct("<32sQ32sQ")  # the digests and sizes of two blobs; a size of 0 stands for none

_MAX_EXCEPTION = 15 << 20  # it travels in a message
_MAX_TRACEBACK = 64 << 10


class Outputs(list[object]):
    """What a function returns to make several values, which can go to different workers."""


inputs: list[object] = []  # of the call that this process is loading


def given(number: int) -> object:
    """Stands in a pickle for a future or a handle."""
    return inputs[number]


class Head(NamedTuple):
    """What the calls of one function have in common."""

    function: Parcel
    frozen: bool  # so it need be loaded only once
    retries: int
    listening: Listening


def pack_head(head: Head) -> bytes:
    common = pickle.dumps(tuple(head), 5)
    return _HEADER.pack(_MAGIC, *sys.version_info[:2], len(common)) + common


def pack_context(start: dict[str, Any] | None, modules: dict[str, Any] | None) -> bytes:
    """Take the places of what a process starts with, and of the caller's modules."""
    fields = [(bytes.fromhex(place["blob"]), place["size"]) if place else (b"", 0) for place in (start, modules)]
    return _CONTEXT.pack(*fields[0], *fields[1]) if start or modules else b""


def unpack_context(context: bytes) -> list[Place | None]:
    fields = _CONTEXT.unpack(context or bytes(_CONTEXT.size))
    return [{"blob": digest.hex(), "size": size} if size else None for digest, size in (fields[:2], fields[2:])]


def unpack_head(call: bytes) -> tuple[Head, int]:
    """Check that this process can run the call. Return its head, and where the rest, or the place of that, begins."""
    if len(call) < _HEADER.size or not call.startswith(_MAGIC):
        raise Error(
            "the input is not a call from this version of harrier.Executor; use one version on clients and workers"
        )
    _, major, minor, size = _HEADER.unpack_from(call)
    if (major, minor) != sys.version_info[:2]:  # another version's bytecode can crash the interpreter
        here = "{}.{}".format(*sys.version_info)
        raise Error(f"the client has Python {major}.{minor} and the worker {here}; use the same on both")
    end = _HEADER.size + size
    return Head(*pickle.loads(call[_HEADER.size : end])), end


@functools.lru_cache(1)
def _loaded_versions(_count_of_modules: int) -> dict[str, str]:
    return _installed.versions(sys.modules.copy())


def pack_exception(error: BaseException) -> bytes:
    """Pickle the exception apart from its traceback, which then arrives even if the exception cannot."""
    summary, text = _pickles.describe(error), "".join(traceback.format_exception(error))[-_MAX_TRACEBACK:]
    what = f"the call's exception ({summary})"
    packages = _mismatch.missing_module(error), _loaded_versions(len(sys.modules))

    def extend(packed: bytes, pickler: _pickles.Pickler, value: object) -> bytes:
        pieces = [packed, *pickler.take(value, what)]
        if (size := _pickles.size_of(pieces)) > _MAX_EXCEPTION:
            raise Error(
                f"{what} is {size:,} bytes when pickled, over the limit of 15 MiB; return the data", "too_large"
            )
        return b"".join(pieces)

    def pack(exception: BaseException) -> bytes:
        pickler = _pickles.Pickler(going_back=True)
        alone = extend(_RAISED + pickle.dumps((what, text, *packages)), pickler, exception)
        try:
            return extend(alone, pickler, _exceptions.links(exception))
        except Error:  # the traceback tells of the chain
            return alone

    try:
        return pack(error)
    except Error as substitute:
        return pack(detached(substitute))


def unpack_exception(outcome: bytes, worker: str) -> BaseException:
    stream = io.BytesIO(outcome)
    if stream.read(1) != _RAISED:
        return Error(f"the function on worker {worker} is not served by this version of `python -m harrier.worker`")
    what, text, missing, versions = pickle.load(stream)
    unpickler = pickle.Unpickler(stream)
    error: BaseException
    try:
        error = _pickles.checked(what, unpickler.load)
    except Error as substitute:
        error = detached(substitute)
    else:
        with contextlib.suppress(Error):  # the chain was left out, or will not load
            _exceptions.relink(_pickles.checked(what, unpickler.load))
    _mismatch.explain(error, worker, missing, versions, text)
    remote = RemoteTraceback(f"on worker {worker}:\n{_tracebacks.with_source(text).rstrip()}")
    remote.__cause__ = error.__cause__
    _exceptions.assign(error, "__cause__", remote)
    return error
