"""What a call prints, warns or logs reaches its caller."""

import logging
import os
import queue
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest
from daemons import PATIENCE
from gate import hold


def test_all_output_comes_before_the_result(executor, capsys):
    def talk():
        print("é" * 100_000)
        subprocess.run(["echo", "from a child"], check=True)
        os.write(2, b"from C \xff\n")
        print("no end", end="")

    for _ in range(20):
        executor.submit(talk).result(PATIENCE)
        assert capsys.readouterr() == ("é" * 100_000 + "\nfrom a child\nno end", "from C \ufffd\n")


def test_lines_come_whole_while_the_calls_run(executor, gate, monkeypatch):
    def talk(address):
        print("first\nhalf", end="", flush=True)
        hold(address)
        print(" and half")

    written = queue.Queue()
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(write=written.put, flush=int, encoding="ascii"))
    futures = [executor.submit(talk, gate.address) for _ in range(2)]
    held = [gate.arrival(), gate.arrival()]
    assert [written.get(timeout=PATIENCE) for _ in futures] == ["first\n"] * 2
    for each in held:
        each.release()
    assert [written.get(timeout=PATIENCE) for _ in futures] == ["half and half\n"] * 2


def test_each_calls_warnings_meet_the_callers_filters(cluster, connect):
    class Odd(FutureWarning):
        def __init__(self, first, second):
            super().__init__(f"{first} {second}")

    def warn():
        for _ in range(1000):
            warnings.warn(Odd("mind", "this"), stacklevel=1)
        return 7

    executor = connect(cluster, max_workers=1)
    for _ in range(3):
        with pytest.warns(Odd, match="^mind this$") as seen:
            assert executor.submit(warn).result(PATIENCE) == 7
        assert len(seen) == 1
    with warnings.catch_warnings(), pytest.raises(Odd):
        warnings.simplefilter("error")
        executor.submit(warn).result(PATIENCE)


def test_records_reach_the_callers_handlers_at_its_levels(executor, caplog):
    def log():
        logging.getLogger("model").debug("step %d", 3, extra={"epoch": 2})
        logging.getLogger("other").debug("hidden")
        try:
            int("x")
        except ValueError:
            logging.exception("failed")

    with caplog.at_level(logging.DEBUG, "model"):
        executor.submit(log).result(PATIENCE)
    assert caplog.record_tuples == [("model", logging.DEBUG, "step 3"), ("root", logging.ERROR, "failed")]
    assert caplog.records[0].epoch == 2 and "ValueError" in caplog.text


def test_a_script_that_sets_nothing_up_sees_all_three(cluster):
    script = """if True:
        import harrier, logging, warnings
        def talk():
            print("printed")
            warnings.warn("warned")
            logging.getLogger("model").warning("logged")
            logging.basicConfig(level=logging.INFO)
            logging.info("set up")
        harrier.Executor().submit(talk)
    """
    env = {**cluster.env, "HARRIER_ADDR": cluster.addrs[0]}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == "printed\n"
    assert [done.stderr.count(text) for text in ("UserWarning: warned", "logged", "INFO:root:set up")] == [1, 1, 1]
