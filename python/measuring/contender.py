"""One side of the benchmark: its cluster, and a client that runs rounds on it."""

import dataclasses
import time

from measuring import processes
from measuring.client import Client, Lost
from measuring.clusters import CLUSTERS, Cluster
from measuring.sandbox import Sandbox
from measuring.workloads import Round

ROUND_TIMEOUT = 300  # seconds


class Failed(Exception):
    """A side gave no answer, or a wrong one."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    began: float
    ended: float
    answer: list[float]
    worker_cpu: float

    @property
    def seconds(self) -> float:
        return self.ended - self.began


class Contender:
    """It starts its cluster and its client when they are first needed, and again after they are lost."""

    def __init__(self, name: str, sandbox: Sandbox, worker_memory: int | None = None) -> None:
        self.name, self._sandbox, self._worker_memory = name, sandbox, worker_memory
        self._cluster: Cluster | None = None
        self._client: Client | None = None

    def _start(self) -> tuple[Cluster, Client]:
        if self._cluster and not self._cluster.is_whole():
            self.close()
        self._cluster = self._cluster or CLUSTERS[self.name](self._sandbox, self._worker_memory)
        try:
            self._client = self._client or Client(self._cluster, "measuring.benchmark_client", self._cluster.log)
        except Lost as cause:
            raise self._failure(cause) from None
        return self._cluster, self._client

    def run(self, workload: str, at: Round) -> Outcome:
        cluster, client = self._start()
        before = _cpu_by_worker(cluster)
        self._ask(client, workload, at)
        began, ended, answer = self._reply(client)
        return Outcome(began, ended, answer, sum(_cpu_by_worker(cluster)) - sum(before))

    def run_and_kill(self, workload: str, at: Round, after_cpu: float) -> Outcome | None:
        """Kill the busier worker once the workers have used so much CPU. Return None if the round ended before that."""
        cluster, client = self._start()
        before = _cpu_by_worker(cluster)
        self._ask(client, workload, at)
        killed, deadline = None, time.monotonic() + ROUND_TIMEOUT
        while not killed and time.monotonic() < deadline and not client.channel.poll(0.01):
            used = [now - old for now, old in zip(_cpu_by_worker(cluster), before, strict=True)]
            if sum(used) > after_cpu:
                cluster.kill_worker(cluster.workers[used.index(max(used))])
                killed = time.monotonic()
        try:
            began, ended, answer = self._reply(client)
        finally:
            if killed and self._cluster:
                cluster.add_worker()
        return Outcome(began, ended, answer, 0) if killed and began < killed < ended else None

    def _ask(self, client: Client, workload: str, at: Round) -> None:
        try:
            client.send((workload, at))
        except Lost as cause:
            raise self._failure(cause) from None

    def _reply(self, client: Client) -> tuple[float, float, list[float]]:
        try:
            reply = client.receive(ROUND_TIMEOUT)
        except Lost as cause:
            raise self._failure(cause) from None
        if isinstance(reply, str):
            raise self._failure(reply)
        return reply

    def _failure(self, cause: Lost | str) -> Failed:
        """End the side, so that what went wrong cannot spoil the next workload."""
        self.close()
        return Failed(f"{self.name}: {cause}")

    def client_memory(self) -> int:
        return processes.peak_memory(self._client.process.pid) if self._client else 0

    def end_client(self) -> None:
        if self._client:
            self._client.kill()
        self._client = None

    def close(self) -> None:
        self.end_client()
        if self._cluster:
            self._cluster.close()
        self._cluster = None


def _cpu_by_worker(cluster: Cluster) -> list[float]:
    return [processes.cpu_seconds(worker.pid) for worker in cluster.workers]
