"""Lets a test know that a call is running, hold it there, and see its process die."""

import os
import socket

from daemons import PATIENCE


def worker_pid():
    return int(os.environ["TEST_WORKER_PID"])


def hold(address, value=None):
    """Report to the gate, and return the value once let go."""
    with socket.create_connection(address) as connection:
        connection.sendall(b"%10d" % worker_pid())
        connection.recv(1)
    return value


class Held:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self.connection = connection
        self.worker_pid = int(connection.recv(10))

    def release(self):
        self.connection.close()

    def await_death(self):
        assert self.connection.recv(1) == b""


class Gate:
    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(PATIENCE)
        self.address = self._listener.getsockname()
        self._held = []

    def arrival(self):
        self._held.append(Held(self._listener.accept()[0]))
        return self._held[-1]

    def close(self):
        self._listener.close()
        for held in self._held:
            held.release()
