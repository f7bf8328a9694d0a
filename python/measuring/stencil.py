"""Task Bench's measure, METG(50%): the least task granularity at which a stencil graph runs at half the peak rate.

The graph and the arithmetic follow core/core.cc and scripts/chart_metg.py of github.com/StanfordLegion/task-bench.
"""

import concurrent.futures
import dataclasses
import time
from collections.abc import Callable
from typing import Any

from measuring import WORKERS

WIDTH = WORKERS  # one column for each core, so that no side can hide a delay behind other work
SIZES = [1 << power for power in range(10, 22)]  # iterations of the kernel in a task
THRESHOLD = 0.5
_FACTOR, _MODULUS = 48271, 2**31 - 1


def _mix(column: int, inputs: tuple[int, ...]) -> int:
    return (column + sum(place * value for place, value in enumerate(inputs, 2))) % (_MODULUS - 1) + 1


def kernel(iterations: int, column: int, *inputs: int) -> int:
    value = _mix(column, inputs)
    for _ in range(iterations):
        value = value * _FACTOR % _MODULUS
    return value


def shortcut(iterations: int, column: int, *inputs: int) -> int:
    """Return what the kernel does, without the work."""
    return _mix(column, inputs) * pow(_FACTOR, iterations, _MODULUS) % _MODULUS


def unfold(call: Callable[..., Any], iterations: int, steps: int, seed: int) -> list[Any]:
    """Call each task with the results of its own column and those beside it, a step earlier. Return the last step's."""
    row: list[Any] = [seed] * WIDTH
    for _ in range(steps):
        row = [call(iterations, column, *row[max(0, column - 1) : column + 2]) for column in range(WIDTH)]
    return row


def peak_rate(iterations: int) -> float:
    """Return the most iterations a second, in five tries, of one plain process for each worker."""
    times = []
    with concurrent.futures.ProcessPoolExecutor(WORKERS) as pool:
        for _ in range(5):
            began = time.monotonic()
            list(pool.map(kernel, [iterations] * WORKERS, range(WORKERS)))
            times.append(time.monotonic() - began)
    return WORKERS * iterations / min(times)


@dataclasses.dataclass(frozen=True)
class Point:
    iterations: int
    granularity: float  # seconds of a core for each task, with all overhead and waiting
    efficiency: float

    @classmethod
    def of(cls, iterations: int, steps: int, seconds: float, peak: float) -> "Point":
        tasks = steps * WIDTH
        return cls(iterations, seconds * WORKERS / tasks, tasks * iterations / seconds / peak)


def metg(curve: list[Point]) -> float:
    """Interpolate on a curve of growing tasks, of which only the last is efficient enough."""
    below, above = curve[-2:]
    if below.granularity >= above.granularity:
        return above.granularity
    share = (THRESHOLD - below.efficiency) / (above.efficiency - below.efficiency)
    return below.granularity + share * (above.granularity - below.granularity)
