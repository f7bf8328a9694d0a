"""Divides a Dask graph into steps. A step is tasks that run in one call, and pass values in memory."""

import dataclasses
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable
from typing import Any

from dask._task_spec import DataNode, Task, TaskRef
from dask.order import order
from dask.utils import key_split

from harrier._errors import Error
from harrier._messages import Outputs

Key = Hashable
Node = Any  # it has ``dependencies``, and is called with their values
Graph = dict[Key, Node]

_MAX_TASKS = 16384  # in a step, which is how many values a call may make


class Piece:
    """A node that is one item of another's value."""

    def __init__(self, source: Key, index: int) -> None:
        self.dependencies, self._index = (source,), index

    def __call__(self, values: Graph) -> object:
        return values[self.dependencies[0]][self._index]


@dataclasses.dataclass(eq=False)
class Step:
    nodes: list[tuple[Key, Node]]  # in their order; only the first reads what other steps make
    needs: list[Key] = dataclasses.field(default_factory=list)
    outputs: list[Key] = dataclasses.field(default_factory=list)
    rank: int = 0
    missing: int = 0  # of its needs

    def parts(self) -> list["Step"]:
        return [Step([(key, node)], list(node.dependencies), [key], self.rank) for key, node in self.nodes]


def cull(graph: Graph, wanted: Iterable[Key]) -> Graph:
    needed: Graph = {}
    keys = list(wanted)
    while keys:
        if (key := keys.pop()) not in needed:
            if key not in graph:
                raise KeyError(f"{key} is not a key in the graph")
            needed[key] = graph[key]
            keys += needed[key].dependencies
    return needed


def plan(graph: Graph, wanted: set[Key], slots: int, apart: bool) -> tuple[dict[Key, object], list[Step]]:
    """Return the graph's data and its steps, ranked so that few values are held at a time."""
    data = {key: node.value for key, node in graph.items() if isinstance(node, DataNode)}
    tasks = _Tasks(graph, data)
    steps: dict[Key, Step] = {}  # by their first tasks
    first_of: dict[Key, Key] = {}
    for key in tasks.in_order():
        firsts = {first_of[parent] for parent in tasks.parents[key]}
        first = firsts.pop() if len(firsts) == 1 and not apart else None
        if first is None or len(steps[first].nodes) >= _MAX_TASKS or not tasks.joins(key, first, slots):
            first, steps[key] = key, Step([])
        first_of[key] = first
        steps[first].nodes.append((key, graph[key]))
    for first, step in steps.items():
        read = {each: None for _, node in step.nodes for each in node.dependencies}
        step.needs = [key for key in read if first_of.get(key) != first]
        step.outputs = [
            key
            for key, _ in step.nodes
            if apart or key in wanted or any(first_of[child] != first for child in tasks.children[key])
        ]
    if len(steps) > 2:
        outline = {key: Task(key, run, *map(TaskRef, {first_of[each] for each in tasks.parents[key]})) for key in steps}
        for key, rank in order(outline).items():
            steps[key].rank = rank
    return data, list(steps.values())


class _Tasks:
    """The nodes that are not data."""

    def __init__(self, graph: Graph, data: Container[Key]) -> None:
        self._graph = graph
        self.parents = {
            key: [each for each in node.dependencies if each not in data]
            for key, node in graph.items()
            if key not in data
        }
        self.children: defaultdict[Key, list[Key]] = defaultdict(list)
        for key, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(key)
        self._blocks = Counter(key[0] for key in self.parents if type(key) is tuple and key)  # of each collection

    def in_order(self) -> list[Key]:
        missing = {key: len(parents) for key, parents in self.parents.items()}
        ordered = [key for key, count in missing.items() if not count]
        for key in ordered:
            for child in self.children[key]:
                missing[child] -= 1
                if not missing[child]:
                    ordered.append(child)
        if len(ordered) < len(missing):
            raise RuntimeError(f"Cycle detected at or before the key {next(key for key in missing if missing[key])}")
        return ordered

    def joins(self, key: Key, first: Key, slots: int) -> bool:
        """Whether a task joins the step that has all its parents, which it does unless that could leave slots idle."""
        parents = self.parents[key]
        if any(_splits(parent, self._graph[parent]) for parent in parents):  # each piece has a way of its own
            return False
        if _splits(key, self._graph[key]) or all(len(self.children[parent]) == 1 for parent in parents):
            return True
        # One of several branches. They are small, if they work on one block, and the other blocks fill the slots.
        same_block = type(key) is tuple and type(first) is tuple and len(key) > 1 and key[1:] == first[1:]
        return same_block and self._blocks[first[0]] >= slots  # type: ignore[index]


def _splits(key: Key, node: Node) -> bool:
    """Other uses of getitem may read from a file, and must run side by side."""
    return isinstance(node, Piece) or (getattr(node, "func", None) is operator.getitem and "split" in key_split(key))


def run(step: tuple[list[tuple[Key, Node]], list[Key], list[Key]], given: list[object], folders: list[str]) -> Outputs:
    """Run a step on the values of its needs. Each value is let go of as early as can be."""
    for folder in folders:
        if not os.path.isdir(folder):
            remedy = "give the full path of a folder that every worker shares, or a URL"
            raise Error(f"the client has the folder {folder}, but a worker does not; {remedy}", "invalid")
    nodes, outputs, needs = step
    values = dict(zip(needs, given, strict=True))
    given.clear()
    uses = Counter([*outputs, *(each for _, node in nodes for each in node.dependencies)])
    for key, node in nodes:
        values[key] = node(values)
        for each in node.dependencies:
            uses[each] -= 1
            if not uses[each]:
                del values[each]
    return Outputs(values[key] for key in outputs)
