"""Files and folders of matrix product states or of shadows, with the arrays beside them."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from qexpress.batches.mps import MPS
from qexpress.batches.shadows import Shadows
from qexpress.inputs.files import limits, names
from qexpress.inputs.files.contents import Contents
from qexpress.inputs.files.folders import files_below, in_natural_order
from qexpress.inputs.files.mps_hdf5 import list_contents
from qexpress.inputs.files.shadow_tables import read_shadow_tables
from qexpress.inputs.files.variables import Loader, Variables
from qexpress.support.errors import InputError

HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
_TEXT = (".txt", ".csv", ".tsv", ".dat")
_NOT_STATES = ("labels", "readme")
_RECORD = ("bits", "recipes")


class ManyBodyVariables(Variables):
    """States that are no array, and variables that may be their labels.

    Args:
        read_states: Gives a list of `MPS` or `Shadows`, from the names that the user chose.
    """

    def __init__(
        self,
        source: Path,
        loaders: Mapping[str, Loader],
        read_states: Callable[[Sequence[str]], list[MPS] | Shadows],
    ) -> None:
        super().__init__(str(source), loaders)
        self._read_states = read_states

    def as_table(self) -> None:
        return None

    def contents(self, states: Sequence[str], labels: Sequence[str]) -> Contents:
        found = self._require(labels, "labels") or self._called(names.is_labels_name)
        read_labels = partial(self._labels, found, bool(labels)) if found else None
        unused = () if found else tuple(name for name in self.names if name != "file")
        return Contents(self._read_states(states), read_labels, self._keys, unused=unused)


def with_shadows(path: Path, variables: Variables, wanted: Sequence[str]) -> Variables:
    """The shadows of a file that has `bits` and `recipes`. Any other is left as it is."""
    if not set(_RECORD) <= set(variables.names) or _means_array(variables.names, wanted):
        return variables

    def read(_: Sequence[str]) -> Shadows:
        try:
            return Shadows(*(variables[name] for name in _RECORD))
        except InputError as error:
            raise type(error)(f"{path}: {error}") from error

    others = [name for name in variables.names if name not in _RECORD]
    return ManyBodyVariables(path, {n: partial(variables.__getitem__, n) for n in others}, read)


def open_mps_file(path: Path, files: ExitStack, wanted: Sequence[str]) -> Variables | None:
    """The states that TeNPy or ITensor saved in an HDF5 file, or None if it has none."""
    file = files.enter_context(h5py.File(path, "r"))
    states, others = list_contents(file, path, limits.Budget(path))
    is_chosen = bool(names.find(wanted, list(states)))
    if not states or (not is_chosen and _means_array(list(others), wanted)):
        return None
    return ManyBodyVariables(path, others, partial(_read_chosen, path, states))


def _means_array(arrays: list[str], wanted: Sequence[str]) -> bool:
    """Whether the states are one of a file's plain arrays, by the user's choice or by its name."""
    return bool(names.find(wanted, arrays)) if wanted else "states" in arrays


def many_body_files(folder: Path) -> list[Path]:
    """The HDF5 files below a folder, or else its text tables. None, if it holds circuits."""
    if any(files_below(folder, (".qasm",))):
        return []
    for suffixes in (HDF5, _TEXT):
        files = (folder.joinpath(*path) for path in in_natural_order(files_below(folder, suffixes)))
        if listed := [file for file in files if file.stem.lower() not in _NOT_STATES]:
            return listed
    return []


def open_folder(folder: Path) -> Variables:
    """All the states below a folder. The name of a subfolder labels those within it."""
    files, budget = many_body_files(folder), limits.Budget(folder)
    paths = [file.relative_to(folder) for file in files]
    counts = [1] * len(files)
    loaders: dict[str, Loader] = {"file": lambda: np.repeat([*map(str, paths)], counts)}
    if all(len(path.parts) > 1 for path in paths):
        loaders["labels"] = lambda: np.repeat([path.parts[0] for path in paths], counts)
    if files[0].suffix.lower() in _TEXT:
        return ManyBodyVariables(folder, loaders, lambda _: read_shadow_tables(files, budget))

    def read_states(wanted: Sequence[str]) -> list[MPS]:
        found = [_in_file(f, budget, lambda f, s, _: _read_chosen(f, s, wanted)) for f in files]
        counts[:] = map(len, found)
        return [state for states in found for state in states]

    def read_variable(name: str) -> Any:
        found = [_in_file(file, budget, lambda _, __, others: others[name]()) for file in files]
        # A file of one state may hold a number or a row; one of several holds one for each.
        rows = [np.reshape(v, (count, -1)) for v, count in zip(found, counts, strict=True)]
        return np.concatenate(rows).squeeze()

    shared = set.intersection(*(_in_file(f, budget, lambda _, __, o: set(o)) for f in files))
    variables: dict[str, Loader] = {name: partial(read_variable, name) for name in sorted(shared)}
    return ManyBodyVariables(folder, loaders | variables, read_states)


def _in_file(path: Path, budget: limits.Budget, use: Callable[[Path, Any, Any], Any]) -> Any:
    """Use a file's states and variables while it is open. A folder may have too many to hold."""
    limits.check_file(path, limits.MAX_FILE_BYTES)
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is damaged, or is not an HDF5 file. Save it again.")
    with h5py.File(path, "r") as file:
        return use(path, *list_contents(file, path, budget))


def _read_chosen(
    path: Path, states: Mapping[str, Callable[[], MPS]], wanted: Sequence[str]
) -> list[MPS]:
    listed = list(states)
    if not listed:
        raise InputError(
            f"{path} holds no matrix product state from TeNPy or ITensor, as each HDF5 file of a "
            "folder must. Move it, or name one data file."
        )
    if wanted:
        listed = [listed[at] for at in names.require(wanted, listed, "states", str(path))]
    elif len({re.sub(r"[\d.+-]+", "", name) for name in listed}) > 1:
        raise InputError(
            f"{path} holds states under several names: {names.listed(listed)}. Choose with "
            f"{names.STATES_OPTION}, or take them all with '*'."
        )
    return [states[name]() for name in listed]
