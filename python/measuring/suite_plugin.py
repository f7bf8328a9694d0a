"""What the clients of suites.py share: they run one test file after another, under a plugin that reports each test."""

import abc
import os
import time
import zlib
from collections.abc import Generator
from contextlib import AbstractContextManager
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from measuring.channel import Channel, first_line
from measuring.connections import Connection

RECOVERY_TIMEOUT = 30  # seconds


class Plugin(abc.ABC):
    def __init__(
        self, channel: Channel, connection: Connection, done: set[str], only: set[str] | None, sample: float
    ) -> None:
        self._channel, self._connection = channel, connection
        self._done, self._only, self._sample = done, only, sample
        self._outcome = self._error = ""

    @abc.abstractmethod
    def applies(self, item: pytest.Item) -> bool: ...

    @abc.abstractmethod
    def around(self, item: pytest.Item) -> AbstractContextManager[Any]:
        """Return the context in which a test runs on the cluster."""

    def _is_wanted(self, test: str) -> bool:
        sampled = zlib.crc32(test.encode()) < self._sample * 2**32
        return sampled and test not in self._done and (self._only is None or test in self._only)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._is_wanted(item.nodeid) and self.applies(item)]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._report(report.nodeid, "failed", report.longreprtext.strip().rpartition("\n")[2], 0)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._channel.send(("started", item.nodeid))
        self._outcome, self._error, began = "passed", "", time.monotonic()
        with self.around(item):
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


def serve(channel: Channel, connection: Connection, package: ModuleType, plugin: type[Plugin]) -> None:
    packages = Path(str(package.__file__)).parent.parent
    flags = [f"--rootdir={packages}", f"--config-file={os.devnull}", "--import-mode=importlib", "--assert=plain"]
    flags += ["-q", "--tb=native", "--show-capture=no", "--disable-warnings", "-p", "no:cacheprovider"]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    while True:
        arguments, choice = channel.recv()
        status = pytest.main([*flags, *arguments], [plugin(channel, connection, **choice)])
        channel.send(("finished", int(status)))
