"""Values and errors, there and back."""

import concurrent.futures
import dataclasses
import os
import subprocess
import sys
import threading
import time
import tracemalloc

import pytest
from daemons import PATIENCE
from gate import hold, worker_pid

import harrier


def test_closures_keywords_and_large_values(executor):
    offset, large = 5, os.urandom(20 << 20)
    assert executor.submit(lambda a, *, fn: a + fn + offset, 1, fn=2).result(PATIENCE) == 8
    assert executor.submit(lambda data: data[::-1], large).result(PATIENCE) == large[::-1]


def test_each_call_has_its_function_as_it_was_when_the_call_was_made(cluster, connect):
    script = {"__name__": "__main__"}
    source = """if True:
        STEP, seen, count = 1, [], 0
        def add(n): return n + STEP
        def note(): seen.append(1); return len(seen)
        def bump():
            global count
            count += 1
            return count
    """
    exec(source, script)
    executor, futures = connect(cluster, max_workers=1), []
    for script["STEP"] in 1, 1, 2, 2.0:
        futures.append(executor.submit(script["add"], 10))
    futures += [executor.submit(script[name]) for name in ("note", "note", "bump", "bump")]
    assert repr([future.result(PATIENCE) for future in futures]) == "[11, 11, 12, 12.0, 1, 1, 1, 1]"


def test_a_script_behaves_as_in_a_process_pool(cluster):
    script = """if True:
        import functools, harrier, os
        from random import gauss, random
        RATE = 1

        class Model:
            def predict(self): return RATE

        class Odd(Exception):
            def rate(self): return RATE

        def fail(): raise Odd

        @functools.cache
        def load(depth): return load(depth - 1) if depth else os.urandom(8)

        with harrier.Executor(max_workers=1, require={"zone": "a"}) as executor:
            model, odd = executor.submit(Model).result(), executor.submit(fail).exception()
            RATE = 5
            print(model.predict(), Model().predict(), odd.rate())
            print(*(len(set(executor.map(draw, range(20)))) for draw in (lambda _: random(), lambda _: gauss(0, 1))))
            print(len(set(executor.map(lambda _: load(2), range(20)))))
    """
    env = {**cluster.env, "HARRIER_ADDR": cluster.addrs[0]}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True, timeout=PATIENCE)
    assert printed.split() == ["5", "5", "5", "20", "20", "1"]


def test_numpys_own_generator_stays_behind(executor):
    draw = pytest.importorskip("numpy.random", reason="numpy is not installed").rand
    assert len(set(executor.map(lambda _: draw(), range(20), timeout=PATIENCE))) == 20


def test_map_keeps_order_in_one_job(cluster, connect):
    executor = connect(cluster, name="batched")
    assert list(executor.map(pow, range(3000), [2] * 3000, timeout=PATIENCE)) == [n * n for n in range(3000)]
    executor.shutdown()
    assert [(job["counts"]["total"], job["state"]) for job in cluster.jobs_named("batched")] == [(3000, "succeeded")]


def test_max_workers_is_the_python_slots(cluster, connect):
    assert connect(cluster)._max_workers == 4
    assert connect(cluster, max_workers=9)._max_workers == 9


def test_max_workers_limits_the_calls_in_the_cluster(cluster, connect, gate):
    executor = connect(cluster, max_workers=1, name="limited")
    futures = [executor.submit(hold, gate.address, n) for n in range(3)]
    for n, future in enumerate(futures):
        held = gate.arrival()
        assert sum(job["counts"]["total"] for job in cluster.jobs_named("limited")) == n + 1
        held.release()
        assert future.result(PATIENCE) == n


def test_settings_reach_the_cluster(cluster, connect):
    for settings, worker in [({"require": {"zone": "a"}}, 0), ({"resources": {"gpu": 1}}, 1)]:
        executor = connect(cluster, tenant="t", priority=3, estimate="1ms", **settings)
        parents = executor.map(lambda _: worker_pid(), range(20), timeout=PATIENCE)
        assert set(parents) == {cluster.workers[worker].process.pid}
    with pytest.raises(harrier.Error, match=r"timeout.*not a duration"):
        connect(cluster, timeout="soon").submit(int).result(PATIENCE)


def test_yield_is_one_of_the_choices(cluster, connect):
    executor = connect(cluster, yield_="never")
    assert executor.submit(int, "7").result(PATIENCE) == 7
    with pytest.raises(ValueError, match='"restart" or "never"'):
        connect(cluster, yield_="pause")


