"""Serves the calls of harrier.Executor: ``worker --executor 'python=python -m harrier.worker'``."""

import binascii
import io
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from typing import Any

from harrier import _messages, _parcels, _pickles
from harrier._channel import Channel
from harrier._errors import Error
from harrier._messages import Parcel, Place, Rest
from harrier._process import Process

__all__: list[str] = []

_PID = os.getpid()


def _call(channel: Channel, process: Process, request: dict[str, Any], function: Parcel, rest: Rest | Place) -> object:
    whole: Rest = rest if isinstance(rest, tuple) else pickle.loads(channel.open([rest])[0])
    arguments, names, inputs, context = whole
    if context != process.context:
        process.prepare(context, request)
    if type(function) is bytes and type(arguments) is tuple and not inputs and not names:  # the quickest of calls
        return _pickles.checked("the function on the worker", pickle.loads, function)(*arguments)

    opened = iter(channel.open([*inputs, *_parcels.places(function), *_parcels.places(arguments)]))
    with _parcels.Given(len(inputs), opened):
        run: Callable[..., object] = _parcels.unwrap(function, opened, "the function on the worker")[0]
        if not isinstance(arguments, tuple):
            arguments = _parcels.unwrap(arguments, opened, "the call's arguments on the worker")
    del opened
    unnamed = len(arguments) - len(names)
    return run(*arguments[:unnamed], **dict(zip(names, arguments[unnamed:], strict=True)))


def _pack(channel: Channel, result: object) -> bytes:
    if type(result) is _messages.Outputs:
        values = [_parcels.store(value) for value in result]
    else:
        values = [_parcels.store(result)]
        if _pickles.size_of(values[0]) < _pickles.INLINE:
            return b"".join([_messages.RETURNED, *values[0]])
    return _messages.VALUES + pickle.dumps(channel.keep(values), 5)


def _answer(channel: Channel, process: Process, request: dict[str, Any]) -> None:
    if "scratch" in request:
        process.scratch = request["scratch"]
    try:
        retries, function, rest = _messages.unpack_call(binascii.a2b_base64(request.get("input_base64") or ""))
    except Error as refusal:
        channel.say(error=str(refusal), permanent=True)
        return
    try:
        result = _call(channel, process, request, function, rest)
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
        process.explain(error)
        outcome = _messages.pack_exception(error)
    channel.send(b'{"id":%d,"output_base64":"%b"}\n' % (request["id"], binascii.b2a_base64(outcome, newline=False)))


def _serve() -> None:
    try:
        channel = Channel()
    except OSError:
        sys.exit("harrier.worker is started by a worker: worker --executor 'python=python -m harrier.worker'")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # prints reach the worker's log as they are made
    process = Process(channel)
    for request in channel.requests(process.pending()):
        _answer(channel, process, request)


if __name__ == "__main__":
    _serve()
