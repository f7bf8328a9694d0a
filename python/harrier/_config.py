"""Finds the schedulers, the token and the CA where Harrier's other clients find them."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from harrier import _parent
from harrier._errors import Error


def find_addresses(given: str | Sequence[str] | None) -> list[str]:
    """An argument or a variable that is blank counts as not given."""
    texts = _split(given) or _split(os.environ.get("HARRIER_ADDR")) or ["127.0.0.1:7420"]
    return [_check_address(text) for text in texts]


def _split(given: str | Sequence[str] | None) -> list[str]:
    texts = given.split(",") if isinstance(given, str) else given or []
    return [text.strip() for text in texts if text.strip()]


def _check_address(text: str) -> str:
    match = re.fullmatch(r"(?:\[([^\s\]]+)\]|([\w.-]+)):(\d{1,5})", text)
    if not match or not 0 < int(match[3]) < 1 << 16:
        raise ValueError(f"addr: {text!r} is not HOST:PORT; write it like 127.0.0.1:7420, and give tls_dir for TLS")
    return text


def find_token(given: str | None, tls_dir: Path | None) -> str:
    if given:
        return _parse_token(given, "the argument")
    if text := os.environ.get("HARRIER_TOKEN"):
        return _parse_token(text, "HARRIER_TOKEN")
    if inherited := _parent.token():  # the files would have the cluster's
        return inherited
    own = _config_folder() / "harrier" / "token"
    for path in [tls_dir / "token", own] if tls_dir else [own]:
        try:
            return _parse_token(path.read_text("utf-8", "replace"), str(path))
        except FileNotFoundError:
            continue
        except OSError as cause:
            raise Error(f"token: {cause}; make it readable, or set HARRIER_TOKEN", "unauthorized") from cause
    remedy = f"run `harrier token` on a machine of the cluster, and put what it prints in HARRIER_TOKEN or {own}"
    raise Error(f"no token: {remedy}", "unauthorized")


def _parse_token(text: str, source: str) -> str:
    token = text.removeprefix("\ufeff").strip()
    if not re.fullmatch(r"[!-~]{1,1024}", token):
        raise Error(f"token: {source} must hold one word; give only the output of `harrier token`", "unauthorized")
    return token


def _config_folder() -> Path:
    home = Path(os.path.expanduser("~"))
    if sys.platform == "darwin":
        return home / "Library" / "Application Support"
    return Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")


def check_ca(tls_dir: Path) -> None:
    """The bridge reads it at the first call, and says if it is wrong."""
    path = tls_dir / "ca.crt"
    try:
        path.open("rb").close()
    except OSError as cause:
        raise Error(f"TLS: cannot use {path}: {cause}; copy the cluster's ca.crt there", "invalid") from cause
