"""The client process of suites.py for Dask's tests."""

import inspect
import re
from contextlib import AbstractContextManager
from typing import Any

import dask
import dask.array.utils
import dask.bag.utils
import dask.dataframe.utils
import pytest

from measuring.channel import attach
from measuring.suite_plugin import Plugin, serve

# Dask's own settings, which do not ship, also skip the slow tests and those of its experimental arrays.
LEFT_OUT_MARKS = {"network", "gpu", "slow", "array_expr"}
LEFT_OUT_WORDS = re.compile(r"Client|LocalCluster|gen_cluster|s3fs|s3://.*")


def make_helpers_use_default_scheduler() -> None:
    """They pass scheduler="sync" unless told otherwise. Changing the function itself reaches every import of it."""
    for module in dask.array.utils, dask.bag.utils, dask.dataframe.utils:
        helper = module.assert_eq
        assert inspect.signature(helper).parameters["scheduler"].default == "sync", "Dask's helpers have changed"
        helper.__defaults__ = tuple(None if value == "sync" else value for value in helper.__defaults__)


def is_left_out(item: pytest.Item) -> bool:
    if any(mark.name in LEFT_OUT_MARKS for mark in item.iter_markers()):
        return True
    code = getattr(inspect.unwrap(getattr(item, "function", None)), "__code__", None)
    words = (*code.co_names, *code.co_consts) if code else ()
    return any(isinstance(word, str) and LEFT_OUT_WORDS.fullmatch(word) for word in words)


class DaskPlugin(Plugin):
    def applies(self, item: pytest.Item) -> bool:
        return not is_left_out(item)

    def around(self, item: pytest.Item) -> AbstractContextManager[Any]:
        return dask.config.set(scheduler=self._connection.scheduler)


def main() -> None:
    channel, connection = attach()
    make_helpers_use_default_scheduler()
    dask.config.set(scheduler=connection.scheduler)
    serve(channel, connection, dask, DaskPlugin)


if __name__ == "__main__":
    main()
