"""Evaluate a network under a Qiskit Aer noise model, by density-matrix simulation."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.export.preparation import as_inputs
from qexpress.export.qiskit_circuit import to_qiskit
from qexpress.export.shots import Estimate, check_shots, sample_estimate
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real, Seed
from qexpress.support.errors import InputError, warn
from qexpress.support.extras import import_extra
from qexpress.support.memory import require_memory

# Gate sets that can express any circuit, by the qubits that their gates act on, in order of choice.
GATE_SETS = {
    1: [{"u3"}, {"u"}, {"rz", "sx"}, {"rz", "ry"}, {"rz", "rx"}, {"rx", "ry"}, {"r"}, {"p", "sx"}],
    2: [{"cx"}, {"cz"}, {"ecr"}],
}
BATCH_BYTES = 2**22
MAX_BATCH = 64
# Ours while it is built, Qiskit's, and Aer's as an instruction and as its state.
DENSITY_MATRIX_COPIES = 6

Errors = dict[tuple[str, tuple[int, ...]], dict[str, Any]]
"""Aer's record of each error, by instruction name and wires. No wires means on all of them."""


def evaluate_noisy(
    network: Network, states: Any, noise_model: Any, *, shots: int | None = None, seed: Seed = None
) -> Estimate:
    """The outputs when the inputs are perfect, and the gates and the readout are noisy.

    Wire i is qubit i of the noise model. The circuit is rewritten in the gates that the model has
    errors for, because Aer applies an error only to gates of that name.

    Args:
        states: (N, d) state vectors or (N, d, d) density matrices.
        noise_model: A `qiskit_aer.noise.NoiseModel`.
        shots: For each state. None gives exact expectations.
    """
    aer = import_extra("qiskit_aer", "aer")
    if not isinstance(noise_model, aer.noise.NoiseModel):
        raise InputError(
            f"noise_model must be a qiskit_aer.noise.NoiseModel; received "
            f"{type(noise_model).__name__}. For a device, use NoiseModel.from_backend(backend)."
        )
    shots = None if shots is None else check_shots(shots)
    architecture, readout = network.architecture, network.layout.readout
    states = as_inputs(states, architecture.n_qubits)
    matrix_bytes = COMPLEX_BYTES * 4**architecture.n_wires
    require_memory(
        DENSITY_MATRIX_COPIES * matrix_bytes,
        f"A noisy simulation of {architecture.n_wires} wires",
        "Run the model on Aer's sampler with that noise model, which needs only a state vector.",
    )

    errors = _errors(noise_model)
    confusion = _confusion_matrix(errors, readout)
    body = _noisy_circuit(network, errors)
    simulator = aer.AerSimulator(method="density_matrix", noise_model=noise_model)
    batch_size = int(np.clip(BATCH_BYTES // matrix_bytes, 1, MAX_BATCH))
    rows = []
    for start in range(0, len(states), batch_size):
        circuits = list(_circuits(body, architecture, states[start : start + batch_size]))
        result = simulator.run(circuits, shots=1).result()
        rows += [result.data(index)["probabilities"] for index in range(len(circuits))]
    probabilities = np.array(rows) @ confusion

    if shots is not None:
        return sample_estimate(probabilities, network.outcome_values, shots=shots, seed=seed)
    values = probabilities @ network.outcome_values.T
    return Estimate(values, np.zeros_like(values), None)


def _errors(noise_model: Any) -> Errors:
    return {
        ("readout" if error["type"] == "roerror" else name, tuple(wires)): error
        for error in noise_model.to_dict()["errors"]
        for name in error["operations"]
        for wires in error.get("gate_qubits", [()])
    }


def _confusion_matrix(errors: Errors, readout: tuple[int, ...]) -> Real:
    """(2**r, 2**r): the chance that each true outcome, by row, is recorded as each other."""
    for name, wires in errors:
        if name == "readout" and len(wires) > 1 and set(wires) & set(readout):
            raise InputError(
                f"noise_model must have readout errors on single qubits; received a joint one on "
                f"{list(wires)}, which Aer would skip. Give each qubit its own."
            )
    default = errors.get(("readout", ()), {"probabilities": np.eye(2)})
    matrices = [errors.get(("readout", (wire,)), default)["probabilities"] for wire in readout]
    return reduce(np.kron, map(np.asarray, matrices))


def _noisy_circuit(network: Network, errors: Errors) -> Any:
    """The export in the noise model's own gates, ending with its outcome probabilities."""
    from qiskit import transpile
    from qiskit.circuit.library import IGate
    from qiskit.transpiler.passes import Optimize1qGatesDecomposition

    names = {name for name, _ in errors}
    one_qubit_gates, (entangler,) = _gate_sets(names)
    exported = to_qiskit(network, measure=False)
    circuit = exported.copy_empty_like()
    for item in exported.data:
        wires = _wires(exported, item)
        # A device couples a pair in one direction, and lists its error for that direction only.
        if (entangler, wires[::-1]) in errors and (entangler, wires) not in errors:
            circuit.h(wires)
            circuit.cx(*wires[::-1])
            circuit.h(wires)
        else:
            circuit.append(item)
    # Two steps, because the transpiler alone finds no way into some gate sets, such as rz and ry.
    circuit = transpile(circuit, basis_gates=["u", entangler], optimization_level=0)
    circuit = Optimize1qGatesDecomposition(sorted(one_qubit_gates))(circuit)

    gates = {(item.name, _wires(circuit, item)) for item in circuit.data}
    missed = sorted(g for g in gates if g[0] in names and not {g, (g[0], ())} & errors.keys())
    if missed:
        warn(
            f"noise_model has no error for {', '.join(f'{n} on {list(w)}' for n, w in missed)}, so "
            "those gates are ideal. Wire i is its qubit i. For a device, compress the model for "
            "its coupling, or run the model on its sampler, which routes the circuit."
        )

    # Aer looks errors up by label, so these idle gates take the errors that precede a measurement.
    for wire in network.layout.readout:
        circuit.append(IGate(label="measure"), [wire])
    circuit.save_probabilities(network.layout.readout[::-1])
    return circuit


def _gate_sets(noisy: set[str]) -> Iterator[set[str]]:
    """The one-qubit gates, then the two-qubit gate, that the most of the model's errors reach."""
    from qiskit.circuit import Gate
    from qiskit.circuit.library import get_standard_gate_name_mapping

    standard = get_standard_gate_name_mapping()
    gates = noisy - {"readout", "measure", "reset", "delay"}
    reached = gates & set().union(*GATE_SETS[1], *GATE_SETS[2])
    for size, choices in GATE_SETS.items():
        best = max(choices, key=lambda choice: len(choice & gates) / len(choice))
        of_size = {
            n for n in gates if isinstance(g := standard.get(n), Gate) and g.num_qubits == size
        }
        if (of_size and not best & gates) or (gates and not reached):
            usable = "; ".join(" and ".join(sorted(choice)) for choice in choices)
            raise InputError(
                f"noise_model must have errors on gates that the circuit can be written in; "
                f"received errors on {sorted(of_size or gates)}, which would never apply. "
                f"Put them on one of: {usable}."
            )
        yield best


def _wires(circuit: Any, item: Any) -> tuple[int, ...]:
    return tuple(circuit.find_bit(qubit).index for qubit in item.qubits)


def _circuits(body: Any, architecture: Architecture, states: Complex) -> Iterator[Any]:
    """`body` after each input, which is set directly so that no noise acts on it."""
    from qiskit.quantum_info import DensityMatrix

    for state in states:
        single = state if state.ndim == 2 else np.outer(state, state.conj())
        replicas = reduce(np.kron, [single / single.trace()] * architecture.replicas)
        on_wires = architecture.embed(architecture.embed(replicas).T).T
        circuit = body.copy_empty_like()
        circuit.set_density_matrix(DensityMatrix(on_wires).reverse_qargs())
        yield circuit.compose(body, copy=False)
