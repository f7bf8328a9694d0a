"""In a worker's process, turns a call's warnings and log records into notices for its client. _echo.py takes them."""

import contextlib
import logging
import pickle
import struct
import sys
import warnings
from collections.abc import Callable

from harrier import _pickles
from harrier._errors import Error

# Whether the client has a handler for all records, and the levels that its loggers were given.
Listening = tuple[bool, tuple[tuple[str, int], ...]]
SIZE = struct.Struct("<I")  # before each notice

_MAX_TEXT = 1 << 20

_levels: tuple[tuple[str, int], ...] = ()


def listening() -> Listening:
    """Say, in the client, which records it wants."""
    global _levels
    root = logging.root
    known: dict[object, object] = root._cache  # type: ignore[attr-defined]  # setLevel on any logger empties it
    if listening not in known:
        known[listening] = True
        loggers = root.manager.loggerDict.copy()
        _levels = (
            ("", root.level),
            *((name, level) for name, each in loggers.items() if (level := getattr(each, "level", 0))),
        )
    return bool(root.handlers), _levels


class _Unseen(Warning):
    pass


class Voice(logging.Handler):
    def __init__(self, notify: Callable[[bytes], bool]) -> None:
        super().__init__()
        self._notify, self._show = notify, warnings.showwarning
        self._listening: Listening = False, ()
        self._warned = False
        warnings.showwarning = self._on_warning  # type: ignore[assignment]
        logging.lastResort = self

    def attune(self, client: Listening) -> None:
        """Comes before each call."""
        if self._warned:  # any change of the filters has Python forget which warnings it has shown
            self._warned = False
            warnings.simplefilter("default", _Unseen, append=True)
        if client is self._listening:
            return
        for name, level in {**{name: 0 for name, _ in self._listening[1]}, **dict(client[1])}.items():
            logging.getLogger(name).setLevel(level)
        # A handler there makes basicConfig do nothing, as it would in the client.
        (logging.root.addHandler if client[0] else logging.root.removeHandler)(self)
        self._listening = client

    def _send(self, *notice: object) -> bool:
        data = pickle.dumps(notice, 5)
        return self._notify(SIZE.pack(len(data)) + data)

    def _on_warning(
        self, message: Warning | str, category: type[Warning], filename: str, lineno: int, *rest: object
    ) -> None:
        self._warned, kinds = True, []
        for kind in category.__mro__[: category.__mro__.index(Warning) + 1]:  # the client may lack the first ones
            with contextlib.suppress(Error):
                kinds.append(b"".join(_pickles.Pickler(going_back=True).take(kind, "a warning")))
        if not self._send("warning", str(message)[:_MAX_TEXT], kinds, filename, lineno):
            self._show(message, category, filename, lineno)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record)  # which also puts any traceback in the record, as text
            fields = {name: _plain(value) for name, value in vars(record).items()}
            fields |= {"msg": record.getMessage()[:_MAX_TEXT], "args": None, "exc_info": None}
            if not self._send("record", fields):
                print(text, file=sys.stderr)
        except Exception:
            self.handleError(record)


def _plain(value: object) -> object:
    if type(value) not in _pickles.ATOMS:
        value = str(value)
    return value[:_MAX_TEXT] if isinstance(value, str | bytes) else value
