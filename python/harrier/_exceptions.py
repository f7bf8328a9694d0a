"""Pickles an exception as it is.

Pickle would call the exception's class with its ``args``. Those are what ``__init__`` made of its arguments, so a
class that formats its text would do that twice, and one with other arguments would fail.
"""

import contextlib
import copyreg
import types
from typing import Any

# The interpreter keeps these, or they may hold much: AttributeError.obj is whatever lacked the attribute.
_LEFT_OUT = {(BaseException, "__suppress_context__"), (AttributeError, "obj")}

Link = tuple[BaseException, BaseException | None, BaseException | None, bool]


def reduce(error: BaseException) -> Any:
    """Do as ``Pickler.reducer_override`` does. A class that says how it is pickled has its way."""
    kind = type(error)
    if _pickles_itself(kind):
        return NotImplemented
    fields = _fields(error)
    arguments = (fields["message"], fields["exceptions"]) if _is_group(error) else error.__reduce__()[1]
    return _create, (kind, arguments), (error.args, {**fields, **vars(error)}), None, None, _restore


def _pickles_itself(kind: type[BaseException]) -> bool:
    registered = copyreg.dispatch_table.get(kind)
    if registered and not registered.__module__.startswith("tblib"):  # which Dask installs for every class
        return True
    methods = {"__reduce__", "__reduce_ex__", "__setstate__"}
    return any(base.__module__ != "builtins" and methods & vars(base).keys() for base in kind.__mro__)


def _is_group(error: BaseException) -> bool:
    return any((base.__module__, base.__name__) == ("builtins", "BaseExceptionGroup") for base in type(error).__mro__)


def _members(kind: type) -> dict[str, Any]:
    """Find the attributes that are not in ``__dict__``: slots, and fields such as ``errno``."""
    return {
        name: member
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and name != "__weakref__" and (base, name) not in _LEFT_OUT
    }


def _fields(error: BaseException) -> dict[str, object]:
    fields = {}
    for name, member in _members(type(error)).items():
        with contextlib.suppress(AttributeError):  # a slot that is not set
            value = member.__get__(error)
            # A built-in field reads as None until it is set, and setting it changes an OSError's text.
            if value is not None or member.__objclass__.__module__ != "builtins":
                fields[name] = value
    return fields


def _create(kind: Any, arguments: tuple[object, ...]) -> BaseException:
    base = kind
    while base.__module__ != "builtins":
        base = base.__base__
    try:
        error: BaseException = base.__new__(kind, *arguments)
    except TypeError:  # an extension's class, which only its own code can make
        error = kind(*arguments)
    else:
        with contextlib.suppress(TypeError):  # its args were changed afterwards
            base.__init__(error, *arguments)
    return error


def _restore(error: BaseException, state: tuple[tuple[object, ...], dict[str, object]]) -> None:
    args, attributes = state
    assign(error, "args", args)
    members = _members(type(error))  # a class that travelled with a call has lost its slots
    for name, value in attributes.items():
        if name in members:
            with contextlib.suppress(AttributeError):  # it is read-only, so _create has set it
                members[name].__set__(error, value)
        else:
            vars(error)[name] = value


def assign(error: BaseException, name: str, value: object) -> None:
    """Set an attribute that every exception has, even on a frozen dataclass."""
    vars(BaseException)[name].__set__(error, value)


def links(error: BaseException) -> list[Link]:
    """List the cause and context, which pickle leaves out, of every exception in a chain or a group."""
    found: dict[int, Link] = {}
    waiting: list[BaseException | None] = [error]
    while waiting:
        if (each := waiting.pop()) is not None and id(each) not in found:
            found[id(each)] = (each, each.__cause__, each.__context__, each.__suppress_context__)
            waiting += [each.__cause__, each.__context__, *(getattr(each, "exceptions", ()) if _is_group(each) else ())]
    return list(found.values())


def relink(found: list[Link]) -> None:
    for error, cause, context, suppress in found:
        assign(error, "__cause__", cause)
        assign(error, "__context__", context)
        assign(error, "__suppress_context__", suppress)
