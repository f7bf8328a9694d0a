"""The bytes of a call and of its outcome, as both the client and the worker see them.

A call is a header, the pickle of its function, and that of its arguments. An outcome is a tag and a pickle;
an exception's also has its traceback before it, and its chain after it.
"""

import contextlib
import io
import pickle
import struct
import sys
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from harrier import _exceptions
from harrier._errors import Error, RemoteTraceback, detached

# The cluster's limit on a task and on an output, less room for the task's other fields.
MAX_BYTES = (16 << 20) - 2048
_MAX_TRACEBACK = 64 << 10

# Neither begins valid UTF-8, so they always travel in the _base64 fields.
_MAGIC = b"\xffH2"
_RETURNED, _RAISED = b"\xfe", b"\xfd"
_HEADER = struct.Struct("!3sBBH")  # magic, Python's major and minor version, retries


class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self._written = io.BytesIO()
        super().__init__(self._written)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseException):
            return _exceptions.reduce(value)
        return super().reducer_override(value)

    def take(self, value: object, what: str) -> bytes:
        """Return all that has been pickled. A later value may refer to the objects of an earlier one."""
        try:
            self.dump(value)
        except Exception as cause:
            raise Error(f"cannot pickle {what}: {_describe(cause)}", "unpicklable") from cause
        return self._written.getvalue()


def dumps(value: object, what: str) -> bytes:
    return Pickler().take(value, what)


def loads(data: bytes, what: str) -> Any:
    return _load(pickle.Unpickler(io.BytesIO(data)), what)


def _load(unpickler: pickle.Unpickler, what: str) -> Any:
    try:
        return unpickler.load()
    except Exception as cause:
        remedy = "the client and the workers need the same packages"
        raise Error(f"cannot unpickle {what}: {_describe(cause)}; {remedy}", "unpicklable") from cause


def _describe(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[:1000]


def _bounded(data: bytes, what: str) -> bytes:
    if len(data) > MAX_BYTES:
        remedy = "store the data where both sides can read it, and pass its place"
        raise Error(f"{what} is {len(data):,} bytes when pickled, over the limit of 16 MiB; {remedy}", "too_large")
    return data


def pack_call(function: bytes, arguments: bytes, retries: int) -> bytes:
    header = _HEADER.pack(_MAGIC, *sys.version_info[:2], retries)
    return _bounded(header + function + arguments, "the call")


def retries_of(call: bytes) -> int:
    """Check that this process can run the call, and return the extra attempts that it may have."""
    if len(call) < _HEADER.size or not call.startswith(_MAGIC):
        raise Error(
            "the input is not a call from this version of harrier.Executor; use one version on clients and workers"
        )
    _, major, minor, retries = _HEADER.unpack_from(call)
    if (major, minor) != sys.version_info[:2]:  # another version's bytecode can crash the interpreter
        here = "{}.{}".format(*sys.version_info)
        raise Error(f"the client has Python {major}.{minor} and the worker {here}; use the same on both")
    return int(retries)


def unpack_call(call: bytes) -> tuple[Callable[..., object], tuple[Any, ...], dict[str, Any]]:
    stream = io.BytesIO(call)
    stream.seek(_HEADER.size)
    function = _load(pickle.Unpickler(stream), "the function on the worker")
    args, kwargs = _load(pickle.Unpickler(stream), "the call's arguments on the worker")
    return function, args, kwargs


def pack_value(value: object) -> bytes:
    return _bounded(_RETURNED + dumps(value, "the result"), "the result")


def pack_exception(error: BaseException) -> bytes:
    """Pickle the exception apart from its traceback, which then arrives even if the exception cannot."""
    summary, text = _describe(error), "".join(traceback.format_exception(error))[-_MAX_TRACEBACK:]

    def pack(exception: BaseException) -> bytes:
        what = f"the call's exception ({summary})"
        head, pickler = _RAISED + pickle.dumps((what, text)), Pickler()
        alone = _bounded(head + pickler.take(exception, what), what)
        try:
            return _bounded(head + pickler.take(_exceptions.links(exception), what), what)
        except Error:  # the traceback tells of the chain
            return alone

    try:
        return pack(error)
    except Error as substitute:
        return pack(detached(substitute))


def unpack_outcome(outcome: bytes, worker: str) -> tuple[object, BaseException | None]:
    """Return the call's value, or else its exception."""
    stream = io.BytesIO(outcome)
    tag = stream.read(1)
    if tag == _RETURNED:
        return _load(pickle.Unpickler(stream), "the result"), None
    if tag != _RAISED:
        raise Error(f"the function on worker {worker} is not served by this version of `python -m harrier.worker`")
    what, text = pickle.load(stream)
    unpickler = pickle.Unpickler(stream)
    try:
        error = _load(unpickler, what)
    except Error as substitute:
        error = detached(substitute)
    else:
        with contextlib.suppress(Error):  # the chain was left out, or will not load
            _exceptions.relink(_load(unpickler, what))
    remote = RemoteTraceback(f"on worker {worker}:\n{text.rstrip()}")
    remote.__cause__ = error.__cause__
    _exceptions.assign(error, "__cause__", remote)
    return None, error
