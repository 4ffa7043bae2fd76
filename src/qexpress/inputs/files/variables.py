"""Decide which of a file's named arrays are the states and the labels."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.arrays import is_instance, to_array
from qexpress.inputs.files import names
from qexpress.inputs.files.contents import Contents, Keys, could_be_labels
from qexpress.inputs.files.numbers import parse_cells
from qexpress.inputs.files.table import Table, numbers_or_text
from qexpress.inputs.state_objects import batch_array
from qexpress.support.errors import InputError

Loader = Callable[[], Any]


class MatlabObjectError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is a MATLAB object, such as a string, a categorical or a table. "
            "Save cellstr(labels) for class names, and plain arrays for numbers."
        )


class Variables:
    """A file's arrays, each read on first use. Those in groups are named like "run/psi"."""

    def __init__(self, source: str, loaders: Mapping[str, Loader]) -> None:
        self.source = source
        self._arrays: dict[str, Callable[[], NDArray[Any]]] = {
            name: cache(partial(self._load, name, loader)) for name, loader in loaders.items()
        }
        self._join_parts()
        self.names = list(self._arrays)

    @classmethod
    def from_tree(cls, source: str, tree: Any) -> Self:
        """The arrays in nested dictionaries and lists of records."""
        leaves = dict(_leaves(tree, "", source))
        return cls(source, {name: partial(leaves.get, name) for name in leaves})

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]()

    def as_table(self) -> Table | None:
        """The table, if the variables are its columns, as in a list of flat records."""
        if len(self.names) < 2 or self._called(names.is_states_name):
            return None
        if any(self._long_axes(name) and self[name].ndim > 1 for name in self.names):
            return None
        columns = {_last(name): self[name] for name in self.names if self._long_axes(name)}
        if len(columns) < 2 or len({len(column) for column in columns.values()}) > 1:
            return None
        return Table.from_columns(self.source, columns)

    def contents(self, states: Sequence[str], labels: Sequence[str]) -> Contents:
        """Find the states and the labels; `states` and `labels` name them, or are empty."""
        label_names = self._require(labels, "labels") or self._called(names.is_labels_name)
        others = _unkeyed([name for name in self.names if name not in label_names])
        chosen = (
            self._require(states, "states")
            or [name for name in self._called(names.is_states_name) if name in others]
            or [n for n in others if len(others) == 1 or self._long_axes(n) > 1]
        )
        # Variables that differ only by a number, as in psi/0 and psi/1, are one state each.
        is_list = len(chosen) > len({re.sub(r"\d+", "", n) for n in chosen}) == 1 and bool(states)
        if is_list:
            array = batch_array([np.squeeze(self[n]) for n in chosen], f"{self.source}: states")
        else:
            array = self[self._only(chosen, "states", names.STATES_OPTION)]
        if array.dtype.kind in "OSUT":
            cells = np.char.decode(array) if array.dtype.kind == "S" else array
            array = parse_cells(np.atleast_1d(cells), f"{self.source}: {chosen[0]}")
        spare = sorted(set(others) - set(chosen))
        guessed = not label_names and len(spare) == 1 and self._could_be_labels(spare[0])
        label_names = spare if guessed else [name for name in label_names if name not in chosen]
        return Contents(
            array,
            partial(self._labels, label_names, bool(labels)) if label_names else None,
            self._keys,
            names.kind_of_states(_last(chosen[0])) if np.squeeze(array).ndim < 3 else None,
            states_in="rows" if is_list else None,
            guessed_labels=f"variable {spare[0]!r}" if guessed else "",
            unused=() if label_names else tuple(spare),
        )

    def labels(self) -> tuple[NDArray[Any], Keys]:
        """The labels and the keys in a file that was given for them alone."""
        found = self._called(names.is_labels_name) or _unkeyed(self.names)
        return self._labels(found, several=False), self._keys()

    def _keys(self) -> Keys:
        found = [n for n in self._called(names.is_index_name) if self._long_axes(n) == 1]
        return {_last(n).casefold(): numbers_or_text(self[n].ravel(), n) for n in found}

    def _long_axes(self, name: str) -> int:
        """0 for a scalar, 1 for a vector, even in a matrix of one row, and more for a matrix."""
        try:
            return np.squeeze(self[name]).ndim or min(self[name].ndim, 1)
        except MatlabObjectError:  # It matters only if it is asked for.
            return 0

    def _labels(self, candidates: list[str], several: bool) -> NDArray[Any]:
        if not several:
            candidates = [self._only(candidates, "labels", names.LABELS_OPTION)]
        arrays = [numbers_or_text(self[name], f"{self.source}: {name}") for name in candidates]
        if len(arrays) == 1:
            return arrays[0]
        return to_array([array.ravel() for array in arrays], "labels").T

    def _could_be_labels(self, name: str) -> bool:
        try:
            values = np.squeeze(self[name])
            return values.ndim == 1 and could_be_labels(numbers_or_text(values, name))
        except InputError:  # Nobody asked for this variable, so its faults do not matter.
            return False

    def _called(self, is_name: Callable[[str], bool]) -> list[str]:
        found = [name for name in self.names if is_name(_last(name))]
        return [name for name in found if name in ("states", "labels")] or found

    def _require(self, wanted: Sequence[str], option: str) -> list[str]:
        return [self.names[at] for at in names.require(wanted, self.names, option, self.source)]

    def _only(self, candidates: list[str], role: str, option: str) -> str:
        if len(candidates) != 1:
            raise InputError(
                f"{self.source} must have one variable for the {role}; it has "
                f"{names.listed(candidates or self.names) or 'no variables'}. Choose with {option}."
            )
        return candidates[0]

    def _load(self, name: str, loader: Loader) -> NDArray[Any]:
        if is_instance(value := loader(), "scipy.io.matlab", "MatlabOpaque"):
            raise MatlabObjectError(f"{self.source}: {name}")
        return batch_array(value, f"{self.source}: {name}")

    def _join_parts(self) -> None:
        """Replace psi_re and psi_im, or psi/real and psi/imag, by one complex psi."""
        pairs: dict[str, dict[int, str]] = {}
        for name in self._arrays:
            group, _, last = name.rpartition("/")
            if part := names.complex_part(last):
                joined = f"{group}/{part[1]}".strip("/") or "states"
                pairs.setdefault(joined, {})[part[0]] = name
        for joined, pair in pairs.items():
            if len(pair) == 2 and joined not in self._arrays:
                real, imaginary = (self._arrays.pop(pair[part]) for part in (0, 1))
                self._arrays[joined] = cache(partial(self._complex, joined, real, imaginary))

    def _complex(self, name: str, *loaders: Loader) -> NDArray[Any]:
        real, imaginary = (numbers_or_text(load(), f"{self.source}: {name}") for load in loaders)
        if real.shape != imaginary.shape or "U" in (real.dtype.kind, imaginary.dtype.kind):
            raise InputError(
                f"{self.source}: the real and imaginary parts of {name!r} must be numbers of one "
                f"shape; received {real.shape} and {imaginary.shape}."
            )
        return np.asarray(real + 1j * imaginary)


def _leaves(tree: Any, path: str, source: str) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, list) and tree and isinstance(tree[0], dict):
        tree = _by_field(tree, path or "records", source)
    if isinstance(tree, dict):
        for key, branch in tree.items():
            yield from _leaves(branch, f"{path}/{key}".lstrip("/"), source)
    else:
        yield path or "data", tree


def _by_field(records: list[Any], path: str, source: str) -> dict[str, list[Any]]:
    """Turn a list of records into a list for each field, with None where one is left out."""
    for row, record in enumerate(records):
        if not isinstance(record, dict | None):
            raise InputError(f"{source}: {path}[{row}] must be a record like the first.")
    fields = dict.fromkeys(key for record in records for key in record or ())
    if len(fields) * len(records) > 100 * sum(len(record or ()) + 1 for record in records):
        raise InputError(f"{source}: the records in {path} must share their field names.")
    return {key: [(record or {}).get(key) for record in records] for key in fields}


def _unkeyed(candidates: list[str]) -> list[str]:
    return [name for name in candidates if not names.is_index_name(_last(name))] or candidates


def _last(name: str) -> str:
    return name.rpartition("/")[2]
