"""The public face: a concurrent.futures.Executor."""

import atexit
import concurrent.futures
import contextlib
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, ParamSpec, TypeVar

from harrier import _config, _dask, _pickles
from harrier._calls import JobEncoder
from harrier._dispatcher import Dispatcher
from harrier._errors import Error, detached
from harrier._http import Cluster

P = ParamSpec("P")
T = TypeVar("T")

_MAX_RETRIES = 1000
_FAREWELL = 2.0  # seconds for cancellations to reach the cluster after Ctrl-C

_dispatchers: "weakref.WeakSet[Dispatcher]" = weakref.WeakSet()


class Executor(concurrent.futures.Executor):
    """Runs calls on the workers that were started with ``--executor 'python=python -m harrier.worker'``.

    It connects at the first call. A call may run more than once if its worker or its scheduler dies. The
    processes that run its calls run no other executor's.

    Args:
        addr: Schedulers, as ``HOST:PORT`` in a list or between commas. The default is ``HARRIER_ADDR``, and then
            ``127.0.0.1:7420``.
        token: The default is ``HARRIER_TOKEN``, then ``token`` in ``tls_dir``, then the user's token file.
        max_workers: The most calls that are in the cluster at once. By default there is no limit.
        tls_dir: Turns TLS on. It is a folder with the cluster's ``ca.crt``. The default is ``HARRIER_TLS_DIR``.
        func: The name that the workers gave to ``--executor``.
        retries: Extra attempts after an exception, a crash or a timeout.
        timeout: The limit on one attempt, in seconds or like ``"250ms"``.
        yield_: The job's ``yield``: what a call gives up for a short or more urgent one. The default is ``"share"``,
            or ``"restart"`` with ``opportunistic``.

    The other arguments are the fields of the same name in a job of the HTTP API.
    """

    __module__ = "harrier"

    def __init__(
        self,
        addr: str | Sequence[str] | None = None,
        token: str | None = None,
        max_workers: int | None = None,
        *,
        tls_dir: str | os.PathLike[str] | None = None,
        func: str = "python",
        retries: int = 0,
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
    ) -> None:
        if max_workers is not None and not (isinstance(max_workers, int) and max_workers > 0):
            raise ValueError("max_workers must be a whole number above 0, or None for no limit")
        if not (isinstance(retries, int) and 0 <= retries <= _MAX_RETRIES):
            raise ValueError(f"retries must be a whole number from 0 to {_MAX_RETRIES}")
        if yield_ not in (None, "share", "suspend", "restart", "never"):
            raise ValueError('yield_ must be "share", "suspend", "restart" or "never"')
        settings = {
            "retries": retries,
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
        }
        tls_dir = tls_dir or os.environ.get("HARRIER_TLS_DIR")
        folder = Path(tls_dir) if tls_dir else None
        tls = _config.load_ca(folder) if folder else None
        cluster = Cluster(_config.find_addresses(addr), _config.find_token(token, folder), tls)
        encoder = JobEncoder(func, {field: value for field, value in settings.items() if value})
        self._limit, self._retries = max_workers, retries
        self._dispatcher = Dispatcher(cluster, encoder, max_workers)
        self._dask = _dask.Runner(self._dispatcher.submit, retries)
        _dispatchers.add(self._dispatcher)
        weakref.finalize(self, self._dispatcher.close)

    @property
    def _max_workers(self) -> int:
        """How many calls Dask keeps under way. It is never 0, so that a call is made and says what is missing."""
        self._dispatcher.check_process()
        return self._limit or max(1, self._dispatcher.cluster.slots(self._dispatcher.encoder.function))

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> concurrent.futures.Future[T]:
        """Pickle the call now, and run it on a worker. Its future can be cancelled until it is done."""
        if _dask.is_batch(fn):
            return self._dask.submit(fn, *args)  # type: ignore[arg-type]
        payload: bytes | Error
        try:
            function = fn.data if isinstance(fn, _Pickled) else _pickles.dumps(fn, "the function")
            payload = _pickles.pack_call(
                function, _pickles.dumps((args, kwargs), "the call's arguments"), self._retries
            )
        except Error as refusal:
            payload = detached(refusal)
        return self._dispatcher.submit(payload)

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], **options: Any) -> Iterator[T]:
        """As for any Executor. The function is pickled once, and ``chunksize`` is not needed."""
        function: Any = fn
        with contextlib.suppress(Error):  # each call's future will tell
            function = _Pickled(_pickles.dumps(fn, "the function"))
        return super().map(function, *iterables, **options)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more calls. ``cancel_futures`` cancels every unfinished one, whether it has started or not."""
        self._dispatcher.close()
        if cancel_futures:
            self._dispatcher.cancel_all()
        if wait:
            _await(self._dispatcher)

    def __exit__(
        self, exc_type: type[BaseException] | None, exc_val: BaseException | None, exc_tb: TracebackType | None
    ) -> Literal[False]:
        if isinstance(exc_val, KeyboardInterrupt):
            _abandon(self._dispatcher)
        else:
            self.shutdown()
        return False


class _Pickled:
    def __init__(self, data: bytes) -> None:
        self.data = data


def _await(dispatcher: Dispatcher) -> None:
    try:
        dispatcher.join()
    except KeyboardInterrupt:
        _abandon(dispatcher)
        raise


def _abandon(dispatcher: Dispatcher) -> None:
    _dispatchers.discard(dispatcher)
    dispatcher.close()
    dispatcher.cancel_all()
    dispatcher.join(_FAREWELL)


@atexit.register
def _at_exit() -> None:
    """Wait for the unfinished calls, as the standard executors do, unless Ctrl-C is what ends the program."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for dispatcher in list(_dispatchers):
        dispatcher.close()
        (_abandon if interrupted else _await)(dispatcher)


def _after_fork() -> None:
    for dispatcher in _dispatchers:
        dispatcher.after_fork()
    _dispatchers.clear()  # the calls are the parent's


os.register_at_fork(after_in_child=_after_fork)
