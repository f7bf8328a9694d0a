"""Calls and scripts that wait for calls of their own, and calls that give way."""

import concurrent.futures
import os
import subprocess
import sys
import time

import pytest
from daemons import PATIENCE, Cluster
from gate import hold

import harrier


@pytest.fixture(scope="module", params=[1, 2])
def small(request, program):
    with Cluster(program) as cluster:
        cluster.scheduler("--reserve=0")
        cluster.worker(request.param)
        yield cluster


def by_result(executor, *call):
    return sum(executor.submit(*call).result() for _ in range(2))


def by_map(executor, function, *args):
    return sum(executor.map(function, *zip(args, args, strict=True)))


def by_as_completed(executor, *call):
    return sum(done.result() for done in concurrent.futures.as_completed([executor.submit(*call) for _ in range(2)]))


WAYS = [by_result, by_map, by_as_completed]


def leaves(reach, levels):
    """Each level waits in another way."""
    if not levels:
        return 1
    with harrier.Executor(*reach) as executor:
        return WAYS[levels % len(WAYS)](executor, leaves, reach, levels - 1)


def test_recursion(small, connect):
    assert connect(small).submit(leaves, (small.addrs, small.token), 3).result(PATIENCE) == 8


def compute(reach):
    import dask

    with harrier.Executor(*reach) as executor:
        return dask.delayed(sum)([dask.delayed(abs)(-n) for n in range(4)]).compute(scheduler=executor)


def test_dask_within_calls(small, connect):
    pytest.importorskip("dask", "2025.1")
    assert list(connect(small).map(compute, [(small.addrs, small.token)] * 2, timeout=PATIENCE)) == [6, 6]


def test_script_run_as_a_command(small, program):
    script = f"import harrier; print(harrier.Executor({small.addrs}, {small.token!r}).submit(pow, 2, 3).result())"
    command = [program, "run", "--addr", small.addrs[0], "--range", "1-2", "--", sys.executable, "-c", script]
    assert subprocess.check_output(command, env=small.env, timeout=PATIENCE).split() == [b"8", b"8"]


def run_command(program, addr, token):
    command = [program, "run", "--addr", addr, "--", "echo", ":::", "inner"]
    return subprocess.check_output(command, env={**os.environ, "HARRIER_TOKEN": token})


def test_command_run_by_a_call(small, connect, program):
    executor = connect(small)
    calls = [executor.submit(run_command, program, small.addrs[0], small.token) for _ in range(2)]
    assert [call.result(PATIENCE) for call in calls] == [b"inner\n"] * 2


_kept = []


def leave_a_call_behind(reach):
    _kept.append(harrier.Executor(*reach, func="nobody's", wait_for_workers=True).submit(int))
    return os.getpid()


def wait_and_tidy(reach):
    try:
        return os.getpid(), leaves(reach, 1)
    finally:
        _kept.pop().cancel()


def test_call_that_an_earlier_task_left_behind_does_not_stand_for_a_wait(own_cluster, connect):
    own_cluster.scheduler()
    own_cluster.worker(1)
    executor, reach = connect(own_cluster), (own_cluster.addrs, own_cluster.token)
    pid = executor.submit(leave_a_call_behind, reach).result(PATIENCE)
    assert executor.submit(wait_and_tidy, reach).result(PATIENCE) == (pid, 2)


@pytest.mark.parametrize("value", ["word", " ", "127.0.0.1:99999 ticket", f"@harrier-test-{os.getpid()} ticket"])
def test_stale_or_garbled_parent(executor, monkeypatch, value):
    monkeypatch.setenv("HARRIER_PARENT", value)
    assert executor.submit(abs, -1).result(PATIENCE) == 1


@pytest.mark.parametrize("settings", [{"yield_": "restart"}, {"opportunistic": True}])
def test_restart_costs_no_retry(own_cluster, connect, gate, settings):
    own_cluster.scheduler()
    own_cluster.worker(1, "--lend")
    host = connect(own_cluster, estimate="1h", **settings).submit(hold, gate.address, "done")
    first = gate.arrival()
    assert connect(own_cluster, priority=1).submit(abs, -1).result(PATIENCE) == 1
    first.await_death()
    gate.arrival().release()
    assert host.result(PATIENCE) == "done"


def await_stop(pid):
    while not subprocess.check_output(["ps", "-o", "state=", "-p", str(pid)]).startswith(b"T"):
        time.sleep(0.01)


def test_suspended_call_goes_on_in_its_process(own_cluster, connect, gate):
    own_cluster.scheduler()
    own_cluster.worker(1, "--lend")
    executor = connect(own_cluster, estimate="1h", yield_="suspend")
    pid = executor.submit(os.getpid).result(PATIENCE)
    host = executor.submit(lambda address: hold(address, os.getpid()), gate.address)
    held = gate.arrival()
    connect(own_cluster, priority=1).submit(await_stop, pid).result(PATIENCE)
    held.release()
    assert host.result(PATIENCE) == pid


def test_job_inherits_its_parents_tenant(cluster, connect):
    def inner(reach):
        with harrier.Executor(*reach, name="inner") as executor:
            return executor.submit(abs, -1).result()

    assert connect(cluster, tenant="lab").submit(inner, (cluster.addrs, cluster.token)).result(PATIENCE) == 1
    assert [job["tenant"] for job in cluster.jobs_named("inner")] == ["lab"]


class Doubler:
    def double(self, number):
        return 2 * number


def by_actor(reach, number):
    with harrier.Executor(*reach) as executor, executor.actor(Doubler) as actor:
        return actor.double(number).result()


def test_calls_that_fill_every_slot_make_actors(small, connect):
    reaches = [(small.addrs, small.token)] * 4
    assert list(connect(small).map(by_actor, reaches, range(4), timeout=PATIENCE)) == [0, 2, 4, 6]
