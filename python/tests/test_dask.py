"""Dask on an Executor gives what its synchronous scheduler gives."""

import concurrent.futures
import io
import os

import pytest
from daemons import PATIENCE
from gate import hold

dask = pytest.importorskip("dask", "2025.1", reason="Dask is not installed")


# Each passes one value from the middle of its graph through `midway`.


def array(midway):
    numpy = pytest.importorskip("numpy", reason="numpy is not installed")
    import dask.array as da

    x = da.from_array(numpy.random.default_rng(1).random((120, 120)), chunks=30)
    y = (x @ x.T).map_blocks(lambda b, block_id=None: midway(b) if block_id == (1, 2) else b, meta=x._meta)
    return dask.delayed(numpy.ndarray.tolist)((y - y.mean(axis=0)).rechunk(50).std(axis=1))


def bag(midway):
    import dask.bag as db

    squares = db.range(2000, npartitions=16).map(lambda n: midway(n * n) if n == 1000 else n * n)
    return squares.filter(lambda n: n % 3).foldby(lambda n: n % 10, lambda a, b: a + b)


def delayed(midway):
    level = [dask.delayed(pow)(n, 3) for n in range(64)]
    while len(level) > 1:
        level = [dask.delayed(lambda a, b: 2 * a - b)(*level[i : i + 2]) for i in range(0, len(level), 2)]
        if len(level) == 16:
            level[5] = dask.delayed(midway)(level[5])
    return level[0]


def expected(collection):
    return collection(lambda value: value).compute(scheduler="synchronous")


@pytest.mark.parametrize("collection", [array, bag, delayed])
def test_equals_the_synchronous_scheduler(executor, collection):
    here = os.getpid()

    def elsewhere(value):
        assert os.getpid() != here
        return value

    assert collection(elsewhere).compute(scheduler=executor) == expected(collection)


@pytest.mark.parametrize("collection", [array, bag, delayed])
def test_equals_it_with_a_worker_killed_midway(own_cluster, connect, gate, collection):
    want, address = expected(collection), gate.address
    own_cluster.scheduler()
    workers = {worker.process.pid: worker for worker in [own_cluster.worker(2), own_cluster.worker(2)]}
    executor = connect(own_cluster)
    driver = concurrent.futures.ThreadPoolExecutor(1)
    result = driver.submit(collection(lambda value: hold(address, value)).compute, scheduler=executor)
    driver.shutdown(wait=False)
    held = gate.arrival()
    workers[held.worker_pid].kill()
    held.await_death()
    gate.arrival().release()
    assert result.result(PATIENCE) == want


def test_exception_reaches_the_caller(executor):
    with pytest.raises(ZeroDivisionError):
        dask.delayed(divmod)(1, 0).compute(scheduler=executor)


def test_callbacks_hear_of_every_task(executor):
    from dask.callbacks import Callback
    from dask.diagnostics import ProgressBar

    results, shown = [], io.StringIO()
    with Callback(posttask=lambda _key, result, *_: results.append(result)):
        assert dask.delayed(abs)(dask.delayed(min)(-2, 3)).compute(scheduler=executor) == 2
    assert results[:2] == [-2, 2]
    with ProgressBar(out=shown):
        assert delayed(abs).compute(scheduler=executor) is not None
    assert "100% Completed" in shown.getvalue()


def test_intermediate_values_stay_on_the_workers_and_go_early(own_cluster, connect):
    pytest.importorskip("numpy", reason="numpy is not installed")
    import dask.array as da

    own_cluster.scheduler("--reserve=0")
    for _ in range(2):
        own_cluster.worker(1, "--store-size=32MiB")
    x = da.random.default_rng(1).random((3200, 3200), chunks=400)  # 78 MiB
    total = (x + x.T).sum()
    assert total.compute(scheduler=connect(own_cluster)) == pytest.approx(total.compute(scheduler="synchronous"))
    assert own_cluster.metric("blob_sent_bytes_total") < 1 << 20  # only the tests' modules
    own_cluster.await_metric("worker_value_bytes", lambda held: held == 0, own_cluster.workers)


def test_handles_and_futures_in_a_graph(executor):
    big = bytes(1 << 20)
    both = dask.delayed(lambda *values: list(map(len, values)))(executor.put(big), executor.submit(bytes, big))
    assert both.compute(scheduler=executor) == [len(big)] * 2


def test_handles_and_futures_in_a_data_frames_graph(executor):
    dd = pytest.importorskip("dask.dataframe", reason="pandas or pyarrow is not installed", exc_type=ImportError)
    column = dd.from_dict({"n": range(6)}, npartitions=2).n
    for weight, want in (executor.put(2), 30), (executor.put(3), 45), (executor.submit(abs, -4), 60):
        weighted = column.map_partitions(lambda part, weight: part * weight, weight, meta=column._meta)
        assert weighted.sum().compute(scheduler=executor) == want


def test_a_cycle_is_refused(executor):
    with pytest.raises(RuntimeError, match="Cycle"):
        executor({"a": (abs, "b"), "b": (abs, "a")}, "a")
