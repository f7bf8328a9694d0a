"""The inside of a client process: its connection to a cluster, and its channel to the process that started it."""

import multiprocessing.connection
import os
import sys
import traceback

from measuring.connections import CONNECTIONS, Connection

Channel = multiprocessing.connection.Connection


def attach() -> tuple[Channel, Connection]:
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    channel = Channel(descriptor)
    side, contact = channel.recv()
    connection = CONNECTIONS[side](**contact)
    connection.await_workers()
    channel.send("ready")
    return channel, connection


def first_line(error: BaseException) -> str:
    """Describe an error by its message or, for a bare assert, by the line that raised it."""
    text = str(error).strip() or traceback.extract_tb(error.__traceback__)[-1].line
    return f"{type(error).__name__}: {text}".splitlines()[0][:300]
