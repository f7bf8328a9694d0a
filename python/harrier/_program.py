"""Finds the harrier program, which is written in Go."""

import os

from harrier._errors import Error

_PACKAGED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "harrier")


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
    remedy = "install a wheel, or run `pip install ./python` in a checkout"
    raise Error(f"the harrier program is neither at {_PACKAGED} nor on PATH; {remedy}", "not_found")


def _is_launcher(path: str) -> bool:
    """Whether it is the command that pip makes, which would come back here and run itself for ever."""
    try:
        with open(path, "rb") as file:
            head = file.read(4096)
    except OSError:
        return False
    return head.startswith(b"#!") and b"harrier.__main__" in head
