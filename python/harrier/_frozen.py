"""Recognises a function whose pickle holds nothing that can change. It is pickled and loaded only once."""

import dis
import functools
import sys
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import cloudpickle

from harrier._pickles import ATOMS

_REBINDING = {dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"]}
_REACHING = {"globals", "exec", "eval", "__globals__", "f_globals"}


def parts(function: object) -> list[object] | None:
    """List the objects that its pickle depends on, unless some of those can be changed in place."""
    if _is_imported(function):
        return [function]
    if type(function) is not FunctionType or function.__closure__ or function.__kwdefaults__ or function.__dict__:
        return None
    if (names := _names(function.__code__)) is None:
        return None
    used = [*(function.__defaults__ or ()), *map(function.__globals__.get, names)]
    for each in used:
        if type(each) not in ATOMS and not _is_imported(each):
            return None
    return [function, function.__code__, *used]


def _is_imported(named: object) -> bool:
    """Whether it is pickled as its name."""
    if type(named) is ModuleType:
        module, found = named.__name__, sys.modules.get(named.__name__)
    elif isinstance(named, (FunctionType, BuiltinFunctionType, type)):
        module = named.__module__
        found = getattr(sys.modules.get(module), named.__qualname__, None)
    else:
        return False
    return found is named and module != "__main__" and not cloudpickle.list_registry_pickle_by_value()


@functools.lru_cache(256)
def _names(code: CodeType) -> tuple[str, ...] | None:
    """Those that may be of globals. None says that the code may set one."""
    names = set(code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if (more := _names(inner)) is None:
                return None
            names.update(more)
    return None if names & _REACHING or not _REBINDING.isdisjoint(code.co_code[::2]) else tuple(names)
