"""Unpickles what a client has sent, and pickles what goes back, in a worker's process."""

import pickle
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from harrier import _messages, _mismatch, _pickles
from harrier._messages import Parcel, Place
from harrier._pickles import Bytes


def places(parcel: object) -> list[Place]:
    return [*parcel[1], *parcel[2]] if type(parcel) is list else []


def unwrap(parcel: Parcel, opened: Iterator[Bytes], what: str) -> list[Any]:
    if isinstance(parcel, bytes):
        return [_pickles.checked(what, pickle.loads, parcel)]
    count, segments, buffers = parcel
    stream = _pickles.joined([next(opened) for _ in segments])
    unpickler = pickle.Unpickler(stream, buffers=[next(opened) for _ in buffers])
    return [_pickles.checked(what, unpickler.load) for _ in range(count)]


class Given:
    """Within it, pickles find so many values in place of their futures and handles."""

    def __init__(self, count: int, opened: Iterator[Bytes]) -> None:
        _messages.inputs = [_pickles.load(next(opened), "one of the call's inputs on the worker") for _ in range(count)]

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _messages.inputs = []


class _ResultPickler(_pickles.Pickler):
    def __init__(self) -> None:
        super().__init__(_pickles.STORED_APART, going_back=True)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (type, FunctionType)) and type(module := value.__module__) is str:
            self.modules.add(module)
        return super().reducer_override(value)


def store(result: object) -> list[Bytes]:
    if type(result) in _pickles.ATOMS:
        return [pickle.dumps(result, 5)]
    pickler = _ResultPickler()
    pieces = pickler.store(result, "the result")
    if pickler.modules and (versions := _mismatch.trailer(frozenset(pickler.modules))):
        pieces.append(versions)
    return pieces
