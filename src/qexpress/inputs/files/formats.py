"""Open a file with the reader that its extension calls for."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import h5py
from scipy.io.matlab import MatReadError

from qexpress.inputs.files import limits
from qexpress.inputs.files.hdf5 import open_hdf5
from qexpress.inputs.files.json_files import read_json
from qexpress.inputs.files.matlab import read_mat
from qexpress.inputs.files.numpy_files import open_npz, read_npy
from qexpress.inputs.files.qasm import read_qasm
from qexpress.inputs.files.table import Table
from qexpress.inputs.files.text import read_table
from qexpress.inputs.files.variables import Variables
from qexpress.support.errors import InputError, QexpressError, TooLargeError

_JSON = (".json", ".jsonl", ".ndjson")
_HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".qu", ".joblib")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

# What the libraries behind the readers raise on a damaged file.
_DAMAGE = (
    *(BadZipFile, EOFError, LookupError, MatReadError, OSError, OverflowError, RuntimeError),
    *(SyntaxError, TokenError, TypeError, ValueError, csv.Error, zlib.error),
)


def is_qasm(path: Path) -> bool:
    """Whether a path is read as circuits."""
    return path.is_dir() or path.suffix.lower() == ".qasm"


@contextmanager
def open_file(path: Path) -> Iterator[Table | Variables]:
    """What a file holds. Variables are read on use, so only inside this context."""
    try:
        with _open(path) as opened:
            yield (isinstance(opened, Variables) and opened.as_table()) or opened
    except QexpressError:
        raise
    except MemoryError as error:
        raise TooLargeError(f"{path} is damaged, or too large for memory: {error}") from error
    except _DAMAGE as error:
        if isinstance(error, PermissionError):
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        raise InputError(
            f"{path} is damaged, or is not the format that its extension says ({error}). "
            "Save it again."
        ) from error


@contextmanager
def _open(path: Path) -> Iterator[Table | Variables]:
    suffix = path.suffix.lower()
    if is_qasm(path):
        yield read_qasm(path)
        return
    limits.check_file(path, limits.MAX_JSON_BYTES if suffix in _JSON else limits.MAX_FILE_BYTES)
    if suffix in _PICKLES:
        raise InputError(
            f"{path} is a pickle, which can run code and is never loaded. "
            "Save arrays instead: np.savez(path, states=states, labels=labels)."
        )
    if suffix in _WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    if suffix in _HDF5 or (suffix == ".mat" and h5py.is_hdf5(path)):
        with open_hdf5(path) as variables:
            yield variables
    elif suffix == ".npz":
        with open_npz(path) as variables:
            yield variables
    else:
        readers = {".npy": read_npy, ".mat": read_mat} | dict.fromkeys(_JSON, read_json)
        yield readers[suffix](path) if suffix in readers else read_table(path)
