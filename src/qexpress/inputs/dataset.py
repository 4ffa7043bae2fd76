"""Read states and labels from a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.inputs.arrays import to_array
from qexpress.inputs.files import names
from qexpress.inputs.files.arrangement import PARTS_OPTION, Reading, choose_reading
from qexpress.inputs.files.columns import table_contents, table_labels
from qexpress.inputs.files.contents import Contents
from qexpress.inputs.files.formats import is_qasm, open_file
from qexpress.inputs.files.numbers import is_missing
from qexpress.inputs.files.table import Table
from qexpress.inputs.files.variables import Variables
from qexpress.inputs.labels import as_class_labels, as_labels
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import Complex
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked states and their labels.

    `states` is (N, 2**n) or (N, 2**n, 2**n), with qubit 0 as the most significant bit.
    `labels` is (N,) or (N, K) floats, (N,) class names, or None.
    `qubit_order` is that of the file, and `notes` are the choices made in reading it.
    """

    states: Complex
    labels: NDArray[Any] | None
    qubit_order: str = "big"
    notes: tuple[str, ...] = ()

    @property
    def n_qubits(self) -> int:
        return count_qubits(self.states.shape[1])

    def summary(self) -> str:
        """One line that says what was read."""
        purity = "pure" if self.states.ndim == 2 else "mixed"
        field = "complex" if self.states.imag.any() else "real"
        states = _count(len(self.states), f"{purity} {field} state")
        order = f"qubit order {self.qubit_order}"
        significance = "most" if self.qubit_order == "big" else "least"
        parts = [
            f"{states} of {_count(self.n_qubits, 'qubit')}",
            f"{order} (qubit 0 is the {significance} significant bit)",
            _describe_labels(self.labels),
        ]
        return "; ".join([*parts, *self.notes]) + "."


