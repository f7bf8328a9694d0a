"""An exception comes back with the type, text and attributes that it had."""

import builtins
import errno
import json
import subprocess
import threading
import urllib.error

import pytest
from daemons import PATIENCE


def makers():
    class Formats(Exception):
        def __init__(self, name):
            super().__init__(f"no such model: {name}")
            self.name = name

    class Keywords(ValueError):
        __slots__ = ("low", "unset")

        def __init__(self, *, low, high):
            super().__init__(low + high)
            self.low, self.high = low, high

    class Missing(FileNotFoundError):
        def __init__(self, path):
            super().__init__(errno.ENOENT, f"lacks {path}", path)

    class OwnNew(KeyError):
        def __new__(cls, a, b):
            return super().__new__(cls)

        def __init__(self, a, b):
            super().__init__(a * b)

    class Syntax(SyntaxError):
        def __init__(self, line):
            super().__init__(f"bad {line}")
            self.lineno = line

    def reworded():
        error = OSError(errno.EIO, "first")
        error.args, error.__notes__ = ("second",), ["a note"]
        return error

    return {
        "formats": lambda: Formats("a"),
        "keywords": lambda: Keywords(low=1, high=2),
        "os": lambda: Missing("/a"),
        "new": lambda: OwnNew("a", 2),
        "syntax": lambda: Syntax(3),
        "reworded": reworded,
        "import": lambda: ModuleNotFoundError("no m", name="m"),
        "unicode": lambda: UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
        "json": lambda: json.JSONDecodeError("bad", "{", 1),
        "process": lambda: subprocess.CalledProcessError(returncode=2, cmd="x", output=b"o"),
        "url": lambda: urllib.error.ContentTooShortError("short", b"c"),
    }


def facts(error):
    fields = [getattr(error, name, "none") for name in ("low", "unset", "errno", "filename", "lineno", "name")]
    return type(error), str(error), error.args, vars(error), fields


def throw(make):
    raise make()


def test_exception_is_the_same_raised_returned_or_passed(executor):
    for make in makers().values():
        assert facts(executor.submit(throw, make).exception(PATIENCE)) == facts(make())
        assert facts(executor.submit(lambda error: error, make()).result(PATIENCE)) == facts(make())


def test_chain_comes_back(executor):
    def fail(inner, outer):
        try:
            raise inner()
        except Exception as error:
            raise outer() from error

    inner, outer = makers()["formats"], makers()["os"]
    error = executor.submit(fail, inner, outer).exception(PATIENCE)
    assert facts(error) == facts(outer())
    assert facts(error.__context__) == facts(inner())
    assert error.__cause__.__cause__ is error.__context__

    error = executor.submit(fail, lambda: KeyError(threading.Lock()), outer).exception(PATIENCE)
    assert facts(error) == facts(outer())
    assert "KeyError" in str(error.__cause__)


@pytest.mark.skipif(not hasattr(builtins, "ExceptionGroup"), reason="groups came with Python 3.11")
def test_groups_come_back(executor):
    class Failures(builtins.ExceptionGroup):
        def __new__(cls, errors, count):
            return super().__new__(cls, f"{count} failed", errors)

    def make():
        leaf = formats()
        leaf.__cause__ = formats()
        return builtins.ExceptionGroup("outer", [Failures([leaf], 1)])

    formats = makers()["formats"]
    (group,) = executor.submit(throw, make).exception(PATIENCE).exceptions
    assert (type(group), str(group)) == (Failures, str(make().exceptions[0]))
    assert facts(group.exceptions[0]) == facts(group.exceptions[0].__cause__) == facts(formats())
