"""Asks the worker about the task that this process serves, if any. internal/nest has the protocol."""

import json
import os
import socket

_TIMEOUT = 60  # long, since the process may be suspended between any two steps


def token() -> str | None:
    """Return the token with which a tenant's task acts. There is none if the cluster's token has submitted its job."""
    address, _, ticket = os.environ.get("HARRIER_PARENT", "").partition(" ")
    if not ticket:
        return None
    try:
        with _connect(address) as desk, desk.makefile("rb") as answer:
            desk.sendall(f"{ticket}\n".encode())
            found: str | None = json.loads(answer.readline()).get("token")
    except (OSError, ValueError):  # the task has ended
        return None
    return found


def _connect(address: str) -> socket.socket:
    if not address.startswith("@"):
        host, _, port = address.rpartition(":")
        return socket.create_connection((host, int(port)), _TIMEOUT)
    desk = socket.socket(socket.AF_UNIX)
    try:
        desk.settimeout(_TIMEOUT)
        desk.connect("\0" + address[1:])
    except OSError:
        desk.close()
        raise
    return desk
