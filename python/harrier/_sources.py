"""Gathers the caller's own modules: those that it has imported, and those that its code would import.

A module is read once, and again when it is imported anew or reloaded. So an edit reaches the workers when it reaches
the caller.
"""

import contextlib
import dis
import functools
import importlib.util
import os
import pkgutil
import sys
import warnings
import weakref
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from types import CodeType, FunctionType

from harrier import _installed
from harrier._importer import MAX_DATA, Module

_MAX_ENTRIES = 10_000  # that are looked at for one package's data
_NEVER = {"harrier", "cloudpickle", "__main__", "__mp_main__", "sitecustomize", "usercustomize"}
_NOT_DATA = (".py", ".pyc", ".env", "__pycache__")
_BUILT = (".cpython-", ".abi3.")  # extension modules, unlike the libraries that they or ctypes load
_IMPORTERS = {"import_module", "__import__"}
_LISTERS = {"iter_modules", "walk_packages"}
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]
_COMPUTED = ""  # stands for an import whose name is not in the code


class Sources:
    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}
        self.wanted: list[str] = []  # by functions, and not yet looked for
        self._imported: dict[str, object] = {}  # the spec that each module had when it was looked at
        self._folders: dict[str, list[str]] = {}  # of the packages
        self._noted: weakref.WeakSet[CodeType] = weakref.WeakSet()

    def note(self, function: FunctionType) -> None:
        """Take account of what a function imports when it runs."""
        if (code := function.__code__) not in self._noted:
            if not _installed.in_library(os.path.dirname(code.co_filename)):
                self.wanted += _absolute(_imports(code), function.__globals__.get("__package__"))
            self._noted.add(code)

    def update(self) -> bool:
        """Report whether ``modules`` has changed."""
        before = self.modules.copy()
        for name, module in sorted(sys.modules.copy().items()):
            spec = _installed.attribute(module, "__spec__")
            if isinstance(spec, ModuleSpec) and self._imported.get(name) is not spec:
                self._imported[name] = spec
                if spec.name == name:
                    self._add(spec)
        sought: set[str] = set()
        while self.wanted:
            self._seek(self.wanted.pop(), sought)
        return self.modules != before

    def forget(self) -> None:
        """Have the next update read the imported modules again."""
        self._imported = {name: spec for name, spec in self._imported.items() if name not in self.modules}

    def _seek(self, name: str, sought: set[str]) -> None:
        if name in sought or name in self.modules:
            return
        sought.add(name)
        parent, _, last = name.rpartition(".")
        if parent:
            self._seek(parent, sought)
        if name in sys.modules or (parent and parent not in self._folders):
            return
        if last == "*":
            self.wanted += [f"{parent}.{each}" for each in _strings(self.modules.get(parent))]
        elif spec := _installed.search(name, self._folders.get(parent)):
            self._add(spec)
        elif parent:  # Python cannot describe a namespace package within one that is not imported
            self._add_namespace(name, [os.path.join(folder, last) for folder in self._folders[parent]])

    def _add(self, spec: ModuleSpec) -> None:
        name, file = spec.name, spec.origin
        if name.partition(".")[0] in _NEVER:
            return
        if not spec.has_location or not file:
            with contextlib.suppress(KeyError, AttributeError):  # the package above it is gone
                self._add_namespace(name, list(spec.submodule_search_locations or ()))
            return
        if not file.endswith((".py", *EXTENSION_SUFFIXES)) or _installed.is_installed(name, file):
            return
        try:
            if os.path.getsize(file) > MAX_DATA:
                return
            content, home = _read(file), os.stat(os.path.dirname(file) or ".").st_ino
        except OSError:  # it is in an archive, or gone, so the worker must have its own
            return
        is_package = spec.submodule_search_locations is not None
        path, data, omitted = name.replace(".", "/"), dict[str, bytes](), list[str]()
        suffix = next(each for each in (".py", *EXTENSION_SUFFIXES) if file.endswith(each))
        if is_package:
            self._folders[name] = list(spec.submodule_search_locations or ())
            path, (data, omitted) = f"{path}/__init__", _data(os.path.dirname(file), self._room(name))
        self.modules[name] = Module(path + suffix, content, data, home, tuple(omitted))
        self._add_parents(name)
        if suffix == ".py":
            self._follow(content, name if is_package else name.rpartition(".")[0])

    def _add_namespace(self, name: str, folders: list[str]) -> None:
        if own := [folder for folder in folders if os.path.isdir(folder) and not _installed.in_library(folder)]:
            self._folders[name] = own
            self.modules[name] = Module("", b"", {}, 0)

    def _add_parents(self, name: str) -> None:
        """pytest, for one, imports modules under packages that it makes up."""
        while (name := name.rpartition(".")[0]) and name not in self.modules:
            if not _installed.attribute(sys.modules.get(name), "__file__"):
                self.modules[name] = Module("", b"", {}, 0)

    def _follow(self, source: bytes, package: str) -> None:
        imports = _imports_of_source(source)
        self.wanted += _absolute(imports, package)
        if _COMPUTED in imports:  # it may be any of the package's, as with plug-ins
            for folder in filter(_is_only_a_package, self._folders.get(package, ())):
                self.wanted += _modules_in(folder, package)

    def _room(self, package: str) -> int:
        top = package.partition(".")[0]
        others = (each for name, each in self.modules.items() if name != package and name.partition(".")[0] == top)
        return MAX_DATA - sum(len(content) for each in others for content in each.data.values())


