"""Pickles a call in the client. Its large parts go to the spool, and its futures and handles become its inputs."""

import itertools
import operator
import pickle
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from types import FunctionType
from typing import Any

from harrier import _bridge, _frozen, _messages, _pickles, _voice
from harrier._calls import Call
from harrier._messages import Head, Parcel, Place
from harrier._pickles import ATOMS, INLINE, Bytes
from harrier._values import Blob, Handle, Remote, Spool, Unchanged, Value

Input = Value | Call

_APART = 1 << 20  # so much in one buffer is a blob of its own, which calls can share whatever else they are given
_MAX_INLINE_CALL = 1 << 20
_COUNTS = struct.Struct("<II")


class CodePickler(_pickles.Pickler):
    """Tells the executor's set-up of the functions and classes that it meets."""

    for_initializer = False

    def __init__(self, spool: Spool, apart: int) -> None:
        super().__init__(apart)
        self._setup = spool.setup

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if type(value) is FunctionType:
            if reduced is not NotImplemented:  # or else its module tells what it imports
                self._setup.sources.note(value)
        elif not isinstance(value, type):
            return reduced
        sharing = self._setup.sharing
        return sharing.rewrite(value, reduced, self.for_initializer) if sharing else reduced


class CallPickler(CodePickler):
    def __init__(self, spool: Spool, inputs: Sequence[Input] = (), unchanged: Unchanged | None = None) -> None:
        super().__init__(spool, _APART)
        self._spool, self._unchanged = spool, unchanged
        self.inputs = list(inputs)
        self.blobs: list[Blob] = []

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Call or type(value) is Handle:
            self.inputs.append(value._value if isinstance(value, Handle) else value)
            return _messages.given, (len(self.inputs) - 1,)
        if isinstance(value, Future):
            raise TypeError("only the futures of a harrier.Executor are waited for; pass this one's result()")
        return super().reducer_override(value)

    def parcel(self, objects: Sequence[object], what: str) -> list[Any]:
        """Each object has a pickle of its own, so that a large one has the same bytes beside different small ones."""
        segments: list[Place] = []
        for each in objects:
            for apart, run in itertools.groupby(self.take(each, what), lambda piece: len(piece) >= _APART):
                pieces = list(run)
                segments += [self._place([piece]) for piece in pieces] if apart else [self._place(pieces)]
        if not self.blobs:
            segments = [b"".join(segments)]  # type: ignore[arg-type]
        return [len(objects), segments, [self._place([buffer]) for buffer in self.buffers]]

    def _place(self, pieces: list[Bytes]) -> Place:
        if _pickles.size_of(pieces) < INLINE:
            return b"".join(pieces)
        self.blobs.append(self._spool.share(pieces, self._unchanged))
        return self.blobs[-1].place


class Function:
    """What the calls of a function have in common."""

    def __init__(self, function: Callable[..., object], spool: Spool, retries: int) -> None:
        spool.setup.begin(spool)
        # The functions of an executor with an initializer share their globals.
        self._parts = None if spool.setup.sharing else _frozen.parts(function)
        self._surroundings = len(sys.modules), _voice.listening()
        pickler = CallPickler(spool)
        parcel = pickler.parcel([function], "the function")
        self.spool, self.inputs, self.blobs = spool, pickler.inputs, pickler.blobs
        head = Head(parcel if self.blobs else parcel[1][0], bool(self._parts), retries, self._surroundings[1])
        self.head = _messages.pack_head(head)

    @property
    def is_frozen(self) -> bool:
        return self._parts is not None

    def is_still(self, function: object) -> bool:
        """Whether a function would be pickled just as this one was."""
        if not self._parts or self._parts[0] is not function:
            return False
        parts = _frozen.parts(function) or []
        return (
            len(parts) == len(self._parts)
            and all(map(operator.is_, parts, self._parts))
            and (len(sys.modules), _voice.listening()) == self._surroundings
        )


class Work:
    """All that a call needs, until it has ended."""

    __slots__ = ("_arguments", "_context", "_names", "blobs", "function", "inputs")

    def __init__(
        self,
        function: Function,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        pickler: CallPickler | None = None,
        unchanged: Unchanged | None = None,
    ) -> None:
        self.function, self._names = function, tuple(kwargs)
        self._arguments: Parcel | tuple[object, ...] = (*args, *kwargs.values()) if kwargs else args
        self.inputs, self.blobs = function.inputs, function.blobs
        for each in self._arguments:
            if type(each) not in ATOMS or each.__sizeof__() >= INLINE:
                pickler = pickler or CallPickler(function.spool, function.inputs, unchanged)
                self._arguments = pickler.parcel(self._arguments, "the call's arguments")
                self.inputs, self.blobs = pickler.inputs, function.blobs + pickler.blobs
                break
        if self.blobs:
            function.spool.recent.append(self.blobs)
        self._context, blobs = function.spool.setup.context(function.spool)
        if blobs:
            self.blobs = self.blobs + blobs

    def frame(self, number: int, values: Sequence[Value], spool: Spool) -> tuple[bytes, list[Blob | Remote]]:
        """Take the values of its inputs. Return its frame for the bridge, and all that the frame refers to."""
        places = [value if isinstance(value, bytes) else value.place for value in values]
        rest = pickle.dumps((self._arguments, self._names, places, self._context), 5)
        blobs = [*self.blobs, *(value for value in values if isinstance(value, Blob))] if values else self.blobs
        needs = [value for value in values if isinstance(value, Remote)] if values else []
        if len(rest) > _MAX_INLINE_CALL:
            blobs = [*blobs, spool.write([rest])]
            rest = pickle.dumps(blobs[-1].place, 5)
        sources: list[Blob | Remote] = [*blobs, *needs]
        body = [_COUNTS.pack(len(blobs), len(needs)), *[source.entry for source in sources], self.function.head, rest]
        whole = b"".join(body)
        return _bridge.HEADER.pack(_bridge.CALL, number, len(whole)) + whole, sources
