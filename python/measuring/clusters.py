"""Each side's cluster: a scheduler, and two single-threaded workers that share no folder, on default settings."""

import abc
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import START_TIMEOUT, WORKERS, processes
from measuring.sandbox import Sandbox, Unavailable
from tests import daemons

Process = subprocess.Popen  # of bytes or of text


class Cluster(abc.ABC):
    name: str
    contact: dict[str, str]  # the arguments of this side's class in connections.py

    def __init__(self, sandbox: Sandbox, worker_memory: int | None = None) -> None:
        self.sandbox, self.worker_memory = sandbox, worker_memory
        self.folder = Path(tempfile.mkdtemp(dir=sandbox.scratch))
        self.log = self.folder / "log"
        self.log.touch()
        self.workers: list[Process] = []
        try:
            self.scheduler = self._start_scheduler(self._new_folder())
            for _ in range(WORKERS):
                self.add_worker()
        except BaseException:
            self.close()
            raise

    @abc.abstractmethod
    def _start_scheduler(self, folder: Path) -> Process: ...

    @abc.abstractmethod
    def _start_worker(self, prefix: list[str]) -> Process: ...

    def add_worker(self) -> None:
        cap = self.sandbox.capped(self.worker_memory) if self.worker_memory else []
        self.workers.append(self._start_worker([*cap, *self.sandbox.apart(self._new_folder())]))

    def kill_worker(self, worker: Process) -> None:
        processes.kill(worker.pid)
        worker.wait()
        self.workers.remove(worker)

    def is_whole(self) -> bool:
        return all(process.poll() is None for process in [self.scheduler, *self.workers])

    def close(self) -> None:
        for process in [*self.workers, getattr(self, "scheduler", None)]:
            if process and process.poll() is None:
                processes.kill(process.pid)
                process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _spawn(self, command: list[str], env: dict[str, str]) -> Process:
        with self.log.open("ab") as log:
            return subprocess.Popen(command, env=env, cwd=env["HOME"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _await_log(self, process: Process, text: str) -> str:
        """Return the rest of the first whole line that has the text."""
        deadline = time.monotonic() + START_TIMEOUT
        while process.poll() is None and time.monotonic() < deadline:
            rest, newline, _ = self.log.read_text(errors="replace").partition(text)[2].partition("\n")
            if newline:
                return rest.strip()
            time.sleep(0.05)
        processes.kill(process.pid)
        raise RuntimeError(f"{self.name} did not start:\n{self.log.read_text(errors='replace')}")


class Harrier(Cluster):
    name = "harrier"

    def _start_scheduler(self, folder: Path) -> Process:
        self._daemons = daemons.Cluster(self.sandbox.program)
        # The tests' own environment changes settings.
        self._daemons.env = {**self.sandbox.environment(folder), "HARRIER_TOKEN": self._daemons.token}
        # Calls that make calls of their own find the token in the user's file, and the address in a variable.
        self._daemons.env["XDG_CONFIG_HOME"] = str(folder / "config")
        (folder / "config" / "harrier").mkdir(parents=True)
        (folder / "config" / "harrier" / "token").write_text(self._daemons.token)
        scheduler = self._daemons.scheduler()
        self._daemons.env["HARRIER_ADDR"] = scheduler.addr
        self.contact = {"addr": scheduler.addr, "token": self._daemons.token}
        return scheduler.process

    def _start_worker(self, prefix: list[str]) -> Process:
        return self._daemons.worker(1, under=prefix).process


class Dask(Cluster):
    """It serves no dashboard, which would only slow it."""

    name = "dask"
    _FLAGS = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")

    def _start_scheduler(self, folder: Path) -> Process:
        command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--port=0", *self._FLAGS]
        scheduler = self._spawn(command, self.sandbox.environment(folder))
        self.contact = {"addr": self._await_log(scheduler, "Scheduler at:")}
        return scheduler

    def _start_worker(self, prefix: list[str]) -> Process:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.contact["addr"], "--nthreads=1"]
        limit = [f"--memory-limit={self.worker_memory}"] if self.worker_memory else []  # or it would not spill
        return self._spawn([*prefix, *command, *limit, *self._FLAGS], self.sandbox.environment())


class Ray(Cluster):
    """A head with no slots, which is the client's node, and a node for each worker."""

    name = "ray"
    _HEAD = "127.0.0.2"  # each node has an address of its own, by which a client tells its node from the others

    def _start_scheduler(self, folder: Path) -> Process:
        if not self.sandbox.isolated:
            raise Unavailable("Ray runs only in a network namespace, where it can reach no other host")
        # Without this file the head asks the clouds' metadata addresses where it is, even with its statistics off.
        (self.sandbox.temporary / "ray_bootstrap_config.yaml").write_text("{}")
        self.contact = {"addr": f"{self._HEAD}:6379", "node": self._HEAD}
        flags = ["--head", "--num-cpus=0", "--include-dashboard=false", f"--node-ip-address={self._HEAD}"]
        head = self._start_node([], flags)
        self._await_log(head, "Ray runtime started")
        return head

    def _start_worker(self, prefix: list[str]) -> Process:
        node = f"--node-ip-address=127.0.0.{3 + len(self.workers)}"
        return self._start_node(prefix, [f"--address={self.contact['addr']}", "--num-cpus=1", node])

    def _start_node(self, prefix: list[str], flags: list[str]) -> Process:
        first_port = 10000 + 1000 * (len(self.workers) + bool(prefix))
        ports = [f"--min-worker-port={first_port + 2}", f"--max-worker-port={first_port + 999}"]
        command = [sys.executable, "-m", "measuring.ray_node", "start", "--block", "--disable-usage-stats"]
        env = {**self.sandbox.environment(), "RAY_USAGE_STATS_ENABLED": "0", "PYTHONUNBUFFERED": "1"}
        return self._spawn([*prefix, *command, *flags, *ports, "--dashboard-agent-listen-port=0"], env)


CLUSTERS: dict[str, type[Cluster]] = {kind.name: kind for kind in (Harrier, Dask, Ray)}
