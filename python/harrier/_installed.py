"""Tells installed code from the caller's own, and finds the versions of what is installed.

It reads the folders itself: importlib.metadata takes longer to import than a process takes to start.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

_STANDARD = os.path.realpath(os.path.dirname(os.__file__)) + os.sep
_SITES = {"site-packages", "dist-packages"}


def attribute(module: object, name: str) -> Any:
    """Read it without waking a lazy module."""
    try:
        return object.__getattribute__(module, "__dict__").get(name)
    except AttributeError:
        return None


def search(name: str, path: Sequence[str] | None, without: object = None) -> ModuleSpec | None:
    """Find what an import would, but run no package above it."""
    for finder in sys.meta_path:
        with contextlib.suppress(Exception):  # a finder may count on the package having been imported
            if finder is not without and (spec := finder.find_spec(name, path)):
                return spec
    return None


@functools.cache
def in_library(folder: str) -> bool:
    """Report whether it belongs to Python or to an environment. What an editable install points to does not."""
    real = os.path.realpath(folder) + os.sep
    return real.startswith(_STANDARD) or not _SITES.isdisjoint((folder + os.sep + real).split(os.sep))


def is_installed(name: str, file: str) -> bool:
    """A distribution may be in any folder, as after ``pip install --target``."""
    if in_library(root := os.path.dirname(file)):
        return True
    for _ in range(name.count(".") + os.path.basename(file).startswith("__init__.")):
        root = os.path.dirname(root)
    return _owner(root, os.path.relpath(file, root)) is not None


@functools.cache
def _distributions(root: str) -> dict[str, tuple[str, str]]:
    """Map each name to the version, and to the folder that tells of it."""
    found = {}
    with contextlib.suppress(OSError):
        for entry in os.listdir(root):
            if entry.endswith(".dist-info"):
                name, _, number = entry.removesuffix(".dist-info").rpartition("-")
                found[name.lower()] = number, os.path.join(root, entry)
    return found


def _owner(root: str, prefix: str) -> str | None:
    """Return the version of the distribution that has installed a path that begins so."""
    line = b"\n" + os.fsencode(prefix)
    for number, folder in _distributions(root).values():
        with contextlib.suppress(OSError), open(os.path.join(folder, "RECORD"), "rb") as record:
            if line in b"\n" + record.read():
                return number
    return None


def version(package: str) -> str | None:
    """Return that of a top-level package or module: "" if it states none, and None if there is no such package."""
    module = sys.modules.get(package)
    if not (spec := attribute(module, "__spec__") or search(package, None)):
        return None
    if package in sys.stdlib_module_names or not (spec.has_location and spec.origin):
        return ""
    stated = attribute(module, "__version__")
    return str(stated) if isinstance(stated, str) else _recorded(package, spec.origin)


@functools.cache
def _recorded(package: str, file: str) -> str:
    root, entry = os.path.split(file)
    if entry.startswith("__init__."):
        root, entry = os.path.dirname(root), package + "/"
    named = _distributions(root).get(package.lower())
    return named[0] if named else _owner(root, entry) or ""


def versions(modules: Iterable[str]) -> dict[str, str]:
    """Return those of the imported packages that the modules are in."""
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"__main__"}
    return {name: number for name in packages if name in sys.modules and (number := version(name))}
