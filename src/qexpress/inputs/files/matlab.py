"""Read MATLAB files up to version 7, which are not HDF5."""

import warnings
import zlib
from pathlib import Path
from typing import Literal

from scipy.io import loadmat
from scipy.io.matlab import varmats_from_mat

from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.variables import Variables

_HEADER_BYTES = 128
_COMPRESSED = 15  # The type code of a zlib stream, miCOMPRESSED.
_PIECE_BYTES = 2**14  # zlib expands at most about 1000 times, so a piece stays small.


def read_mat(path: Path) -> Variables:
    """The variables of a .mat file; the fields of a struct are named like "run/psi"."""
    _check_unpacked_size(path)
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", 'Duplicate variable name "None"')
        tree = loadmat(stream, simplify_cells=True)
        # SciPy names every MATLAB object "None", and keeps the true name in its first field.
        for name, alone in varmats_from_mat(stream) if tree.pop("None", None) is not None else ():
            if name == "None":
                value = loadmat(alone)[name]
                tree[value[0][0].decode()] = value
    return Variables.from_tree(str(path), {k: v for k, v in tree.items() if k[:2] != "__"})


def _check_unpacked_size(path: Path) -> None:
    """Unpack without keeping anything: cells and structs do not state their size."""
    budget = Budget(path)
    budget.spend(path.stat().st_size)
    with path.open("rb") as stream:
        mark = stream.read(_HEADER_BYTES)[-2:]
        order: Literal["little", "big"] = "little" if mark == b"IM" else "big"
        while mark in (b"IM", b"MI") and (tag := stream.read(8)):
            end = stream.tell() + int.from_bytes(tag[4:], order)
            if int.from_bytes(tag[:4], order) == _COMPRESSED:
                unpacker = zlib.decompressobj()
                while piece := stream.read(min(_PIECE_BYTES, end - stream.tell())):
                    budget.spend(len(unpacker.decompress(piece)))
            stream.seek(end)
