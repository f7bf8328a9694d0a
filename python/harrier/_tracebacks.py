"""Fills in the lines of a worker's traceback whose source only the client has: a script's, or a notebook's."""

import linecache
import re

_BARE_FRAME = re.compile(r'^( +(?:\| +)?)File "(.+)", line (\d+), in .*\n(?!\1  )', re.MULTILINE)


def with_source(text: str) -> str:
    def fill(frame: re.Match[str]) -> str:
        line = linecache.getline(frame[2], int(frame[3])).strip()
        return f"{frame[0]}{frame[1]}  {line}\n" if line else frame[0]

    return _BARE_FRAME.sub(fill, text)
