"""The outside of a client process, which may hang or die without harm to the run."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from measuring import START_TIMEOUT, processes
from measuring.clusters import Cluster


class Lost(Exception):
    """The client has died, or did not answer in time."""


class Client:
    def __init__(self, cluster: Cluster, module: str, log: Path) -> None:
        """Run the module, which must call channel.attach, and wait until it is connected."""
        self.channel, theirs = multiprocessing.Pipe()
        with theirs, log.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=cluster.sandbox.environment(),
                cwd=cluster.sandbox.temporary,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            self.send((cluster.name, cluster.contact))
            self.receive(START_TIMEOUT)
        except Lost as cause:
            self.kill()
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise Lost(f"{cause} as it connected: {last_words}") from None

    def send(self, message: object) -> None:
        try:
            self.channel.send(message)
        except OSError:
            raise self._death() from None

    def receive(self, timeout: float) -> Any:
        """Wait for a message. Time passes more slowly while other work crowds the machine."""
        left = timeout
        while not self.channel.poll(1):
            left -= min(1, (os.cpu_count() or 1) / max(1, os.getloadavg()[0]))
            if left <= 0:
                raise Lost(f"timeout: nothing for {timeout:g} s")
        try:
            return self.channel.recv()
        except (EOFError, OSError):
            raise self._death() from None

    def _death(self) -> Lost:
        self.kill()
        return Lost(f"the client ended with status {self.process.returncode}")

    def kill(self) -> None:
        if self.process.poll() is None:
            processes.kill(self.process.pid)
            self.process.wait()
        self.channel.close()
