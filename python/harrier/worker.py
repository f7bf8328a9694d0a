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
from harrier._messages import Head, Place, Rest
from harrier._process import Process
from harrier._voice import Voice

__all__: list[str] = []

_PID = os.getpid()


class _Server:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._voice = channel, Voice(channel.notify)
        self._process = Process(channel)
        # Of the last call, since the next is likely to be like it.
        self._packed_head, self._head = b"", Head(b"", False, 0, (False, ()))
        self._frozen: Callable[..., object] | None = None

    def serve(self) -> None:
        for request in self._channel.requests(self._process.pending()):
            if "scratch" in request:
                self._process.scratch = request["scratch"]
            call = binascii.a2b_base64(request.get("input_base64") or "")
            try:
                if not (self._packed_head and call.startswith(self._packed_head)):
                    self._head, end = _messages.unpack_head(call)
                    self._packed_head, self._frozen = call[:end], None
            except Error as refusal:
                self._channel.say(error=str(refusal), permanent=True)
            else:
                self._answer(request, pickle.loads(call[len(self._packed_head) :]))

    def _answer(self, request: dict[str, Any], rest: Rest | Place) -> None:
        try:
            self._voice.attune(self._head.listening)
            result = self._call(request, rest)
            if os.getpid() != _PID:
                sys.exit()
            outcome = _pack(self._channel, result)
        except BaseException as error:  # sys.exit() in a call is its outcome, as in a process pool
            if os.getpid() != _PID:  # a child that the call forked ends, and must not answer in its place
                raise
            # Only an error makes the cluster try again, and only an output can carry the exception.
            if request["attempt"] <= self._head.retries:
                self._channel.say(error="".join(traceback.format_exception_only(error))[:4096])
                return
            self._process.explain(error)
            outcome = _messages.pack_exception(error)
        self._channel.answer(outcome)

    def _call(self, request: dict[str, Any], rest: Rest | Place) -> object:
        whole: Rest = rest if isinstance(rest, tuple) else pickle.loads(self._channel.open([rest])[0])
        arguments, names, inputs, context = whole
        if context != self._process.context:
            self._process.prepare(context, request)
        if self._frozen and type(arguments) is tuple and not names:
            return self._frozen(*arguments)

        function = self._head.function
        opened = iter(self._channel.open([*inputs, *_parcels.places(function), *_parcels.places(arguments)]))
        with _parcels.Given(len(inputs), opened):
            run: Callable[..., object] = _parcels.unwrap(function, opened, "the function on the worker")[0]
            if not isinstance(arguments, tuple):
                arguments = _parcels.unwrap(arguments, opened, "the call's arguments on the worker")
        del opened
        self._frozen = run if self._head.frozen else None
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


def _serve() -> None:
    try:
        channel = Channel()
    except OSError:
        sys.exit("harrier.worker is started by a worker: worker --executor 'python=python -m harrier.worker'")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # prints reach the client as they are made
    _Server(channel).serve()


if __name__ == "__main__":
    _serve()
