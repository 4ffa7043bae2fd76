"""Versioned plain data: a zip file of NumPy arrays and a JSON header. Nothing is unpickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.support.atomic import PathLike, atomic_write
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.memory import require_memory

Arrays = Mapping[str, NDArray[Any]]

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError,
    MemoryError, OSError, RuntimeError, TypeError, ValueError, TokenError,
)  # fmt: skip


def write_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays
) -> None:
    text = json.dumps({"format": f"qexpress {kind}", "version": version, **header}, indent=1)
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A ZipInfo has a fixed date, so equal contents give equal files.
        archive.writestr(zipfile.ZipInfo("header.json"), text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextmanager
def read_archive(
    path: PathLike, kind: str, version: int, remedy: str
) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. If the caller fails on them, the file is damaged."""
    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
            require_memory(2 * n_bytes, f"The {kind} file {path}", remedy)
            header = json.loads(archive.read("header.json"))
            if header["format"] != f"qexpress {kind}":
                raise ValueError(f"it holds a {header['format']}")
            if header["version"] > version:
                raise _Refusal(
                    f"{path} has format version {header['version']}, from a newer qexpress; this "
                    f"one reads up to version {version}. Upgrade qexpress to open it."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        yield header, arrays
    except (_Refusal, TooLargeError):
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a qexpress {kind} file: {error}. {remedy}"
        ) from error


class _Refusal(InputError):
    """The file is sound, but cannot be used."""
