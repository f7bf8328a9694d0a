"""Actors: their state, the order of their calls, and their deaths."""

import gc
import importlib
import logging
import os
import queue
import signal
import subprocess
import sys
import textwrap
import threading
import time
from logging.handlers import QueueHandler

import pytest
from daemons import PACKAGE, PATIENCE
from gate import hold
from logbook import Log

import harrier

LARGE = 300_000


def result(future):
    return future.result(PATIENCE)


def death(future):
    error = future.exception(PATIENCE)
    assert isinstance(error, harrier.Error) and error.code == "actor_died", error
    return str(error)


def await_exit(pid):
    deadline = time.monotonic() + PATIENCE
    with pytest.raises(ProcessLookupError):
        while time.monotonic() < deadline:
            os.kill(pid, 0)
            time.sleep(0.005)


def test_state_order_and_a_process_of_its_own(executor):
    first, second = executor.actor(Log, "a"), executor.actor(Log)
    assert [result(each) for each in [first.add(item=n) for n in range(500)]] == list(range(2, 502))
    assert result(first.read()) == ["a", *range(500)]
    assert result(second.read()) == []
    assert result(second(method="called")) == "called"
    assert len({result(run(os.getpid)) for run in (first.run, second.run, executor.submit)}) == 3


def test_an_exception_is_no_death(executor):
    log = executor.actor(Log, 1)
    assert isinstance(log.run(int, "x").exception(PATIENCE), ValueError)
    assert isinstance(log.run(sys.exit, 3).exception(PATIENCE), SystemExit)
    assert log.add(threading.Lock()).exception(PATIENCE).code == "unpicklable"
    assert result(log.read()) == [1]


def test_a_call_that_waits_for_a_future_holds_back_the_later_ones(executor, gate):
    log = executor.actor(Log)
    slow, never = executor.submit(hold, gate.address, "slow"), executor.submit(hold, gate.address)
    held = [gate.arrival(), gate.arrival()]
    log.add(slow)
    cancelled, failed = log.add([never, log.add("quick")]), log.add(executor.submit(int, "x"))
    read = log.read()
    assert cancelled.cancel() and never.cancel()
    for each in held:
        each.release()
    assert result(read) == ["slow", "quick"]
    assert isinstance(failed.exception(), ValueError)


def test_a_call_that_has_left_cannot_be_cancelled(executor, gate):
    log = executor.actor(Log)
    running = log.run(hold, gate.address, 7)
    held = gate.arrival()
    assert running.running() and not running.cancel()
    held.release()
    assert result(running) == 7


def test_large_values_handles_and_futures(executor):
    data = os.urandom(LARGE)
    log, other = executor.actor(Log, data, executor.put(data)), executor.actor(Log)
    log.add(executor.submit(bytes, data))
    log.add(log.run(bytes, data))
    log.add(other.run(bytes, data))
    everything = log.read()
    assert result(executor.submit(lambda items: items == [data] * 5, everything))
    last = log.run(bytes, executor.put(data))
    executor.shutdown()
    assert result(last) == data
    with pytest.raises(RuntimeError, match="shutdown"):
        log.read()