def _read(file: str) -> bytes:
    with open(file, "rb") as stream:
        return stream.read()


def _is_only_a_package(folder: str) -> bool:
    """A project's folder may have an __init__.py too, but what lies about in it is no part of a package."""
    projects = {os.path.realpath(entry) for entry in sys.path if isinstance(entry, str)}
    return os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.realpath(folder) not in projects


def _modules_in(folder: str, package: str) -> Iterator[str]:
    for _, name, is_package in pkgutil.iter_modules([folder]):
        yield f"{package}.{name}"
        if is_package:
            yield from _modules_in(os.path.join(folder, name), f"{package}.{name}")


def _data(package: str, room: int) -> tuple[dict[str, bytes], list[str]]:
    """Read a package's other files, the smallest first, as far as there is room. List the rest."""
    sizes, folders, left = [], [package] if _is_only_a_package(package) else [], _MAX_ENTRIES
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for _, entry in zip(range(left), entries, strict=False):
                left -= 1
                if entry.name.startswith(".") or entry.name.endswith(_NOT_DATA):
                    continue
                if entry.is_file() and not any(tag in entry.name for tag in _BUILT):
                    sizes.append((entry.stat().st_size, entry.path))
                elif entry.is_dir(follow_symlinks=False) and not _stands_apart(entry.path):
                    folders.append(entry.path)
    data, omitted = {}, [] if left else [f"its files beyond the first {_MAX_ENTRIES:,}"]
    for size, file in sorted(sizes):
        if (room := room - size) >= 0:
            with contextlib.suppress(OSError):
                data[os.path.relpath(file, package)] = _read(file)
                continue
        omitted.append(os.path.relpath(file, package))
    return data, omitted


def _stands_apart(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("__init__.py", "pyvenv.cfg", "conda-meta"))


def _compile(source: bytes) -> CodeType | None:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):  # the import will tell
        warnings.simplefilter("ignore")
        return compile(source, "", "exec", dont_inherit=True)
    return None


def _strings(package: Module | None) -> list[str]:
    """Return what may be in a package's ``__all__``."""
    code = _compile(package.content) if package and b"__all__" in package.content else None
    constants = [each if isinstance(each, tuple) else (each,) for each in (code.co_consts if code else ())]
    return [each for group in constants for each in group if isinstance(each, str) and each.isidentifier()]


@functools.lru_cache(4096)
def _imports_of_source(source: bytes) -> frozenset[str]:
    code = _compile(source)
    return frozenset(_imports(code) if code else ())


def _imports(code: CodeType) -> Iterator[str]:
    """Yield the names of what may be modules. Relative ones begin with dots."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imports(constant)
    if not _LISTERS.isdisjoint(code.co_names):
        yield _COMPUTED
    if _IMPORT_NAME not in code.co_code[::2] and _IMPORTERS.isdisjoint(code.co_names):
        return
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "PUSH_NULL")]
    for at, step in enumerate(steps):
        if step.opcode == _IMPORT_NAME:
            yield (name := "." * steps[at - 2].argval + step.argval)
            yield from (f"{name}{'.' if step.argval else ''}{each}" for each in steps[at - 1].argval or ())
        elif step.opcode in dis.hasname and step.opname.startswith("LOAD") and step.argval in _IMPORTERS:
            name = steps[at + 1].argval if steps[at + 1].opname == "LOAD_CONST" else None
            yield name if isinstance(name, str) and not name.endswith(".") else _COMPUTED


def _absolute(names: Iterator[str] | frozenset[str], package: str | None) -> Iterator[str]:
    for name in filter(None, names):
        with contextlib.suppress(ImportError):
            yield importlib.util.resolve_name(name, package)
