"""Read .npy and .npz files, and never the pickles that they can hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from numpy.lib.format import read_array
from numpy.typing import NDArray

from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.variables import Variables
from qexpress.support.errors import InputError


def read_npy(path: Path) -> Variables:
    """The array of an .npy file, or the fields of a structured one."""
    Budget(path).spend(path.stat().st_size)
    with path.open("rb") as stream:
        array = _read(stream, str(path))
    fields = {field: array[field] for field in array.dtype.names or ()}
    return Variables.from_tree(str(path), fields or array)


@contextmanager
def open_npz(path: Path) -> Iterator[Variables]:
    """The arrays of an .npz file, each unpacked when it is first used."""
    budget = Budget(path)
    with ZipFile(path) as archive:

        def load(member: str) -> NDArray[Any]:
            budget.spend(archive.getinfo(member).file_size)  # zipfile reads no further than this.
            with archive.open(member) as stream:
                return _read(stream, f"{path}: {member}")

        members = [member for member in archive.namelist() if member.endswith(".npy")]
        yield Variables(str(path), {m.removesuffix(".npy"): partial(load, m) for m in members})


def _read(stream: IO[bytes], source: str) -> NDArray[Any]:
    try:
        return read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"{source} holds pickled Python objects, which can run code and are never loaded. "
            "Save plain arrays: np.array(states, complex), or np.array(names, str)."
        ) from None
