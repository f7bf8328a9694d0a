"""The harrier command, and ``python -m harrier``: the process becomes the program that the package carries."""

import contextlib
import os
import signal
import sys

from harrier import _program
from harrier._errors import Error


def main() -> None:
    args = sys.argv[1:]
    if args and args[0] in ("worker", "dev", "alloc"):
        args.insert(1, _program.offer_python())
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):  # every task would inherit that
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        program = _program.find()
        os.execve(program, [program, *args], _environment())
    except Error as error:
        sys.exit(f"harrier: {error}")
    except OSError as error:
        sys.exit(f"harrier: cannot run {program}: {error.strerror}; is this the wheel for this machine?")


def _environment() -> dict[bytes, bytes]:
    """In the C locale Python sets LC_CTYPE for itself, which would change what commands such as wc and grep do."""
    environment = dict(os.environb)
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        at_start = [entry.partition(b"=") for entry in file.read().split(b"\0")]
        environment.pop(b"LC_CTYPE", None)
        environment.update((name, value) for name, _, value in at_start if name == b"LC_CTYPE")
    return environment


if __name__ == "__main__":
    main()
