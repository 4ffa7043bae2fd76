"""Read states and labels from a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qexpress.batches.mps import MPS
from qexpress.batches.shadows import Shadows
from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.inputs.arrays import to_array
from qexpress.inputs.batches import as_batch
from qexpress.inputs.files import names
from qexpress.inputs.files.arrangement import PARTS_OPTION, choose_reading
from qexpress.inputs.files.columns import table_contents, table_labels
from qexpress.inputs.files.contents import Contents
from qexpress.inputs.files.formats import is_qasm, open_file
from qexpress.inputs.files.keys import label_rows
from qexpress.inputs.files.saved_labels import by_row, checked_labels
from qexpress.inputs.files.table import Table
from qexpress.inputs.files.variables import Variables
from qexpress.inputs.readings import Reading
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import Complex
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError

_CHOICES = {
    "qubit_order": ("big", "little"),
    "states_in": ("rows", "columns"),
    "complex_parts": ("pairs", "blocks"),
    "kind": ("vectors", "matrices"),
    "matrix_order": ("row-major", "column-major"),
}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked states and their labels, as `read_dataset` returns them.

    Attributes:
        states: (N, 2**n) vectors or (N, 2**n, 2**n) density matrices, with qubit 0 as the most
            significant bit; or a list of `MPS`; or `Shadows`.
        labels: (N,) or (N, K) floats, (N,) class names, or None.
        qubit_order: That of the file, "big" or "little".
        notes: The choices that were made in reading it.
        n_qubits: n, the qubits of one state. It is an `InputError` if their lengths differ.

    Example:
        >>> Dataset(np.eye(4)[:3], labels=None).n_qubits
        2
    """

    states: Complex | list[MPS] | Shadows
    labels: NDArray[Any] | None
    qubit_order: str = "big"
    notes: tuple[str, ...] = ()

    @property
    def n_qubits(self) -> int:
        if isinstance(self.states, np.ndarray):
            return count_qubits(self.states.shape[1])
        return as_batch(self.states).n_qubits

    def summary(self) -> str:
        """One line that says what was read.

        Returns:
            The count and kind of the states, the qubit order, the labels and the `notes`.

        Example:
            >>> Dataset(np.eye(2), np.array([1.0, -1.0])).summary().split("; ")[::2]
            ['2 pure real states of 1 qubit', 'labels from -1 to 1.']
        """
        if not isinstance(self.states, np.ndarray):
            states = _describe_many_body(self.states, self.qubit_order)
            return "; ".join([states, _describe_labels(self.labels), *self.notes]) + "."
        is_pure = np.vdot(self.states, self.states).real > len(self.states) * (1 - 1e-10)
        purity = "pure" if self.states.ndim == 2 or is_pure else "mixed"
        field = "complex" if self.states.imag.any() else "real"
        states = _count(len(self.states), f"{purity} {field} state")
        significance = "most" if self.qubit_order == "big" else "least"
        order = f"qubit order {self.qubit_order} (qubit 0 is the {significance} significant bit)"
        parts = [f"{states} of {_count(self.n_qubits, 'qubit')}", order]
        return "; ".join([*parts, _describe_labels(self.labels), *self.notes]) + "."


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
    kind: str | None = None,
    matrix_order: str | None = None,
    project: bool = False,
) -> Dataset:
    """Read a text table, .npy, .npz, .mat, HDF5 or JSON file, or a folder of OpenQASM files.

    Matrix product states come from TeNPy's or ITensor's HDF5 files, or a folder of them. Shadows
    come from a file with `bits` and `recipes`, or a folder of text tables.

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
        kind: "vectors" or "matrices", for rows that could also be flattened density matrices.
        matrix_order: "column-major" for density matrices that were saved column by column.
        project: Replace each density matrix by the nearest state, however negative it is.

    Returns:
        A `Dataset`. Its `summary()` says how the file was read.

    Raises:
        InputError: The file cannot be read, can be read in several ways, or does not hold valid
            states and labels.
        TooLargeError: It is past a limit on size, qubits or memory.
        UnavailableError: It is OpenQASM 3, and the `qasm3` extra is not installed.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     np.savez(f"{folder}/data.npz", states=np.eye(4)[:3], labels=[0.1, 0.2, 0.3])
        ...     data = read_dataset(f"{folder}/data.npz")
        >>> data.n_qubits, data.labels.tolist()
        (2, [0.1, 0.2, 0.3])
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file or a folder; received {type(path).__name__}.")
    path = Path(path).expanduser()
    _check_options(locals())
    wanted = [] if states is None else [str(name) for name in np.atleast_1d(np.array(states))]
    contents, found, join = _read_contents(path, wanted, labels, complex_parts is not None)
    name = f"{labels if isinstance(labels, str | os.PathLike) else path}: labels"
    notes = [f"labels joined by {join.key!r}"] if join else []
    if not isinstance(contents.states, np.ndarray):
        listed = _checked_many_body(contents.states, path, qubit_order, n_qubits)
        checked = _paired_labels(found, join, len(listed), name)
        return Dataset(listed, checked, qubit_order, (*notes, *_unused_note(contents)))
    are_guessed = labels is None and contents.guessed_labels
    reading = choose_reading(
        contents.states,
        str(path),
        kind="matrices" if matrix_order else kind or contents.kind,
        states_in=states_in or contents.states_in or ("rows" if is_qasm(path) else None),
        complex_parts=complex_parts,
        n_qubits=n_qubits,
        label_counts=() if found is None or are_guessed else np.squeeze(found).shape or [1],
        normalize=normalize,
    )
    saved = reading.states().mT if matrix_order == "column-major" else reading.states()
    batch = as_states(saved, name=f"{path}: states", normalize=normalize, project=project)
    if qubit_order == "little":
        for axis in range(1, batch.ndim):
            batch = permute_qubits(batch, range(reading.n_qubits)[::-1], axis)

    notes += _reading_notes(contents, reading, matrix_order)
    if are_guessed and found is not None and found.size == len(batch):
        notes.append(f"labels taken from {contents.guessed_labels}")
    elif are_guessed:
        found = None
    checked = _paired_labels(found, join, len(batch), name)
    return Dataset(np.ascontiguousarray(batch), checked, qubit_order, tuple(notes))


def _check_options(options: dict[str, Any]) -> None:
    for name, choices in _CHOICES.items():
        if options[name] is not None or name == "qubit_order":
            check_choice(f"{name} (--{name.replace('_', '-')})", options[name], choices)
    if options["n_qubits"] is not None:
        check_integer("n_qubits (--qubits)", options["n_qubits"])
    if options["qubit_order"] == "little" and is_qasm(path := options["path"]):
        raise InputError(
            f"{path} holds circuits, in which qubit i is q[i] whichever program wrote them. "
            "Leave out qubit_order (--qubit-order)."
        )


def _checked_many_body(
    states: list[MPS] | Shadows, path: Path, qubit_order: str, n_qubits: int | None
) -> list[MPS] | Shadows:
    if n_qubits is not None and (others := set(as_batch(states).lengths) - {n_qubits}):
        raise InputError(f"{path} must hold states of {n_qubits} qubits; one has {min(others)}.")
    if qubit_order == "big":
        return states
    if isinstance(states, Shadows):
        return Shadows(states.bits[..., ::-1], states.recipes[..., ::-1])
    raise InputError(
        f"{path} holds matrix product states, in which site k is qubit k whichever program wrote "
        "them. Leave out qubit_order (--qubit-order)."
    )


class _Join(NamedTuple):
    """The key that states and labels share, and the row of each state's label."""

    key: str
    rows: list[int]


