"""Real daemons on loopback, for the tests and the benchmark."""

import json
import os
import queue
import re
import secrets
import shlex
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
PATIENCE = 60  # only a failure waits this long
TELL_PID = ["sh", "-c", 'TEST_WORKER_PID=$$ exec "$@"', "sh"]  # so that a call knows its worker


def build(folder):
    program = Path(folder) / "harrier"
    subprocess.run(["go", "build", "-o", program, "./cmd/harrier"], cwd=PACKAGE.parent, check=True)
    return program


class Daemon:
    def __init__(self, command, env):
        self.process = subprocess.Popen([*command, "--log-format=json"], env=env, stderr=subprocess.PIPE, text=True)
        self._log = queue.Queue()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self._log.put(line)
        self._log.put(None)

    def await_log(self, text):
        """Return the next line of the log that has the text."""
        seen = []
        while (line := self._log.get(timeout=PATIENCE)) is not None:
            if text in line:
                return line
            seen.append(line)
        raise RuntimeError(f"the daemon ended without logging {text}:\n{''.join(seen)}")

    def await_ready(self):
        ready = json.loads(self.await_log('"msg":"ready"'))
        self.addr, self.name = ready["listen"], ready["name"]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()


class Cluster:
    def __init__(self, program, *flags):
        self.program, self.flags = program, flags
        self.token = secrets.token_hex(16)
        ours = re.compile("HARRIER_.*|.*_THREADS|PYTHONHASHSEED")
        self.env = {name: value for name, value in os.environ.items() if not ours.fullmatch(name)}
        self.env.update(HARRIER_TOKEN=self.token, PYTHONPATH=os.pathsep.join([str(PACKAGE), str(PACKAGE / "tests")]))
        self.env["HARRIER_WORKER_LEND"] = "false"  # or else a call that a test holds for a second would lend its slot
        self.schedulers, self.workers = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self.workers + self.schedulers:
            daemon.kill()

    def _start(self, daemons, *args, under=()):
        join = ["--join", self.schedulers[0].addr] if self.schedulers else []
        daemon = Daemon([*under, *TELL_PID, self.program, *args, *join, *self.flags], self.env)
        daemons.append(daemon)
        daemon.await_ready()
        return daemon

    def scheduler(self, *flags, listen="127.0.0.1:0"):
        # Gossip would take the port after a fixed one, which anybody may have.
        return self._start(self.schedulers, "scheduler", f"--listen={listen}", "--gossip-listen=127.0.0.1:0", *flags)

    def worker(self, slots, *flags, python=True, under=()):
        executor = ["--executor", f"python={shlex.quote(sys.executable)} -m harrier.worker"] if python else []
        return self._start(self.workers, "worker", f"--slots={slots}", *executor, *flags, under=under)

    def get(self, path, daemon=None):
        url = f"http://{(daemon or self.schedulers[0]).addr}{path}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.read().decode()

    def metric(self, name, daemon=None):
        """Sum the series whose name and labels begin so."""
        lines = self.get("/metrics", daemon).splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"harrier_{name}"))

    def await_metric(self, name, holds, daemons=(None,)):
        deadline = time.monotonic() + PATIENCE
        while not holds(total := sum(self.metric(name, daemon) for daemon in daemons)):
            assert time.monotonic() < deadline, f"{name} stays at {total}"
            time.sleep(0.005)

    def jobs_named(self, name):
        return [job for job in json.loads(self.get("/v1/jobs?limit=1000"))["jobs"] if job["name"] == name]

    @property
    def addrs(self):
        return [scheduler.addr for scheduler in self.schedulers]
