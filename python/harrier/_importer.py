"""Has a worker's process import the caller's modules, in place of any others of their names."""

import contextlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from typing import NamedTuple

from harrier import _installed

MAX_DATA = 32 << 20  # of one top-level package


class Module(NamedTuple):
    path: str  # as from a folder on sys.path; a namespace package has none
    content: bytes
    data: dict[str, bytes]  # a package's other files, by their paths within it
    home: int  # the inode of its folder, by which a worker knows a shared disk
    omitted: tuple[str, ...] = ()  # the paths of its files that did not fit

    @property
    def runs_here(self) -> bool:
        """An extension module may have been built for another platform."""
        return self.path[self.path.find(".") :] in (".py", *EXTENSION_SUFFIXES)


class Importer:
    """A package is taken from the worker's own path if that has all the same files, or else from a copy."""

    def __init__(self, make_folder: Callable[[], str]) -> None:
        self._make_folder = make_folder
        self.folder = ""  # of the copies
        self._modules: dict[str, Module] = {}
        self._own_files: dict[str, str | None] = {}  # the worker's file for each outermost package, if it will do
        self._copied: dict[str, Module] = {}
        self._preloaded = set(sys.modules)  # a new process would have these too

    def adopt(self, modules: dict[str, Module]) -> bool:
        """Take all but those of which the process has imported another version. It is False if there are such."""
        imported = (modules.keys() & sys.modules.keys()) - self._preloaded
        changed = {name for name in imported if self._differs(name, modules[name])}
        self._modules.update((name, module) for name, module in modules.items() if name not in changed)
        self._own_files = {name: file for name, file in self._own_files.items() if name in sys.modules}
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        return not changed

    def _differs(self, name: str, module: Module) -> bool:
        if name in self._modules:
            return self._modules[name] != module
        file = _installed.attribute(sys.modules[name], "__file__")
        return module.runs_here and not (file and _holds(file, module.content))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        if not module.path:
            spec = _installed.search(name, path, without=self)
            return spec if spec and not spec.origin else ModuleSpec(name, None, is_package=True)
        if not module.runs_here:
            return None
        outermost = self._outermost(name)
        if outermost not in self._own_files:
            self._own_files[outermost] = self._own_file(outermost, path)
        file = self._beside(self._own_files[outermost], outermost, module)
        if not file or not _holds(file, module.content):  # it may have been edited since
            file = os.path.join(self._copy(outermost), module.path)
        return importlib.util.spec_from_file_location(name, file)

    def _outermost(self, name: str) -> str:
        parts = name.split(".")
        names = (".".join(parts[: count + 1]) for count in range(len(parts)))
        return next(each for each in names if each in self._modules and self._modules[each].path)

    def _within(self, package: str) -> dict[str, Module]:
        prefix = package + "."
        return {name: each for name, each in self._modules.items() if f"{name}.".startswith(prefix) and each.runs_here}

    def _beside(self, own_file: str | None, outermost: str, module: Module) -> str | None:
        """Return where a module of a package is, given where the package is."""
        if not own_file:
            return None
        within = os.path.relpath(module.path, os.path.dirname(self._modules[outermost].path) or ".")
        return os.path.join(os.path.dirname(own_file), within)

    def _own_file(self, outermost: str, path: Sequence[str] | None) -> str | None:
        spec = _installed.attribute(sys.modules.get(outermost), "__spec__")
        spec = spec or _installed.search(outermost, path, without=self)
        if not spec or not spec.has_location:
            return None
        for module in self._within(outermost).values():
            file = self._beside(spec.origin, outermost, module)
            if not file or not _holds(file, module.content):
                return None
            folder = os.path.dirname(file)
            shared = os.stat(folder).st_ino == module.home  # so its data is the caller's, and may be newer
            if not shared and not all(_holds(os.path.join(folder, name), each) for name, each in module.data.items()):
                return None
        return spec.origin

    def _copy(self, outermost: str) -> str:
        if not self.folder:
            self.folder = self._make_folder()
            sys.path.insert(0, self.folder)  # for the processes that multiprocessing starts
        for name, module in self._within(outermost).items():
            if self._copied.get(name) is not module:
                folder, file = os.path.split(os.path.join(self.folder, module.path))
                for each, content in {file: module.content, **module.data}.items():
                    _write(os.path.join(folder, each), content)
                if module.omitted:
                    _mark_omitted(name, folder, module.omitted)
                self._copied[name] = module
        return self.folder


def _mark_omitted(package: str, folder: str, paths: tuple[str, ...]) -> None:
    """Code that lists the folder must not take the rest for all. So each gets a link that cannot be opened."""
    for path in paths:
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(link := os.path.join(folder, path)), exist_ok=True)
            os.symlink("not-sent-with-its-package", link)
    names = ", ".join(paths[:5]) + (f" and {len(paths) - 5:,} more" if len(paths) > 5 else "")
    limit = f"since only {MAX_DATA >> 20} MiB of a package's files travel with it"
    remedy = "list those that calls read in Executor(send=)"
    warnings.warn(f"a worker's copy of {package} lacks {names}, {limit}; {remedy}", RuntimeWarning, stacklevel=1)


def _holds(file: str, content: bytes) -> bool:
    try:
        with open(file, "rb") as stream:
            return stream.read(len(content) + 1) == content
    except OSError:
        return False


def _write(file: str, content: bytes) -> None:
    if not _holds(file, content):  # an extension module that is in use must not be written to
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with open(file, "wb") as stream:
            stream.write(content)
