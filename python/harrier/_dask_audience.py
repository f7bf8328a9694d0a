"""Tells Dask's callbacks, such as its progress bar, what its own schedulers would."""

from collections.abc import Callable, Iterable
from typing import Any

from dask._task_spec import DataNode
from dask.callbacks import unpack_callbacks

from harrier._dask_steps import Graph, Key, Step


class Audience:
    def __init__(self, callbacks: Iterable[Any], graph: Graph) -> None:
        self._start, self._start_state, self._before, self._after, self._finish = unpack_callbacks(callbacks)
        self._listens, self._graph = bool(callbacks), graph
        self._state: dict[str, Any] = {}
        self.wants_results = bool(self._after)  # so every task's comes to the client

    def __enter__(self) -> "Audience":
        for start in self._start:
            start(self._graph)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for finish in self._finish:
            finish(self._graph, self._state, failure is not None)

    def begin(self, needed: Graph) -> None:
        if not self._listens:
            return
        self._graph = needed
        dependencies = {key: set(node.dependencies) for key, node in needed.items()}
        waiting = {key: dependencies[key] for key, node in needed.items() if not isinstance(node, DataNode)}
        self._state = {"dependencies": dependencies, "waiting": waiting, "ready": [], "cache": {}}
        self._state |= {name: set() for name in ("running", "finished", "released")}
        for start_state in self._start_state:
            start_state(needed, self._state)

    def before(self, step: Step) -> None:
        for key, _ in step.nodes if self._listens else ():
            del self._state["waiting"][key]
            self._state["running"].add(key)
            for before in self._before:
                before(key, self._graph, self._state)

    def after(self, step: Step, result: Callable[[Key], object]) -> None:
        for key, _ in step.nodes if self._listens else ():
            self._state["running"].remove(key)
            self._state["finished"].add(key)
            value = result(key) if self._after else None
            for after in self._after:
                after(key, value, self._graph, self._state, None)
