"""Walks a Dask graph. Each step is a call, whose large values stay on the workers until their last reader has ended."""

import heapq
import itertools
import queue
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from harrier._errors import Error

try:
    from dask._task_spec import convert_legacy_graph
except ImportError:
    raise Error("Harrier needs Dask 2025.1 or later; upgrade it on the client and the workers", "invalid") from None

from dask.callbacks import local_callbacks
from dask.core import flatten
from dask.local import nested_get

from harrier import _dask_shuffle, _dask_steps, _pickles, _values
from harrier._calls import Call
from harrier._dask_audience import Audience
from harrier._dask_hazards import HazardPickler, Hazards
from harrier._dask_steps import Key, Step
from harrier._session import Session
from harrier._values import Handle, Remote, Value
from harrier._work import Function, Work

# So many steps are sent for each slot. One that reads no large value only adds to what is held, so few of those start
# ahead. With more of the others to choose from, a free worker can take one whose inputs it has.
_SOURCES_A_SLOT, _STEPS_A_SLOT = 2, 16
_RECOUNT = 1.0  # seconds between two counts of the slots
_GRACE = 1.0  # seconds for the other steps to end after one has failed, since a cancel costs a warm process

_write_turn = threading.Lock()


def compute(
    session: Session, retries: int, count_slots: Callable[[], int], graph: Any, keys: Any, options: Mapping[str, Any]
) -> Any:
    nodes = convert_legacy_graph(dict(graph if isinstance(graph, Mapping) else graph.__dask_graph__()))
    wanted = set(flatten(keys)) if isinstance(keys, list) else {keys}
    with local_callbacks(options.get("callbacks")) as callbacks, Audience(callbacks, nodes) as audience:
        needed = _dask_shuffle.rewrite(_dask_steps.cull(nodes, wanted), wanted)
        audience.begin(needed)
        slots = count_slots() if len(needed) > 2 else 1
        data, steps = _dask_steps.plan(needed, wanted, slots, apart=audience.wants_results)
        walk = _Walk(session, retries, audience, data, wanted)
        return nested_get(keys, walk.run(steps, slots, count_slots))


class _Walk:
    def __init__(
        self, session: Session, retries: int, audience: Audience, data: dict[Key, object], wanted: set[Key]
    ) -> None:
        self._session, self._audience, self._wanted = session, audience, wanted
        self._function = Function(_dask_steps.run, session.spool, retries)
        self._here = data  # the objects that the client has
        self._values: dict[Key, Value] = {}
        self._hazards: dict[Key, Hazards] = {}  # of those objects
        self._readers = Counter(wanted)
        self._waiting: defaultdict[Key, list[Step]] = defaultdict(list)
        self._ready: list[tuple[int, int, Step]] = []
        self._arrivals = itertools.count()
        self._running: dict[Call, Step] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, steps: list[Step], slots: int, count_slots: Callable[[], int]) -> dict[Key, object]:
        for step in steps:
            self._enter(step)
        try:
            self._walk(slots, count_slots)
            return {key: self._object(key) for key in self._wanted}
        except Exception:
            if self._running:
                timer = threading.Timer(_GRACE, _cancel, [list(self._running)])
                timer.daemon = True
                timer.start()
            raise
        except BaseException:
            _cancel(list(self._running))
            raise
        finally:  # a traceback may keep this object for long
            self._values.clear()
            self._running.clear()
            self._ended = queue.SimpleQueue()

    def _walk(self, slots: int, count_slots: Callable[[], int]) -> None:
        recount = time.monotonic() + _RECOUNT
        while self._ready or self._running:
            while self._ready and self._has_room(self._ready[0][2], slots):
                self._start(heapq.heappop(self._ready)[2])
            if self._ready and time.monotonic() >= recount:
                slots, recount = count_slots(), time.monotonic() + _RECOUNT
            elif self._running:
                self._await_one()

    def _await_one(self) -> None:
        try:
            call = self._ended.get(timeout=_RECOUNT)
        except queue.Empty:
            return
        step, values = self._running.pop(call), call.values
        call.result()
        self._values.update(zip(step.outputs, values, strict=True))
        self._finish(step)

    def _has_room(self, step: Step, slots: int) -> bool:
        if len(self._running) < _SOURCES_A_SLOT * slots:
            return True
        return len(self._running) < _STEPS_A_SLOT * slots and any(
            isinstance(self._values.get(key), Remote) for key in step.needs
        )

    def _enter(self, step: Step) -> None:
        self._readers.update(step.needs)
        for key in step.needs:
            if key not in self._values and key not in self._here:
                self._waiting[key].append(step)
                step.missing += 1
        self._offer(step)

    def _offer(self, step: Step) -> None:
        if not step.missing:
            heapq.heappush(self._ready, (step.rank, next(self._arrivals), step))

    def _leave(self, step: Step) -> None:
        for key in step.needs:
            self._readers[key] -= 1
            if not self._readers[key]:
                self._values.pop(key, None)
                self._here.pop(key, None)

    def _finish(self, step: Step) -> None:
        self._audience.after(step, self._object)
        self._leave(step)
        for key in step.outputs:
            for reader in self._waiting.pop(key, ()):
                reader.missing -= 1
                self._offer(reader)

    def _start(self, step: Step) -> None:
        given: list[object] = [self._input(key) for key in step.needs]
        pickler = HazardPickler(self._session.spool)
        hazards = pickler.hazards
        for key in step.needs:
            if key in self._hazards:
                hazards.add(self._hazards[key])
        work = Work(self._function, ((step.nodes, step.outputs, step.needs), given, hazards.folders), {}, pickler)
        if (hazards.appends or hazards.takes_turns) and len(step.nodes) > 1:  # the rest of it can run anywhere
            for part in step.parts():
                self._enter(part)
            self._leave(step)
            return
        self._audience.before(step)
        if hazards.appends:
            objects = [self._object(key) for key in step.needs]
            results = _dask_steps.run((step.nodes, step.outputs, step.needs), objects, [])
            self._here.update(zip(step.outputs, results, strict=True))
            self._finish(step)
            return
        call = self._submit_in_turn(work) if hazards.takes_turns else self._session.submit(work, loads=False)
        self._running[call] = step
        call.add_done_callback(self._ended.put)

    def _submit_in_turn(self, work: Work) -> Call:
        _write_turn.acquire()
        try:
            call = self._session.submit(work, loads=False)
        except BaseException:
            _write_turn.release()
            raise
        call.add_done_callback(lambda _: _write_turn.release())
        return call

    def _input(self, key: Key) -> object:
        """An object of the client's is pickled once, however many steps read it."""
        if key not in self._values:
            if isinstance(self._here[key], Handle | Call):
                return self._here[key]
            pickler = HazardPickler(self._session.spool)
            self._values[key] = self._session.spool.value(pickler.store(self._here[key], "the graph's data"))
            self._hazards[key] = pickler.hazards
            if pickler.inputs:
                raise Error("a graph's data holds a future or a handle; give that to a task by itself", "invalid")
        return Handle(self._values[key])

    def _object(self, key: Key) -> object:
        if key in self._here:
            return self._here[key]
        return _pickles.load(_values.read(self._values[key]), "the result")


def _cancel(calls: list[Call]) -> None:
    for call in reversed(calls):
        call.cancel()
