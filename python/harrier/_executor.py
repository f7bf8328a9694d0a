"""The public face: a concurrent.futures.Executor."""

import atexit
import concurrent.futures
import itertools
import json
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, NoReturn, ParamSpec, TypeVar

from harrier import _config, _enclosing, _pickles, _resident, _sent, _session
from harrier._actor import Actor
from harrier._actor_session import ActorSession
from harrier._errors import Error
from harrier._session import Session
from harrier._setup import Setup
from harrier._values import Handle, Unchanged
from harrier._work import CodePickler, Function, Work

P = ParamSpec("P")
T = TypeVar("T")

_MAX_RETRIES = 1000
_MAX_REPLICAS = 16
_FAREWELL = 2.0  # seconds for cancellations to reach the cluster after Ctrl-C

_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()  # of this process


class Executor(concurrent.futures.Executor):
    """Runs calls on a cluster's workers. It is also a scheduler for Dask.

    It connects at the first call. A call may run more than once if its worker or its scheduler dies. The
    processes that run its calls run no other executor's.

    Args:
        addr: Schedulers, as ``HOST:PORT`` in a list or between commas. The default is ``HARRIER_ADDR``, and then
            ``127.0.0.1:7420``.
        token: The default is ``HARRIER_TOKEN``, then ``token`` in ``tls_dir``, then the user's token file.
        max_workers: The most calls that are in the cluster at once. The default is 65,536.
        tls_dir: Turns TLS on. It is a folder with the cluster's ``ca.crt``. The default is ``HARRIER_TLS_DIR``,
            which ``False`` overrules.
        func: The name that the workers gave to ``--executor``.
        initializer: Is called with ``initargs`` in each process, before its first call. If it raises, so do the calls.
        send: Files and folders that calls find at the same relative paths in their working folder, and may import
            from. They are read at the first call.
        retries: Extra attempts after an exception, a crash or a timeout.
        retry_delay: The pause after a call's first failure, which doubles with each further one. The default is 250 ms.
        timeout: The limit on one attempt, in seconds or like ``"250ms"``.
        yield_: The job's ``yield``: what a call gives up for a short or more urgent one. The default is ``"share"``,
            or ``"restart"`` with ``opportunistic``.
        replicas: Runs each call so many times at once, on workers that fail apart. The first success counts. With more
            than one, what calls print is not repeated here.

    The other arguments are the fields of the same name in a job of the HTTP API.
    """

    __module__ = "harrier"

    def __init__(
        self,
        addr: str | Sequence[str] | None = None,
        token: str | None = None,
        max_workers: int | None = None,
        *,
        tls_dir: str | os.PathLike[str] | Literal[False] | None = None,
        func: str = "python",
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        send: _sent.Path | Iterable[_sent.Path] = (),
        retries: int = 0,
        retry_delay: float | str | None = None,
        delay: float | str | None = None,
        after: str | Sequence[str] = (),
        timeout: float | str | None = None,
        estimate: float | str | None = None,
        name: str | None = None,
        tenant: str | None = None,
        priority: int | None = None,
        require: Mapping[str, str] | None = None,
        resources: Mapping[str, float | str] | None = None,
        wait_for_workers: bool = False,
        yield_: Literal["share", "suspend", "restart", "never"] | None = None,
        opportunistic: bool = False,
        replicas: int = 1,
    ) -> None:
        if isinstance(addr, int):
            raise TypeError(f"the first argument is a scheduler's address; write Executor(max_workers={addr})")
        for field, given in ("require", require), ("resources", resources):
            if given and not isinstance(given, Mapping):
                raise TypeError(f"{field} must be a dict, and not {given!r}")
        if max_workers is not None and not (isinstance(max_workers, int) and max_workers > 0):
            raise ValueError("max_workers must be a whole number above 0, or None for no limit")
        if not (isinstance(retries, int) and 0 <= retries <= _MAX_RETRIES):
            raise ValueError(f"retries must be a whole number from 0 to {_MAX_RETRIES}")
        if not (isinstance(replicas, int) and 1 <= replicas <= _MAX_REPLICAS):
            raise ValueError(f"replicas must be a whole number from 1 to {_MAX_REPLICAS}")
        if yield_ not in (None, "share", "suspend", "restart", "never"):
            raise ValueError('yield_ must be "share", "suspend", "restart" or "never"')
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        self._setup = Setup(_sent.locate(send or ()), initializer, tuple(initargs))
        settings = {
            "retries": retries,
            "retry_delay": "0" if retry_delay == 0 else retry_delay,  # or it would count as left out
            "delay": delay,
            "after": [after] if isinstance(after, str) else list(after),
            "timeout": timeout,
            "estimate": estimate,
            "name": name,
            "tenant": tenant,
            "priority": priority,
            "require": require and dict(require),
            "resources": resources and dict(resources),
            "wait_for_workers": wait_for_workers,
            "yield": yield_,
            "opportunistic": opportunistic,
            "replicas": replicas > 1 and replicas,
        }
        if not addr and (local := _enclosing.cluster()):
            addr, token = local[0], token or local[1]
        tls_dir = tls_dir is not False and (tls_dir or os.environ.get("HARRIER_TLS_DIR"))
        folder = Path(tls_dir).absolute() if tls_dir else None
        if folder:
            _config.check_ca(folder)
        job = {field: value for field, value in settings.items() if value} | {"tasks": [{"func": func}]}
        json.dumps(job, allow_nan=False)  # a wrong type is the constructor's to report
        self._settings: dict[str, Any] = {
            "addrs": _config.find_addresses(addr),
            "token": _config.find_token(token, folder),
            "tls_dir": str(folder or ""),
            "func": func,
            "job": job,
            "max_calls": max_workers or 0,
        }
        self._limit, self._retries = max_workers, retries
        self._lock = threading.RLock()
        self._started: Session | None = None
        self._actors: weakref.WeakSet[Session] = weakref.WeakSet()
        self._closed = False
        self._last_function: Function | None = None

    def _session(self) -> Session:
        if not self._closed and self._started and self._started in _sessions:
            return self._started
        with self._lock:
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._started and self._started not in _sessions:
                raise RuntimeError("this executor was in use before the process forked; make a new one in the child")
            if not self._started:
                _sessions.add(session := Session(self._settings))
                session.spool.setup = self._setup
                weakref.finalize(self, session.close).atexit = False  # type: ignore[misc]  # see _at_exit
                self._started = session
            return self._started

    @property
    def _max_workers(self) -> int:
        """How many calls can run at once. It is never 0, so that a call is made and says what is missing."""
        return self._limit or max(1, self._session().bridge.slots())

    def _function(self, fn: Callable[..., object]) -> Function:
        if (last := self._last_function) and last.is_still(fn):
            return last
        if getattr(fn, "__name__", None) == "batch_execute_tasks" and fn.__module__ == "dask.local":
            remedy = "pass the executor as Dask's scheduler, and not as its pool"
            raise Error(f"Dask would take the cluster for one machine; {remedy}", "invalid")
        function = Function(fn, self._session().spool, self._retries)
        self._last_function = function if function.is_frozen else None
        return function

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> concurrent.futures.Future[T]:
        """Pickle the call now, and run it on a worker. Its future can be cancelled until it is done.

        A future of an Executor, anywhere in the arguments, is waited for and replaced by its result.
        """
        try:
            return self._session().submit(Work(self._function(fn), args, kwargs))
        except Error as refusal:
            return _session.failed(refusal)

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], **options: Any) -> Iterator[T]:
        """As for any Executor. The function is pickled once, and ``chunksize`` is not needed."""
        try:
            mapper = _Mapper(self._session(), self._function(fn), iterables)
        except Error:  # each call's future will tell
            return super().map(fn, *iterables, **options)
        results = mapper.map(fn, *iterables, **options)
        mapper.unchanged = None  # with a buffersize, more calls are made while the caller goes on
        return results

    def put(self, value: T) -> Handle[T]:
        """Pickle a value now, and return a handle to pass to calls in its place. It is sent once, when first needed."""
        spool = self._session().spool
        return Handle(spool.value(CodePickler(spool, _pickles.STORED_APART).store(value, "the value")))

    def actor(self, cls: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> Actor:
        """Have a worker make an object of a class, and keep it in a process of its own. This does not wait for that.

        The actor holds a slot, with the executor's ``resources``, until it is closed or collected, or the executor is
        shut down. If the constructor fails, so do all its calls.
        """
        if not isinstance(cls, type):
            raise TypeError(f"an actor is made from a class, and not from {cls!r}")
        job = {"name": f"actor {cls.__name__}", **self._settings["job"]}
        if self._retries or job.keys() & {"opportunistic", "replicas"} or job.get("yield") in ("suspend", "restart"):
            remedy = 'use an executor without retries, replicas or opportunistic, whose yield_ is "share" or "never"'
            raise ValueError(f"an actor is never stopped for other work, and none of its calls runs twice; {remedy}")
        if job.keys() & {"delay", "after"}:
            raise ValueError("an actor is made at once; use an executor without delay or after")
        work = self._work(_resident.construct, (cls, *args), kwargs)
        with self._lock:
            self._session()  # it may have been shut down meanwhile
            session = ActorSession({**self._settings, "job": job, "max_calls": 0}, cls.__name__)
            _sessions.add(session)
            self._actors.add(session)
            actor = Actor(cls, session, self._work)
            session.construct(work)
        return actor

    def _work(self, fn: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Work:
        self._session()  # raises after a shutdown or a fork
        return Work(self._function(fn), args, kwargs)

    def __call__(self, graph: Any, keys: Any, **options: Any) -> Any:
        """Compute some keys of a Dask graph, which is what Dask asks of a scheduler."""
        from harrier import _dask

        return _dask.compute(self._session(), self._retries, lambda: self._max_workers, graph, keys, options)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more calls. ``cancel_futures`` cancels every unfinished one, whether it has started or not.

        Large results whose futures are still held, and have not been read, are brought to this machine's disk.
        Its actors end with their last calls.
        """
        sessions = self._close()
        for session in sessions if cancel_futures else ():
            session.cancel_all()
        if wait:
            _await(sessions)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Executor cannot be passed to a call; make a new one within the call")

    def _close(self) -> list[Session]:
        with self._lock:
            self._closed = True
        sessions = [each for each in (*self._actors, self._started) if each and each in _sessions]
        for session in sessions:
            session.close()
        return sessions

    def __exit__(
        self, exc_type: type[BaseException] | None, exc_val: BaseException | None, exc_tb: TracebackType | None
    ) -> Literal[False]:
        if not isinstance(exc_val, KeyboardInterrupt):
            self.shutdown()
        else:
            _abandon(self._close())
        return False


class _Mapper(concurrent.futures.Executor):
    """Lends the standard ``map`` a function that is pickled already."""

    def __init__(self, session: Session, function: Function, iterables: Sequence[object]) -> None:
        self._session, self._function = session, function
        # A generator may change what it has yielded, but none of the caller's code runs between the items of these.
        plain = all(type(each) in (list, tuple, range, itertools.repeat) for each in iterables)
        self.unchanged: Unchanged | None = deque(maxlen=16) if plain else None

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> concurrent.futures.Future[T]:
        try:
            return self._session.submit(Work(self._function, args, kwargs, None, self.unchanged))
        except Error as refusal:
            return _session.failed(refusal)


def _await(sessions: list[Session]) -> None:
    try:
        for session in sessions:
            session.join()
    except KeyboardInterrupt:
        _abandon(sessions)
        raise


def _abandon(sessions: list[Session]) -> None:
    for session in sessions:
        session.cancel_all()
    for session in sessions:
        session.join(_FAREWELL)
        _sessions.discard(session)


@atexit.register
def _at_exit() -> None:
    """Wait for the unfinished calls, as the standard executors do, unless Ctrl-C is what ends the program."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    sessions = list(_sessions)
    for session in sessions:  # only the calls of another may still read its results
        session.keeps_results = not interrupted and any(other.is_busy() for other in sessions if other is not session)
        session.close()
        (_abandon if interrupted else _await)([session])


def _after_fork() -> None:
    for session in _sessions:
        session.bridge.disown()  # or it would outlive the parent
    _sessions.clear()


os.register_at_fork(after_in_child=_after_fork)
