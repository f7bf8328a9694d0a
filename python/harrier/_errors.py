"""The errors that do not come from a user's function."""

import traceback


class Error(Exception):
    """A call could not be run, or its outcome could not be brought back.

    ``code`` says why: ``unpicklable``, ``too_large``, or a code of the HTTP API, such as ``timeout``,
    ``lost``, ``unschedulable``, ``unauthorized``, ``forbidden`` or ``unavailable``.
    The calls of a dead actor have ``actor_died``.
    """

    __module__ = "harrier"

    def __init__(self, message: str, code: str = "error") -> None:
        super().__init__(message)
        self.code = code


class RemoteTraceback(Exception):
    """The cause of an exception that was raised on a worker. Its text is the traceback there."""


class LocalTraceback(Exception):
    """The cause of an Error that another exception led to. Its text is that one's traceback."""


def detached(error: Error) -> Error:
    """Copy an error for a future to keep. The frames of its traceback would keep the call's pickles."""
    copy = Error(str(error), error.code)
    if error.__cause__:
        copy.__cause__ = LocalTraceback("".join(traceback.format_exception(error.__cause__))[-(64 << 10) :].rstrip())
    return copy
