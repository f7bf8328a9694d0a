"""Runs Dask's tasks, which on an Executor assume one machine, safely on many. It imports no Dask.

By the time that a task gets here its graph may have been optimised, fused or wrapped in any way. So the parts that
assume one machine are found, and replaced, as the task is pickled:

- A shuffle through a local folder gets a Store, whose data the client keeps.
- A write to an array in memory is refused, as it would change only a worker's copy.
- Writers that may append run in the client, as on a worker they could run twice, or each into a file of its own.
- A worker must see a folder that its task would otherwise read as zeros, or make anew for itself.
- Writes under a lock, which holds only within one process, take turns in the client.
"""

import functools
import os
import pickle
import threading
import types
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from harrier import _pickles, _store
from harrier._errors import Error, detached

Send = Callable[[bytes | Error], Future[Any]]
Progress = tuple[list[object], list[_store.Piece], set[_store.Part]]


class Task(NamedTuple):
    """The arguments of ``dask.local.execute_task``."""

    key: object
    work: Any
    dumps: Callable[[Any], Any]
    loads: Callable[[Any], Any]
    get_id: object
    pack_exception: object


def is_batch(function: object) -> bool:
    return type(function) is types.FunctionType and _name(function) == "dask.local.batch_execute_tasks"


def _name(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"


class _Pickler(_pickles.Pickler):
    def __init__(self) -> None:
        super().__init__()
        self.appends = self.stores = self.locks = False
        self.folders: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        match _name(value if isinstance(value, (type, types.FunctionType)) else type(value)):
            case "partd.file.File" if isinstance(value, type):
                return functools.partial, (_store.open_file,)
            case "partd.python.dumps":
                return functools.partial, (_store.encode_items,)
            case "dask.dataframe.shuffle.maybe_buffered_partd" if not isinstance(value, type):
                return functools.partial, (_store.open_encoded, getattr(value, "encode_cls", None))
            case "dask.array.core.load_store_chunk" | "dask.array.core.store_chunk":
                self.stores = True
                return functools.partial, (_store_chunk, value.__name__)
            case (
                "dask.dataframe.io.csv._write_csv"
                | "dask.dataframe.io.hdf._pd_to_hdf"
                | "dask.dataframe.io.sql._to_sql_chunk"
            ):
                self.appends = True
            case "dask.utils.SerializableLock" | "xarray.backends.locks.SerializableLock":
                self.locks = True
            case "zarr.storage._local.LocalStore" if not isinstance(value, type):
                self.folders.add(str(value.root))
            case (
                "zarr.storage.DirectoryStore"
                | "zarr.storage.FSStore"
                | "zarr.storage._fsspec.FsspecStore"
                | "dask.dataframe.io.parquet.core.ToParquetFunctionWrapper"
            ) if not isinstance(value, type):
                self.folders.add(str(value.path))
        return super().reducer_override(value)


def _store_chunk(name: str, chunk: object, target: Any, *rest: object, **options: object) -> object:
    import dask.array.core

    if _is_in_memory(target):
        remedy = "compute the array and assign it, or store it in files that every worker can reach"
        raise Error(f"cannot store into a {type(target).__name__}: a worker has only a copy of it; {remedy}", "invalid")
    return getattr(dask.array.core, name)(chunk, target, *rest, **options)


def _is_in_memory(target: object) -> bool:
    packages = {base.__module__.partition(".")[0] for base in type(target).__mro__}
    zarr_store = type(getattr(target, "store", None)).__name__
    return bool(packages & {"numpy", "pandas", "scipy", "sparse", "cupy", "torch"}) or (
        "zarr" in packages and zarr_store in ("MemoryStore", "KVStore")
    )


def _run(work: bytes, folders: list[str]) -> Progress:
    """Run tasks until one lacks data. Return their outcomes, what they wrote, and what it lacks."""
    for folder in folders:
        if not os.path.isdir(folder):
            remedy = "give the full path of a folder that every worker shares, or a URL"
            raise Error(f"the client has the folder {folder}, but a worker does not; {remedy}", "invalid")
    execute, tasks, given = _pickles.loads(work, "the call's arguments on the worker")
    outcomes: list[object] = []
    written: list[_store.Piece] = []
    for task in tasks:
        with _store.Visit(given) as visit:
            outcome = execute([task])
        if visit.lacking:
            return outcomes, written, visit.lacking
        outcomes += outcome
        written += visit.written
    return outcomes, written, set()


def _run_here(work: bytes) -> Future[Progress]:
    """Run a call in the client. It is loaded from its pickle, where the parts for one machine are replaced."""
    call: Future[Progress] = Future()
    try:
        call.set_result(_run(work, []))
    except Exception as error:
        call.set_exception(error)
    return call


def _unchanged(value: object) -> object:
    return value


class Batch:
    """One call that Dask submitted. It goes to the cluster again whenever a task turns out to read a Store."""

    def __init__(self, runner: "Runner", execute: object, tasks: list[Any]) -> None:
        self.future: Future[Any] = Future()
        self._runner, self._execute = runner, execute
        # Dask's scheduler for processes pickles the work itself, which would hide it from _Pickler.
        self._tasks = [task._replace(work=task.loads(task.work), loads=_unchanged) for task in map(Task._make, tasks)]
        self._outcomes: list[object] = []
        self._given: _store.Parts = {}
        self._has_turn = False

    def advance(self) -> None:
        pickler = _Pickler()
        try:
            work = pickler.take((self._execute, self._tasks, self._given), "the call's arguments")
        except Error as refusal:
            self.fail(detached(refusal))
            return
        if pickler.appends:
            _run_here(work).add_done_callback(self._on_done)
        elif pickler.stores and pickler.locks and not self._has_turn:
            self._has_turn = True
            self._runner.take_turn(self)
        else:
            self._runner.send(work, [*filter(os.path.isdir, pickler.folders)]).add_done_callback(self._on_done)

    def _on_done(self, call: Future[Any]) -> None:
        try:
            if (error := call.exception()) is not None:
                self.fail(error)
                return
            outcomes, written, lacking = call.result()
            _store.commit(written)
            if outcomes:
                self._outcomes += outcomes
                self._tasks, self._given = self._tasks[len(outcomes) :], {}
            if lacking:
                self._given.update(_store.read(lacking))
                self.advance()
            else:
                self._tasks = []
                self.future.set_result(self._outcomes)
        except Exception as trouble:
            self.fail(trouble)

    def fail(self, error: BaseException) -> None:
        self._tasks, self._given = [], {}
        self.future.set_exception(error)


class Runner:
    """Runs the batches of one executor."""

    def __init__(self, send: Send, retries: int) -> None:
        self._send, self._retries = send, retries
        self._function = _pickles.dumps(_run, "the function")
        self._lock = threading.Lock()
        self._writers: deque[Batch] = deque()  # the first has its turn

    def submit(self, execute: object, tasks: list[Any]) -> Future[Any]:
        batch = Batch(self, execute, tasks)
        batch.future.set_running_or_notify_cancel()
        batch.advance()
        return batch.future

    def send(self, work: bytes, folders: list[str]) -> Future[Progress]:
        payload: bytes | Error
        try:
            payload = _pickles.pack_call(self._function, pickle.dumps(((work, folders), {})), self._retries)
        except Error as refusal:
            payload = detached(refusal)
        return self._send(payload)

    def take_turn(self, batch: Batch) -> None:
        with self._lock:
            self._writers.append(batch)
            first = len(self._writers) == 1
        if first:
            self._serve_writers()

    def _serve_writers(self, ended: Future[Any] | None = None) -> None:
        """Send the first writer. It loops, since a long queue of writers that fail at once would overflow the stack."""
        while True:
            with self._lock:
                if ended:
                    self._writers.popleft()
                if not self._writers:
                    return
                batch = self._writers[0]
            try:
                batch.advance()
            except RuntimeError as shut_down:
                batch.fail(shut_down)
            if not batch.future.done():
                batch.future.add_done_callback(self._serve_writers)
                return
            ended = batch.future
