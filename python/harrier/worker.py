"""Serves the calls of harrier.Executor: ``worker --executor 'python=python -m harrier.worker'``."""

import binascii
import io
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from harrier import _messages, _pickles
from harrier._channel import Channel
from harrier._errors import Error
from harrier._messages import Parcel, Place, Rest
from harrier._pickles import Bytes

__all__: list[str] = []

_PID = os.getpid()


def _places(parcel: object) -> list[Place]:
    return [*parcel[1], *parcel[2]] if type(parcel) is list else []


def _unwrap(parcel: Parcel, opened: Iterator[Bytes], what: str) -> list[Any]:
    if isinstance(parcel, bytes):
        return [_pickles.checked(what, pickle.loads, parcel)]
    count, segments, buffers = parcel
    stream = _pickles.joined([next(opened) for _ in segments])
    unpickler = pickle.Unpickler(stream, buffers=[next(opened) for _ in buffers])
    return [_pickles.checked(what, unpickler.load) for _ in range(count)]


def _call(channel: Channel, function: Parcel, rest: Rest | Place) -> object:
    whole: Rest = rest if isinstance(rest, tuple) else pickle.loads(channel.open([rest])[0])
    arguments, names, inputs = whole
    if type(function) is bytes and type(arguments) is tuple and not inputs and not names:  # the quickest of calls
        return _pickles.checked("the function on the worker", pickle.loads, function)(*arguments)

    opened = iter(channel.open([*inputs, *_places(function), *_places(arguments)]))
    try:
        _messages.inputs = [_pickles.load(next(opened), "one of the call's inputs on the worker") for _ in inputs]
        run: Callable[..., object] = _unwrap(function, opened, "the function on the worker")[0]
        if not isinstance(arguments, tuple):
            arguments = _unwrap(arguments, opened, "the call's arguments on the worker")
    finally:
        _messages.inputs = []
    del opened
    unnamed = len(arguments) - len(names)
    return run(*arguments[:unnamed], **dict(zip(names, arguments[unnamed:], strict=True)))


def _pack(channel: Channel, result: object) -> bytes:
    if type(result) is _messages.Outputs:
        values = [_pickles.store(value, "the result") for value in result]
    else:
        values = [_pickles.store(result, "the result")]
        if len(values[0]) == 1 and len(values[0][0]) < _pickles.INLINE:
            return _messages.RETURNED + values[0][0]
    return _messages.VALUES + pickle.dumps(channel.keep(values), 5)


def _answer(channel: Channel, request: dict[str, Any]) -> None:
    try:
        retries, function, rest = _messages.unpack_call(binascii.a2b_base64(request.get("input_base64") or ""))
    except Error as refusal:
        channel.say(error=str(refusal), permanent=True)
        return
    try:
        result = _call(channel, function, rest)
        if os.getpid() != _PID:
            sys.exit()
        outcome = _pack(channel, result)
    except BaseException as error:  # sys.exit() in a call is its outcome, as in a process pool
        if os.getpid() != _PID:  # a child that the call forked ends, and must not answer in its place
            raise
        # Only an error makes the cluster try again, and only an output can carry the exception.
        if request["attempt"] <= retries:
            channel.say(error="".join(traceback.format_exception_only(error))[:4096])
            return
        outcome = _messages.pack_exception(error)
    channel.send(b'{"id":%d,"output_base64":"%b"}\n' % (request["id"], binascii.b2a_base64(outcome, newline=False)))


def _serve() -> None:
    try:
        channel = Channel()
    except OSError:
        sys.exit("harrier.worker is started by a worker: worker --executor 'python=python -m harrier.worker'")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # prints reach the worker's log as they are made
    for request in channel:
        _answer(channel, request)


if __name__ == "__main__":
    _serve()
