"""The client process of suites.py for joblib's tests, which it points at the backend "harrier"."""

import contextlib
import multiprocessing
import os
from collections.abc import Iterator
from multiprocessing.managers import BaseProxy, SyncManager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import joblib
import pytest

from measuring.channel import attach
from measuring.connections import Harrier
from measuring.suite_plugin import Plugin, serve

BACKEND_PARAMETERS = {"backend", "parent_backend", "child_backend", "outer_backend", "inner_backend"}
MORE_CASES = {"backend, error": ("harrier", False), "parent_backend,child_backend,expected": ("harrier", "loky", False)}

# These name no backend, and run with Harrier as the default.
OF_THE_DEFAULT_BACKEND = {
    "test_dispatch_race_condition",
    "test_exception_dispatch",
    "test_globals_update_at_each_parallel_call",
    "test_memmap_with_big_offset",
    "test_parallel_kwargs",
    "test_parallel_with_exhausted_iterator",
}

# The other tests of test_dask.py look into Dask's scheduler, try its options, or expect nested loops to use Dask.
OF_DASK = {
    "test_dask_backend_uses_autobatching",
    "test_deadlock_with_generator_and_dask",
    "test_dont_assume_function_purity",
    "test_nested_backend_context_manager",
    "test_nested_scatter",
    "test_parallel_unordered_generator_returns_fastest_first_with_dask",
    "test_secede_with_no_processes",
    "test_simple",
}


def with_harrier(mark: pytest.Mark) -> pytest.Mark:
    """Add Harrier to a list of backends that has loky."""
    if mark.name == "parametrize":
        names, cases = mark.args[0], list(mark.args[1])
        if names in BACKEND_PARAMETERS and "loky" in cases and "harrier" not in cases:
            return pytest.mark.parametrize(names, [*cases, "harrier"]).mark
        if names in MORE_CASES:
            return pytest.mark.parametrize(names, [*cases, MORE_CASES[names]]).mark
    return mark


def in_place_of_dask() -> dict[str, object]:
    """Return what replaces the globals of test_dask.py. Its clusters and clients do nothing."""

    def client(*args: object, **options: object) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    return {
        "cluster": lambda: contextlib.nullcontext(({"address": None}, [None, None])),
        "Client": client,
        "get_client": client,
        "distributed": SimpleNamespace(Client=client),
        "DaskDistributedBackend": joblib.parallel.BACKENDS["harrier"],
        "parallel_config": lambda backend: joblib.parallel_config("harrier"),
    }


def make_managers_reachable() -> None:
    """Some tests watch their tasks through a Manager, whose socket's folder and whose key no worker has."""

    def start() -> SyncManager:
        manager = SyncManager(("127.0.0.1", 0))
        manager.start()
        return manager

    def reduce_with_key(proxy: Any) -> Any:
        rebuild, (*arguments, options) = reduce(proxy)
        return rebuild, (*arguments, {**options, "authkey": bytes(proxy._authkey)})

    reduce = BaseProxy.__reduce__
    multiprocessing.Manager, BaseProxy.__reduce__ = start, reduce_with_key


class JoblibPlugin(Plugin):
    @pytest.fixture
    def loop(self) -> None:
        """Dask's tests ask for it."""

    @pytest.fixture
    def loop_in_thread(self) -> None:
        """Dask's tests ask for it."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        marks = metafunc.definition.own_markers
        marks[:] = map(with_harrier, marks)

    def applies(self, item: Any) -> bool:
        if item.path.name == "test_dask.py":
            return item.originalname in OF_DASK
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        backend = joblib.parallel.BACKENDS["harrier"]
        named = any(value == "harrier" or isinstance(value, backend) for value in values)
        return named or item.originalname in OF_THE_DEFAULT_BACKEND

    @contextlib.contextmanager
    def around(self, item: Any) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if item.path.name == "test_dask.py":
                backends = joblib.parallel.BACKENDS
                stack.enter_context(mock.patch.dict(backends, dask=backends["harrier"]))
                stack.enter_context(mock.patch.dict(vars(item.module), in_place_of_dask()))
            elif item.originalname in OF_THE_DEFAULT_BACKEND:
                stack.enter_context(joblib.parallel_config("harrier"))
            yield


def main() -> None:
    channel, connection = attach()
    assert isinstance(connection, Harrier)
    os.environ.update(connection.variables)  # the tests give the backend no executor
    # The programs and the loky processes that they start must import the package too.
    Path("site").mkdir(exist_ok=True)
    Path("site/sitecustomize.py").write_text("import harrier\n")
    os.environ["PYTHONPATH"] += os.pathsep + os.path.abspath("site")
    make_managers_reachable()
    serve(channel, connection, joblib, JoblibPlugin)


if __name__ == "__main__":
    main()
