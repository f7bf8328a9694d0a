"""The client process of suites.py: it runs one test file after another, under a plugin that reports each test."""

import inspect
import os
import re
import time
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import dask
import dask.array.utils
import dask.bag.utils
import dask.dataframe.utils
import pytest

from measuring.channel import Channel, attach, first_line
from measuring.connections import Connection

# Dask's own settings, which do not ship, also skip the slow tests and those of its experimental arrays.
LEFT_OUT_MARKS = {"network", "gpu", "slow", "array_expr"}
LEFT_OUT_WORDS = re.compile(r"Client|LocalCluster|gen_cluster|s3fs|s3://.*")
RECOVERY_TIMEOUT = 30  # seconds


def make_helpers_use_default_scheduler() -> None:
    """They pass scheduler="sync" unless told otherwise. Changing the function itself reaches every import of it."""
    for module in dask.array.utils, dask.bag.utils, dask.dataframe.utils:
        helper = module.assert_eq
        assert inspect.signature(helper).parameters["scheduler"].default == "sync", "Dask's helpers have changed"
        helper.__defaults__ = tuple(None if value == "sync" else value for value in helper.__defaults__)


def is_left_out(item: pytest.Item) -> bool:
    if any(mark.name in LEFT_OUT_MARKS for mark in item.iter_markers()):
        return True
    code = getattr(inspect.unwrap(getattr(item, "function", None)), "__code__", None)
    words = (*code.co_names, *code.co_consts) if code else ()
    return any(isinstance(word, str) and LEFT_OUT_WORDS.fullmatch(word) for word in words)


class Plugin:
    def __init__(
        self, channel: Channel, connection: Connection, done: set[str], only: set[str] | None, sample: float
    ) -> None:
        self._channel, self._connection = channel, connection
        self._done, self._only, self._sample = done, only, sample
        self._outcome = self._error = ""

    def _is_wanted(self, test: str) -> bool:
        sampled = zlib.crc32(test.encode()) < self._sample * 2**32
        return sampled and test not in self._done and (self._only is None or test in self._only)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._is_wanted(item.nodeid) and not is_left_out(item)]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._report(report.nodeid, "failed", report.longreprtext.strip().rpartition("\n")[2], 0)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._channel.send(("started", item.nodeid))
        self._outcome, self._error, began = "passed", "", time.monotonic()
        with dask.config.set(scheduler=self._connection.scheduler):
            result = yield
        self._report(item.nodeid, self._outcome, self._error, time.monotonic() - began)
        if self._outcome in ("failed", "xfailed"):
            self._exit_if_wrecked()
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if not report.passed and self._outcome != "failed":
            self._outcome = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
            self._error = first_line(call.excinfo.value) if call.excinfo else report.longreprtext
        return report

    def _report(self, test: str, outcome: str, error: str, seconds: float) -> None:
        self._channel.send(("ended", {"test": test, "outcome": outcome, "error": error, "seconds": round(seconds, 3)}))

    def _exit_if_wrecked(self) -> None:
        """The runner then starts a new cluster and client, so that the next test is not blamed."""
        try:
            self._connection.await_workers(RECOVERY_TIMEOUT)
        except Exception:
            os._exit(1)


def main() -> None:
    channel, connection = attach()
    make_helpers_use_default_scheduler()
    dask.config.set(scheduler=connection.scheduler)
    packages = Path(dask.__file__).parent.parent
    flags = [f"--rootdir={packages}", f"--config-file={os.devnull}", "--import-mode=importlib", "--assert=plain"]
    flags += ["-q", "--tb=native", "--show-capture=no", "--disable-warnings", "-p", "no:cacheprovider"]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    while True:
        arguments, choice = channel.recv()
        status = pytest.main([*flags, *arguments], [Plugin(channel, connection, **choice)])
        channel.send(("finished", int(status)))


if __name__ == "__main__":
    main()
