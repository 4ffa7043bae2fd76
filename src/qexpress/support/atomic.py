"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from qexpress.support.errors import QexpressError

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
