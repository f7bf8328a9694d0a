"""The errors that do not come from a user's function."""


class Error(Exception):
    """A call could not be run, or its outcome could not be brought back.

    ``code`` says why: ``unpicklable``, ``too_large``, or a code of the HTTP API, such as ``timeout``,
    ``lost``, ``unschedulable``, ``unauthorized`` or ``unavailable``.
    """

    __module__ = "harrier"

    def __init__(self, message: str, code: str = "error") -> None:
        super().__init__(message)
        self.code = code


class RemoteTraceback(Exception):
    """The cause of an exception that was raised on a worker. Its text is the traceback there."""
