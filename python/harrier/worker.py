"""Serves the calls of harrier.Executor: ``worker --executor 'python=python -m harrier.worker'``."""

import base64
import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from harrier import _parent, _pickles
from harrier._errors import Error

__all__: list[str] = []

_REQUESTS, _ANSWERS = 3, 4
_PID = os.getpid()


def _within(folder: str | None, call: Callable[[], object]) -> object:
    """Make a call in its task's private folder, if it has one. A contextmanager would fail on a frozen exception."""
    if not folder:
        return call()
    home = os.getcwd()
    os.chdir(folder)
    try:
        return call()
    finally:
        os.chdir(home)


def _answer(request: dict[str, Any]) -> bytes:
    call = base64.b64decode(request.get("input_base64") or "")
    try:
        retries = _pickles.retries_of(call)
    except Error as refusal:
        return json.dumps({"id": request["id"], "error": str(refusal), "permanent": True}).encode()
    try:
        function, args, kwargs = _pickles.unpack_call(call)
        value = _within(request.get("dir"), lambda: function(*args, **kwargs))
        if os.getpid() != _PID:
            sys.exit()
        outcome = _pickles.pack_value(value)
    except BaseException as error:  # sys.exit() in a call is its outcome, as in a process pool
        if os.getpid() != _PID:  # a child that the call forked ends, and must not answer in its place
            raise
        # Only an error makes the cluster try again, and only an output can carry the exception.
        if request["attempt"] <= retries:
            text = "".join(traceback.format_exception_only(error))[:4096]
            return json.dumps({"id": request["id"], "error": text}).encode()
        outcome = _pickles.pack_exception(error)
    return b'{"id":%d,"output_base64":"%b"}' % (request["id"], base64.b64encode(outcome))


def _serve() -> None:
    try:
        for descriptor in (_REQUESTS, _ANSWERS):
            os.set_inheritable(descriptor, False)  # the programs that calls start must not hold them
    except OSError:
        sys.exit("harrier.worker is started by a worker: worker --executor 'python=python -m harrier.worker'")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # prints reach the worker's log as they are made
    with open(_REQUESTS, "rb", buffering=1 << 16) as requests, open(_ANSWERS, "wb") as answers:
        for line in requests:
            _parent.forget()  # calls that an earlier task left behind are not this one's
            answers.write(_answer(json.loads(line.decode())) + b"\n")
            answers.flush()


if __name__ == "__main__":
    _serve()
