"""What the benchmark runs. Each workload prepares its input, untimed, and returns the function to be timed.

The seed differs from round to round, so that no side can answer from what it has kept of the last one. Packages are
imported where they are used, so that a client's memory has only what its workload needs.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import WORKERS, stencil
from measuring.connections import Connection

MB = 1_000_000
WORKER_MEMORY = 512 << 20  # in the workload that must spill
GROUPS = 1000


@dataclasses.dataclass(frozen=True)
class Table:
    rows: int
    files: int

    def shrunk(self) -> "Table":
        return Table(3000, min(self.files, 4))

    @property
    def name(self) -> str:
        return f"{self.rows}-in-{self.files}"

    def write(self, folder: Path) -> None:
        """Write 45 bytes a row. Both id and key are unique, and key is in random order."""
        import numpy
        import pandas

        random = numpy.random.default_rng(0)
        keys = random.permutation(self.rows)
        folder.mkdir()
        for n, ids in enumerate(numpy.array_split(numpy.arange(self.rows), self.files)):
            columns = {"id": ids, "key": keys[ids], "group": random.integers(GROUPS, size=len(ids))}
            columns |= {name: random.random(len(ids)) for name in "abcd"}
            pandas.DataFrame(columns).to_parquet(folder / f"{n:03}.parquet")


@dataclasses.dataclass(frozen=True)
class Round:
    seed: int
    tiny: bool
    table: Path | None = None
    iterations: int = 0  # in each task of the stencil

    def size(self, full: int, tiny: int) -> int:
        return tiny if self.tiny else full


Timed = Callable[[], Any]


@dataclasses.dataclass(frozen=True)
class Workload:
    prepare: Callable[[Connection, Round], Timed]
    targets: dict[str, float | None]  # for each peer, the most that Harrier's time may be over the peer's
    calls: int | None = None  # if given, the time is also shown for one call
    table: Table | None = None
    is_graph: bool = False
    needs: tuple[str, ...] = ("numpy",)


def increment(n: int) -> int:
    return n + 1


def pick(n: int, array: Any) -> float:
    return float(array[n] + array[-n])


def make_array(seed: int, size: int) -> Any:
    import numpy

    return numpy.arange(seed, seed + size // 8, dtype=float)


def random_array(seed: int, size: int) -> Any:
    import numpy

    return numpy.random.default_rng(seed).random(size // 8)


MAPPED, SUBMITTED, TRIPS = 3000, 3000, 200


def trivial_map(side: Connection, at: Round) -> Timed:
    return lambda: side.map(increment, range(at.size(MAPPED, 20)))


def trivial_submit(side: Connection, at: Round) -> Timed:
    return lambda: side.gather([side.submit(increment, n) for n in range(at.size(SUBMITTED, 20))])


def round_trips(side: Connection, at: Round) -> Timed:
    return lambda: [side.call(increment, n) for n in range(at.size(TRIPS, 5))]


class Counter:
    def __init__(self, start: int) -> None:
        self.total = start

    def add(self, n: int) -> int:
        self.total += n
        return self.total


ACTOR_TRIPS, ACTOR_CALLS, ACTOR_WARM_UP = 1000, 2000, 100


def _counter(side: Connection, at: Round) -> Callable[[int], Any]:
    """Each round has a new actor, whose start and first calls are not timed."""
    add = side.actor(Counter, "add", at.seed)
    for _ in range(at.size(ACTOR_WARM_UP, 1)):
        side.answer(add(0))
    return add


def actor_round_trips(side: Connection, at: Round) -> Timed:
    add = _counter(side, at)
    return lambda: [side.answer(add(n)) for n in range(at.size(ACTOR_TRIPS, 5))]


def actor_pipeline(side: Connection, at: Round) -> Timed:
    """Every call adds the same and the answers are sorted, since Dask's actors keep no order."""
    add = _counter(side, at)
    return lambda: sorted(side.answers([add(1) for _ in range(at.size(ACTOR_CALLS, 20))]))


def stencil_steps(at: Round) -> int:
    return at.size(100, 3)


def stencil_graph(side: Connection, at: Round) -> Timed:
    steps = stencil_steps(at)
    return lambda: side.graph(stencil.kernel, lambda call: stencil.unfold(call, at.iterations, steps, at.seed))


