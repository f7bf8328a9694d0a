"""Divides a Dask graph into steps. A step is tasks that run in one call, and pass values in memory."""

import dataclasses
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from dask._task_spec import DataNode, Task, TaskRef
from dask.order import order
from dask.utils import key_split

from harrier._errors import Error
from harrier._messages import Outputs

Key = Hashable
Node = Any  # it has ``dependencies``, and is called with their values
Graph = dict[Key, Node]

_MAX_OUTPUTS = 8192  # half of the values that a task may make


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


def plan(graph: Graph, wanted: set[Key], apart: bool) -> tuple[dict[Key, object], list[Step]]:
    """Return the graph's data and its steps, ranked so that few values are held at a time."""
    data = {key: node.value for key, node in graph.items() if isinstance(node, DataNode)}
    parents = {
        key: [each for each in node.dependencies if each not in data] for key, node in graph.items() if key not in data
    }
    children = defaultdict(list)
    for key, those in parents.items():
        for parent in those:
            children[parent].append(key)

    def joins(key: Key) -> bool:
        """A chain runs together, as does the splitting of a value. What follows a split may go elsewhere."""
        if apart or len(parents[key]) != 1 or _splits(parent := parents[key][0], graph[parent]):
            return False
        return len(children[parent]) == 1 or (len(children[parent]) <= _MAX_OUTPUTS and _splits(key, graph[key]))

    joined = set(filter(joins, parents))
    steps, step_of = {}, {}
    for first in parents:
        if first not in joined:
            keys = [first]
            for key in keys:
                keys += [child for child in children[key] if child in joined]
            step_of.update(dict.fromkeys(keys, first))
            steps[first] = Step(
                [(key, graph[key]) for key in keys],
                list({each: None for key in keys for each in graph[key].dependencies if key is first or each in data}),
                [key for key in keys if apart or key in wanted or not joined.issuperset(children[key])],
            )
    if len(step_of) < len(parents):
        raise RuntimeError(f"Cycle detected at the key {next(key for key in parents if key not in step_of)}")
    if len(steps) > 2:
        outline = {key: Task(key, _splits, *map(TaskRef, {step_of[each] for each in parents[key]})) for key in steps}
        for key, rank in order(outline).items():
            steps[key].rank = rank
    return data, list(steps.values())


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
