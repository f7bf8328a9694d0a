"""The thread that does what no stream does: it sends cancellations, and notices silent schedulers."""

import contextlib
import threading
import time
from typing import TYPE_CHECKING

from harrier._calls import Job
from harrier._config import Address
from harrier._errors import Error
from harrier._http import Overloaded, Unavailable

if TYPE_CHECKING:
    from harrier._dispatcher import Dispatcher

CHECK_GAP = 1.0

_TROUBLE = (Error, Overloaded, Unavailable)


class Watcher:
    def __init__(self, dispatcher: "Dispatcher") -> None:
        self._dispatcher, self._cluster = dispatcher, dispatcher.cluster
        self._woken = threading.Event()
        self._checked = self._counted = float("-inf")

    def wake(self) -> None:
        self._woken.set()

    def run(self) -> None:
        while not self._dispatcher.finished():
            self._woken.wait(CHECK_GAP)
            self._woken.clear()
            self._round()

    def _round(self) -> None:
        jobs = sorted(self._dispatcher.jobs(), key=lambda job: job.accepted)
        silent = self._find_silent(jobs)
        for job in reversed(jobs):  # the latest first, so that what is cancelled does not start
            try:
                if job.address in silent:
                    raise silent[job.address]
                self._cancel(job)
            except _TROUBLE as trouble:
                if isinstance(trouble, Unavailable) and trouble.silent:
                    silent[job.address] = trouble
                self._dispatcher.interrupt(job)
        if self._dispatcher.saturated() and time.monotonic() - self._counted >= CHECK_GAP:
            with contextlib.suppress(*_TROUBLE):
                self._dispatcher.set_slots(self._cluster.slots(self._dispatcher.encoder.function))
            self._counted = time.monotonic()

    def _find_silent(self, jobs: list[Job]) -> dict[Address, Unavailable]:
        """A stream has no heartbeat, so ask whether the schedulers of the older jobs are still there."""
        silent: dict[Address, Unavailable] = {}
        old = time.monotonic() - CHECK_GAP
        if self._checked > old:
            return silent
        for address in {job.address for job in jobs if job.accepted < old}:
            try:
                self._cluster.request(address, "GET", "/healthz").json()
            except _TROUBLE as trouble:
                if isinstance(trouble, Unavailable) and trouble.silent:
                    silent[address] = trouble
        self._checked = time.monotonic()
        return silent

    def _cancel(self, job: Job) -> None:
        while path := self._dispatcher.next_cancellation(job):
            with contextlib.suppress(Error):  # it has ended and been forgotten
                self._cluster.request(job.address, "DELETE", path).json()
