"""Makes a worker's process ready for a call's context. _setup.py is the other side."""

import contextlib
import json
import os
import pickle
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any, NoReturn

from harrier import _globals, _messages, _parcels, _resident, _sent
from harrier._channel import Channel
from harrier._errors import Error
from harrier._importer import MAX_DATA, Importer
from harrier._messages import Parcel, Place

_PENDING = "_PENDING_CALL_FD"  # a descriptor, from before a restart


class Process:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pending = os.environ.pop(_PENDING, None)
        self._environment, self._home = dict(os.environb), None
        with contextlib.suppress(OSError):
            self._home = os.getcwd()
        self.scratch = ""  # a folder that the worker removes after this process
        self.context = b""  # for which it is ready
        self._importer = Importer(lambda: self._folder("modules"))
        self._has_files = self._initialized = False
        self._failure: tuple[BaseException, TracebackType | None] | None = None

    def prepare(self, context: bytes, request: dict[str, Any]) -> None:
        if self._failure:
            if request["attempt"] > 1:  # a retry is worth another try of the initializer
                self._restart(request)
            raise self._failure[0].with_traceback(self._failure[1])
        start, modules = _messages.unpack_context(context)
        if modules and not self._importer.adopt(self._load(modules)) and not _resident.objects:
            self._restart(request)  # but an actor keeps its state, and so the modules that it has
        if start and not self._initialized:
            listing, files, initializer, inputs = self._load(start)
            if files and not self._has_files:
                self._receive(listing, files)
            if initializer:
                self._initialize(initializer, inputs)
            self._initialized = True
        self.context = context

    def _load(self, place: Place) -> Any:
        return pickle.loads(self._channel.open([place])[0])

    def _folder(self, name: str) -> str:
        if not self.scratch:
            raise Error("the worker has no folder for the caller's files; make room in its store", "files_failed")
        os.makedirs(folder := os.path.join(self.scratch, name), exist_ok=True)
        return folder

    def _receive(self, listing: _sent.Listing, files: dict[str, Any]) -> None:
        folder = self._folder("work")
        _sent.unpack(listing, self._channel.path(files) if files["size"] else os.devnull, folder)
        os.chdir(folder)
        os.environ["PWD"] = folder
        sys.path.insert(0, folder)
        self._has_files = True

    def _initialize(self, parcel: Parcel, inputs: list[Place]) -> None:
        opened = iter(self._channel.open([*inputs, *_parcels.places(parcel)]))
        try:
            with _globals.loading_initializer(), _parcels.Given(len(inputs), opened):
                initializer, *arguments = _parcels.unwrap(parcel, opened, "the initializer on the worker")
            _run_initializer(initializer, arguments)
        except BaseException as error:
            _note(error, "It was raised by the executor's initializer, so the call did not run.")
            self._failure = error, error.__traceback__
            raise

    def explain(self, error: BaseException) -> None:
        copies = self._importer.folder
        if copies and isinstance(error, FileNotFoundError) and str(error.filename).startswith(copies):
            limit = f"Only a package's files travel with it, up to {MAX_DATA >> 20} MiB, and no hidden ones."
            _note(error, f"This is a copy of the caller's module. {limit} List others in Executor(send=).")

    def _restart(self, request: dict[str, Any]) -> NoReturn:
        """Become a new process, which answers the request. Nothing less forgets all of a module."""
        import shutil
        import tempfile

        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()
        with contextlib.suppress(OSError):
            os.chdir(self._home or os.sep)
        for name in ("modules", "work") if self.scratch else ():
            shutil.rmtree(os.path.join(self.scratch, name), ignore_errors=True)
        with tempfile.TemporaryFile("w+", dir=self.scratch or None) as file:
            json.dump({**request, "scratch": self.scratch}, file)
            file.seek(0)
            for descriptor in (*Channel.DESCRIPTORS, file.fileno()):
                os.set_inheritable(descriptor, True)
            environment = {**self._environment, _PENDING.encode(): b"%d" % file.fileno()}
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

    def pending(self) -> list[dict[str, Any]]:
        """Return the request that it was restarted for, if any."""
        if not self._pending:
            return []
        with open(int(self._pending), "rb") as file:
            return [json.load(file)]


def _run_initializer(initializer: Callable[..., object], arguments: list[object]) -> None:
    """Its name in a traceback tells whose the exception is, also where Python shows no notes."""
    initializer(*arguments)


def _note(error: BaseException, note: str) -> None:
    if note not in (notes := vars(error).setdefault("__notes__", [])):
        notes.append(note)
