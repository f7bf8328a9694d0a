"""Namespaces for a whole run: a network of loopback alone, processes that end with it, and folders kept apart."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
_SCRATCH, _ISOLATED = "MEASURING_SCRATCH", "MEASURING_ISOLATED"
_NOT_DEFAULT = re.compile(r"(HARRIER|DASK|RAY|XDG|PYTEST)_.*|.*_THREADS|PYTHONHASHSEED|(?i:.*_proxy)")


class Unavailable(Exception):
    """This machine cannot give what a measurement needs."""


class Sandbox:
    def __init__(self, scratch: Path, isolated: bool) -> None:
        self.scratch, self.isolated = scratch, isolated
        self.temporary = scratch / "tmp"  # one path, with other contents for the client and for each worker
        self.program = scratch / "bin" / "harrier"

    def environment(self, home: Path | None = None) -> dict[str, str]:
        """Return variables that carry none of the user's settings."""
        kept = {name: value for name, value in os.environ.items() if not _NOT_DEFAULT.fullmatch(name)}
        path = os.pathsep.join([str(self.program.parent), os.environ["PATH"]])
        folder = str(home or self.temporary)
        return {**kept, "HOME": folder, "TMPDIR": folder, "PATH": path, "PYTHONPATH": str(SOURCE)}

    def apart(self, folder: Path) -> list[str]:
        """Return a command's prefix that gives it the folder as its home, temporary and working folder."""
        enter = 'cd "$0" && HOME=$0 TMPDIR=$0 exec "$@"'
        if not self.isolated:
            return ["sh", "-c", enter, str(folder)]
        mount = 'mount --bind "$1" "$0" && mount -t tmpfs tmpfs /dev/shm && shift && '
        return ["unshare", "--mount", "sh", "-c", mount + enter, str(self.temporary), str(folder)]

    def read_only_view(self, folder: Path) -> Path:
        """Return a path at which every process that starts later can read the folder."""
        if not self.isolated:
            return folder
        view = tempfile.mkdtemp(dir=self.scratch)
        subprocess.run(["mount", "--bind", "--read-only", folder, view], check=True)
        return Path(view)

    def capped(self, memory: int) -> list[str]:
        """Return a command's prefix that puts it in a new cgroup, with so many bytes and no swap."""
        try:
            group = Path(tempfile.mkdtemp(prefix=f"{self.scratch.name}-", dir=_own_memory_cgroup()))
            if (group / "memory.limit_in_bytes").exists():
                limits = {"memory.limit_in_bytes": memory, "memory.swappiness": 0}
            else:
                limits = {"memory.max": memory, "memory.swap.max": 0}
            for name, value in limits.items():
                (group / name).write_text(str(value))
        except OSError as cause:
            raise Unavailable(f"it needs the right to make a memory cgroup: {cause}") from cause
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]

    def remove_cgroups(self) -> None:
        with contextlib.suppress(OSError):
            for group in _own_memory_cgroup().glob(f"{self.scratch.name}-*"):
                for folder, _, _ in os.walk(group, topdown=False):
                    os.rmdir(folder)


def _own_memory_cgroup() -> Path:
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory" + paths["memory"])
    return Path("/sys/fs/cgroup" + paths.get("", "/"))


def enter(prepare: Callable[[Sandbox], object]) -> Sandbox:
    """Prepare a sandbox, run this program anew inside it, and exit. Only the run inside returns."""
    if _SCRATCH in os.environ:
        return Sandbox(Path(os.environ[_SCRATCH]), bool(os.environ[_ISOLATED]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    prefix = _isolating_prefix()
    # /tmp is often memory, where what a worker spills would count against it.
    with tempfile.TemporaryDirectory(prefix="harrier-", dir=os.environ.get("TMPDIR", "/var/tmp")) as scratch:
        sandbox = Sandbox(Path(scratch), bool(prefix))
        sandbox.temporary.mkdir()
        sandbox.program.parent.mkdir()
        prepare(sandbox)
        env = {**os.environ, _SCRATCH: scratch, _ISOLATED: "yes" if prefix else ""}
        inside = subprocess.Popen([*prefix, sys.executable, *sys.argv], env=env, start_new_session=not prefix)
        try:
            sys.exit(inside.wait())
        except KeyboardInterrupt:
            _interrupt(inside, sandbox.isolated)
            sys.exit(130)
        finally:
            sandbox.remove_cgroups()


def _interrupt(inside: "subprocess.Popen[bytes]", isolated: bool) -> None:
    if isolated:
        # Once the namespace's first process has ended, so have all the others.
        for first in Path(f"/proc/{inside.pid}/task/{inside.pid}/children").read_text().split():
            os.kill(int(first), signal.SIGKILL)
    else:
        inside.send_signal(signal.SIGINT)
    inside.wait()


def _isolating_prefix() -> list[str]:
    """Return nothing if this machine allows no namespaces."""
    user = ["--map-root-user"] if os.getuid() else []
    # The shell stays, as the first process, to reap orphans.
    shell = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
    prefix = ["unshare", *user, "--net", "--mount", "--pid", "--kill-child", "--mount-proc", *shell]
    return [] if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode else prefix
