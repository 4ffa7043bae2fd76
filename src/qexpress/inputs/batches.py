"""Whatever users pass as states, as a batch that answers questions."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from qexpress.batches.base import Batch
from qexpress.batches.dense import DenseBatch
from qexpress.batches.mps import MPS
from qexpress.batches.mps_batch import MPSBatch
from qexpress.batches.shadows import Shadows
from qexpress.hilbert.factors import factorise
from qexpress.inputs.arrays import is_instance
from qexpress.inputs.mps_objects import as_mps, is_mps, saved_by_aer
from qexpress.inputs.qiskit_circuits import undo_layout
from qexpress.inputs.states import as_states
from qexpress.inputs.wide_circuits import circuit_mps
from qexpress.support.errors import InputError
from qexpress.support.threads import own_threads

ManyBody: TypeAlias = MPSBatch | Shadows

MAX_VECTOR_QUBITS = 16
"""Wider circuits are run on a matrix product state, if they are shallow."""

MAX_DEEP_QUBITS, SHALLOW_BOND = 26, 32
"""A circuit of up to this many qubits, whose bond dimension passes this, is run on a vector."""


def as_batch(states: Any) -> Batch:
    """Check states of any kind.

    Args:
        states: Whatever `as_states` takes; matrix product states of ours, quimb's, TeNPy's or
            Aer's; `Shadows`; a list of any one kind; or a `Batch`, which is returned as it is.
    """
    if isinstance(states, Batch):
        return states
    states = list(states) if isinstance(states, Iterator) else states
    if (batch := as_many_body(states)) is not None:
        return batch
    checked = as_states(states)
    return DenseBatch(factorise(checked), is_pure=checked.ndim == 2)


def as_many_body(states: Any, name: str = "states") -> ManyBody | None:
    """Matrix product states, wide circuits or shadows as a batch. None for what arrays hold."""
    if isinstance(states, MPSBatch | Shadows):
        return states
    items = _items(states)
    if not items:
        return None
    if isinstance(items[0], Shadows):
        return _joined(items, name)
    if are_circuits(items):
        return _run_wide(items, name)
    if not (is_mps(items[0]) or saved_by_aer(items[0])):
        return None
    listed = [state for item in items for state in saved_by_aer(item) or [item]]
    return MPSBatch([_one_mps(state, f"{name}[{row}]") for row, state in enumerate(listed)])


def are_circuits(states: Any) -> bool:
    """Whether these are Qiskit circuits, which can be run on vectors too."""
    return all(is_instance(item, "qiskit", "QuantumCircuit") for item in _items(states))


def _items(states: Any) -> list[Any] | tuple[Any, ...]:
    if isinstance(states, list | tuple) and not is_mps(states):
        return states
    is_column = isinstance(states, np.ndarray) or is_instance(states, "pandas", "Series")
    return list(states) if is_column and states.dtype == object and states.ndim == 1 else [states]


def _one_mps(state: Any, name: str) -> MPS:
    if not is_mps(state):
        raise InputError(
            f"{name} must be a matrix product state, like the first of the batch; "
            f"received {type(state).__name__}."
        )
    try:
        return as_mps(state)
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error


def _joined(records: Any, name: str) -> Shadows:
    for row, record in enumerate(records):
        if not isinstance(record, Shadows) or record.shape[1:] != records[0].shape[1:]:
            raise InputError(
                f"{name}[{row}] must be Shadows with as many snapshots and qubits as {name}[0], "
                f"{records[0]!r}; received {record!r}."
            )
    bits, recipes = zip(*((record.bits, record.recipes) for record in records), strict=True)
    return Shadows(np.concatenate(bits), np.concatenate(recipes))


@own_threads()
def _run_wide(circuits: Any, name: str) -> MPSBatch | None:
    widths = {undo_layout(circuit)[1] for circuit in circuits}
    if max(widths) <= MAX_VECTOR_QUBITS:
        return None
    named = [(circuit, f"{name}[{row}]") for row, circuit in enumerate(circuits)]
    if len(widths) > 1 or max(widths) > MAX_DEEP_QUBITS:
        return MPSBatch([circuit_mps(*each) for each in named])
    try:
        return MPSBatch([circuit_mps(*each, SHALLOW_BOND) for each in named])
    except InputError:
        return None
