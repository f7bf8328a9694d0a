"""Turns calls into jobs, and the jobs' results into the outcomes of futures.

One thread at a time takes every call that waits and submits them as a job, so the calls that arrive meanwhile
make the next batch, with no timer. That thread then reads the job's stream, and another takes its place.

Every job has a stream, so the cluster cancels it if this program dies. With a few dozen open and the cluster's slots
full of this client's calls, later calls lose nothing by waiting here, and go together.
"""

import contextlib
import resource
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from harrier import _parent
from harrier._calls import Call, Job, JobEncoder
from harrier._errors import Error
from harrier._http import RESTART, Answer, Cluster, Overloaded, Unavailable
from harrier._watcher import Watcher

FEW_STREAMS = 32  # more are opened only while the cluster has slots to spare
MAX_STREAMS = 4096
MAX_BATCH_CALLS = 10_000
MAX_BATCH_BYTES = 32 << 20
MAX_LOSSES = 3  # crashes of its scheduler that a call may outlive


class Dispatcher:
    def __init__(self, cluster: Cluster, encoder: JobEncoder, max_calls: int | None) -> None:
        self.cluster, self.encoder = cluster, encoder
        self._max_calls = max_calls
        self._watcher = Watcher(self)
        # Reentrant, since the garbage collector may close a dispatcher on any thread at any time.
        self._lock = threading.RLock()
        self._work = threading.Condition(self._lock)
        self._queue: deque[Call] = deque()
        self._batch: list[Call] = []  # being submitted
        self._jobs: set[Job] = set()
        self._in_jobs = 0  # calls
        self._streams = 0
        self._slots = 0  # the cluster's, looked up once a few streams are open
        self._stream_limit = 0  # likewise
        self._was_accepted = False
        self._threads: list[threading.Thread] = []
        self._idle = 0  # threads that wait and have not been woken
        self._summoned = False  # a thread is on its way to the queue
        self._closed = False
        self._inherited = False

    def after_fork(self) -> None:
        """In a child process, the threads are gone and the connections are the parent's."""
        self._inherited = bool(self._threads)

    def check_process(self) -> None:
        if self._inherited:
            raise RuntimeError("this executor was in use before the process forked; make a new one in the child")

    def submit(self, payload: bytes | Error) -> Call:
        self.check_process()
        with self._lock:
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if isinstance(payload, Error):
                call = Call(b"", self._withdraw)
                call.fail(payload)
                return call
            if not self._threads:
                self._start(self._watcher.run)
                self._start(self._serve)
                self._summoned = True
            call = Call(payload, self._withdraw)
            call.heritage = _parent.lend_until(call)
            self._queue.append(call)
            self._summon()
        return call

    def close(self) -> None:
        """Take no more calls. The threads end when those that were taken have."""
        with self._lock:
            self._closed = True
            self._summon()

    def cancel_all(self) -> None:
        with self._lock:
            calls = [*(call for job in self._jobs for call in job.calls.values()), *self._batch, *self._queue]
        for call in reversed(calls):  # or each would start in the slot that the one before it gave up
            call.cancel()

    def join(self, timeout: float | None = None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        for thread in self._threads:  # the list may grow meanwhile
            thread.join(None if deadline is None else max(0, deadline - time.monotonic()))

    def finished(self) -> bool:
        with self._lock:
            return self._closed and not (self._queue or self._batch or self._jobs)

    def _start(self, target: Callable[[], None]) -> None:
        thread = threading.Thread(target=target, name=f"harrier-{len(self._threads)}", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _room(self) -> int:
        """How many calls may be submitted now."""
        if self._batch or (self.saturated() and (self._in_jobs >= self._slots or self._streams >= self._stream_limit)):
            return 0
        return min(MAX_BATCH_CALLS, self._max_calls - self._in_jobs) if self._max_calls else MAX_BATCH_CALLS

    def _summon(self) -> None:
        """Wake or start the threads that have something to do. It follows every change of state."""
        if self._queue and not self._summoned and self._room() > 0:
            if self._idle:
                self._idle -= 1
                self._summoned = True
                self._work.notify()
            elif len(self._threads) < max(FEW_STREAMS, self._streams) + 2:
                with contextlib.suppress(RuntimeError):  # as at the interpreter's exit; the present ones will do
                    self._start(self._serve)
                    self._summoned = True
        elif self._closed and self.finished():
            self._work.notify_all()
            self._watcher.wake()
            self.cluster.close()

    def _serve(self) -> None:
        summoned = True
        while self._take_batch(summoned):
            self._run_batch()
            summoned = False

    def _take_batch(self, summoned: bool) -> bool:
        with self._lock:
            while True:
                if summoned:
                    self._summoned = False
                if self._fill_batch():
                    return True
                if self.finished():
                    self._summon()
                    return False
                self._idle += 1
                self._work.wait()
                summoned = True

    def _fill_batch(self) -> bool:
        room, size = self._room(), 0
        if room <= 0:  # as while another thread has a batch
            return False
        while self._queue and room > 0 and size < MAX_BATCH_BYTES:
            call = self._queue.popleft()
            if not call.withdrawn:
                self._batch.append(call)
                room, size = room - 1, size + len(call.payload)
        return bool(self._batch)

    def _run_batch(self) -> None:
        try:
            job = self._post()
        except Exception as refusal:
            with self._lock:
                calls, self._batch = self._batch, []
                self._summon()
            for call in calls:
                call.fail(self._explain(refusal))
            return
        if job and job.stream:
            self._read(job, job.stream)

    def _explain(self, refusal: Exception) -> Error:
        """Make an exception for one future: each that is raised gathers a traceback of its own."""
        if not isinstance(refusal, Error):
            return Error(f"cannot submit the call: {refusal!r}")
        if refusal.code != "unschedulable":
            return Error(str(refusal), refusal.code)
        flag = f"--executor '{self.encoder.function}=python -m harrier.worker'"
        return Error(f"{refusal} (Python calls need a worker that was started with {flag})", refusal.code)

    def _post(self) -> Job | None:
        """Submit the batch, or put it back after waiting out an overload."""
        job, calls = None, self._batch
        try:
            job = Job(self._offer(calls), calls)
        except Overloaded as overload:
            time.sleep(overload.seconds)
        with self._lock:
            self._batch = []
            if job:
                self._admit(job)
            else:
                self._queue.extendleft(reversed(calls))
            self._summon()
        return job

    def _offer(self, calls: list[Call], wait_for_workers: bool = False) -> Answer:
        body = self.encoder.encode(calls, wait_for_workers)
        try:
            return self.cluster.anywhere("POST", "/v1/jobs?stream=true", body, lambda: _any_wanted(calls))
        except Error as refusal:
            # A scheduler that has just started may not have met the workers that ran the earlier calls.
            too_early = refusal.code == "unschedulable" and self._was_accepted and self.cluster.unsettled()
            if wait_for_workers or not too_early:
                raise
        return self._offer(calls, wait_for_workers=True)

    def _admit(self, job: Job) -> None:
        self._was_accepted = True
        self._jobs.add(job)
        self._in_jobs += len(job.calls)
        self._streams += 1
        for index, call in job.calls.items():
            call.job, call.index = job, index
            if call.withdrawn:
                self._unwant(job, index)
        if self._streams == FEW_STREAMS:
            self._watcher.wake()

    def _withdraw(self, call: Call) -> bool:
        with self._lock:
            if call.withdrawn:
                return False
            call.withdrawn, call.payload = True, b""
            if call.job:
                self._unwant(call.job, call.index)
            return True

    def _unwant(self, job: Job, index: int) -> None:
        job.wanted -= 1
        job.unwanted.append(index)
        self._watcher.wake()

    def _read(self, job: Job, answer: Answer) -> None:
        """Deliver a job's results, to its end."""
        try:
            reason, code = self._read_stream(job, answer)
            while code == "unavailable" and (stream := self._find_again(job)):
                reason, code = self._read_stream(job, stream)
        finally:
            with self._lock:
                self._streams -= 1
        stopped = code in ("job_lost", "unavailable")
        if stopped:
            self.cluster.expect_restart()
        self._retire(job, reason, crashed=not stopped)

    def _read_stream(self, job: Job, answer: Answer) -> tuple[str, str]:
        """Return why it has ended, and the code of the error if its scheduler gave one."""
        reason, code = f"{job.address} ended the job early", ""
        try:
            for lines in answer.lines():
                self._deliver(job, [line for line in lines if "index" in line])
                if "index" not in lines[-1] and "error" in lines[-1]:
                    reason, code = lines[-1]["error"]["message"], lines[-1]["error"]["code"]
        except Unavailable as broken:
            reason = str(broken)
        finally:
            with self._lock:
                job.stream = None
            answer.close()
        return reason, code

    def _find_again(self, job: Job) -> Answer | None:
        """Read on from a job that a stopped scheduler has left to another, or to its own restart."""
        self.cluster.expect_restart()
        self.cluster.avoid(job.address)
        path, give_up = f"{job.path}/results?after={job.results}", time.monotonic() + RESTART
        try:
            answer = self.cluster.anywhere("GET", path, wanted=lambda: job.wanted > 0 and time.monotonic() < give_up)
        except (Error, Overloaded):
            return None
        with self._lock:
            job.address, job.stream = answer.address, answer
        self._watcher.wake()
        return answer

    def _deliver(self, job: Job, results: list[dict[str, Any]]) -> None:
        with self._lock:
            calls = [job.calls.pop(result["index"]) for result in results]
            for call in calls:
                call.job = None
                job.wanted -= not call.withdrawn
            self._in_jobs -= len(calls)
            job.results += len(results)
            self._summon()
        for call, result in zip(calls, results, strict=True):
            call.finish(result)

    def _retire(self, job: Job, reason: str, crashed: bool) -> None:
        """Forget a job. Its calls with no result go back to the head of the queue, for another scheduler."""
        with self._lock:
            calls = list(job.calls.values())
            self._jobs.remove(job)
            self._in_jobs -= len(calls)
            for call in calls:
                call.job = None
                call.losses += crashed
            if job.wanted:
                self.cluster.avoid(job.address)
            lost = [call for call in calls if call.losses > MAX_LOSSES]
            self._queue.extendleft(call for call in reversed(calls) if call.losses <= MAX_LOSSES)
            self._summon()
        for call in lost:
            call.fail(Error(f"the call lost its scheduler {call.losses} times; the last time, {reason}", "lost"))

    # What the Watcher needs.

    def jobs(self) -> list[Job]:
        with self._lock:
            return list(self._jobs)

    def next_cancellation(self, job: Job) -> str | None:
        """Return a path to DELETE: the whole job's, once none of it is wanted."""
        with self._lock:
            while job.unwanted and job.stream:  # one that is being handed over has none
                if not job.wanted:
                    job.unwanted.clear()
                    return job.path
                if (index := job.unwanted.pop()) in job.calls:
                    return f"{job.path}/tasks/{index}"
            return None

    def interrupt(self, job: Job) -> None:
        """Hang up on a job's stream, which cancels the job and has its reader retire it."""
        with self._lock:
            if job.stream:
                job.stream.interrupt()

    def saturated(self) -> bool:
        return self._streams >= FEW_STREAMS

    def set_slots(self, slots: int) -> None:
        with self._lock:
            self._slots, self._stream_limit = slots, _stream_limit(self._streams)
            self._summon()


def _any_wanted(calls: list[Call]) -> bool:
    return not all(call.withdrawn for call in calls)


def _stream_limit(streams: int) -> int:
    """Leave half of the descriptors to the program. Their soft limit is raised only once streams come near it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return MAX_STREAMS
    enough = 2 * MAX_STREAMS if hard == resource.RLIM_INFINITY else min(2 * MAX_STREAMS, hard)
    if soft < min(4 * streams, enough):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (enough, hard))
            soft = enough
    return min(soft // 2, MAX_STREAMS)
