"""Evaluate a network under a Qiskit Aer noise model, by density-matrix simulation."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.task import factors_of
from qexpress.export.qiskit_circuit import to_qiskit
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real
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
_BELL_PAIR = np.array([[1, 1, 0, 0], [0, 0, 1, -1], [0, 0, 1, 1], [1, -1, 0, 0]]) / np.sqrt(2)

Errors = dict[tuple[str, tuple[int, ...]], dict[str, Any]]
"""Aer's record of each error, by instruction name and wires. No wires means on all of them."""


class NoisyCircuit:
    """A network whose inputs are perfect, and whose gates and readout are noisy.

    Wire i is qubit i of the noise model. The circuit is rewritten in the gates that the model has
    errors for, because Aer applies an error only to gates of that name.
    """

    def __init__(self, network: Network, noise_model: Any) -> None:
        aer = check_noise_model(noise_model)
        self._network, self._errors = network, _errors(noise_model)
        self._simulator = aer.AerSimulator(method="density_matrix", noise_model=noise_model)

    @cached_property
    def _body(self) -> Any:
        return _noisy_circuit(self._network, self._errors)

    def probabilities(self, states: Batch) -> Real:
        """(N, 2**r) chances of the recorded outcomes, from the density matrix of all wires."""
        architecture, readout = self._network.architecture, self._network.layout.readout
        matrix_bytes = require_density_matrix(architecture.n_wires)
        confusion, body = _confusion_matrices(self._errors, readout), self._body.copy()
        body.save_probabilities(readout[::-1])
        factors, rows = factors_of(states), []
        batch_size = int(np.clip(BATCH_BYTES // matrix_bytes, 1, MAX_BATCH))
        for start in range(0, len(factors), batch_size):
            circuits = list(_circuits(body, architecture, factors[start : start + batch_size]))
            rows += self._saved(circuits, "probabilities")
        return _confused(np.array(rows), confusion)

    def effects(self, blocks: Sequence[Sequence[int]]) -> list[Complex]:
        """For wires that no gate joins to others, (D, D, 2**r) weights on their density matrix.

        They give the chances of the outcomes of the readout wires among them, in rising order.
        """
        from qiskit import QuantumCircuit
        from qiskit.circuit.library import UnitaryGate

        n_wires, readout = self._body.num_qubits, set(self._network.layout.readout)
        # Each wire starts entangled with a reference, so one run shows what happens to any input.
        # Aer simulates only the qubits that are used, and has no error for this label.
        entangle = UnitaryGate(_BELL_PAIR, label="reference")
        circuits = [QuantumCircuit(n_wires + len(wires)) for wires in blocks]
        owners = {}
        for circuit, wires in zip(circuits, blocks, strict=True):
            for reference, wire in enumerate(wires, n_wires):
                circuit.append(entangle, [wire, reference])
                owners[wire] = circuit
        for item in self._body.data:
            if (on := _wires(self._body, item))[0] in owners:
                owners[on[0]].append(item.operation, on)
        reads = [tuple(sorted(readout.intersection(wires))) for wires in blocks]
        for circuit, read in zip(circuits, reads, strict=True):
            circuit.save_density_matrix([*read, *range(n_wires, circuit.num_qubits)][::-1])
        effects = []
        for read, saved in zip(reads, self._saved(circuits, "density_matrix"), strict=True):
            size = len(saved) >> len(read)
            choi = size * saved.reshape(-1, size, 2 ** len(read), size)
            effects.append(
                _confused(choi.diagonal(0, 0, 2), _confusion_matrices(self._errors, read))
            )
        return effects

    def _saved(self, circuits: list[Any], name: str) -> list[Any]:
        result = self._simulator.run(circuits, shots=1).result()
        return [np.asarray(result.data(index)[name]) for index in range(len(circuits))]


def check_noise_model(noise_model: Any) -> Any:
    """Return Aer, if this is one of its noise models."""
    aer = import_extra("qiskit_aer", "aer")
    if not isinstance(noise_model, aer.noise.NoiseModel):
        raise InputError(
            f"noise_model must be a qiskit_aer.noise.NoiseModel; received "
            f"{type(noise_model).__name__}. For a device, use NoiseModel.from_backend(backend)."
        )
    return aer


def require_density_matrix(n_wires: int) -> int:
    """Return its bytes, if there is room to simulate it."""
    matrix_bytes: int = COMPLEX_BYTES * 4**n_wires
    require_memory(
        DENSITY_MATRIX_COPIES * matrix_bytes,
        f"A noisy simulation of {n_wires} wires",
        "Run the model on Aer's sampler with that noise model, which needs no density matrix.",
    )
    return matrix_bytes


def _errors(noise_model: Any) -> Errors:
    return {
        ("readout" if error["type"] == "roerror" else name, tuple(wires)): error
        for error in noise_model.to_dict()["errors"]
        for name in error["operations"]
        for wires in error.get("gate_qubits", [()])
    }


def _confusion_matrices(errors: Errors, readout: tuple[int, ...]) -> Real:
    """(r, 2, 2): the chance that each wire's true bit, by row, is recorded as each bit."""
    for name, wires in errors:
        if name == "readout" and len(wires) > 1 and set(wires) & set(readout):
            raise InputError(
                f"noise_model must have readout errors on single qubits; received a joint one on "
                f"{list(wires)}, which Aer would skip. Give each qubit its own."
            )
    default = errors.get(("readout", ()), {"probabilities": np.eye(2)})
    matrices = [errors.get(("readout", (wire,)), default)["probabilities"] for wire in readout]
    return np.array(matrices)


def _confused(chances: Real, matrices: Real) -> Real:
    """(..., 2**r) chances of the recorded outcomes, from those of the true ones."""
    shape = chances.shape
    for matrix in matrices:
        chances = chances.reshape(*shape[:-1], 2, -1).mT @ matrix
    return chances.reshape(shape)


def _noisy_circuit(network: Network, errors: Errors) -> Any:
    """The export in the noise model's own gates, up to its measurements."""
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


def _circuits(body: Any, architecture: Architecture, factors: Complex) -> Iterator[Any]:
    """`body` after each input, which is set directly so that no noise acts on it."""
    from qiskit.quantum_info import DensityMatrix

    for factor in factors:
        single = factor.T @ factor.conj()
        replicas = reduce(np.kron, [single / single.trace()] * architecture.replicas)
        on_wires = architecture.embed(architecture.embed(replicas).T).T
        circuit = body.copy_empty_like()
        circuit.set_density_matrix(DensityMatrix(on_wires).reverse_qargs())
        yield circuit.compose(body, copy=False)
