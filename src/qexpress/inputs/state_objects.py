"""The amplitudes of Qiskit, QuTiP and Cirq states, in our qubit order."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.hilbert.qubits import permute_qubits
from qexpress.inputs.arrays import is_instance, to_array
from qexpress.inputs.qiskit_circuits import require_simulation_memory, run_qiskit
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_SCALARS = {bool, int, float, complex, str, type(None)}


def batch_array(states: Any, name: str) -> NDArray[Any]:
    """Return a batch, or one state, as an array whose values are still to be checked."""
    if not isinstance(states, list | tuple | Iterator):
        single = _from_object(states, name)
        if single is not None:
            return single[None]
        states = to_array(states, name)
        if states.dtype != object or states.ndim != 1:
            return np.asarray(states)
    items = list(states)
    if set(map(type, items)) <= _SCALARS:
        return np.asarray(items)
    if all(is_instance(item, "cirq", "AbstractCircuit") for item in items):
        # One width for all, since a circuit does not know the qubits that it leaves idle.
        qubits = _cirq_register(frozenset().union(*(item.all_qubits() for item in items)))
        return np.array(
            [_run_cirq(item, qubits, f"{name}[{row}]") for row, item in enumerate(items)]
        )
    arrays = [_item_array(item, f"{name}[{row}]") for row, item in enumerate(items)]
    for row, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise InputError(
                f"{name}[{row}] has shape {array.shape} and {name}[0] has {arrays[0].shape}. "
                "A batch needs one number of qubits, and all vectors or all density matrices."
            )
    return np.array(arrays)


def _item_array(item: Any, name: str) -> NDArray[Any]:
    array = None if type(item) in (np.ndarray, list) else _from_object(item, name)
    return to_array(item, name) if array is None else array


def _from_object(state: Any, name: str) -> Complex | None:
    """The (d,) or (d, d) array of a framework's state object; None for anything else."""
    if is_instance(state, "qiskit.quantum_info", "Statevector", "DensityMatrix"):
        return np.asarray(state.reverse_qargs().data)
    if is_instance(state, "qiskit", "QuantumCircuit"):
        return run_qiskit(state, name)
    if is_instance(state, "qutip", "Qobj"):
        return _from_qutip(state, name)
    if is_instance(state, "cirq", "AbstractCircuit"):
        return _run_cirq(state, _cirq_register(state.all_qubits()), name)
    if is_instance(state, "cirq", "StateVectorTrialResult", "DensityMatrixTrialResult"):
        return _from_cirq_result(state, name)
    if is_instance(state, "cirq", "QuantumState"):
        return np.asarray(state.state_vector_or_density_matrix())
    return None


def _from_qutip(state: Any, name: str) -> Complex:
    if state.isket or state.isbra:
        return np.ravel((state if state.isket else state.dag()).full())
    if not state.isoper:
        raise InputError(
            f"{name} must be a ket or a density matrix; received a Qobj of type {state.type!r}."
        )
    return np.asarray(state.full())


def _cirq_register(qubits: frozenset[Any]) -> list[Any]:
    """The qubits in order. `LineQubit(i)` is qubit i, so the idle ones below it are put back."""
    import cirq

    if qubits and all(isinstance(qubit, cirq.LineQubit) for qubit in qubits):
        return list(cirq.LineQubit.range(min(0, min(qubits).x), max(qubits).x + 1))
    return sorted(qubits)


def _run_cirq(circuit: Any, qubits: list[Any], name: str) -> Complex:
    require_simulation_memory(len(qubits), name)
    try:
        return np.asarray(
            circuit.final_state_vector(
                qubit_order=qubits, ignore_terminal_measurements=True, dtype=np.complex128
            )
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a unitary circuit with no free symbols: {error}"
        ) from error


def _from_cirq_result(result: Any, name: str) -> Complex:
    if result.measurements:
        raise InputError(
            f"{name} is the result of a circuit that measures, so its state has collapsed at "
            "random. Simulate it without the measurements, or pass the circuit itself."
        )
    simulated = sorted(result.qubit_map, key=result.qubit_map.get)
    if len(simulated) != len(_cirq_register(frozenset(simulated))):
        raise InputError(
            f"{name} was simulated on {simulated} alone, as Cirq drops idle qubits. "
            "Simulate with qubit_order=cirq.LineQubit.range(n_qubits)."
        )
    is_pure = hasattr(result, "final_state_vector")
    state = np.asarray(result.final_state_vector if is_pure else result.final_density_matrix)
    for axis in range(state.ndim):
        state = permute_qubits(state, [result.qubit_map[q] for q in sorted(simulated)], axis)
    return state
