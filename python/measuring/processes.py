"""A process together with its descendants."""

import contextlib
import re
from pathlib import Path

import psutil


def family(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill(pid: int) -> None:
    """End them all at once with SIGKILL, as the loss of their machine would."""
    members = family(pid)
    for action in psutil.Process.suspend, psutil.Process.kill:
        for member in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                action(member)


def cpu_seconds(pid: int) -> float:
    total = 0.0
    for member in family(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])  # its own, and those of its children that have ended
    return total


def peak_memory(pid: int) -> int:
    """Return the sum of the most bytes that each has had resident."""
    total = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            if peak := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{member.pid}/status").read_text()):
                total += int(peak[1]) << 10
    return total
