"""Large values: where they travel, who can change them, and when they go."""

import concurrent.futures
import gc
import os
import signal
import subprocess
import sys

import pytest
from daemons import PATIENCE, Cluster
from gate import hold, worker_pid

import harrier

numpy = pytest.importorskip("numpy", reason="numpy is not installed")

MIB = 1 << 20


@pytest.fixture(scope="module")
def pair(program):
    """No other module leaves values here."""
    with Cluster(program) as cluster:
        cluster.scheduler("--reserve=0")
        cluster.worker(1)
        cluster.worker(1)
        yield cluster


def noise(size=2 * MIB):
    return numpy.frombuffer(bytearray(os.urandom(size)), "u1")


def await_freed(cluster):
    gc.collect()
    cluster.await_metric("worker_value_bytes", lambda held: held == 0, cluster.workers)
    for name in "store_bytes", "store_cache_bytes":
        cluster.await_metric(name, lambda held: held < 2 * MIB, cluster.workers + cluster.schedulers)


def test_values_keep_their_form(executor):
    square = numpy.random.default_rng(1).random((700, 700))
    frozen = square.copy()
    frozen.flags.writeable = False
    broadcast = numpy.broadcast_to(square[0], (700, 700))
    for value in square, square.T, square[::2, 1::3], square[:30], frozen, broadcast, square.astype("M8[s]"):
        made = executor.submit(lambda array: array, value)
        for got in made, executor.submit(lambda array: array, made), executor.submit(lambda a: a, executor.put(value)):
            assert numpy.array_equal(got.result(PATIENCE), value) and got.result().dtype == value.dtype
            assert got.result().flags.aligned and got.result().flags.writeable >= value.flags.writeable
    for plain in "é" * MIB, bytearray(3 * MIB), list(range(MIB // 4)), [noise(100_000) for _ in range(30)]:
        assert numpy.array_equal(executor.submit(lambda value: value, plain).result(PATIENCE), plain)


def test_arguments_keep_their_identity(executor):
    node = [noise()]
    same = executor.submit(lambda graph, size, node: graph["a"] is node, {"a": node}, bytes(2 * MIB), node=node)
    assert same.result(PATIENCE)


@pytest.mark.parametrize("way", ["argument", "nested", "bytes", "list", "closure", "put"])
def test_what_calls_share_is_sent_once(pair, connect, way):
    executor, big = connect(pair), noise(4 * MIB)
    data, items, handle = (
        big.tobytes(),
        [big[at : at + 1024].tobytes() for at in range(0, len(big), 1024)],
        executor.put(big),
    )
    call = {
        "argument": lambda n: (lambda n, big: big[n], n, big),
        "nested": lambda n: (lambda both: both[1][both[0]], (n, big)),
        "bytes": lambda n: (lambda both: both[1][both[0]], (n, data)),
        "list": lambda n: (lambda _, n, items: items[0][n], str(n) * 2, n, items),
        "closure": lambda n: (lambda n: big[n], n),
        "put": lambda n: (lambda n, big: big[0][n], n, [handle]),
    }[way]
    before = pair.metric("blob_received_bytes_total")
    assert [executor.submit(*call(n)).result(PATIENCE) for n in range(12)] == list(big[:12])
    assert 4 * MIB <= pair.metric("blob_received_bytes_total") - before < 5 * MIB


def test_a_changed_argument_is_sent_again(executor):
    big, futures = numpy.zeros(MIB), []
    for _ in range(3):
        big[MIB // 2] += 1
        futures.append(executor.submit(numpy.sum, big))
    assert [future.result(PATIENCE) for future in futures] == [1, 2, 3]
    assert list(executor.map(numpy.sum, (numpy.negative(big, out=big) for _ in range(3)))) == [-3, 3, -3]
    assert list(executor.map(numpy.sum, [big, big[: MIB // 4], big, big + 0, big * 2])) == [-3, 0, -3, -3, -6]


def test_a_call_cannot_change_a_value_for_another(cluster, connect):
    def spoil(array):
        array += 1
        return array.sum()

    executor = connect(cluster, max_workers=1, require={"zone": "a"})
    for size in 1000, MIB:
        made = executor.submit(numpy.zeros, size)
        made.result(PATIENCE)[:] = 7
        for value in made, executor.put(numpy.zeros(size)), numpy.zeros(size):
            assert list(executor.map(spoil, [value] * 3, timeout=PATIENCE)) == [size] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_values_are_mapped(executor):
    def is_mapped(array):
        with open("/proc/self/maps") as maps:
            files = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if "/cache/" in line]
        return any(start <= array.ctypes.data < end for start, end in files)

    for value in executor.submit(noise), executor.put(noise()), noise():
        assert executor.submit(is_mapped, value).result(PATIENCE)


def test_futures_go_from_worker_to_worker_and_are_freed(pair, connect):
    executor, before = connect(pair), pair.metric("blob_sent_bytes_total")
    parts = [executor.submit(numpy.full, MIB, n) for n in range(6)]
    total = executor.submit(lambda arrays: sum(arrays["all"]), {"all": parts})
    assert executor.submit(numpy.max, total).result(PATIENCE) == 15
    assert pair.metric("blob_sent_bytes_total") - before < MIB  # only the tests' modules
    assert sum(pair.metric("worker_value_bytes", worker) for worker in pair.workers) > 7 * 8 * MIB
    handle = executor.put(noise())
    assert executor.submit(len, handle).result(PATIENCE) == 2 * MIB
    del parts, total, handle
    await_freed(pair)


def test_many_small_inputs(executor):
    parts = [executor.submit(bytes, 50_000) for _ in range(400)]
    assert executor.submit(lambda parts: sum(map(len, parts)), parts).result(PATIENCE) == 400 * 50_000


def test_a_failure_passes_down_a_long_chain(executor, gate):
    future = executor.submit(lambda address: hold(address) / 0, gate.address)
    for _ in range(3000):
        future = executor.submit(abs, future)
    gate.arrival().release()
    assert isinstance(future.exception(PATIENCE), TypeError)


def test_a_cancelled_input_fails_its_reader(executor, gate):
    first = executor.submit(hold, gate.address)
    second, third = executor.submit(abs, first), executor.submit(abs, first)
    assert third.cancel() and first.cancel()
    assert second.exception(PATIENCE).code == "cancelled"


def test_futures_and_handles_are_only_for_arguments(executor):
    for value in executor.put(1), executor.submit(int):
        with pytest.raises(harrier.Error, match="only be passed to a call"):
            executor.put([value])


def test_values_pass_between_executors(cluster, connect):
    first, second = connect(cluster), connect(cluster)
    made, handle = first.submit(numpy.ones, MIB), first.put(numpy.ones(MIB))
    assert second.submit(numpy.dot, made, handle).result(PATIENCE) == MIB
    unread = first.submit(numpy.ones, MIB)
    first.shutdown()
    assert second.submit(numpy.sum, unread).result(PATIENCE) == MIB


def test_values_pass_from_a_full_job_to_the_next(pair, connect, monkeypatch):
    monkeypatch.setattr("harrier._session._JOB_TASKS", 3)
    executor = connect(pair, name="full")
    first = future = executor.submit(numpy.ones, MIB)
    ones = executor.put(numpy.ones(MIB))
    for _ in range(8):
        future = executor.submit(lambda *arrays: sum(arrays), future, first, ones)
    assert (future.result(PATIENCE).mean(), first.result().mean()) == (17, 1)
    assert len(pair.jobs_named("full")) == 3
    del first, future, ones
    await_freed(pair)


def test_unread_results_outlast_the_executor_and_the_cluster(own_cluster, connect):
    own_cluster.scheduler()
    worker = own_cluster.worker(1)
    with connect(own_cluster) as executor:
        futures = [executor.submit(numpy.full, MIB, n) for n in range(3)]
    worker.kill()
    assert [future.result(0).mean() for future in futures] == [0, 1, 2]


def test_a_lost_value_is_made_again_from_handles_that_are_gone(own_cluster, connect):
    own_cluster.scheduler()
    worker = own_cluster.worker(1)
    executor = connect(own_cluster)
    future = executor.submit(numpy.negative, executor.put(numpy.ones(MIB)))
    for _ in range(3):
        future = executor.submit(numpy.add, future, 2)
    assert executor.submit(lambda _: worker_pid(), future).result(PATIENCE) == worker.process.pid
    worker.kill()
    own_cluster.worker(1)
    assert future.result(PATIENCE).mean() == 5


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_values_outlast_their_scheduler(own_cluster, connect, fault):
    first = own_cluster.scheduler("--drain-timeout=100ms")
    own_cluster.scheduler()
    own_cluster.worker(1)
    executor = connect(own_cluster, require={"worker": "late"}, wait_for_workers=True)
    near = connect(own_cluster)
    made, handle = near.submit(numpy.ones, MIB), near.put(numpy.ones(MIB))
    assert near.submit(numpy.dot, made, handle).result(PATIENCE) == MIB
    waiting = executor.submit(numpy.sum, numpy.full(MIB, 2))
    own_cluster.await_metric("blob_received_bytes_total", lambda received: received > 16 * MIB)
    first.process.send_signal(fault)
    first.process.wait(PATIENCE)
    own_cluster.schedulers.remove(first)
    assert near.submit(numpy.dot, made, handle).result(PATIENCE) == MIB
    assert made.result(PATIENCE).sum() == MIB
    own_cluster.worker(1, "--name=late")
    assert waiting.result(PATIENCE) == 2 * MIB


def test_a_killed_client_leaves_nothing(pair, tmp_path):
    script = """if True:
        import harrier, os, sys
        executor = harrier.Executor(sys.argv[1])
        kept = executor.submit(bytes, executor.put(os.urandom(4 << 20)))
        kept.exception()
        if not os.fork():  # which must not keep the executor alive
            sys.stdin.read()
            os._exit(0)
        print(flush=True)
        sys.stdin.read()
    """
    env, pipe = {**pair.env, "TMPDIR": str(tmp_path)}, subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script, pair.addrs[0]], env=env, stdin=pipe, stdout=pipe) as client:
        client.stdout.readline()
        assert list(tmp_path.iterdir())
        client.kill()
        await_freed(pair)
        assert not list(tmp_path.iterdir())


def test_a_value_that_no_store_can_hold_fails_alone(own_cluster, connect):
    own_cluster.scheduler("--store-size=8MiB")
    own_cluster.worker(1, "--store-size=8MiB")
    executor = connect(own_cluster)
    futures = [executor.submit(len, bytes(9 * MIB)), executor.submit(bytes, 9 * MIB), executor.submit(abs, -1)]
    for future in futures[:2]:
        with pytest.raises(harrier.Error, match="--store-size"):
            future.result(PATIENCE)
    assert futures[2].result(PATIENCE) == 1


def test_more_passes_through_than_the_stores_hold(own_cluster, connect):
    own_cluster.scheduler("--store-size=16MiB")
    own_cluster.worker(1, "--store-size=16MiB")
    sizes = connect(own_cluster).map(len, (noise() for _ in range(24)), timeout=PATIENCE)
    assert list(sizes) == [2 * MIB] * 24


def test_results_do_not_keep_far_larger_arguments(own_cluster, connect):
    own_cluster.scheduler("--store-size=16MiB")
    own_cluster.worker(1)
    executor, total = connect(own_cluster), 0
    for n in range(30):
        total = executor.submit(numpy.add, total, numpy.full(MIB // 8, n))
    heads = [executor.submit(lambda array: array[:100_000].copy(), noise()) for _ in range(12)]
    executor.shutdown()
    assert total.result().mean() == sum(range(30)) and [len(head.result()) for head in heads] == [100_000] * 12


@pytest.mark.parametrize("cancel", [False, True])
def test_shutdown_does_not_wait_for_a_result_that_nobody_can_make(own_cluster, connect, gate, monkeypatch, cancel):
    monkeypatch.setattr("harrier._away.STALL", 0.2)
    own_cluster.scheduler()
    worker, executor = own_cluster.worker(1), connect(own_cluster)
    future = executor.submit(hold, gate.address, bytes(MIB))
    gate.arrival().release()
    future.exception(PATIENCE)
    worker.kill()
    if cancel:
        own_cluster.worker(1)  # where the gate holds it
    executor.shutdown(cancel_futures=cancel)
    with pytest.raises(harrier.Error, match="lost with its worker"):
        future.result()


def test_a_dead_bridge_fails_the_calls(executor, gate):
    future = executor.submit(hold, gate.address)
    held = gate.arrival()
    executor._started.bridge._process.kill()
    held.await_death()
    assert concurrent.futures.wait([future], PATIENCE).done and future.exception().code == "lost"
    assert executor.submit(int).exception(PATIENCE).code == "lost"
