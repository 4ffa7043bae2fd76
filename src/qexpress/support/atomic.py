"""Write a file whole or not at all."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from qexpress.support.arguments import check_choice
from qexpress.support.errors import InputError, QexpressError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary stream that replaces `path` only once it is complete and on disk."""
    destination = Path(path).resolve()
    partial = destination.with_name(f".{destination.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(destination)
    except OSError as error:
        raise QexpressError(
            f"Cannot write {path}: {error.strerror}. Any existing file is unchanged."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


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
