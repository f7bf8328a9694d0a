"""Requests to the schedulers, over connections that are kept open."""

import contextlib
import errno
import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from harrier._config import Address
from harrier._errors import Error

SILENCE = 10.0  # seconds that a scheduler may take to answer
PATIENCE = 3.0  # seconds for which the schedulers are tried in turn
RESTART = 30.0  # the same, after one said that it was stopping or starting
LONGEST_OUTAGE = 600.0  # the same, while one keeps saying so

_MEMBER_NAME = "member.harrier.invalid"  # in a certificate, it stands for any address
_WRONG_NAME = 62  # X509_V_ERR_HOSTNAME_MISMATCH
_NO_ROUTE = (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN)
_BROKEN = (OSError, http.client.HTTPException, ValueError)

T = TypeVar("T")


class Unavailable(Exception):
    """This scheduler cannot serve the request, though another may."""

    @property
    def silent(self) -> bool:
        """Whether it is frozen or cut off, in which case its open connections will not break by themselves."""
        cause = self.__cause__
        return isinstance(cause, TimeoutError) or (isinstance(cause, OSError) and cause.errno in _NO_ROUTE)


class Overloaded(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class _Connection(http.client.HTTPConnection):
    def __init__(self, address: Address, tls: ssl.SSLContext | None) -> None:
        super().__init__(address.host, address.port, timeout=SILENCE)
        self.address, self._tls = address, tls

    def connect(self) -> None:
        try:
            try:
                self._connect(_MEMBER_NAME)
            except ssl.SSLCertVerificationError as refusal:
                if refusal.verify_code != _WRONG_NAME:
                    raise
                self._connect(self.host)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError):
            raise  # a broken connection says nothing about the settings
        except ssl.SSLError as cause:
            remedy = "check that the scheduler uses TLS, and that tls_dir holds its cluster's ca.crt"
            raise Error(f"TLS: {self.address}: {cause}; {remedy}", "invalid") from cause

    def _connect(self, name: str) -> None:
        super().connect()
        self.socket = self.sock  # which http.client forgets when an answer says that it is the last
        if self._tls:
            self.socket = self.sock = self._tls.wrap_socket(self.sock, server_hostname=name)

    def send(self, data: Any) -> None:
        # A socket's timeout covers a whole sendall, which a large body on a slow link would outlast.
        view = memoryview(data)
        for start in range(0, len(view), 1 << 18):
            super().send(view[start : start + (1 << 18)])