def read_dataset(
    path: PathLike,
    labels: Any = None,
    qubit_order: str = "big",
    *,
    states: str | Sequence[str] | None = None,
    states_in: str | None = None,
    complex_parts: str | None = None,
    n_qubits: int | None = None,
    normalize: bool = False,
) -> Dataset:
    """Read a text table, .npy, .npz, .mat, HDF5 or JSON file, or a folder of OpenQASM files.

    Args:
        path: The file or folder.
        labels: A file of labels; the name of a column or variable, or several; or an array.
            None looks for them in `path`, and False reads none.
        qubit_order: "little" if qubit 0 is the least significant bit in the file, as in Qiskit.
        states: The variable or columns of the states: names, a pattern "a*" or a range "a0:a7".
            Without a header, columns are named "1", "2" and so on.
        states_in: "rows" or "columns", for an array whose norms and labels do not settle it.
        complex_parts: Read plain numbers as "pairs" (Re, Im, Re, Im) or "blocks" (Re, Re, Im, Im).
        n_qubits: The number of qubits expected; any other is an error.
        normalize: Rescale each state, however far its norm is from 1.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file or a folder; received {type(path).__name__}.")
    path = Path(path).expanduser()
    _check_options(path, qubit_order, states_in, complex_parts, n_qubits)
    wanted = [] if states is None else [str(name) for name in np.atleast_1d(np.array(states))]
    contents, found = _read_contents(path, wanted, labels, complex_parts is not None)
    are_guessed = labels is None and contents.labels_are_guessed
    reading = choose_reading(
        contents.states,
        str(path),
        states_in=states_in or contents.states_in or ("rows" if is_qasm(path) else None),
        complex_parts=complex_parts,
        n_qubits=n_qubits,
        label_counts=() if found is None or are_guessed else _label_counts(found),
        normalize=normalize,
    )
    batch = as_states(reading.states, name=f"{path}: states", normalize=normalize)
    if qubit_order == "little":
        for axis in range(1, batch.ndim):
            batch = permute_qubits(batch, range(reading.n_qubits)[::-1], axis)

    notes = _reading_notes(contents, reading)
    if are_guessed and found is not None:
        if found.size == len(batch):
            notes.append(f"labels taken from {contents.labels_name}")
        else:
            found = None
    name = f"{labels if isinstance(labels, str | os.PathLike) else path}: labels"
    checked = None if found is None else _checked_labels(found, len(batch), name)
    return Dataset(np.ascontiguousarray(batch), checked, qubit_order, tuple(notes))


def _check_options(
    path: Path, qubit_order: str, states_in: str | None, parts: str | None, n_qubits: int | None
) -> None:
    check_choice("qubit_order (--qubit-order)", qubit_order, ("big", "little"))
    if states_in is not None:
        check_choice("states_in (--states-in)", states_in, ("rows", "columns"))
    if parts is not None:
        check_choice("complex_parts (--complex-parts)", parts, ("pairs", "blocks"))
    if n_qubits is not None:
        check_integer("n_qubits (--qubits)", n_qubits)
    if qubit_order == "little" and is_qasm(path):
        raise InputError(
            f"{path} holds circuits, in which qubit i is q[i] whichever program wrote them. "
            "Leave out qubit_order (--qubit-order)."
        )


def _read_contents(
    path: Path, states: list[str], labels: Any, has_parts: bool
) -> tuple[Contents, NDArray[Any] | None]:
    """The contents of the file, and the unchecked labels from wherever they are."""
    if isinstance(labels, list | tuple) and len(labels) == 1 and _is_file(labels[0]):
        labels = labels[0]
    with open_file(path) as opened:
        label_names = [] if _is_file(labels) else _label_names(labels, opened)
        if isinstance(opened, Table):
            contents = table_contents(opened, states, label_names, has_parts)
        else:
            contents = opened.contents(states, label_names)
        if labels is None or label_names:
            return contents, contents.read_labels() if contents.read_labels else None
    if not _is_file(labels):
        return contents, None if labels is False else to_array(labels, "labels")
    with open_file(Path(labels).expanduser()) as opened:
        return contents, table_labels(opened) if isinstance(opened, Table) else opened.labels()


def _is_file(labels: Any) -> bool:
    # os.path, unlike pathlib, answers False for a string that is no valid path.
    is_path = isinstance(labels, str) and os.path.isfile(os.path.expanduser(labels))  # noqa: PTH111, PTH113
    return is_path or isinstance(labels, os.PathLike)


def _label_names(labels: Any, opened: Table | Variables) -> list[str]:
    """The columns or variables that `labels` names; none if it is a list of class names."""
    if isinstance(labels, str):
        return [labels]
    if not isinstance(labels, list | tuple) or not all(isinstance(name, str) for name in labels):
        return []
    are_distinct = len(set(labels)) == len(labels) <= len(opened.names)
    are_names = are_distinct and (len(labels) == 1 or names.find(labels, opened.names))
    return list(labels) if are_names else []


def _label_counts(labels: NDArray[Any]) -> set[int]:
    """How many states these labels could be for."""
    return set(np.squeeze(labels).shape or [1])


def _checked_labels(labels: NDArray[Any], n_states: int, name: str) -> NDArray[Any]:
    labels = np.atleast_1d(labels)
    if labels.ndim == 2 and len(labels) != n_states and labels.shape[1] == n_states:
        labels = labels.T
    if labels.dtype.kind == "O" and any(isinstance(label, str) for label in labels.flat):
        labels = as_class_labels(labels, n_states, name=name).astype(str)
    if labels.dtype.kind != "U":
        return as_labels(labels, n_states, name=name)
    # Only the count shows that a list of class names has a header.
    if len(labels) == n_states + 1 and labels[0] not in labels[1:]:
        labels = labels[1:]
    missing = [label for label in np.unique(labels) if is_missing(label)]
    return as_class_labels(np.where(np.isin(labels, missing), "", labels), n_states, name=name)


def _reading_notes(contents: Contents, reading: Reading) -> list[str]:
    notes = []
    if reading.states_in == "columns":
        notes.append(
            "one state a column" if reading.states.ndim == 2 else "states on the last axis"
        )
    if reading.complex_parts:
        notes.append(f"real and imaginary parts in {reading.complex_parts}")
    elif contents.may_be_parts:
        notes.append(f"plain numbers read as real amplitudes (for Re and Im, pass {PARTS_OPTION})")
    if contents.unused:
        notes.append(f"not used: {names.listed(contents.unused)}")
    return notes


def _describe_labels(labels: NDArray[Any] | None) -> str:
    if labels is None:
        return "no labels"
    if labels.dtype.kind == "U":
        classes = np.unique(labels).tolist()
        return f"{len(classes):,} class{'es' * (len(classes) > 1)}: {names.listed(classes)}"
    columns = f"{labels.shape[1]} columns of " if labels.ndim == 2 else ""
    return f"{columns}labels from {labels.min():.4g} to {labels.max():.4g}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