def test_it_may_keep_more_arrays_than_it_has_descriptors(executor):
    numpy = pytest.importorskip("numpy", reason="numpy is not installed")
    log, array = executor.actor(Log), executor.put(numpy.ones(LARGE // 8))
    resource = importlib.import_module("resource")
    result(log.run(resource.setrlimit, resource.RLIMIT_NOFILE, (300, 300)))
    assert [result(each) for each in [log.add(array) for _ in range(320)]][-1] == 320


def test_prints_resources_initializer_and_files(cluster, connect, capfd, tmp_path):
    (tmp_path / "model.txt").write_text("weights")
    settings = {"initializer": lambda: os.environ.update(READY="yes"), "send": [tmp_path / "model.txt"]}

    class Model:
        def __init__(self):
            with open("model.txt") as file:
                self.seen = file.read(), os.environ["READY"], os.environ["CUDA_VISIBLE_DEVICES"]
            print("loaded")

        def tell(self):
            return self.seen

    executor = connect(cluster, resources={"gpu": 1}, **settings)
    with executor.actor(Model) as model:
        assert result(model.tell()) == ("weights", "yes", "0")
    assert capfd.readouterr().out == "loaded\n"


def test_the_next_user_of_its_gpu_finds_it_gone(cluster, connect):
    executor = connect(cluster, resources={"gpu": 1})
    with executor.actor(Log) as log:
        result(log.run(lambda: __import__("atexit").register(time.sleep, PATIENCE) and None))
        pid = result(log.run(os.getpid))
    assert isinstance(executor.submit(os.kill, pid, 0).exception(PATIENCE), ProcessLookupError)


def test_modules_travel_and_a_reload_is_no_fresh_start(executor, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in "actors_first", "actors_second":
        (tmp_path / f"{name}.py").write_text("def version(): return 1")
    first = importlib.import_module("actors_first")
    log = executor.actor(Log, "kept")
    assert result(log.run(first.version)) == 1
    (tmp_path / "actors_first.py").write_text("def version(): return 22")
    importlib.reload(first)
    second = importlib.import_module("actors_second")
    assert (result(log.run(first.version)), result(log.run(second.version))) == (1, 1)
    assert result(log.read()) == ["kept"]
    del sys.modules["actors_first"], sys.modules["actors_second"]


def test_a_failing_constructor(executor):
    class Broken(Log):
        def __init__(self):
            raise KeyError("no model")

    broken = executor.actor(Broken)
    early = broken.read()
    assert "Broken has died: its constructor failed with KeyError: 'no model'" in death(early)
    assert 'raise KeyError("no model")' in str(early.exception().__cause__)
    assert death(broken.read()) == death(early)
    assert "ValueError" in death(executor.actor(Log, executor.submit(int, "x")).read())


def test_a_crash_fails_every_call_and_frees_the_slot(cluster, connect, gate):
    executor = connect(cluster, resources={"gpu": 1})
    log = executor.actor(Log)
    before = log.run(hold, gate.address, bytes(LARGE))
    calls = [log.run(os._exit, 3), log.add(), log.add()]
    gate.arrival().release()
    assert all("exited with status 3" in death(each) for each in calls)
    assert "exited with status 3" in death(log.read())
    assert result(executor.submit(abs, -1)) == 1
    assert result(before) == bytes(LARGE)


def test_a_process_that_is_killed_while_idle_frees_the_slot(cluster, connect):
    executor = connect(cluster, resources={"gpu": 1})
    log = executor.actor(Log)
    os.kill(result(log.run(os.getpid)), signal.SIGKILL)
    assert result(executor.submit(abs, -1)) == 1  # it needs the one GPU
    assert "signal 9" in death(log.read())


def test_a_timeout_is_a_death(cluster, connect, gate):
    log = connect(cluster, timeout=1).actor(Log)
    assert "timed_out" in death(log.run(hold, gate.address))
    assert "timed_out" in death(log.read())


@pytest.mark.skipif(sys.platform != "linux", reason="limits hold only on Linux")
def test_its_memory_is_limited_between_calls_too(cluster, connect, gate):
    def grow_later(address):
        threading.Thread(target=lambda: [hold(address), b"x" * (200 << 20), time.sleep(PATIENCE)]).start()
        return os.getpid()

    log = connect(cluster, resources={"memory": "128MiB"}).actor(Log)
    pid = result(log.run(grow_later, gate.address))
    gate.arrival().release()
    await_exit(pid)
    assert "memory" in death(log.read())


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
@pytest.mark.parametrize("lost", ["worker", "scheduler", "lease"])
def test_a_lost_slot_is_a_death_though_there_is_room_elsewhere(own_cluster, connect, gate, lost, busy):
    own_cluster.scheduler("--reserve=0")
    own_cluster.scheduler("--reserve=0")
    worker = own_cluster.worker(1, "--name=doomed")
    log = connect(own_cluster, addr=own_cluster.addrs[0], wait_for_workers=True).actor(Log)
    pid = result(log.run(os.getpid))
    own_cluster.worker(1)
    calls = [log.run(hold, gate.address), log.add()] if busy else []
    if busy:
        gate.arrival()
    if lost == "lease":
        [job] = own_cluster.jobs_named("actor Log")
        cancel = [own_cluster.program, "cancel", "--addr", own_cluster.addrs[0], job["id"]]
        subprocess.run(cancel, env=own_cluster.env, check=True)
    else:
        (worker if lost == "worker" else own_cluster.schedulers[0]).kill()
    await_exit(pid)
    reasons = {death(each) for each in [*calls, log.add(), log.read()]}
    assert (
        len(reasons) == 1 and {"worker": "doomed", "scheduler": "scheduler", "lease": "cancel"}[lost] in reasons.pop()
    )


def test_close_waits_and_calls_the_classs_own(executor):
    class Closing(Log):
        def close(self):
            raise OSError(self.items)

    log = executor.actor(Closing)
    pid, added = log.run(os.getpid), log.add("last")
    with pytest.raises(OSError, match="last"):
        log.close()
    assert added.done()
    await_exit(result(pid))
    log.close()
    with pytest.raises(RuntimeError, match="Closing is closed"):
        log.read()


def test_close_can_end_a_running_call(executor, gate):
    log = executor.actor(Log)
    running = log.run(hold, gate.address)
    held = gate.arrival()
    log.close(cancel_futures=True)
    assert "closed" in death(running)
    held.await_death()


def test_a_collected_actor_ends_after_its_calls(executor):
    pid = executor.actor(Log).run(os.getpid)
    gc.collect()
    await_exit(result(pid))


def script(cluster, source):
    head = f"import harrier, os\nexecutor = harrier.Executor({cluster.addrs!r})\n"
    env = {**cluster.env, "PATH": os.environ["PATH"], "PYTHONPATH": str(PACKAGE)}
    return subprocess.Popen(
        [sys.executable, "-uc", head + textwrap.dedent(source)], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def test_it_ends_with_its_client(cluster):
    source = """
        class Who:
            def pid(self): return os.getpid()
        who = executor.actor(Who)
        print(who.pid().result())
        input()
    """
    with script(cluster, source) as client:
        pid = int(client.stdout.readline())
        client.kill()
    await_exit(pid)


def test_the_exit_waits_for_calls_that_need_each_others_values(cluster):
    source = f"""
        class Echo:
            def twice(self, data): return 2 * data
        echo = executor.actor(Echo)
        executor.submit(lambda data: print(len(data)), echo.twice(executor.submit(bytes, {LARGE})))
    """
    with script(cluster, source) as client:
        assert client.communicate(timeout=PATIENCE)[0] == b"%d\n" % (2 * LARGE)


@pytest.fixture
def said():
    logging.getLogger("harrier").addHandler(handler := QueueHandler(queue.Queue()))
    yield handler.queue
    logging.getLogger("harrier").removeHandler(handler)


def test_one_more_than_the_slots_says_so_and_starts_in_its_turn(program, said):
    class Third(Log):
        pass

    with harrier.LocalCluster(slots=2) as cluster, cluster.executor() as executor:
        logs = [executor.actor(Log), executor.actor(Log)]
        assert [result(each.add()) for each in logs] == [1, 1]
        waiting = executor.actor(Third).add()
        while "the actor Third is waiting for a slot" not in said.get(timeout=PATIENCE).getMessage():
            pass
        logs[0].close()
        assert result(waiting) == 1


def test_a_call_that_actors_leave_no_slot_says_so(own_cluster, connect, said):
    own_cluster.scheduler("--reserve=0")
    own_cluster.worker(1)
    executor = connect(own_cluster)
    with executor.actor(Log) as log:
        waiting = executor.submit(abs, log.add())
        while "a call is waiting for a slot" not in said.get(timeout=PATIENCE).getMessage():
            pass
    assert result(waiting) == 1


def test_refusals(cluster, connect, executor):
    for settings in {"retries": 1}, {"yield_": "restart"}, {"opportunistic": True}:
        with pytest.raises(ValueError, match="runs twice"):
            connect(cluster, **settings).actor(Log)
    with pytest.raises(ValueError, match="made at once"):
        connect(cluster, delay=1).actor(Log)
    with pytest.raises(TypeError, match="class"):
        executor.actor(len)
    assert "tpu" in death(connect(cluster, resources={"tpu": 1}).actor(Log).read())
    log = executor.actor(Log)
    with pytest.raises(AttributeError, match="no method 'items'"):
        log.items()
    with pytest.raises(TypeError, match="await"):
        log.later()
    assert "only the program that made" in str(executor.submit(id, log).exception(PATIENCE))