def shared_by_map(size: int, side: Connection, at: Round) -> Timed:
    array = random_array(at.seed, at.size(size, 200_000))
    return lambda: side.map(pick, range(at.size(200, 4)), array=array)


def shared_by_submit(size: int, side: Connection, at: Round) -> Timed:
    """There are only ten calls, since Dask and Ray keep a copy of the array for each."""
    array = random_array(at.seed, at.size(size, 200_000))
    return lambda: side.gather([side.submit(pick, n, array) for n in range(at.size(10, 4))])


def shared_by_put(size: int, side: Connection, at: Round) -> Timed:
    array = random_array(at.seed, at.size(size, 200_000))
    return lambda: side.map(pick, range(at.size(200, 4)), array=side.put(array))


def large_results(size: int, side: Connection, at: Round) -> Timed:
    def run() -> list[float]:
        futures = [side.submit(make_array, 5 * at.seed + n, at.size(size, 200_000)) for n in range(5)]
        return [float(array.sum()) for array in side.gather(futures)]

    return run


def cross_validation(size: int, side: Connection, at: Round) -> Timed:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    features = random_array(at.seed, at.size(size, 40_000)).reshape(-1, 50) - 0.5
    labels = features[:, :5].sum(axis=1) + random_array(at.seed + 1000, 8 * len(features)) > 0.5

    def run() -> list[float]:
        with side.joblib():
            return cross_val_score(LogisticRegression(), features, labels, cv=5, n_jobs=-1).tolist()

    return run


def read(at: Round) -> Any:
    import dask.dataframe

    frame = dask.dataframe.read_parquet(str(at.table))
    return frame.assign(key=frame.key + at.seed, a=frame.a + at.seed)


def _describe_partition(part: Any, by: str | None) -> Any:
    import pandas

    figures = [len(part), *(part[name].sum() for name in sorted(part.columns))]
    figures.append(part[by].nunique() if by else part.index.is_monotonic_increasing)
    figures.append((part.a * part.iloc[:, -1]).sum())
    return pandas.DataFrame([figures], dtype=float)


def describe(frame: Any, by: str | None = None) -> Any:
    """Total some figures of each partition. The optimiser cannot see what they need, so it drops no step or column.

    The distinct values of `by` add up right only if equal ones have met. Without it, the sorted partitions are counted.
    """
    import pandas

    meta = pandas.DataFrame(columns=range(len(frame.columns) + 3), dtype=float)
    return frame.map_partitions(_describe_partition, by, meta=meta).sum()


def groupby(at: Round) -> Any:
    return read(at).groupby("group").agg({"a": "mean", "b": "sum", "c": "max", "d": "min"})


def merge_small(at: Round) -> Any:
    import pandas

    small = pandas.DataFrame({"group": range(GROUPS), "weight": random_array(at.seed, 8 * GROUPS)})
    return describe(read(at).merge(small, on="group"))


def merge_large(at: Round) -> Any:
    frame = read(at)
    other = frame[["id", "b"]].rename(columns={"id": "key", "b": "weight"})
    return describe(frame.merge(other, on="key"))


def set_index(at: Round) -> Any:
    return describe(read(at).set_index("key"))


def shuffle(at: Round) -> Any:
    return describe(read(at).shuffle("group"), by="group")


def square(side: int, at: Round) -> Any:
    import dask.array

    return dask.array.random.default_rng(at.seed).random((at.size(side, 40),) * 2, chunks=20 if at.tiny else "auto")


def matmul(at: Round) -> Any:
    x = square(4200, at)
    return (x @ x.T).sum(axis=0)


def _column_sums(block: Any) -> Any:
    return block.sum(axis=0)


def rechunk(at: Round) -> Any:
    """The sums are right only for whole columns, and the optimiser cannot see into them."""
    columns = square(8000, at).rechunk((-1, at.size(500, 5)))
    return columns.map_blocks(_column_sums, drop_axis=0, dtype=float)


def demean(at: Round) -> Any:
    x = square(8000, at)
    return (x - x.mean(0)).std(axis=1)


