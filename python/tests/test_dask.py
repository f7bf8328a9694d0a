"""Dask on an Executor gives what its synchronous scheduler gives."""

import concurrent.futures
import os

import pytest
from daemons import PATIENCE
from gate import hold

dask = pytest.importorskip("dask", reason="Dask is not installed")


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
