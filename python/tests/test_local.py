"""LocalCluster, and the harrier command of the package."""

import ctypes
import json
import logging
import os
import pickle
import queue
import select
import shlex
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest
from daemons import PACKAGE, PATIENCE, Daemon

import harrier
from harrier import _program

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture(autouse=True)
def scratch(program, tmp_path, monkeypatch):
    """The only folder in which a cluster has reason to write, or to look for a token."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    for name in "TMPDIR", "HOME", "XDG_CONFIG_HOME":
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    return folder


def workers_of(addr, token):
    request = urllib.request.Request(f"http://{addr}/v1/workers", headers={"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as answer:
        return json.load(answer)["workers"]


def descendants(pid):
    children = [int(c) for task in Path(f"/proc/{pid}/task").glob("*/children") for c in task.read_text().split()]
    return [process for child in children for process in [child, *descendants(child)]]


def pidfd_open(pid):
    """A descriptor that is readable once the process has ended. Not every build of Python has os.pidfd_open."""
    return ctypes.CDLL(None).syscall(434, pid, 0)


def stub_program(folder, monkeypatch, script):
    (folder / "harrier").write_text(script)
    (folder / "harrier").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


def test_it_needs_nothing_heeds_no_variable_and_leaves_nothing(scratch, monkeypatch, caplog, capfd):
    for name in "ADDR", "TOKEN", "TLS_DIR", "DEV_TLS_DIR", "DEV_LISTEN", "DEV_EXECUTOR":
        monkeypatch.setenv(f"HARRIER_{name}", "not this")
    with harrier.LocalCluster() as cluster:
        assert cluster.executor().submit(lambda: sys.executable).result(PATIENCE) == sys.executable
        assert [worker["slots"] for worker in workers_of(cluster.addr, cluster.token)] == [cluster.slots]
        assert 1 <= cluster.slots <= os.cpu_count()
        assert cluster.page.startswith(f"http://{cluster.addr}/#token=") and cluster.token not in cluster.page
        assert repr(cluster) == f"<harrier.LocalCluster at {cluster.addr}, workers=1, slots={cluster.slots}>"
        with pytest.raises(TypeError, match=r"harrier\.Executor\(\) reaches it"):
            pickle.dumps(cluster)
    assert "closed" in repr(cluster)
    cluster.close()
    with pytest.raises(RuntimeError, match="closed"):
        cluster.executor()
    assert not os.listdir(scratch)
    assert not caplog.records and capfd.readouterr() == ("", "")


@linux
def test_a_call_reaches_its_own_cluster_and_no_listing_shows_the_token():
    def outer():
        with harrier.Executor() as executor:
            inner = executor.submit(pow, 2, 10).result(60)
            processes = [parent, *descendants(parent)]
            listed = [Path(f"/proc/{pid}/{what}").read_bytes() for pid in processes for what in ("cmdline", "environ")]
        return inner, b"".join(listed), str(os.environ)

    with harrier.LocalCluster(workers=2, slots=1) as cluster:
        assert [worker["slots"] for worker in workers_of(cluster.addr, cluster.token)] == [1, 1]
        parent = cluster._daemon._process.pid
        inner, listed, variables = cluster.executor().submit(outer).result(PATIENCE)
    assert inner == 1024
    assert b"--local" in listed and cluster.token.encode() not in listed and cluster.token not in variables


def test_calls_import_as_the_caller_does_but_nothing_hides_the_package(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("ANSWER = 42")
    (tmp_path / "harrier.py").write_text("raise SystemExit('the wrong harrier')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    with harrier.LocalCluster(slots=1) as cluster:
        assert cluster.executor().submit(lambda: __import__("only_here").ANSWER).result(PATIENCE) == 42


def test_closing_waits_for_calls_and_keeps_their_results():
    with harrier.LocalCluster(slots=1) as cluster:
        future = cluster.executor().submit(bytes, 4 << 20)
    assert future.result(0) == bytes(4 << 20)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_cancels_the_calls(error, scratch, caplog):
    def hold(address):
        with socket.create_connection(address) as connection:
            connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        with pytest.raises(error), harrier.LocalCluster(slots=1) as cluster:
            futures = [cluster.executor().submit(hold, server.getsockname()) for _ in range(2)]
            running, _ = server.accept()
            raise error
    with running:
        assert running.recv(1, socket.MSG_DONTWAIT) == b""
    assert all(future.cancelled() for future in futures)
    assert not os.listdir(scratch) and not caplog.records


PARENT = """
import harrier, os, signal, sys, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell has it ignored
made = []
thread = threading.Thread(target=lambda: made.append(harrier.LocalCluster(slots=1)))
thread.start()
thread.join()
[cluster] = made
if not os.fork():
    cluster.close()  # it is not the child's to close
    os.setsid()
    print("forked", flush=True)
    os.read(int(sys.argv[1]), 1)  # it holds every pipe, and outlives its parent
    os._exit(0)