def test_exception_has_the_remote_traceback(executor):
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        pass

    def deep_inside(error):
        raise error

    for error in [KeyError("k"), SystemExit(3), Frozen()]:
        raised = executor.submit(deep_inside, error).exception(PATIENCE)
        assert (type(raised), raised.args) == (type(error), error.args)
        assert "in deep_inside" in str(raised.__cause__)


def test_calls_wait_for_a_delay_and_for_other_jobs(cluster, connect):
    before = time.time()
    assert connect(cluster, delay=0.2).submit(time.time).result(PATIENCE) >= before + 0.2
    with pytest.raises(harrier.Error, match="comes after job 1111111111111111-1") as raised:
        connect(cluster, after="1111111111111111-1").submit(abs, -1).result(PATIENCE)
    assert raised.value.code == "after_jobs"


def test_retries_cover_exceptions_and_the_last_comes_back(cluster, connect, tmp_path):
    def count_and_fail(path):
        with open(path, "a") as file:
            file.write("x")
        raise ValueError(os.path.getsize(path))

    with pytest.raises(ValueError, match=r"^3$"):
        connect(cluster, retries=2, retry_delay=0).submit(count_and_fail, tmp_path / "count").result(PATIENCE)


def troubles():
    class WillNotLoad:
        def __reduce__(self):
            return __import__, ("no_such_module",)

    def throw(make):
        raise make()

    def crash():
        print("last words", file=sys.stderr)
        os._exit(9)

    lock = threading.Lock()
    return [
        ("unpicklable", "cannot pickle the function", lambda: lock),
        ("unpicklable", "cannot pickle the call's arguments", id, lock),
        ("unpicklable", "pass this one's result", id, concurrent.futures.Future()),
        ("unpicklable", "make a new one within the call", id, harrier.Executor("127.0.0.1:1", "unused")),
        ("unpicklable", "arguments on the worker.*no_such_module", id, WillNotLoad()),
        ("unpicklable", "cannot pickle the result", lambda: threading.Lock()),
        ("unpicklable", "cannot unpickle the result", WillNotLoad),
        ("unpicklable", "cannot pickle.*ValueError", throw, lambda: ValueError(threading.Lock())),
        ("unpicklable", "cannot unpickle.*ValueError", throw, lambda: ValueError(WillNotLoad())),
        ("too_large", "ValueError", throw, lambda: ValueError("x" * (16 << 20))),
        ("error", "(?s)status 9.*last words", crash),
        ("error", "its process", os.write, 4, b"nonsense\n"),
    ]


def test_each_trouble_fails_only_its_future(executor):
    cases = troubles()
    futures = [(executor.submit(*case[2:]), executor.submit(abs, -n)) for n, case in enumerate(cases)]
    for n, ((bad, good), (code, message, *_)) in enumerate(zip(futures, cases, strict=True)):
        with pytest.raises(harrier.Error, match=message) as raised:
            bad.result(PATIENCE)
        assert raised.value.code == code
        assert good.result(PATIENCE) == n


def test_futures_that_ended_badly_keep_no_pickles(cluster, connect, gate):
    class WillNotLoad:
        def __reduce__(self):
            return int, ("x" * 60_000,)

    size, executor = 4 << 20, connect(cluster, max_workers=1)
    tracemalloc.start()
    try:
        futures = [executor.submit(len, [bytes(size), threading.Lock()])]
        futures.append(executor.submit(WillNotLoad))
        assert [future.exception(PATIENCE).code for future in futures] == ["unpicklable", "unpicklable"]
        executor.submit(hold, gate.address)
        gate.arrival()
        futures.append(executor.submit(len, bytes(size)))
        assert futures[-1].cancel()
        assert tracemalloc.get_traced_memory()[0] < size / 2
    finally:
        tracemalloc.stop()


def test_timeout_ends_a_hung_call(cluster, connect):
    assert connect(cluster, timeout=0.1).submit(time.sleep, 600).exception(PATIENCE).code == "timeout"


def test_another_python_is_refused(executor, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 1, 0))
        future = executor.submit(int)
    with pytest.raises(harrier.Error, match=r"client has Python 3\.1 "):
        future.result(PATIENCE)


def test_calls_get_no_input_and_no_token(executor):
    def look():
        os.system("echo from a child >&4")
        return sys.stdin.read(), os.environ.get("HARRIER_TOKEN")

    assert executor.submit(look).result(PATIENCE) == ("", None)
