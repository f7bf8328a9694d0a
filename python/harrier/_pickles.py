"""The bytes of a call and of its outcome, as both the client and the worker see them.

A call is a header, the pickle of its function, and that of its arguments. An outcome is a tag and a pickle.
"""

import io
import pickle
import struct
import sys
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from harrier._errors import Error, RemoteTraceback

# The cluster's limit on a task and on an output, less room for the task's other fields.
MAX_BYTES = (16 << 20) - 2048
_MAX_TRACEBACK = 64 << 10

# Neither begins valid UTF-8, so they always travel in the _base64 fields.
_MAGIC = b"\xffH1"
_RETURNED, _RAISED = b"\xfe", b"\xfd"
_HEADER = struct.Struct("!3sBBH")  # magic, Python's major and minor version, retries


def dumps(value: object, what: str) -> bytes:
    try:
        data: bytes = cloudpickle.dumps(value)
    except Exception as cause:
        raise Error(f"cannot pickle {what}: {_describe(cause)}", "unpicklable") from cause
    return data


def _load(stream: io.BytesIO, what: str) -> Any:
    try:
        return pickle.load(stream)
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


def pack_call(function: bytes, args: tuple[Any, ...], kwargs: dict[str, Any], retries: int) -> bytes:
    header = _HEADER.pack(_MAGIC, *sys.version_info[:2], retries)
    return _bounded(header + function + dumps((args, kwargs), "the call's arguments"), "the call")


def retries_of(call: bytes) -> int:
    """Check that this process can run the call, and return the extra attempts that it may have."""
    if len(call) < _HEADER.size or not call.startswith(_MAGIC):
        raise Error("the input is not a call from this version of harrier.Executor")
    _, major, minor, retries = _HEADER.unpack_from(call)
    if (major, minor) != sys.version_info[:2]:  # another version's bytecode can crash the interpreter
        here = "{}.{}".format(*sys.version_info)
        raise Error(f"the client has Python {major}.{minor} and the worker {here}; use the same on both")
    return int(retries)


def unpack_call(call: bytes) -> tuple[Callable[..., object], tuple[Any, ...], dict[str, Any]]:
    stream = io.BytesIO(call)
    stream.seek(_HEADER.size)
    function = _load(stream, "the function on the worker")
    args, kwargs = _load(stream, "the call's arguments on the worker")
    return function, args, kwargs


def pack_value(value: object) -> bytes:
    return _bounded(_RETURNED + dumps(value, "the result"), "the result")


def pack_exception(error: BaseException) -> bytes:
    """Pickle the exception apart from its traceback, which then arrives even if the exception cannot."""
    summary, text = _describe(error), "".join(traceback.format_exception(error))[-_MAX_TRACEBACK:]

    def pack(exception: BaseException) -> bytes:
        what = f"the call's exception ({summary})"
        return _bounded(_RAISED + pickle.dumps((what, text)) + dumps(exception, what), what)

    try:
        return pack(error)
    except Error as substitute:
        return pack(substitute)


def unpack_outcome(outcome: bytes, worker: str) -> tuple[object, BaseException | None]:
    """Return the call's value, or else its exception."""
    stream = io.BytesIO(outcome)
    tag = stream.read(1)
    if tag == _RETURNED:
        return _load(stream, "the result"), None
    if tag != _RAISED:
        raise Error(f"the function on worker {worker} is not served by this version of `python -m harrier.worker`")
    what, text = pickle.load(stream)
    try:
        error = _load(stream, what)
    except Error as substitute:
        error = substitute
    # Going round __setattr__ lets a frozen dataclass take a cause too.
    BaseException.__setattr__(error, "__cause__", RemoteTraceback(f"on worker {worker}:\n{text.rstrip()}"))
    return None, error