def _oversized(at: Round) -> Any:
    import dask.array

    length, chunk = 4 * WORKERS * WORKER_MEMORY // 8, (32 << 20) // 8
    return dask.array.random.default_rng(at.seed).random(at.size(length, 4000), chunks=at.size(chunk, 1000))


def spill(at: Round) -> Any:
    """No block can be let go until the mean of them all is known."""
    x = _oversized(at)
    return abs(x - x.mean()).sum()


def spill_answer(at: Round) -> float:
    """Work it out in this process, in two passes that hold nothing."""
    x = _oversized(at)
    return float(abs(x - x.mean().compute(scheduler="threads")).sum().compute(scheduler="threads"))


def computed(graph: Callable[[Round], Any], side: Connection, at: Round) -> Timed:
    """The side is the default scheduler, so it also gets what set_index computes beforehand."""
    import dask
    import numpy

    def run() -> list[float]:
        with dask.config.set(scheduler=side.scheduler):
            result = graph(at).compute()
        return numpy.ravel(result.sort_index() if hasattr(result, "sort_index") else result).tolist()

    return run


def same_answer(ours: list[float], theirs: list[float]) -> bool:
    """Sums that are taken in another order differ in their last digits."""
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(math.isclose(a, b, rel_tol=1e-11) for a, b in pairs)


def _graph(graph: Callable[[Round], Any], target: float = 1, table: Table | None = None) -> Workload:
    needs = ("pandas", "pyarrow") if table else ("numpy",)
    return Workload(functools.partial(computed, graph), {"dask": target}, table=table, is_graph=True, needs=needs)


def _sized(prepare: Callable[[int, Connection, Round], Timed], size: int, ray: bool = False, **more: Any) -> Workload:
    return Workload(functools.partial(prepare, size * MB), {"dask": 1, "ray": None} if ray else {"dask": 1}, **more)


_FEW, _MANY, _HUNDREDS = Table(10_700_000, 8), Table(10_700_000, 64), Table(3_000_000, 300)
_MOVES_ALL = 1.25  # the target for shuffles and large merges

WORKLOADS = {
    "trivial-map": Workload(trivial_map, {"dask": 1 / 30, "ray": 1 / 5}, MAPPED, needs=()),
    "trivial-submit": Workload(trivial_submit, {"dask": 1 / 30, "ray": 1 / 5}, SUBMITTED, needs=()),
    "round-trip": Workload(round_trips, {"dask": 1, "ray": None}, TRIPS, needs=()),
    "actor-round-trip": Workload(actor_round_trips, {"dask": None, "ray": 1 / 2}, ACTOR_TRIPS, needs=()),
    "actor-pipelined": Workload(actor_pipeline, {"dask": None, "ray": None}, ACTOR_CALLS, needs=()),
    "metg": Workload(stencil_graph, {"dask": None, "ray": None}, needs=()),
    "groupby-8": _graph(groupby, 1, _FEW),
    "merge-small-8": _graph(merge_small, 1, _FEW),
    "merge-large-8": _graph(merge_large, _MOVES_ALL, _FEW),
    "set-index-8": _graph(set_index, _MOVES_ALL, _FEW),
    "shuffle-8": _graph(shuffle, _MOVES_ALL, _FEW),
    "groupby-64": _graph(groupby, 1, _MANY),
    "merge-small-64": _graph(merge_small, 1, _MANY),
    "shuffle-64": _graph(shuffle, _MOVES_ALL, _MANY),
    "shuffle-300": _graph(shuffle, _MOVES_ALL, _HUNDREDS),
    "matmul": _graph(matmul),
    "rechunk": _graph(rechunk),
    "demean": _graph(demean),
    "cross-val-10MB": _sized(cross_validation, 10, needs=("sklearn",)),
    "cross-val-40MB": _sized(cross_validation, 40, needs=("sklearn",)),
    "shared-5MB-map": _sized(shared_by_map, 5),
    "shared-5MB-put": _sized(shared_by_put, 5),
    "shared-100MB-map": _sized(shared_by_map, 100),
    "shared-100MB-submit": _sized(shared_by_submit, 100, ray=True),
    "shared-100MB-put": _sized(shared_by_put, 100, ray=True),
    "results-10MB": _sized(large_results, 10),
    "results-50MB": _sized(large_results, 50),
    "spill": Workload(functools.partial(computed, spill), {}),
}
