"""Run a shallow Qiskit circuit on a matrix product state."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from qexpress.batches.mps import MPS
from qexpress.hilbert.paulis import SWAP
from qexpress.inputs.qiskit_circuits import before_measurements, outside_layout, undo_layout
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError, TooLargeError

MAX_BOND = 256
NEGLIGIBLE_SCHMIDT_VALUE = 1e-14
_SWAP = SWAP.reshape(2, 2, 2, 2)


def circuit_mps(circuit: Any, name: str, max_bond: int = MAX_BOND) -> MPS:
    """The state before the final measurements. Nothing is truncated but rounding errors."""
    circuit, n_qubits = undo_layout(circuit)
    circuit = before_measurements(circuit, name)
    chain = _Register(circuit.num_qubits)
    for matrix, qubits in _gates(circuit, range(circuit.num_qubits), name):
        for bond in chain.apply(matrix, qubits):
            if bond > max_bond:
                raise TooLargeError(
                    f"{name} is too entangled for a matrix product state: its bond dimension "
                    f"passes {max_bond}. Use a shallower circuit, or number the qubits so that "
                    "gates join near ones."
                )
    if chain.keep_first(n_qubits) < 1 - 1e-10:
        raise outside_layout(name)
    return MPS(chain.tensors)


def _gates(circuit: Any, wires: Sequence[int], name: str) -> Iterator[tuple[Complex, list[int]]]:
    """The matrices of the gates on one or two qubits, in Qiskit's bit order, and their qubits."""
    from qiskit.circuit import Gate
    from qiskit.quantum_info import Operator

    wire_of = dict(zip(circuit.qubits, wires, strict=True))
    for step in circuit.data:
        qubits = [wire_of[qubit] for qubit in step.qubits]
        # A reset here meets |0> alone, and save_... is one of Aer's requests for output.
        if not qubits or step.name in ("barrier", "delay", "reset") or step.name[:5] == "save_":
            continue
        if len(qubits) <= 2 and (step.is_standard_gate() or isinstance(step.operation, Gate)):
            yield step.matrix if step.is_standard_gate() else Operator(step.operation).data, qubits
        elif (parts := getattr(step.operation, "definition", None)) is not None:
            yield from _gates(parts, qubits, name)
        else:
            raise InputError(
                f"{name} cannot be simulated, since {step.name!r} is not made of gates on one "
                "and two qubits. Transpile the circuit, or remove that step."
            )


class _Register:
    """A chain that starts in |0...0>, and is orthonormal on both sides of one site."""

    def __init__(self, n_qubits: int) -> None:
        self.tensors: list[Complex] = [np.eye(2, 1)[None]] * n_qubits
        self._centre = 0

    def apply(self, matrix: Complex, qubits: list[int]) -> Iterator[int]:
        """Apply a gate, and give each new bond dimension as soon as it is known."""
        if len(qubits) == 1:
            self.tensors[qubits[0]] = matrix @ self.tensors[qubits[0]]
            return
        gate = matrix.reshape(2, 2, 2, 2)
        if qubits[0] < qubits[1]:  # Qiskit's first qubit is the less significant bit.
            gate = gate.transpose(1, 0, 3, 2)
        low, high = sorted(qubits)
        between = range(low, high - 1)
        yield from (self._on_neighbours(_SWAP, site) for site in between)
        yield self._on_neighbours(gate, high - 1)
        yield from (self._on_neighbours(_SWAP, site) for site in reversed(between))

    def keep_first(self, n_qubits: int) -> float:
        """Project the other qubits onto |0>, and return the norm that is left."""
        self._move_centre(n_qubits - 1)
        rest = np.ones((1, 1))
        while len(self.tensors) > n_qubits:
            rest = self.tensors.pop()[:, 0] @ rest
        self.tensors[-1] = self.tensors[-1] @ rest
        return float(np.linalg.norm(self.tensors[-1]))

    def _on_neighbours(self, gate: Complex, site: int) -> int:
        self._move_centre(min(max(self._centre, site), site + 1))
        pair = np.tensordot(self.tensors[site], self.tensors[site + 1], 1)
        left, right = len(pair), pair.shape[3]
        pair = gate.reshape(4, 4) @ pair.reshape(left, 4, right)
        u, values, vh = np.linalg.svd(pair.reshape(2 * left, -1), full_matrices=False)
        bond = int(np.count_nonzero(values > NEGLIGIBLE_SCHMIDT_VALUE))
        self.tensors[site] = u[:, :bond].reshape(left, 2, bond)
        self.tensors[site + 1] = (values[:bond, None] * vh[:bond]).reshape(bond, 2, right)
        self._centre = site + 1
        return bond

    def _move_centre(self, goal: int) -> None:
        step = 1 if goal > self._centre else -1
        for site in range(self._centre, goal, step):
            # Transposed, a move to the left is a move to the right.
            here, there = (
                self.tensors[k].transpose((0, 1, 2)[::step]) for k in (site, site + step)
            )
            basis, rest = np.linalg.qr(here.reshape(2 * len(here), -1))
            moved = basis.reshape(len(here), 2, -1), np.tensordot(rest, there, 1)
            self.tensors[site], self.tensors[site + step] = (
                tensor.transpose((0, 1, 2)[::step]) for tensor in moved
            )
        self._centre = goal