input()
executor = cluster.executor()
executor.submit(bytes, 4 << 20).result()
try:
    os.killpg(0, signal.SIGINT)
    threading.Event().wait()
except KeyboardInterrupt:
    print(executor.submit(pow, 2, 10).result(), cluster._daemon._process.pid, flush=True)
sys.stdin.read()
"""


@linux
def test_it_outlives_ctrl_c_and_its_thread_but_not_its_parent(scratch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    held, release = os.pipe()
    with subprocess.Popen([sys.executable, "-c", PARENT, str(held)], pass_fds=[held], **pipes) as parent:
        try:
            assert parent.stdout.readline() == "forked\n"
            print(file=parent.stdin, flush=True)
            answer, daemon = map(int, parent.stdout.readline().split())
            ends = [pidfd_open(pid) for pid in [daemon, *descendants(daemon)]]
            assert answer == 1024 and len(ends) >= 3 and os.listdir(scratch)
            parent.kill()
            for end in ends:
                assert select.select([end], [], [], PATIENCE)[0]
                os.close(end)
            assert not os.listdir(scratch)
        finally:
            parent.kill()
            os.close(release)
            os.close(held)


def test_its_death_is_reported(scratch):
    records = queue.Queue()
    handler = logging.Handler()
    handler.emit = records.put
    logging.getLogger("harrier").addHandler(handler)
    try:
        with harrier.LocalCluster(slots=1) as cluster:
            cluster._daemon._process.kill()
            assert "ended by signal 9" in records.get(timeout=PATIENCE).getMessage()
            assert "ended" in repr(cluster)
    finally:
        logging.getLogger("harrier").removeHandler(handler)
    assert not list(scratch.glob("harrier-local-*"))


def test_a_failure_to_start_names_its_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(harrier.Error, match=r"did not start: .*missing.*set TMPDIR"):
        harrier.LocalCluster()
    for script, cause in ("#!/bin/sh\nexit 7", "exited with 7"), ("for another machine", "Exec format error"):
        stub_program(tmp_path, monkeypatch, script)
        with pytest.raises(harrier.Error, match=cause):
            harrier.LocalCluster()
    assert "harrier-local-cluster" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("size", [{"workers": 0}, {"workers": 129}, {"slots": 0}, {"slots": 1.5}, {"slots": "2"}])
def test_a_wrong_size_is_refused(size):
    with pytest.raises(ValueError, match=f"{next(iter(size))} must be a whole number from 1 to"):
        harrier.LocalCluster(**size)


def test_the_command_does_not_take_itself_for_the_program(tmp_path, monkeypatch):
    stub_program(tmp_path, monkeypatch, f"#!{sys.executable}\nfrom harrier.__main__ import main\nmain()")
    with pytest.raises(harrier.Error, match="nor on PATH"):
        _program.find()


def test_importing_the_package_loads_no_client():
    script = (
        "import harrier, sys; print(*sorted(name for name in sys.modules if 'harrier.' in name or 'pickle' in name))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "harrier._errors\n"


def test_a_worker_of_the_package_serves_python_unless_told_otherwise(own_cluster, connect):
    scheduler = own_cluster.scheduler()
    own = f"--executor=python=env CHOSEN=yes {shlex.quote(sys.executable)} -m harrier.worker"
    flags = {"plain": [], "explicit": [own], "closed": ["--no-commands"]}
    for name in flags:
        command = [sys.executable, "-m", "harrier", "worker", "--join", scheduler.addr, "--name", name, *flags[name]]
        own_cluster.workers.append(Daemon(command, own_cluster.env))
    for worker in own_cluster.workers:
        worker.await_ready()

    def ask(name):
        executor = connect(own_cluster, require={"worker": name})
        return executor.submit(lambda: (sys.executable, os.environ.get("CHOSEN"))).result(PATIENCE)

    assert ask("plain") == (sys.executable, None)
    assert ask("explicit") == (sys.executable, "yes")
    with pytest.raises(harrier.Error) as refusal:
        ask("closed")
    assert refusal.value.code == "unschedulable"


@linux
def test_commands_inherit_nothing_from_python():
    command = [sys.executable, "-m", "harrier", "run", "--range=1-1", "--", "sh", "-c", "env; cat /proc/self/status"]
    said = subprocess.check_output(command, env={name: os.environ[name] for name in ("PATH", "PYTHONPATH")}, text=True)
    ignored = int(said.partition("SigIgn:")[2].split()[0], 16)
    assert "LC_CTYPE" not in said and not ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)


def test_each_member_of_dev_has_a_store(tmp_path):
    flags = ["--listen=127.0.0.1:0", "--workers=2", f"--store-dir={tmp_path / 'store'}", "--json"]
    with subprocess.Popen(["harrier", "dev", *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as dev:
        announced = dev.stdout.readline()
        dev.terminate()
    assert json.loads(announced)["workers"] == 2 and len(list(tmp_path.glob("store/**/FORMAT"))) == 3
