"""Says how the packages of two processes differ, once something has failed for that.

A result that names packages has their versions after its pickle, where only a failure to load it looks.
"""

import functools
import struct
from collections.abc import Callable
from typing import Any

from harrier import _installed
from harrier._errors import Error

_END = struct.Struct("<I4s")  # the length of the versions, and the mark
_MARK = b"\xffver"
_MAX_NAMED = 12


@functools.lru_cache(256)
def trailer(modules: frozenset[str]) -> bytes:
    text = "\n".join(f"{name} {number}" for name, number in sorted(_installed.versions(modules).items())).encode()
    return text and text + _END.pack(len(text), _MARK)


def _read_trailer(stored: bytes | memoryview) -> dict[str, str]:
    if stored[-len(_MARK) :] != _MARK:
        return {}
    size, _ = _END.unpack(stored[-_END.size :])
    lines = bytes(stored[-_END.size - size : -_END.size]).decode(errors="replace").splitlines()
    return {name: number for name, _, number in (line.partition(" ") for line in lines)}


def explaining(load: Callable[[bytes | memoryview, str], Any]) -> Callable[[bytes | memoryview, str], Any]:
    """Wrap the function that loads a stored value."""

    def explained(stored: bytes | memoryview, what: str) -> Any:
        try:
            return load(stored, what)
        except Error as error:
            _extend(error, _differences(_read_trailer(stored), "the worker that made it", "this process", str(error)))
            raise

    return explained


def missing_module(error: BaseException) -> str | None:
    cause = error.__cause__ if isinstance(error, Error) else error
    return cause.name if isinstance(cause, ModuleNotFoundError) else None


def explain(error: BaseException, worker: str, missing: str | None, theirs: dict[str, str], trace: str) -> None:
    """Add to the text of an exception from a worker."""
    unpickling = isinstance(error, Error) and str(error).startswith("cannot unpickle")
    if not unpickling and type(error) is not ModuleNotFoundError:
        return
    if missing and missing.isidentifier() and (ours := _installed.version(missing)) is not None:
        have = f"{missing} {ours}" if ours else "it"
        _extend(error, [f"worker {worker} lacks {missing}, and the client has {have}; install it there"])
        return
    if not unpickling:
        theirs = {name: number for name, number in theirs.items() if name == (missing or "").partition(".")[0]}
    _extend(error, _differences(theirs, f"worker {worker}", "the client", f"{error}{trace}"))


def _differences(theirs: dict[str, str], there: str, here: str, trace: str) -> list[str]:
    """The packages that the trace mentions come first."""
    found = []
    for name in sorted(theirs, key=lambda name: (name not in trace, name)):
        ours = _installed.version(name)
        if (ours and ours != theirs[name]) or (ours is None and name in trace):
            found.append(f"{there} has {name} {theirs[name]}, and {here} has {ours or 'none'}")
    return found[:_MAX_NAMED]


def _extend(error: BaseException, remarks: list[str]) -> None:
    if not remarks:
        return
    text = "; ".join([str(error), *remarks])
    if isinstance(error, ImportError):
        error.msg = text
    else:
        error.args = (text,)
