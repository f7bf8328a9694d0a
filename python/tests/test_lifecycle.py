"""Slow calls, cancelling, shutting down and exiting."""

import concurrent.futures
import gc
import signal
import subprocess
import sys

import pytest
from daemons import PATIENCE
from gate import Gate, hold

import harrier


def submit_together(executor, *calls):
    return [executor.submit(*call) for call in calls]


def test_slow_call_holds_up_neither_its_batch_nor_later_calls(executor, gate):
    slow, quick = submit_together(executor, (hold, gate.address, "slow"), (abs, -1))
    held = gate.arrival()
    assert quick.result(PATIENCE) == 1
    assert executor.submit(abs, -2).result(PATIENCE) == 2
    assert not slow.done()
    held.release()
    assert slow.result(PATIENCE) == "slow"


def test_cancel_stops_one_call_of_a_batch(executor, gate):
    other = Gate()
    doomed, spared = submit_together(executor, (hold, gate.address), (hold, other.address, "spared"))
    held = gate.arrival()
    other.arrival()
    assert doomed.cancel() and doomed.cancel()
    assert concurrent.futures.wait([doomed], PATIENCE).done == {doomed}
    held.await_death()
    other.close()
    assert spared.result(PATIENCE) == "spared"
    assert not spared.cancel()


def test_call_that_is_cancelled_in_the_client_never_runs(cluster, connect, gate, tmp_path):
    executor = connect(cluster, max_workers=1)
    executor.submit(hold, gate.address)
    held = gate.arrival()
    assert executor.submit((tmp_path / "ran").touch).cancel()
    held.release()
    executor.shutdown()
    assert not (tmp_path / "ran").exists()


def test_timeout_of_map_cancels_the_rest(executor, gate):
    results = executor.map(hold, [gate.address] * 2, timeout=0.01)
    held = [gate.arrival(), gate.arrival()]
    with pytest.raises(concurrent.futures.TimeoutError):
        next(results)
    for each in held:
        each.await_death()


def test_leaving_the_block_waits(executor):
    with executor:
        futures = [executor.submit(abs, -n) for n in range(200)]
    assert [future.result(0) for future in futures] == list(range(200))
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(int)


def test_shutdown_without_waiting_lets_calls_finish(executor, gate):
    future = executor.submit(hold, gate.address, 7)
    executor.shutdown(wait=False)
    gate.arrival().release()
    assert future.result(PATIENCE) == 7


def test_shutdown_cancels_futures(executor, gate):
    futures = [executor.submit(hold, gate.address) for _ in range(500)]
    held = gate.arrival()
    executor.shutdown(cancel_futures=True)
    assert all(future.cancelled() for future in futures)
    held.await_death()


def test_forgotten_executor_finishes_its_calls_and_its_threads(cluster):
    executor = harrier.Executor(cluster.addrs, cluster.token)
    future, session = executor.submit(abs, -1), executor._started
    del executor
    gc.collect()
    assert future.result(PATIENCE) == 1
    assert session.join(PATIENCE)


def script(cluster, gate, body):
    source = f"""
import harrier, gate, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
executor = harrier.Executor()
def call(): return executor.submit(gate.hold, {gate.address}, "result")
def ready(): print("ready", flush=True)
{body}"""
    env = {**cluster.env, "HARRIER_ADDR": cluster.addrs[0]}
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", source], env=env, stdout=pipe, stderr=pipe, text=True)


def test_exit_waits_for_calls(cluster, gate):
    with script(cluster, gate, "call().add_done_callback(lambda future: print(future.result()))") as client:
        gate.arrival().release()
        assert client.communicate(timeout=PATIENCE) == ("result\n", "")


@pytest.mark.parametrize(
    "body",
    [
        "future = call(); ready(); future.result()",
        "with executor: future = call(); ready(); future.result()",
        "with executor: call(); ready()",
    ],
)
def test_interrupt_cancels_and_exits(cluster, gate, body):
    with script(cluster, gate, body) as client:
        client.stdout.readline()
        held = gate.arrival()
        client.send_signal(signal.SIGINT)
        held.await_death()
        assert "KeyboardInterrupt" in client.communicate(timeout=PATIENCE)[1]


def test_every_call_of_a_killed_client_is_cancelled(cluster, gate):
    body = "while True: call(); signal.sigwait([signal.SIGUSR1])"
    with script(cluster, gate, f"signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n{body}") as client:
        held = []
        for _ in range(3):
            held.append(gate.arrival())
            client.send_signal(signal.SIGUSR1)
        client.kill()
        for each in held:
            each.await_death()


def test_a_forked_client_is_told_to_make_its_own_executor(cluster):
    script = """if True:
        import os, sys, harrier
        used, unused = (harrier.Executor(*sys.argv[1:]) for _ in range(2))
        used.submit(abs, -1).result()
        if not os.fork():
            print(unused.submit(abs, -2).result())
            used.submit(abs, -3)
            sys.exit()
        os.wait()
        print(used.submit(abs, -4).result())
    """
    command = [sys.executable, "-c", script, cluster.addrs[0], cluster.token]
    done = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=PATIENCE, check=True)
    assert done.stdout.split() == ["2", "4"]
    assert "make a new one in the child" in done.stderr
