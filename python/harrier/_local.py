"""A cluster on this machine, which lasts no longer than the process that starts it."""

import contextlib
import importlib
import json
import logging
import os
import subprocess
import sys
import threading
from types import TracebackType
from typing import IO, TYPE_CHECKING, Any, Literal, NoReturn

from harrier import _program
from harrier._errors import Error

if TYPE_CHECKING:
    from harrier._executor import Executor

_MAX_WORKERS, _MAX_SLOTS = 128, 1 << 16
_STOP_TIMEOUT = 60.0  # seconds; the program needs them only to remove a large store

_log = logging.getLogger("harrier")
_open: "list[LocalCluster]" = []


class LocalCluster:
    """Starts a scheduler and its workers on this machine. They run until ``close``, or the end of this process.

    Calls get this process's interpreter, and its ``sys.path``, working folder and variables as they are now.
    Ctrl-C does not reach the cluster. Its warnings go to the logger ``harrier``.

    Args:
        workers: Each has a store of its own. One is the fastest, since values then never move.
        slots: How many calls each worker runs at once. By default they share the CPUs that this process may use.

    Attributes:
        addr: The scheduler's ``HOST:PORT``, on loopback.
        token: The cluster's own, for other clients and for workers that join.
        page: A link that opens the cluster's web page.
    """

    __module__ = "harrier"

    def __init__(self, workers: int = 1, slots: int | None = None) -> None:
        _check_count("workers", workers, _MAX_WORKERS)
        if slots is not None:
            _check_count("slots", slots, _MAX_SLOTS)
        self._pid = os.getpid()
        self._lock = threading.RLock()  # a signal's handler may close it
        self._closed = False
        self._executors: list[Executor] = []
        self._daemon = _Daemon(workers, slots)
        try:
            importlib.import_module("harrier._executor")  # only now, so that it loads while the program starts
            card = self._daemon.await_card()
        except BaseException:
            self._daemon.stop()
            raise
        self.addr: str = card["addr"]
        self.token: str = card["token"]
        self.page: str = card["page"]
        self.workers = workers
        self.slots: int = card["slots"]
        _open.append(self)

    def executor(self, **settings: Any) -> "Executor":
        """Make an ``Executor`` on this cluster, with any of its settings but ``addr``, ``token`` and ``tls_dir``."""
        from harrier._executor import Executor

        executor = Executor(self.addr, self.token, tls_dir=False, **settings)
        if os.getpid() != self._pid:  # a forked child may use the cluster, which stays its parent's
            return executor
        with self._lock:
            if not self._closed:
                self._executors.append(executor)
                return executor
        executor.shutdown()
        raise RuntimeError("this LocalCluster is closed; make a new one")

    def close(self) -> None:
        """Shut down the executors that it gave out, which waits for their calls, and then stop the cluster."""
        self.__exit__(None, None, None)

    def __enter__(self) -> "LocalCluster":
        return self

    def __exit__(
        self, exc_type: type[BaseException] | None, exc_val: BaseException | None, exc_tb: TracebackType | None
    ) -> Literal[False]:
        if os.getpid() != self._pid:
            return False
        with self._lock:
            if self._closed:
                return False
            self._closed = True
            _open.remove(self)
            executors, self._executors = self._executors, []
        # Every step is taken whatever the others raise, and the executors learn of a Ctrl-C.
        steps = contextlib.ExitStack()
        steps.callback(self._daemon.stop)
        for executor in executors:
            steps.push(executor)
        for executor in executors if exc_type else []:
            steps.callback(executor.shutdown, wait=False, cancel_futures=True)
        steps.__exit__(exc_type, exc_val, exc_tb)
        return False

    def __repr__(self) -> str:
        state = "closed" if self._closed else f"at {self.addr}" if self._daemon.is_running() else "ended"
        return f"<harrier.LocalCluster {state}, workers={self.workers}, slots={self.slots}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a LocalCluster cannot be pickled; in one of its calls, harrier.Executor() reaches it")


def open_clusters() -> list[LocalCluster]:
    """List those of this process, or of the one that it was forked from, the latest last."""
    return _open.copy()


def _check_count(name: str, count: object, most: int) -> None:
    if not (isinstance(count, int) and not isinstance(count, bool) and 1 <= count <= most):
        raise ValueError(f"{name} must be a whole number from 1 to {most}, not {count!r}")


def _is_card(line: bytes) -> bool:
    return line.startswith(b'{"addr":')


class _Daemon:
    """The process of ``harrier dev --local``. internal/cli/daemon/local.go is the other side."""

    def __init__(self, workers: int, slots: int | None) -> None:
        program = _program.find()
        flags = ["--listen=127.0.0.1:0", f"--workers={workers}", f"--slots={slots or 0}", "--log-level=warn"]
        module_path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
        try:
            self._process = subprocess.Popen(
                [program, "dev", "--local", *flags, "--reserve=0", _program.offer_python(*module_path)],
                env={name: value for name, value in os.environ.items() if not name.startswith("HARRIER_")},
                stdin=subprocess.PIPE,  # it stops when this closes
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,  # a buffer has a lock, which a fork would copy while the relay holds it
                start_new_session=True,  # beyond the reach of Ctrl-C
            )
        except OSError as cause:
            raise Error(f"the local cluster did not start: {cause}", "unavailable") from cause
        assert self._process.stdin and self._process.stdout
        self._lifeline: IO[bytes] = self._process.stdin
        self._output: IO[bytes] = self._process.stdout
        self._card_file: str | None = None
        self._stopping = False
        self._relay = threading.Thread(target=self._relay_log, name="harrier-local-cluster", daemon=True)

    def await_card(self) -> dict[str, Any]:
        """Return what the program announces once it is ready."""
        said: list[str] = []
        for line in self._output:
            if _is_card(line):
                card: dict[str, Any] = json.loads(line)
                self._card_file = card["file"]
                for warning in said:
                    _log.warning("%s", warning)
                self._relay.start()
                return card
            said.append(line.decode(errors="replace").rstrip())
        raise Error("the local cluster did not start: " + ("\n".join(said) or self._await_end()), "unavailable")

    def is_running(self) -> bool:
        return self._process.returncode is None

    def stop(self) -> None:
        """Return when the program has ended its processes and removed its files."""
        self._stopping = True
        self._lifeline.close()
        self._process.terminate()  # a forked child may hold the pipe
        if self._relay.ident is None:
            self._relay.start()
        self._relay.join(_STOP_TIMEOUT)
        self._process.kill()  # nothing, if it has ended
        self._process.wait()

    def _relay_log(self) -> None:
        with self._output:
            for line in self._output:
                if not _is_card(line):  # as after a start that was interrupted
                    _log.warning("%s", line.decode(errors="replace").rstrip())
        end = self._await_end()
        with contextlib.suppress(OSError):
            os.remove(self._card_file or "")
        if not self._stopping:
            _log.error("the local cluster has ended: %s", end)

    def _await_end(self) -> str:
        status = self._process.wait()
        return f"its program was ended by signal {-status}" if status < 0 else f"its program exited with {status}"
