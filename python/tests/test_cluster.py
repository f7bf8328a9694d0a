"""Finding the cluster, and outliving its faults."""

import os
import signal
import socket
import subprocess

import pytest
from daemons import PATIENCE, Cluster
from gate import hold

import harrier


def test_token_file_as_an_editor_saves_it(cluster, tmp_path, monkeypatch):
    monkeypatch.delenv("HARRIER_TOKEN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("HARRIER_ADDR", f"{cluster.addrs[0]}, {cluster.addrs[0]}")
    with pytest.raises(harrier.Error, match="harrier token"):
        harrier.Executor()
    env = {**os.environ, "HARRIER_TOKEN": ""}
    folder = harrier._config._config_folder() / "harrier"
    folder.mkdir(parents=True)
    (folder / "token").write_bytes(f"\ufeff{cluster.token}\r\n\r\n".encode())
    assert subprocess.check_output([cluster.program, "token"], env=env, text=True).strip() == cluster.token
    with harrier.Executor() as executor:
        assert executor.submit(abs, -1).result(PATIENCE) == 1


@pytest.mark.parametrize(
    "settings", [{"addr": "http://127.0.0.1:1"}, {"addr": "127.0.0.1"}, {"max_workers": 0}, {"retries": -1}]
)
def test_wrong_arguments_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        harrier.Executor(**{"token": "t", **settings})


@pytest.mark.parametrize(("settings", "hint"), [({"addr": 4}, "max_workers=4"), ({"require": "zone=a"}, "a dict")])
def test_arguments_of_a_wrong_type_are_named(settings, hint):
    with pytest.raises(TypeError, match=hint):
        harrier.Executor(**{"token": "t", **settings})


def test_wrong_token(cluster, connect):
    assert connect(cluster, token="wrong").submit(int).exception(PATIENCE).code == "unauthorized"


def test_address_where_nothing_listens(cluster, connect):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        addr = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(harrier.Error, match=addr):
            connect(cluster, addr=addr).submit(int).result(PATIENCE)
        assert connect(cluster, addr=[addr, *cluster.addrs]).submit(int).result(PATIENCE) == 0


def test_tls(program, connect, tmp_path, monkeypatch):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for folder in ours, theirs:
        subprocess.run([program, "init", "--dir", folder], check=True, capture_output=True)
    monkeypatch.delenv("HARRIER_TOKEN", raising=False)
    with Cluster(program, "--tls-dir", ours) as cluster:
        del cluster.env["HARRIER_TOKEN"]
        cluster.scheduler()
        cluster.worker(1)
        with connect(cluster, token=None, tls_dir=ours) as executor:
            assert executor.submit(bytes.upper, b"a" * (1 << 20)).result(PATIENCE) == b"A" * (1 << 20)
        with pytest.raises(harrier.Error, match="certificate"):
            connect(cluster, tls_dir=theirs).submit(int).result(PATIENCE)
        with pytest.raises(harrier.Error, match="TLS"):
            connect(cluster).submit(int).result(PATIENCE)


def test_no_python_workers(own_cluster, connect):
    own_cluster.scheduler()
    own_cluster.worker(1, python=False)
    executor = connect(own_cluster)
    assert executor._max_workers == 1
    with pytest.raises(harrier.Error, match=r"--executor 'python=python -m harrier\.worker'"):
        executor.submit(int).result(PATIENCE)
    waiting = connect(own_cluster, wait_for_workers=True).submit(abs, -1)
    own_cluster.worker(1)
    assert waiting.result(PATIENCE) == 1
    assert executor.submit(abs, -2).result(PATIENCE) == 2


def test_overload_is_waited_out(own_cluster, connect, gate):
    own_cluster.scheduler("--max-jobs=1")
    own_cluster.worker(2)
    first = connect(own_cluster)
    first.submit(hold, gate.address)
    held = gate.arrival()
    later = connect(own_cluster).submit(abs, -1)
    own_cluster.await_metric("jobs_refused_total", bool)
    assert not later.done()
    held.release()
    first.shutdown()
    assert later.result(PATIENCE) == 1


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_only_unfinished_calls_move_to_another_scheduler(own_cluster, connect, gate, tmp_path, fault):
    def once(path):
        path.touch(exist_ok=False)

    first = own_cluster.scheduler("--reserve=0", "--drain-timeout=100ms")
    own_cluster.scheduler()
    own_cluster.worker(3)
    executor = connect(own_cluster)
    finished, unfinished = executor.submit(once, tmp_path / "ran"), executor.submit(hold, gate.address, 7)
    finished.result(PATIENCE)
    held = gate.arrival()
    (tmp_path / "ran").unlink()
    first.process.send_signal(fault)
    if fault == signal.SIGTERM:  # the call goes on
        first.process.wait(PATIENCE)
    else:
        held = gate.arrival()
    held.release()
    assert unfinished.result(PATIENCE) == 7
    executor.shutdown()
    assert not (tmp_path / "ran").exists()


def test_calls_wait_out_the_polite_restart_of_the_only_scheduler(own_cluster, connect, gate):
    first = own_cluster.scheduler("--reserve=0", "--drain-timeout=500ms")
    worker = own_cluster.worker(1)
    executor = connect(own_cluster)
    running = executor.submit(hold, gate.address, 7)
    held = gate.arrival()
    first.process.terminate()
    first.await_log("drain")
    later = executor.submit(abs, -1)
    held.await_death()
    first.process.wait(PATIENCE)
    worker.kill()  # so the next scheduler starts with no worker
    own_cluster.schedulers.remove(first)
    own_cluster.scheduler("--reserve=0", listen=first.addr)
    own_cluster.worker(2)
    assert later.result(PATIENCE) == 1
    gate.arrival().release()
    assert running.result(PATIENCE) == 7


def test_call_runs_on_while_the_only_scheduler_restarts(own_cluster, connect, gate, tmp_path):
    flags = ("--reserve=0", "--drain-timeout=100ms", f"--store-dir={tmp_path / 'store'}")
    first = own_cluster.scheduler(*flags)
    own_cluster.worker(1)
    running = connect(own_cluster).submit(hold, gate.address, 7)
    held = gate.arrival()
    first.process.terminate()
    first.process.wait(PATIENCE)
    own_cluster.schedulers.remove(first)
    own_cluster.scheduler(*flags, listen=first.addr)
    held.release()
    assert running.result(PATIENCE) == 7


def test_call_that_loses_its_workers(own_cluster, connect, gate):
    own_cluster.scheduler("--reserve=0")
    workers = {worker.process.pid: worker for worker in [own_cluster.worker(1) for _ in range(4)]}
    executor = connect(own_cluster)
    future = executor.submit(hold, gate.address)
    for _ in range(3):
        held = gate.arrival()
        workers[held.worker_pid].kill()
        held.await_death()
    assert future.exception(PATIENCE).code == "lost"
    assert executor.submit(abs, -1).result(PATIENCE) == 1
