"""Finds the harrier program, which is written in Go, and tells it of this interpreter."""

import os
import shlex
import sys

from harrier._errors import Error

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_PACKAGED = os.path.join(_PACKAGE, "bin", "harrier")


def find() -> str:
    """Return the path of the program that the package carries or, since a checkout carries none, of the one on PATH."""
    if os.path.isfile(_PACKAGED):
        if not os.access(_PACKAGED, os.X_OK):
            raise Error(
                f"{_PACKAGED} may not be run; `chmod +x` it, or install on a disk that allows programs", "invalid"
            )
        return _PACKAGED
    for folder in os.get_exec_path():
        path = os.path.join(folder, "harrier")
        if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK) and not _is_launcher(path):
            return path
    remedy = "install a wheel, or in a checkout run `pip install ./python` or `go install ./cmd/harrier`"
    raise Error(f"the harrier program is neither at {_PACKAGED} nor on PATH; {remedy}", "not_found")


def offer_python(*module_path: str) -> str:
    """Return the flag with which a worker serves calls from this interpreter. A module path replaces its sys.path."""
    return "--default-executor=python=" + shlex.join([sys.executable, os.path.join(_PACKAGE, "_boot.py"), *module_path])


def _is_launcher(path: str) -> bool:
    """Whether it is the command that pip makes, which would come back here and run itself for ever."""
    try:
        with open(path, "rb") as file:
            head = file.read(4096)
    except OSError:
        return False
    return head.startswith(b"#!") and b"harrier.__main__" in head
