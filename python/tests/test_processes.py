"""What a call finds in the process that runs it."""

import importlib
import os
import sys
import time
from functools import partial

import pytest
from daemons import PATIENCE


def test_a_new_executor_runs_the_edited_module(own_cluster, connect, tmp_path):
    own_cluster.env["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
    own_cluster.scheduler()
    own_cluster.worker(2)
    for version in "old", "newer":
        (tmp_path / "model.py").write_text(f"VERSION = {version!r}")
        executor = connect(own_cluster)
        versions = executor.map(lambda _: importlib.import_module("model").VERSION, range(20), timeout=PATIENCE)
        assert set(versions) == {version}


def test_executors_that_take_turns_stay_warm_and_apart(own_cluster, connect, tmp_path):
    def look():
        return os.getcwd(), os.environ.get("LEFT"), sys.path, hash("text")

    def litter():
        os.chdir(tmp_path)
        os.environ["LEFT"] = "behind"
        sys.path.append("behind")
        return os.getpid()

    own_cluster.scheduler()
    own_cluster.worker(1)
    tidy, untidy = connect(own_cluster), connect(own_cluster)
    before, pids = tidy.submit(look).result(PATIENCE), set()
    for _ in range(10):
        pids.add(untidy.submit(litter).result(PATIENCE))
        assert tidy.submit(look).result(PATIENCE) == before
    assert len(pids) == 1


def test_calls_wait_for_a_worker_that_is_short_of_descriptors(own_cluster, connect):
    own_cluster.scheduler("--reserve=0")
    worker = own_cluster.worker(16, under=["sh", "-c", 'ulimit -n 48 && exec "$@"', "sh"])
    for executor in [connect(own_cluster) for _ in range(2)]:  # the first's idle processes make way for the second's
        assert list(executor.map(time.sleep, [0.05] * 32, timeout=PATIENCE)) == [None] * 32
    worker.await_log("short of file descriptors")


def test_calls_see_the_gpus_that_they_hold(own_cluster, connect, gate):
    def devices(address=None):
        if address:
            importlib.import_module("gate").hold(address)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    own_cluster.env["CUDA_VISIBLE_DEVICES"] = "4,5"
    own_cluster.scheduler("--reserve=0")
    own_cluster.worker(2)
    executor = connect(own_cluster, resources={"gpu": 1})
    futures = [executor.submit(devices, gate.address) for _ in range(2)]
    for held in [gate.arrival(), gate.arrival()]:
        held.release()
    assert sorted(future.result(PATIENCE) for future in futures) == ["4", "5"]
    assert connect(own_cluster).submit(devices).result(PATIENCE) == ""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_numpy_takes_the_threads_that_a_call_holds(cluster, connect):
    def threads():
        square = numpy.ones((300, 300))
        square @ square
        return len(os.listdir("/proc/self/task")), os.environ["OMP_NUM_THREADS"]

    numpy = pytest.importorskip("numpy", reason="numpy is not installed")
    assert connect(cluster).submit(threads).result(PATIENCE) == (1, "1")
    assert connect(cluster, resources={"slots": 2}).submit(threads).result(PATIENCE)[1] == "2"


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_a_call_may_choose_its_own_threads(cluster, connect):
    def threads():
        os.environ["OMP_NUM_THREADS"] = "1"
        square = importlib.import_module("numpy").ones((300, 300))
        square @ square
        return len(os.listdir("/proc/self/task"))

    pytest.importorskip("numpy", reason="numpy is not installed")
    assert connect(cluster, resources={"slots": 2}).submit(threads).result(PATIENCE) == 1


@pytest.mark.parametrize(("leave", "status"), [(partial(sys.exit, 7), 7), (partial(int, "x"), 1), (str, 0)])
def test_a_forked_child_does_not_answer_for_its_call(executor, leave, status):
    def fork(leave):
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return leave()

    assert executor.submit(fork, leave).result(PATIENCE) == status
