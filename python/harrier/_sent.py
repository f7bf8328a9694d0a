"""The files of ``Executor(send=)``. They travel as a listing, and one blob with all their bytes."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator

from harrier._errors import Error

Path = str | os.PathLike[str]
Listing = list[tuple[str, int | None, bool]]  # a path; its size, or None for a folder; and whether it may be run

_BLOCK = 1 << 20


def locate(send: Path | Iterable[Path]) -> dict[str, str]:
    """Map the paths that calls will use to the full ones here. What is outside the working folder keeps its name."""
    found: dict[str, str] = {}
    for given in [send] if isinstance(send, str | os.PathLike) else send:
        if not isinstance(given, str | os.PathLike):
            raise TypeError(f"send must list paths, as str or Path, and not {given!r}")
        if not os.path.exists(given):
            raise FileNotFoundError(errno.ENOENT, "send names a file or folder that does not exist", os.fspath(given))
        if not os.path.isfile(given) and not os.path.isdir(given):
            raise ValueError(f"send: {given} is neither a file nor a folder")
        full, name = os.path.abspath(given), os.path.relpath(given)
        if name.split(os.sep)[0] == os.pardir:
            name = os.path.basename(full)
        if found.setdefault(name, full) != full:
            raise ValueError(f"send: both {found[name]} and {full} would arrive as {name}; send a folder above them")
    return found


def pack(located: dict[str, str], listing: Listing) -> Iterator[bytes]:
    """Yield the files' bytes, and fill in the listing. Links are followed."""
    taken: dict[str, str] = {}

    def walk(name: str, full: str, above: tuple[tuple[int, int], ...]) -> Iterator[bytes]:
        if name in taken:
            if taken[name] != full:
                raise Error(f"send: both {taken[name]} and {full} would arrive as {name}; rename one", "invalid")
            return
        taken[name], status = full, os.stat(full)
        if stat.S_ISREG(status.st_mode):
            with open(full, "rb") as file:
                yield from iter(lambda: file.read(_BLOCK), b"")
                listing.append((name, file.tell(), bool(status.st_mode & stat.S_IXUSR)))
        elif stat.S_ISDIR(status.st_mode):
            if (identity := (status.st_dev, status.st_ino)) in above:
                raise Error(f"send: {full} is a link to a folder that it is in; remove it", "invalid")
            listing.append((name, None, True))
            for entry in sorted(os.listdir(full)):
                if entry != "__pycache__" and os.path.exists(inner := os.path.join(full, entry)):
                    yield from walk(os.path.normpath(os.path.join(name, entry)), inner, (*above, identity))

    try:
        for name, full in located.items():
            yield from walk(name, full, ())
    except OSError as cause:
        raise Error(f"send: cannot read {cause.filename}: {cause.strerror}", "invalid") from None


def unpack(listing: Listing, blob: str, folder: str) -> None:
    try:
        with open(blob, "rb") as source:
            for name, size, runs in listing:
                path = os.path.join(folder, name)
                os.makedirs(os.path.normpath(path) if size is None else os.path.dirname(path), exist_ok=True)
                if size is not None:
                    with open(path, "wb") as file:
                        file.writelines(source.read(min(_BLOCK, size - at)) for at in range(0, size, _BLOCK))
                    os.chmod(path, 0o755 if runs else 0o644)
    except OSError as cause:
        raise Error(f"the worker cannot unpack the files of send: {cause}", "files_failed") from None
