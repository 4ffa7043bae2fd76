"""Open a file with the reader that its extension calls for."""

import csv
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import h5py
from scipy.io.matlab import MatReadError

from qexpress.inputs.files import limits
from qexpress.inputs.files.hdf5 import open_hdf5
from qexpress.inputs.files.json_files import read_json
from qexpress.inputs.files.many_body import (
    HDF5,
    many_body_files,
    open_folder,
    open_mps_file,
    with_shadows,
)
from qexpress.inputs.files.matlab import read_mat
from qexpress.inputs.files.numpy_files import open_npz, read_npy
from qexpress.inputs.files.qasm import read_qasm
from qexpress.inputs.files.table import Table
from qexpress.inputs.files.text import read_table
from qexpress.inputs.files.variables import Variables
from qexpress.support.errors import InputError, QexpressError, TooLargeError

_JSON = (".json", ".jsonl", ".ndjson")
_NOT_READ = {
    (".pkl", ".pickle", ".pt", ".pth", ".qu", ".joblib"): "a pickle, which can run code and is "
    "never loaded. Save arrays instead: np.savez(path, states=states, labels=labels).",
    (".xlsx", ".xls", ".ods", ".numbers"): "a workbook. Save its sheet as CSV.",
    (".qpy",): "in Qiskit's QPY format. Pass the circuits from qiskit.qpy.load, or save OpenQASM.",
}

# What the libraries behind the readers raise on a damaged file.
_DAMAGE = (
    *(BadZipFile, EOFError, LookupError, MatReadError, OSError, OverflowError, RuntimeError),
    *(SyntaxError, TokenError, TypeError, ValueError, csv.Error, zlib.error),
)


def is_qasm(path: Path) -> bool:
    """Whether a path is read as circuits."""
    return not many_body_files(path) if path.is_dir() else path.suffix.lower() == ".qasm"


@contextmanager
def open_file(path: Path, wanted: Sequence[str] = ()) -> Iterator[Table | Variables]:
    """What a file holds. Variables are read on use, so only inside this context."""
    try:
        with ExitStack() as files:
            opened = _open(path, files, wanted)
            by_group = "/" in "".join(wanted)  # A table's columns have no groups.
            yield (isinstance(opened, Variables) and not by_group and opened.as_table()) or opened
    except QexpressError:
        raise
    except UnicodeDecodeError as error:
        raise limits.not_utf8(path, error) from error
    except MemoryError as error:
        raise TooLargeError(f"{path} is damaged, or too large for memory: {error}") from error
    except _DAMAGE as error:
        if isinstance(error, PermissionError):
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        how = "; in Octave, with save -v7, not as text" * (path.suffix.lower() == ".mat")
        raise InputError(
            f"{path} is damaged, or is not the format that its extension says ({error}). "
            f"Save it again{how}."
        ) from error


def _open(path: Path, files: ExitStack, wanted: Sequence[str]) -> Table | Variables:
    suffix = path.suffix.lower()
    if is_qasm(path):
        return read_qasm(path)
    if path.is_dir():
        return open_folder(path)
    limits.check_file(path, limits.MAX_JSON_BYTES if suffix in _JSON else limits.MAX_FILE_BYTES)
    for suffixes, description in _NOT_READ.items():
        if suffix in suffixes:
            raise InputError(f"{path} is {description}")
    if suffix in HDF5 and (chains := open_mps_file(path, files, wanted)):
        return chains
    if suffix in HDF5 or (suffix == ".mat" and h5py.is_hdf5(path)):
        return with_shadows(path, files.enter_context(open_hdf5(path)), wanted)
    if suffix == ".npz":
        return with_shadows(path, files.enter_context(open_npz(path)), wanted)
    readers = {".npy": read_npy, ".mat": read_mat} | dict.fromkeys(_JSON, read_json)
    return readers[suffix](path) if suffix in readers else read_table(path)
