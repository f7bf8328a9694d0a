"""Rewrites the shuffles that Dask makes through a local folder, so that their pieces go from worker to worker.

Such a shuffle has a store, tasks that append to it, and tasks that each collect one part from it. Those may be fused
with others, so they stay as they are, and are given stand-ins for the store.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from dask._task_spec import DataNode, Task

from harrier._dask_steps import Graph, Key, Node, Piece, cull
from harrier._errors import Error

# With more pieces than this, the rows first go to groups of parts. That moves them twice, in far fewer pieces.
_MAX_DIRECT = 1024

Groups = Sequence[Sequence[int]]  # of the numbers of parts, in order


class _Rows:
    """Some of a data frame. One of its columns has each row's part."""

    def __init__(self, frame: Any, column: Any) -> None:
        self.content, self._column = frame, column

    def __len__(self) -> int:
        return len(self.content)

    def split(self, groups: Groups) -> list["_Pile"]:
        import numpy
        from dask.dataframe.dispatch import group_split_dispatch

        parts = numpy.asarray(self.content[self._column]).ravel().astype(numpy.intp, copy=False)
        group_of = numpy.full(max(int(parts.max()), groups[-1][-1]) + 1, len(groups))  # the last is of no use
        for number, group in enumerate(groups):
            group_of[list(group)] = number
        pieces = group_split_dispatch(self.content, group_of[parts], len(groups) + 1)
        return [_Rows(pieces[number], self._column) for number in range(len(groups))]

    def join(self, piles: list[Any]) -> "_Pile":
        from dask.dataframe.core import _concat

        return _Rows(_concat([pile.content for pile in piles]), self._column)

    def part(self, _: int) -> object:
        return self.content


class _Items:
    """Some of a bag, by part."""

    def __init__(self, content: Mapping[int, list[object]]) -> None:
        self.content = content

    def __len__(self) -> int:
        return len(self.content)

    def split(self, groups: Groups) -> list["_Pile"]:
        return [_Items({part: self.content[part] for part in group if part in self.content}) for group in groups]

    def join(self, piles: list[Any]) -> "_Pile":
        content: defaultdict[int, list[object]] = defaultdict(list)
        for pile in piles:
            for part, items in pile.content.items():
                content[part] += items
        return _Items(content)

    def part(self, number: int) -> object:
        return self.content[number]


_Pile = _Rows | _Items


def _join(piles: Sequence[_Pile | None]) -> _Pile | None:
    some = [pile for pile in piles if pile]
    return some[0].join(some) if len(some) > 1 else next(iter(some), None)


def _deal(piles: Sequence[_Pile | None], groups: Groups) -> list[_Pile | None]:
    whole = _join(piles)
    return [pile or None for pile in whole.split(groups)] if whole else [None] * len(groups)


class _Store:
    """Stands in for the folder, within one task."""

    def __init__(self, given: Mapping[int, list[_Pile | None]], takes: bool = False) -> None:
        self._given, self._takes = given, takes
        self.written: list[_Pile] = []

    def append(self, parts: Mapping[int, list[object]], **_: object) -> None:
        self.write(_Items(parts))

    def write(self, pile: _Pile) -> None:
        if not self._takes:
            raise _unknown()
        self.written.append(pile)

    def get(self, part: int, **_: object) -> object:
        if part not in self._given:
            raise _unknown()
        whole = _join([*self._given[part], *_deal(self.written, [[part]])])
        return whole.part(part) if whole else []

    def drop(self) -> None:
        """Dask calls this when a task fails."""


def _unknown() -> Error:
    remedy = "have Dask shuffle by tasks: dask.config.set({'dataframe.shuffle.method': 'tasks'})"
    return Error(f"the graph shuffles through a folder in a way that Harrier does not know; {remedy}", "invalid")


def _own(store: object) -> _Store:
    if not isinstance(store, _Store):
        raise _unknown()
    return store


def _write_rows(frame: Any, column: object, _parts: object, store: object) -> None:
    _own(store).write(_Rows(frame, column))


def _write_items(grouper: object, items: object, parts: int, store: object, *rest: object) -> None:
    from dask.bag.core import partition

    partition(grouper, items, parts, _own(store), *rest)


# Dask's functions, and what takes their place in pickles. All have the store as their fourth argument.
WRITERS = {
    "dask.dataframe.dask_expr._shuffle.DiskShuffle._shuffle_group": _write_rows,
    "dask.bag.core.partition": _write_items,
}
# The places of the store and of the part among their arguments.
_READERS = {"dask.dataframe.shuffle.collect": (0, 1), "dask.bag.core.collect": (2, 1)}


