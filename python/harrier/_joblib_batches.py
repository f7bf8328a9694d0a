"""Takes the batches of one call of joblib's Parallel to an executor, and brings their results back."""

import functools
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent import futures
from queue import SimpleQueue
from typing import Any

from harrier import _pickles
from harrier._executor import Executor
from harrier._joblib_arrays import Arrays, BatchPickler
from harrier._work import CodePickler, Work

Future = futures.Future[Any]

_GRACE = 1.0  # seconds; about what it costs to replace a process that has imported scikit-learn

_latest_setup = b""  # that this process has run for a client


class Batches:
    """Its own thread pickles, fetches, and runs joblib's callbacks, any of which would hold up the executor's reader.

    ``width`` batches can run at once. Unless it is ``capped``, more than those wait in the cluster rather than here.
    Each process runs ``setup`` before its first batch.
    """

    def __init__(
        self, executor: Executor, width: int, setup: Callable[[], object] | None, *, capped: bool, shares_files: bool
    ) -> None:
        self._executor, self._width, self._capped = executor, width, capped
        self._setup = setup
        self._arrays = Arrays(shares_files)
        self._waiting: deque[tuple[Any, Future]] = deque()
        self._sent: dict[Future, Future] = {}  # each call's outcome, oldest first
        self._ended: SimpleQueue[Future | None] = SimpleQueue()  # None only wakes the thread
        self._lock = threading.RLock()  # the garbage collector may close joblib's generator at any time
        self._started = self._stopped = False

    def add(self, batch: Any, outcome: Future) -> None:
        self._waiting.append((batch, outcome))
        self._ended.put(None)
        if not self._started:  # joblib adds under a lock of its own
            self._started = True
            threading.Thread(target=self._serve, name="harrier-joblib", daemon=True).start()

    def stop(self) -> None:
        """Cancel what is unfinished. That ends a running call's process, so those calls get a moment to finish."""
        with self._lock:
            self._stopped = True
            calls = [call for call in self._sent.copy() if not call.done()]
        self._ended.put(None)
        hurried = isinstance(sys.exc_info()[1], KeyboardInterrupt | multiprocessing.TimeoutError)
        try:
            if calls and not hurried:
                _cancel(calls[self._width :])  # the cluster starts them in order, so these are still waiting
                futures.wait(calls[: self._width], _GRACE)
        finally:
            _cancel(calls)

    def _serve(self) -> None:
        while not self._stopped:
            self._receive(self._ended.get())

    def _receive(self, call: Future | None) -> None:
        outcome = self._sent.pop(call) if call else None
        self._send_waiting()  # first, so that no slot is idle during a fetch
        if call and outcome and not self._stopped:
            try:
                results = call.result()
            except BaseException as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(results)
            self._send_waiting()

    def _send_waiting(self) -> None:
        while self._waiting and not self._stopped and not (self._capped and len(self._sent) >= self._width):
            batch, outcome = self._waiting.popleft()
            try:
                work = self._pickle(batch)
                with self._lock:
                    if self._stopped:
                        return
                    call = self._executor._session().submit(work)
                    self._sent[call] = outcome
            except BaseException as error:  # pickling runs the user's code
                outcome.set_exception(error)
                return
            call.add_done_callback(self._ended.put)

    @functools.cached_property
    def _pickled_setup(self) -> bytes:
        pickler = CodePickler(self._executor._session().spool, _pickles.STORED_APART)
        return b"".join(pickler.store(self._setup, "the initializer")) if self._setup else b""

    def _pickle(self, batch: Any) -> Work:
        # What every task is given, the first one has too. As an argument of the call it gets a pickle of its own,
        # which is sent once if it is large, and which the batch's pickle only refers to.
        task, args, kwargs = batch.items[0]
        function = self._executor._function(_run)
        arguments = self._pickled_setup, task, *args, *kwargs.values(), batch
        return Work(function, arguments, {}, BatchPickler(function.spool, self._arrays))


def _cancel(calls: list[Future]) -> None:
    for call in reversed(calls):  # or each would start in the slot of the one before it
        call.cancel()


def _run(setup: bytes, *arguments: Any) -> Any:
    """Run a batch on a worker, where n_jobs=-1 is to mean the CPUs that the call holds, and not the machine's."""
    global _latest_setup
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        os.environ.setdefault("LOKY_MAX_CPU_COUNT", threads)
    if setup and setup != _latest_setup:
        _pickles.load(setup, "the initializer on the worker")()
        _latest_setup = setup
    return arguments[-1]()
