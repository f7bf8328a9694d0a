"""Pickles some things otherwise than cloudpickle, whose way would give a surprising result with no error."""

import functools
import importlib
import os
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

_CACHED = type(functools.cache(int))
_METHODS = types.MethodType, types.BuiltinMethodType
_GENERATORS = {"random": "_inst", "numpy.random.mtrand": "_rand"}  # behind the functions of those modules

_whole: "weakref.WeakSet[type]" = weakref.WeakSet()  # the classes that this process has pickled
_cache_names: "weakref.WeakKeyDictionary[Any, bytes]" = weakref.WeakKeyDictionary()
_caches: dict[bytes, object] = {}  # in a worker's process


def reduce(value: Any) -> Any:
    """Do as ``Pickler.reducer_override`` does."""
    kind = type(value)
    if kind in _METHODS:
        return _reduce_method(value)
    if kind is _CACHED and value.__module__ == "__main__":
        name = _cache_names.setdefault(value, os.urandom(16))
        return _cached, (name, value.__wrapped__, value.cache_parameters())
    return NotImplemented


def _reduce_method(method: Any) -> Any:
    """After ``from random import random``, each call would get a copy of one generator, and the same numbers."""
    for module, generator in _GENERATORS.items():
        if method.__self__ is getattr(sys.modules.get(module), generator, _GENERATORS):
            return _method_of, (module, generator, method.__name__)
    return NotImplemented


def _method_of(module: str, generator: str, name: str) -> object:
    return getattr(getattr(importlib.import_module(module), generator), name)


def _cached(name: bytes, function: Callable[..., object], settings: dict[str, Any]) -> object:
    """A script's function under ``functools.cache`` has one cache in each process, as it has in a process pool."""
    if name not in _caches:
        _caches[name] = functools.lru_cache(**settings)(function)
    return _caches[name]


def reduce_class(kind: type, reduced: Any, going_back: bool) -> Any:
    """Take what cloudpickle makes of a class. Going back, it would replace the original's methods and attributes."""
    if not isinstance(reduced, tuple) or len(reduced) < 6:  # it goes by name
        return reduced
    _whole.add(kind)
    make, arguments, state, _, _, setter = reduced
    return (make, arguments, (setter, state), None, None, _fill_class) if going_back else reduced


def _fill_class(kind: type, packed: tuple[Callable[[type, object], object], object]) -> None:
    if kind not in _whole:
        packed[0](kind, packed[1])
