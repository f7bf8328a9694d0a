"""The backend "harrier" of joblib. Importing this module registers it, which the package does once joblib is loaded."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from joblib.parallel import (
    AutoBatchingMixin,
    FallbackToBackend,
    ParallelBackendBase,
    SequentialBackend,
    register_parallel_backend,
)

from harrier import _local
from harrier._executor import Executor
from harrier._joblib_batches import Batches


class HarrierBackend(AutoBatchingMixin, ParallelBackendBase):  # type: ignore[misc]
    """Runs a Parallel's tasks on an executor. A Parallel within a task uses threads, as it does under loky."""

    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(
        self,
        executor: Executor | None = None,
        *,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        nesting_level: int | None = None,
    ) -> None:
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(f"executor must be a harrier.Executor, such as cluster.executor(), not {executor!r}")
        super().__init__(nesting_level=nesting_level)
        self.parallel: Any = None
        self._given, self._initializer, self._initargs = executor, initializer, tuple(initargs)
        self._width = 0  # how many batches run at once, by the latest count
        self._batches: Batches | None = None

    def _executor(self) -> Executor:
        return self._given or _defaults.executor()

    def configure(self, n_jobs: int | None = None, parallel: Any = None, **options: Any) -> int:
        if n_jobs == 1:
            raise FallbackToBackend(SequentialBackend(nesting_level=self.nesting_level))
        if parallel is not self.parallel:
            # All the Parallels in a parallel_config are given one backend, and joblib does not say which one aborts.
            own = HarrierBackend(
                options.get("executor", self._given),
                initializer=options.get("initializer", self._initializer),
                initargs=options.get("initargs", self._initargs),
                nesting_level=self.nesting_level,
            )
            own.parallel = parallel
            raise FallbackToBackend(own)
        return self.effective_n_jobs(n_jobs)

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        if n_jobs is not None and n_jobs > 0:
            self._width = n_jobs
            return n_jobs
        self._width = max(1, _count_slots(self._executor()) + 1 + (n_jobs or -1))
        return max(2, self._width)  # for 1, joblib would run the tasks in the client

    def start_call(self) -> None:
        executor = self._executor()
        local = any(cluster.addr in executor._settings["addrs"] for cluster in _local.open_clusters())
        setup = functools.partial(self._initializer, *self._initargs) if self._initializer else None
        self._batches = Batches(executor, self._width, setup, capped=self.parallel.n_jobs != -1, shares_files=local)

    def submit(self, func: Any, callback: Callable[[Future[Any]], object] | None = None) -> Future[Any]:
        outcome: Future[Any] = Future()
        if callback:
            outcome.add_done_callback(callback)
        if batches := self._batches:  # or it has been aborted meanwhile
            batches.add(func, outcome)
        return outcome

    apply_async = submit  # its name before joblib 1.5

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.stop_call()

    def stop_call(self) -> None:
        batches, self._batches = self._batches, None
        if batches:
            batches.stop()

    def terminate(self) -> None:
        self.reset_batch_stats()


def _count_slots(executor: Executor) -> int:
    if not (slots := executor._limit or executor._session().bridge.slots()):
        probe = executor.submit(int)  # it waits for a worker if the executor does, or else says what is missing
        try:
            probe.result()
        finally:
            probe.cancel()
    return slots or executor._max_workers


class _Defaults:
    """The executors of backends that were given none. They are kept, so that their processes stay warm."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.RLock()
        self._kept: dict[_local.LocalCluster | None, Executor] = {}

    def executor(self) -> Executor:
        clusters = _local.open_clusters()
        with self._lock:
            self._kept = {key: each for key, each in self._kept.items() if _is_usable(each)}
            if clusters:
                if clusters[-1] not in self._kept:
                    self._kept[clusters[-1]] = clusters[-1].executor()
                return self._kept[clusters[-1]]
            current = Executor()  # it costs nothing until it is used, and shows whether the variables have changed
            if None not in self._kept or self._kept[None]._settings != current._settings:
                self._kept[None] = current  # the former one closes when its last Parallel lets go of it
            return self._kept[None]


def _is_usable(executor: Executor) -> bool:
    return not executor._closed and not (executor._started and executor._started._broken)


_defaults = _Defaults()
os.register_at_fork(after_in_child=_defaults.forget)
register_parallel_backend("harrier", HarrierBackend)