class _WithStore:
    """A node that is given a stand-in. With groups, its value is what it has written for each of them."""

    def __init__(self, node: Node, store: Key, pieces: Mapping[int, list[Key]], groups: Groups | None = None) -> None:
        self._node, self._store, self._pieces, self._groups = node, store, pieces, groups
        self.dependencies = {*node.dependencies, *(key for keys in pieces.values() for key in keys)} - {store}

    def __call__(self, values: Graph) -> object:
        store = _Store({part: [values[key] for key in keys] for part, keys in self._pieces.items()}, takes=True)
        result = self._node({**values, self._store: store})
        return result if self._groups is None else _deal(store.written, self._groups)


class _Regroup:
    def __init__(self, pieces: list[Key], groups: Groups) -> None:
        self.dependencies, self._groups = pieces, groups

    def __call__(self, values: Graph) -> object:
        return _deal([values[key] for key in self.dependencies], self._groups)


def _tasks(within: object, outer_key: Callable[[Any], Key]) -> Iterator[tuple[Any, Callable[[Any], Key]]]:
    """Yield each task within a node, and what turns its references into keys of the graph."""
    if not isinstance(within, Task):
        return
    yield within, outer_key
    for each in (*within.args, *within.kwargs.values()):
        yield from _tasks(each, outer_key)
    if within.has_subgraph():  # which has keys of its own for what it is given
        inner, _, keys, *references = within.args
        renamed = dict(zip(keys, map(outer_key, references), strict=True))
        for each in inner.values():
            yield from _tasks(each, lambda reference: renamed.get(_key_of(reference)))


def _key_of(reference: Any) -> Key:
    return getattr(reference, "target", None) or getattr(reference, "key", None)


def rewrite(graph: Graph, wanted: set[Key]) -> Graph:
    stores = {key for key in graph if type(key) is tuple and len(key) == 1 and "partd-" in str(key[0])[:7]}
    if not stores:
        return graph
    writers: defaultdict[Key, dict[Key, None]] = defaultdict(dict)
    readers: defaultdict[Key, defaultdict[Key, list[int]]] = defaultdict(lambda: defaultdict(list))
    for key, node in graph.items():
        for task, key_of in _tasks(node, _key_of) if not stores.isdisjoint(node.dependencies) else ():
            name = f"{getattr(task.func, '__module__', '')}.{getattr(task.func, '__qualname__', '')}"
            if name in WRITERS:
                writers[key_of(task.args[3])][key] = None
            elif name in _READERS:
                store, part = (task.args[place] for place in _READERS[name])
                readers[key_of(store)][key].append(int(part))

    graph = {**graph, **{store: DataNode(store, _Store({})) for store in stores}}  # which refuses any other use
    routes = [
        _Route(store, [key for key in writers[store] if key not in readers[store]], readers[store]) for store in stores
    ]
    for route in routes:  # before any writer is renamed, since the reader of one shuffle may write to the next
        route.add_readers(graph)
    for route in routes:
        route.add_writers(graph)
    return cull(graph, wanted)


class _Route:
    """The way of one shuffle's pieces."""

    def __init__(self, store: Any, writers: list[Key], readers: Mapping[Key, list[int]]) -> None:
        self._store, self._readers = store, readers
        self._writers = sorted(writers, key=lambda key: key[-1] if type(key) is tuple and type(key[-1]) is int else 0)
        parts = sorted({part for each in readers.values() for part in each})
        self._direct = len(writers) * len(parts) <= _MAX_DIRECT or min(len(writers), len(parts)) < 4
        width = 1 if self._direct else math.isqrt(len(parts))
        self._groups = [parts[at : at + width] for at in range(0, len(parts), width)]

    def _name(self, stage: str, *numbers: int) -> Key:
        return (f"shuffle-{stage}-{self._store[0]}", *numbers)

    def _split(self, graph: Graph, source: Any, index: int) -> Key:
        key = (f"piece-{source[0]}", *source[1:], index)
        graph[key] = Piece(source, index)
        return key

    def add_readers(self, graph: Graph) -> None:
        pieces = defaultdict(list)
        block = len(self._groups)  # so many pieces together are about as large as what one writer has
        for number, group in enumerate(self._groups):
            sent = [self._split(graph, self._name("write", writer), number) for writer in range(len(self._writers))]
            if self._direct:
                pieces[group[0]] = sent
                continue
            for at in range(0, len(sent), block):
                key = self._name("regroup", number, at)
                graph[key] = _Regroup(sent[at : at + block], [[part] for part in group])
                for index, part in enumerate(group):
                    pieces[part].append(self._split(graph, key, index))
        for key, parts in self._readers.items():
            graph[key] = _WithStore(graph[key], self._store, {part: pieces[part] for part in parts})

    def add_writers(self, graph: Graph) -> None:
        for number, key in enumerate(self._writers):
            graph[self._name("write", number)] = _WithStore(graph[key], self._store, {}, self._groups)
            graph[key] = DataNode(key, None)  # only a barrier reads it
