"""Repeats in the client what a call prints, warns and logs, as that comes."""

import codecs
import contextlib
import logging
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any

from harrier._voice import SIZE

_STREAMS = "stdout", "stderr"
_MAX_LINE = 64 << 10

_shown: dict[str, dict[Any, Any]] = {}  # the warnings of each file, so that the filters can show one only once


class Echo:
    """One call's. Only whole lines are written, so that those of different calls do not mix."""

    def __init__(self, fail: Callable[[BaseException], None]) -> None:
        self._fail = fail
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in _STREAMS]
        self._unended = ["", ""]
        self._notices = bytearray()

    def take(self, stream: int, data: bytes) -> None:
        if stream == len(_STREAMS):
            self._take_notices(data)
            return
        text = self._unended[stream] + self._decoders[stream].decode(data)
        end = len(text) if len(text) > _MAX_LINE else max(text.rfind("\n"), text.rfind("\r")) + 1
        self._unended[stream] = text[end:]
        _write(stream, text[:end])

    def finish(self) -> None:
        for stream, decoder in enumerate(self._decoders):
            _write(stream, self._unended[stream] + decoder.decode(b"", final=True))

    def _take_notices(self, data: bytes) -> None:
        notices = self._notices
        notices += data
        while len(notices) >= SIZE.size and len(notices) >= (end := SIZE.size + SIZE.unpack_from(notices)[0]):
            notice = notices[SIZE.size : end]
            del notices[:end]
            try:
                kind, *fields = pickle.loads(notice)
                (_warn if kind == "warning" else _log)(*fields)
            except Warning as error:  # the filters say so
                self._fail(error.with_traceback(None))
            except Exception:  # of a handler, or since an attempt was lost within a notice
                notices.clear()


def _write(stream: int, text: str) -> None:
    if text:
        with contextlib.suppress(Exception):  # as when it is closed; the call's result still counts
            to = getattr(sys, _STREAMS[stream])
            encoding = to.encoding or "utf-8"
            to.write(text.encode(encoding, "backslashreplace").decode(encoding))
            to.flush()


def _warn(text: str, kinds: list[bytes], filename: str, lineno: int) -> None:
    for kind in kinds:
        try:
            category = pickle.loads(kind)
            message = category.__new__(category)  # its __init__ may want other arguments
            message.args = (text,)
            if str(message) == text:
                break
        except Exception:
            continue
    warnings.warn_explicit(message, category, filename, lineno, registry=_shown.setdefault(filename, {}))


def _log(fields: dict[str, Any]) -> None:
    record = logging.makeLogRecord(fields)
    if record.levelno > logging.root.manager.disable:
        logging.getLogger(record.name).handle(record)
