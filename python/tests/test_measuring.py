"""The benchmark measures what it says, and judges it rightly."""

import subprocess
import sys

import pytest

from measuring import stencil, workloads
from measuring.report import Row


@pytest.mark.parametrize("name", ["merge_large", "set_index", "shuffle"])
def test_the_optimiser_keeps_the_shuffle(name, tmp_path):
    pytest.importorskip("dask.dataframe.dask_expr", reason="it needs a recent Dask with pandas", exc_type=ImportError)
    workloads.Table(600, 6).write(tmp_path / "table")
    plan = getattr(workloads, name)(workloads.Round(1, True, tmp_path / "table")).optimize(fuse=False).expr
    shuffles = [step for step in plan.walk() if type(step).__name__.endswith("Shuffle")]
    assert max((step.npartitions, len(step.columns)) for step in shuffles) >= (6, 7)


def test_the_optimiser_keeps_the_rechunk():
    dask = pytest.importorskip("dask", reason="Dask is not installed")
    pytest.importorskip("numpy", reason="numpy is not installed")
    [optimised] = dask.optimize(workloads.rechunk(workloads.Round(1, True)))
    assert any("rechunk-split" in str(key) for key in optimised.dask)


def test_the_stencils_answer_needs_every_task_and_every_input():
    answer = stencil.unfold(stencil.shortcut, 50, 4, seed=1)
    assert stencil.unfold(stencil.kernel, 50, 4, seed=1) == answer
    assert stencil.unfold(stencil.kernel, 49, 4, seed=1) != answer
    for spoilt in range(4 * stencil.WIDTH):
        errors = (n == spoilt for n in range(4 * stencil.WIDTH))
        assert stencil.unfold(lambda *args, errors=errors: stencil.kernel(*args) + next(errors), 50, 4, 1) != answer
    assert len({stencil.kernel(50, 0, *inputs) for inputs in [(1, 2), (2, 1), (1,), (2,)]}) == 4


def test_metg_is_twice_a_fixed_overhead():
    overhead, core_rate, steps = 0.003, 1e6, 10
    times = {size: steps * (size / core_rate + overhead) for size in (1000, 2000, 4000)}
    curve = [stencil.Point.of(size, steps, seconds, stencil.WIDTH * core_rate) for size, seconds in times.items()]
    assert [point.efficiency for point in curve] == pytest.approx([1 / 4, 2 / 5, 4 / 7])
    assert [point.granularity for point in curve] == pytest.approx([0.004, 0.005, 0.007])
    assert stencil.metg(curve) == pytest.approx(2 * overhead, rel=0.03)


def test_answers_may_differ_only_by_rounding():
    assert workloads.same_answer([0.1 + 0.2, 0], [0.3, 0])
    assert not workloads.same_answer([10_000_000], [10_000_001])
    assert not workloads.same_answer([1], [1, 2])


@pytest.mark.parametrize(
    ("seconds", "memory", "verdict"),
    [([1, 2, 30], 125, "met"), ([1, 3, 30], 100, "MISSED"), ([1, 1, 1], 126, "MISSED")],
)
def test_verdict(seconds, memory, verdict):
    rounds = {"harrier": seconds, "dask": [2, 2, 2], "ray": [0.1, 0.1, 0.1]}
    row = Row("work", {"dask": 1.25, "ray": None}, rounds=rounds, client_bytes={"harrier": memory, "dask": 100})
    assert row.verdict() == verdict


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_peak_memory_counts_what_a_child_has_freed():
    processes = pytest.importorskip("measuring.processes", reason="psutil is not installed", exc_type=ImportError)
    child = "n = 100_000_000; len(b'x' * n); print(flush=True); input()"
    command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, child]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert processes.peak_memory(parent.pid) > 100_000_000
        parent.communicate(b"\n")
