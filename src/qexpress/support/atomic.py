"""Write a file whole or not at all."""

import glob
import io
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from qexpress.support.arguments import check_choice
from qexpress.support.errors import InputError, QexpressError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary stream that replaces `path` only once it is complete and on disk."""
    try:
        with (_sending if is_stream(path) else _replacing)(Path(path)) as stream:
            yield stream
    except OSError as error:
        raise QexpressError(
            f"Cannot write {path}: {error.strerror}. Any existing file is unchanged."
        ) from error


def is_stream(path: PathLike) -> bool:
    """Whether it is a pipe or a device, which must be written to and never replaced."""
    return Path(path).exists() and not Path(path).is_file()


@contextmanager
def _sending(path: Path) -> Iterator[BinaryIO]:
    """Through a buffer, which can seek as a file can, so that the bytes are the same."""
    yield (buffer := io.BytesIO())
    path.write_bytes(buffer.getbuffer())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    destination = path.resolve()
    partial = destination.with_name(f".{destination.name}.{secrets.token_hex(4)}.partial")
    old = destination.stat() if destination.exists() else None
    # A replacement is private from the start, since whoever opens it now can read it later.
    mode = 0o666 if old is None else 0o600
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if old is not None:
            _copy_access(old, partial)
        partial.replace(destination)
    finally:
        if partial.exists():
            partial.unlink()


def _copy_access(old: os.stat_result, path: Path) -> None:
    """The group, the owner and the mode, each where this user and this file system allow it."""
    if os.name == "posix":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def check_writable(path: PathLike, *inputs: PathLike | None) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    destination = Path(path).resolve()
    if destination.is_dir() or not destination.parent.is_dir():
        problem = "is a folder" if destination.is_dir() else "is in a folder that does not exist"
        raise InputError(f"Cannot write {path}: it {problem}.")
    if any(source is not None and Path(source).resolve() == destination for source in inputs):
        raise InputError(
            f"Writing {path} would replace another file of this command. Choose another name."
        )


def check_figure_path(path: PathLike) -> str:
    """The format that the path's suffix asks for."""
    suffix = Path(path).suffix.lower()
    return check_choice(f"The suffix of {path}", suffix, (".png", ".pdf", ".svg"))[1:]


def make_folder(path: PathLike) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise QexpressError(f"Cannot make the folder {path}: {error.strerror}.") from error
    return Path(path)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())


def discard_partials(path: PathLike) -> None:
    """Delete the unfinished copies that a killed writer left beside a file."""
    path = Path(path).resolve()
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        leftover.unlink(missing_ok=True)
