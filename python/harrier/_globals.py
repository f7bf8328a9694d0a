"""Lets the calls of a process see the globals that its initializer has set.

cloudpickle gives a function that it pickles by value globals of its own, with the client's values. With an initializer,
the functions of one module share theirs. A call still brings the client's values, but not for a name that the
initializer uses or that the process has assigned, nor for the attributes of a class that the initializer uses.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

Setter = Callable[[Any, Any], object]


class Sharing:
    """The client's side. It rewrites what cloudpickle makes of functions and classes."""

    def __init__(self) -> None:
        main = vars(sys.modules["__main__"])
        self._shared = {id(main): main}  # held, so that the ids stay theirs
        self._initializers: set[tuple[int, str]] = set()

    def rewrite(self, value: object, reduced: Any, for_initializer: bool) -> Any:
        if not isinstance(reduced, tuple) or len(reduced) < 6:  # it goes by name
            return reduced
        make, arguments, state, _, _, setter = reduced
        if not isinstance(value, FunctionType):
            return make, arguments, (setter, state), None, None, _set_class
        key, slots = id(value.__globals__), state[1]
        if for_initializer:
            self._shared[key] = value.__globals__
            self._initializers.update((key, name) for name in slots["__globals__"])
        elif key in self._shared:  # the client may have run the initializer too, and have a model of its own there
            brought = slots["__globals__"].items()
            slots["__globals__"] = {name: each for name, each in brought if (key, name) not in self._initializers}
        else:
            return reduced
        return _make_function, (key, make, arguments), (key, setter, state), None, None, _set_function


# The rest is the worker's side.

_namespaces: dict[int, dict[str, object]] = {}
_brought: dict[tuple[int, str], object] = {}  # what calls have put there
_initializers_classes: set[type] = set()
_loaded_classes: list[set[type]] = []  # has one set while the initializer is loaded


@contextlib.contextmanager
def loading_initializer() -> Iterator[None]:
    _loaded_classes.append(set())
    try:
        yield
    finally:
        _initializers_classes.update(_loaded_classes.pop())
        _brought.clear()  # so they all count as the process's own


def _make_function(key: int, make: Callable[..., object], arguments: tuple[Any, ...]) -> object:
    code, base, *rest = arguments
    return make(code, _namespaces.setdefault(key, base), *rest)


def _set_function(function: FunctionType, packed: tuple[int, Setter, Any]) -> None:
    key, setter, state = packed
    namespace, slots = function.__globals__, state[1]
    for name, value in slots["__globals__"].items():
        if name not in namespace or namespace[name] is _brought.get((key, name), _brought):
            namespace[name] = _brought[key, name] = value
    slots["__globals__"] = {}
    setter(function, state)


def _set_class(kind: type, packed: tuple[Setter, Any]) -> None:
    setter, state = packed
    if kind not in _initializers_classes:
        setter(kind, state)
    for loaded in _loaded_classes:
        loaded.add(kind)
