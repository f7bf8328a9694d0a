"""The same few operations through each side's own client, written as its users would.

A side's package is imported only by its own class, so that it adds nothing to another client's memory.
"""

import abc
import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterable
from typing import Any

from measuring import START_TIMEOUT, WORKERS

Function = Callable[..., Any]


class Connection(abc.ABC):
    scheduler: object  # for Dask's setting of that name

    @abc.abstractmethod
    def await_workers(self, timeout: float = START_TIMEOUT) -> None: ...

    @abc.abstractmethod
    def submit(self, function: Function, *args: Any) -> Any: ...

    @abc.abstractmethod
    def gather(self, futures: list[Any]) -> list[Any]: ...

    @abc.abstractmethod
    def put(self, value: Any) -> Any: ...

    @abc.abstractmethod
    def map(self, function: Function, items: Iterable[Any], **shared: Any) -> list[Any]:
        """Call the function on each item, followed by the shared arguments."""

    @abc.abstractmethod
    def actor(self, kind: type, method: str, *args: Any) -> Function:
        """Start an actor, and return a function that calls one of its methods. The actor ends with that function."""

    def answer(self, future: Any) -> Any:
        """Wait for one call of an actor."""
        return future.result()

    def answers(self, futures: list[Any]) -> list[Any]:
        return [future.result() for future in futures]

    def call(self, function: Function, *args: Any) -> Any:
        return self.submit(function, *args).result()

    def graph(self, function: Function, build: Callable[[Function], list[Any]]) -> list[Any]:
        """Return the results of what build returns. It is given a way to call the function on other calls' results."""
        return self.gather(build(functools.partial(self.submit, function)))

    def joblib(self) -> contextlib.AbstractContextManager[Any]:
        raise NotImplementedError


class Harrier(Connection):
    def __init__(self, addr: str, token: str) -> None:
        import harrier

        self.scheduler = self._executor = harrier.Executor(addr, token)
        self.variables = {"HARRIER_ADDR": addr, "HARRIER_TOKEN": token}

    def await_workers(self, timeout: float = START_TIMEOUT) -> None:
        self._executor.submit(int).result(timeout)  # a worker has joined by the time that it is started

    def submit(self, function: Function, *args: Any) -> Any:
        return self._executor.submit(function, *args)

    def gather(self, futures: list[Any]) -> list[Any]:
        return [future.result() for future in futures]

    def put(self, value: Any) -> Any:
        return self._executor.put(value)

    def map(self, function: Function, items: Iterable[Any], **shared: Any) -> list[Any]:
        return list(self._executor.map(function, items, *map(itertools.repeat, shared.values())))

    def actor(self, kind: type, method: str, *args: Any) -> Function:
        actor = self._executor.actor(kind, *args)
        return lambda *args: getattr(actor, method)(*args)

    def joblib(self) -> contextlib.AbstractContextManager[Any]:
        import joblib

        return joblib.parallel_config(backend="harrier", executor=self._executor)


class Dask(Connection):
    """Calls are not pure, so that each is run, as on the other sides, and its arguments are not hashed."""

    scheduler = "dask.distributed"

    def __init__(self, addr: str) -> None:
        import distributed

        self._client = distributed.Client(addr, timeout=START_TIMEOUT)

    def await_workers(self, timeout: float = START_TIMEOUT) -> None:
        self._client.wait_for_workers(WORKERS, timeout)

    def submit(self, function: Function, *args: Any) -> Any:
        return self._client.submit(function, *args, pure=False)

    def gather(self, futures: list[Any]) -> list[Any]:
        return self._client.gather(futures)

    def put(self, value: Any) -> Any:
        return self._client.scatter(value)

    def map(self, function: Function, items: Iterable[Any], **shared: Any) -> list[Any]:
        import dask
        import distributed

        if all(isinstance(value, distributed.Future) for value in shared.values()):
            return self.gather(self._client.map(function, items, pure=False, **shared))
        # Client.map fails on a large keyword argument. This is the way of Dask's guide, which also sends it once.
        call, once = dask.delayed(function), [dask.delayed(value) for value in shared.values()]
        return self.gather(self._client.compute([call(item, *once) for item in items]))

    def actor(self, kind: type, method: str, *args: Any) -> Function:
        actor = self._client.submit(kind, *args, actor=True, pure=False).result()
        return lambda *args: getattr(actor, method)(*args)

    def graph(self, function: Function, build: Callable[[Function], list[Any]]) -> list[Any]:
        """It goes to the scheduler whole, which spares Dask a message for each call."""
        import dask

        return self.gather(self._client.compute(build(dask.delayed(function))))

    def joblib(self) -> contextlib.AbstractContextManager[Any]:
        import joblib

        return joblib.parallel_config(backend="dask")


class Ray(Connection):
    def __init__(self, addr: str, node: str) -> None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # see ray_node.py
        import ray

        ray.init(addr, _node_ip_address=node)
        self._ray = ray
        self._remotes: dict[Function, Any] = {}

    def await_workers(self, timeout: float = START_TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while self._ray.cluster_resources().get("CPU", 0) < WORKERS:
            if time.monotonic() > deadline:
                raise TimeoutError("Ray's workers did not join")
            time.sleep(0.1)

    def submit(self, function: Function, *args: Any) -> Any:
        if function not in self._remotes:
            self._remotes[function] = self._ray.remote(function)
        return self._remotes[function].remote(*args)

    def gather(self, futures: list[Any]) -> list[Any]:
        return self._ray.get(futures)

    def put(self, value: Any) -> Any:
        return self._ray.put(value)

    def map(self, function: Function, items: Iterable[Any], **shared: Any) -> list[Any]:
        return self.gather([self.submit(function, item, *shared.values()) for item in items])

    def actor(self, kind: type, method: str, *args: Any) -> Function:
        actor = self._ray.remote(kind).remote(*args)
        return lambda *args: getattr(actor, method).remote(*args)

    def answer(self, future: Any) -> Any:
        return self._ray.get(future)

    def answers(self, futures: list[Any]) -> list[Any]:
        return self._ray.get(futures)

    def call(self, function: Function, *args: Any) -> Any:
        return self._ray.get(self.submit(function, *args))


CONNECTIONS: dict[str, Callable[..., Connection]] = {"harrier": Harrier, "dask": Dask, "ray": Ray}