def _read_contents(
    path: Path, states: list[str], labels: Any, has_parts: bool
) -> tuple[Contents, NDArray[Any] | None, _Join | None]:
    """The contents of the file, the unchecked labels from wherever they are, and their key."""
    with open_file(path, states) as opened:
        label_names = [] if _is_file(labels) else _label_names(labels, opened)
        if isinstance(opened, Table):
            contents = table_contents(opened, states, label_names, has_parts)
        else:
            contents = opened.contents(states, label_names)
        if labels is None or label_names:
            return contents, contents.read_labels() if contents.read_labels else None, None
        if not _is_file(labels):
            return contents, None if labels is False else to_array(labels, "labels"), None
        ours = contents.read_keys()
    with open_file(Path(labels).expanduser()) as opened:
        found, theirs = table_labels(opened, ours) if isinstance(opened, Table) else opened.labels()
    key, rows = label_rows(ours, theirs, str(labels))
    if key and len(by_row(found, len(rows))) == len(rows):
        return contents, by_row(found, len(rows)), _Join(key, rows)
    return contents, found, None


def _paired_labels(
    found: NDArray[Any] | None, join: _Join | None, n_states: int, name: str
) -> NDArray[Any] | None:
    if found is None:
        return None
    if join and len(join.rows) != n_states:
        raise InputError(
            f"{name} are joined by {join.key!r}, which has {len(join.rows):,} values for "
            f"{n_states:,} states. Give each state one."
        )
    # Checked in the order of their file, so that a message names the row that the user sees.
    checked = checked_labels(found, n_states, name)
    return checked[join.rows] if join else checked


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


def _reading_notes(contents: Contents, reading: Reading, matrix_order: str | None) -> list[str]:
    notes = []
    if reading.states_in == "columns" or reading.complex_parts or reading.packing:
        notes.append(f"read as {reading}")
    elif contents.may_be_parts:
        notes.append(f"plain numbers read as real amplitudes (for Re and Im, pass {PARTS_OPTION})")
    if matrix_order:
        notes.append(f"entries in {matrix_order} order")
    elif reading.packing == "flattened":
        notes.append(
            "entries assumed in row-major order (from MATLAB, Julia or Fortran, pass "
            "matrix_order='column-major', --matrix-order column-major)"
        )
    return notes + _unused_note(contents)


def _unused_note(contents: Contents) -> list[str]:
    return [f"not used: {names.listed(contents.unused)}"] if contents.unused else []


def _describe_many_body(states: list[MPS] | Shadows, qubit_order: str) -> str:
    lengths = as_batch(states).lengths.tolist()
    qubits = f"{min(lengths):,} to " * (min(lengths) < max(lengths)) + _count(max(lengths), "qubit")
    if isinstance(states, Shadows):
        records, snapshots = _count(len(states), "record"), _count(states.n_snapshots, "snapshot")
        end = "first" if qubit_order == "big" else "last"
        return f"{records} of {snapshots} of {qubits}; qubit order {qubit_order} (qubit 0 is {end})"
    bond = max(state.max_bond for state in states)
    return f"{_count(len(states), 'matrix product state')} of {qubits}, with bonds up to {bond}"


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