class Answer:
    """An answer whose body is still to be read. Closing it early hangs up."""

    def __init__(self, connection: _Connection, release: Callable[[_Connection], None]) -> None:
        self._connection, self._release = connection, release
        self.response = connection.getresponse()
        self.address = connection.address

    def json(self) -> Any:
        try:
            return json.loads(self.response.read())
        except _BROKEN as cause:
            raise Unavailable(f"{self.address} gave no answer of Harrier's: {cause}") from cause
        finally:
            self.close()

    def lines(self) -> Iterator[list[Any]]:
        """Yield the lines of JSON, in the groups in which they arrive. There is no timeout."""
        pieces: list[bytes] = []
        try:
            self._connection.socket.settimeout(None)
            while piece := self.response.read1(1 << 18):
                whole, newline, rest = piece.rpartition(b"\n")
                if newline:
                    text, pieces = b"".join([*pieces, whole]), []
                    yield json.loads(b"[%b]" % text.replace(b"\n", b","))
                pieces.append(rest)
        except _BROKEN as cause:
            self._connection.close()
            raise Unavailable(f"the connection to {self.address} broke: {cause}") from cause

    def interrupt(self) -> None:
        """End the reading, from another thread."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._connection.socket, socket.SHUT_RDWR)  # beneath TLS, which is not thread-safe

    def close(self) -> None:
        if self.response.isclosed() and self._connection.sock:
            self._connection.sock.settimeout(SILENCE)
            self._release(self._connection)
        else:
            self.response.close()
            self._connection.close()


class Cluster:
    """The schedulers of one cluster. It has no more connections to one than were ever in use at once."""

    def __init__(self, addresses: list[Address], token: str, tls: ssl.SSLContext | None) -> None:
        self._addresses, self._tls = addresses, tls
        self._headers = {"Authorization": f"Bearer {token}"}
        self._preferred = 0
        self._lock = threading.RLock()
        self._idle: dict[Address, list[_Connection]] = {address: [] for address in addresses}
        self._closed = False
        self._troubled = self._warned = float("-inf")  # when a connection last broke, and a restart was last announced

    def request(self, address: Address, method: str, path: str, body: bytes | None = None) -> Answer:
        """Ask one scheduler. A refusal that any would repeat is an Error."""
        answer = self._exchange(address, method, path, body)
        status = answer.response.status
        if status < 300:
            return answer
        try:
            refusal = answer.json()["error"]
            code, message = refusal["code"], refusal["message"]
        except (KeyError, TypeError):
            raise Unavailable(f"{address} answered {status}, and not as a scheduler does") from None
        if status == 429:
            after = answer.response.getheader("Retry-After", "")
            raise Overloaded(int(after) if after.isdecimal() else 1)
        if status == 503:
            self.expect_restart()
            raise Unavailable(f"{address}: {message}")
        if status == 401:
            message = f"{address} refused the token; give what `harrier token` prints on a machine of the cluster"
        raise Error(message, code)

    def _exchange(self, address: Address, method: str, path: str, body: bytes | None) -> Answer:
        while True:
            with self._lock:
                idle = self._idle[address]
                reused = bool(idle)
                connection = idle.pop() if idle else _Connection(address, self._tls)
            try:
                connection.request(method, path, body, self._headers)
                return Answer(connection, self._release)
            except _BROKEN as cause:
                connection.close()
                self._troubled = time.monotonic()
                if not reused or isinstance(cause, TimeoutError):  # or else it was closed while idle
                    self._drop_idle(address)
                    raise Unavailable(f"{address}: {cause}") from cause

    def anywhere(
        self, method: str, path: str, body: bytes | None = None, wanted: Callable[[], bool] = lambda: True
    ) -> Answer:
        """Ask each scheduler in turn, from the last that answered, while the answer is wanted."""
        since = None
        while True:
            reasons = []
            first = self._preferred
            for turn in range(first, first + len(self._addresses)):
                at = turn % len(self._addresses)
                try:
                    answer = self.request(self._addresses[at], method, path, body)
                except Unavailable as reason:
                    reasons.append(str(reason))
                else:
                    self._preferred = at
                    return answer
            since = since or time.monotonic()
            give_up = min(max(since + PATIENCE, self._warned + RESTART), since + LONGEST_OUTAGE)
            if time.monotonic() >= give_up or not wanted():
                remedy = "check addr, and that a scheduler runs there"
                raise Error(f"no scheduler answers ({'; '.join(reasons)}); {remedy}", "unavailable")
            time.sleep(0.1)

    def expect_restart(self) -> None:
        self._troubled = self._warned = time.monotonic()

    def unsettled(self) -> bool:
        """Whether a scheduler has lately come or gone."""
        return time.monotonic() < self._troubled + RESTART

    def avoid(self, address: Address) -> None:
        """Try this scheduler last, since it has lost a job."""
        self._troubled = time.monotonic()
        if self._addresses[self._preferred] == address:
            self._preferred = (self._addresses.index(address) + 1) % len(self._addresses)

    def slots(self, function: str) -> int:
        """Count the slots of the workers that have the function."""
        try:
            workers = self.anywhere("GET", "/v1/workers").json()["workers"]
        except Unavailable as reason:
            raise Error(str(reason), "unavailable") from reason
        return sum(worker["slots"] for worker in workers if function in worker["funcs"] and not worker["draining"])

    def _release(self, connection: _Connection) -> None:
        with self._lock:
            if self._closed:
                connection.close()
            else:
                self._idle[connection.address].append(connection)

    def _drop_idle(self, address: Address) -> None:
        with self._lock:
            while self._idle[address]:
                self._idle[address].pop().close()

    def close(self) -> None:
        self._closed = True
        for address in self._addresses:
            self._drop_idle(address)
