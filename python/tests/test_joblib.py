"""The backend of joblib. `suites.py run --on harrier joblib` runs joblib's own tests on it."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import pytest
from daemons import PACKAGE, PATIENCE
from gate import hold

import harrier
from harrier import _calls, _joblib_batches, _values

joblib = pytest.importorskip("joblib", "1.3", reason="joblib is not installed")
np = pytest.importorskip("numpy", reason="numpy is not installed")
Parallel, delayed = joblib.Parallel, joblib.delayed


@pytest.fixture(scope="module")
def warm(cluster):
    with harrier.Executor(cluster.addrs, cluster.token) as executor:
        yield executor


@pytest.fixture
def backend(warm):
    with joblib.parallel_config(backend="harrier", executor=warm):
        yield


def pids(count=4, **options):
    return set(Parallel(**options)(delayed(os.getpid)() for _ in range(count)))


@pytest.mark.parametrize("imports", ["harrier, joblib", "joblib, harrier", "harrier._joblib, joblib"])
def test_either_may_be_imported_first(imports):
    script = f"import {imports}; joblib.Parallel(backend='harrier'); print(type(joblib.__loader__).__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE, text=True) == "SourceFileLoader\n"


def test_importing_the_package_leaves_joblib_alone():
    script = "import harrier, importlib.util, sys; importlib.util.find_spec('joblib'); print('joblib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE, text=True) == "False\n"


def test_n_jobs(backend):
    assert [joblib.effective_n_jobs(n) for n in (None, -1, -2, -9, 1, 7)] == [4, 4, 3, 2, 1, 7]
    assert os.getpid() not in pids() | pids(n_jobs=-9)
    assert pids(n_jobs=1) == pids(require="sharedmem") == pids(n_jobs=2, require="sharedmem") == {os.getpid()}


def test_n_jobs_limits_the_calls_in_the_cluster(backend, warm, gate):
    tasks = [delayed(hold)(gate.address, n) for n in range(3)]
    results = Parallel(2, pre_dispatch="all", batch_size=1, return_as="generator")(tasks)
    first, second = gate.arrival(), gate.arrival()
    assert len(warm._session()._entries) == 2
    first.release()
    gate.arrival().release()
    second.release()
    assert list(results) == [0, 1, 2]


def test_a_cluster_without_workers_says_so(own_cluster, connect):
    own_cluster.scheduler()
    with joblib.parallel_config("harrier", executor=connect(own_cluster)), pytest.raises(harrier.Error) as caught:
        pids()
    assert caught.value.code == "unschedulable"


def test_bad_input_is_named(backend):
    with pytest.raises(TypeError, match=r"must be a harrier\.Executor"):
        joblib.parallel_config("harrier", executor="127.0.0.1:1")
    with pytest.raises(harrier.Error, match="cannot pickle"):
        Parallel()(delayed(id)(threading.Lock() if n == 50 else n) for n in range(99))


def test_an_exception_spares_a_call_that_ends_soon(backend, gate, monkeypatch):
    monkeypatch.setattr(_joblib_batches, "_GRACE", PATIENCE)
    spared, wait = [], _joblib_batches.futures.wait
    results = Parallel(return_as="generator")([delayed(hold)(gate.address)])
    held = gate.arrival()

    def release_and_wait(calls, timeout):
        held.release()
        wait(calls, timeout)
        spared.append(calls)

    monkeypatch.setattr(_joblib_batches.futures, "wait", release_and_wait)
    with pytest.raises(ZeroDivisionError):
        results.throw(ZeroDivisionError())
    assert [call.result() for call in spared[0]] == [[None]]


def test_an_exception_ends_the_rest_of_its_own_parallel(backend, gate, monkeypatch):
    monkeypatch.setattr(_joblib_batches, "_GRACE", 0)
    address = gate.address
    other = Parallel(return_as="generator")([delayed(hold)(address, "kept")])
    kept = gate.arrival()
    failing = Parallel(2, return_as="generator")(delayed(lambda: hold(address, 1) / 0)() for _ in range(2))
    first, second = gate.arrival(), gate.arrival()
    first.release()
    with pytest.raises(ZeroDivisionError):
        list(failing)
    second.await_death()
    kept.release()
    assert list(other) == ["kept"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, multiprocessing.TimeoutError])
def test_ctrl_c_and_a_timeout_end_the_calls_at_once(backend, gate, monkeypatch, error):
    monkeypatch.setattr(_joblib_batches, "_GRACE", None)
    timeout = None if error is KeyboardInterrupt else 0.01
    results = Parallel(return_as="generator", timeout=timeout)([delayed(hold)(gate.address)])
    held = gate.arrival()
    if not timeout:
        monkeypatch.setattr(joblib.parallel.time, "sleep", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(error):
        next(results)
    held.await_death()


def test_the_initializer_runs_once_in_each_process(warm):
    def note(text):
        os.environ["NOTED"] = os.environ.get("NOTED", "") + text

    with joblib.parallel_config("harrier", executor=warm, initializer=note, initargs=["once"]):
        for _ in range(2):
            assert set(Parallel(batch_size=1)(delayed(lambda: os.getenv("NOTED"))() for _ in range(9))) == {"once"}


def test_a_nested_parallel_stays_in_its_call(backend):
    def outer():
        return os.getpid(), Parallel(2)(delayed(os.getpid)() for _ in range(2)), joblib.cpu_count()

    [(pid, inner, cpus)] = Parallel()([delayed(outer)()])
    assert (inner, cpus) == ([pid, pid], 1)


def test_what_every_task_is_given_is_sent_once(backend, monkeypatch):
    shared = []
    share = _values.Spool.share
    monkeypatch.setattr(_values.Spool, "share", lambda *args: shared.append(share(*args)) or shared[-1])
    array, words = np.zeros(1 << 18), [str(n) for n in range(30_000)]

    def task(inside, n):
        inside["array"][0] += n  # which no other batch sees
        return inside["array"].sum()

    for total in 0, len(array):
        assert Parallel(batch_size=1)(delayed(task)({"array": array}, n) for n in range(9)) == [
            *range(total, total + 9)
        ]
        array += 1
    assert len(shared) == 2

    shared.clear()
    assert Parallel(batch_size=1)(delayed(lambda w, n: w[n])(words, n) for n in range(9)) == words[:9]
    assert len(set(shared)) == 1


def test_large_results_are_not_fetched_by_the_reader(backend, warm, monkeypatch):
    threads, load = set(), _calls.Away.load
    monkeypatch.setattr(_calls.Away, "load", lambda *args: threads.add(threading.current_thread()) or load(*args))
    assert [each.sum() for each in Parallel()(delayed(np.full)(1 << 17, n) for n in range(3))] == [0, 1 << 17, 2 << 17]
    assert threads and not threads & set(warm._session()._threads)


@pytest.mark.parametrize("size", [8, 1 << 18])
def test_a_memmap_is_read_only_where_its_file_may_be_missing(backend, tmp_path, size):
    mapped = np.memmap(tmp_path / "mapped", float, "w+", shape=size)
    mapped[:] = 2
    assert Parallel()(delayed(np.sum)(view) for view in (mapped, mapped[::-2])) == [2 * size, size]
    with pytest.raises(ValueError, match="read-only"):
        Parallel()([delayed(np.copyto)(mapped, 3)])


def test_the_default_is_the_latest_local_cluster_and_then_the_variables(cluster, monkeypatch, tmp_path):
    monkeypatch.setenv("HARRIER_ADDR", ",".join(cluster.addrs))
    monkeypatch.setenv("HARRIER_TOKEN", cluster.token)
    with joblib.parallel_config(backend="harrier"):
        with harrier.LocalCluster(slots=1) as local:
            [pid] = pids()
            assert pids() == {pid} != {os.getpid()}
            with harrier.LocalCluster(slots=3):
                assert joblib.effective_n_jobs() == 3
            mapped = np.memmap(tmp_path / "mapped", int, "w+", shape=(3, 2))
            Parallel()(delayed(np.copyto)(mapped[n], n) for n in range(3))
            assert mapped.tolist() == [[0, 0], [1, 1], [2, 2]]
            assert len(local._executors) == 1
        assert joblib.effective_n_jobs() == 4


def test_scikit_learn(cluster, connect):
    sklearn = pytest.importorskip("sklearn", reason="scikit-learn is not installed")
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_score

    features, client = np.random.default_rng(1).random((30, 3)), os.getpid()

    def score(model, x, y):
        assert sklearn.get_config()["working_memory"] == 77 and os.getpid() != client
        return model.score(x, y)

    executor = connect(cluster, max_workers=1)
    with joblib.parallel_config("harrier", executor=executor), sklearn.config_context(working_memory=77):
        scores = cross_val_score(Ridge(), features, features.sum(1), scoring=score, error_score="raise")
    assert scores == pytest.approx(cross_val_score(Ridge(), features, features.sum(1)))
