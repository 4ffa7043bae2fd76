"""A user's own circuit as plain data: fixed gates, Pauli rotations, and a Pauli sum to measure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from qexpress.circuits.architecture import PLACEMENTS, Architecture
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

Wires = tuple[int, ...]


@dataclass(frozen=True)
class Angle:
    """offset + sum_k weight_k theta_k, with `terms` the pairs (k, weight_k)."""

    terms: tuple[tuple[int, float], ...] = ()
    offset: float = 0.0

    def times(self, factor: float) -> "Angle":
        return Angle(tuple((k, factor * weight) for k, weight in self.terms), factor * self.offset)


@dataclass(frozen=True)
class Rotation:
    """exp(-i angle P / 2), where P has one of the letters X, Y and Z on each wire."""

    wires: Wires
    letters: str
    angle: Angle


@dataclass(frozen=True, eq=False)
class FixedGate:
    """A unitary on one or two wires. The first is the more significant bit of its matrix."""

    wires: Wires
    matrix: Complex


Gate = Rotation | FixedGate


@dataclass(frozen=True, eq=False)
class ParametrisedCircuit:
    """Gates in time order, and then the expectation of a Pauli sum.

    Attributes:
        observable: The coefficient of each Pauli string, whose leftmost letter is on wire 0.
        replicas, ancillas, placement: What is on the wires, as for an estimator. The numbers that
            are None follow from the states' width.
    """

    gates: tuple[Gate, ...]
    observable: Mapping[str, float]
    n_parameters: int
    replicas: int | None = None
    ancillas: int | None = None
    placement: str | Wires = "side-by-side"

    @property
    def n_wires(self) -> int:
        return len(next(iter(self.observable)))

    @property
    def constant(self) -> float:
        """The identity's coefficient in the observable."""
        return self.observable.get("I" * self.n_wires, 0.0)

    @cached_property
    def strings(self) -> dict[str, float]:
        """The observable's other terms."""
        return {string: c for string, c in self.observable.items() if c and string.strip("I")}

    @property
    def norm(self) -> float:
        """The length of their coefficients, which is the same for U^† H U."""
        return float(np.linalg.norm(list(self.strings.values())))

    @cached_property
    def readout(self) -> Wires:
        """The wires on which the observable acts."""
        return tuple(w for w in range(self.n_wires) if any(s[w] != "I" for s in self.strings))

    @cached_property
    def light_cone(self) -> tuple[Gate, ...]:
        """The gates that can affect the readout."""
        reached, kept = set(self.readout), []
        for gate in reversed(self.gates):
            if reached.intersection(gate.wires):
                reached.update(gate.wires)
                kept.append(gate)
        return tuple(reversed(kept))

    def with_inputs(
        self, *, replicas: int | None = None, ancillas: int | None = None, placement: Any = None
    ) -> Self:
        """The same circuit, with these inputs on its wires. What is None stays as it was.

        Args:
            replicas: Copies of the input state.
            ancillas: Extra wires in state 0.
            placement: "side-by-side" or "interleaved", or the wire of each ancilla and then of
                each replica's qubits.

        Returns:
            A new circuit. This one does not change.

        Raises:
            InputError: A count is out of range, or the placement is unknown.
        """
        if isinstance(placement, str):
            check_choice("placement", placement, PLACEMENTS)
        elif placement is not None:
            placement = tuple(check_integer("placement", w, 0) for w in np.ravel(placement))
        return replace(
            self,
            replicas=self.replicas if replicas is None else check_integer("replicas", replicas),
            ancillas=self.ancillas if ancillas is None else check_integer("ancillas", ancillas, 0),
            placement=placement or self.placement,
        )

    def on(self, architecture: Architecture) -> Self:
        """The same circuit, with the inputs of this architecture."""
        inputs = {
            name: getattr(architecture, name) for name in ("replicas", "ancillas", "placement")
        }
        return self.with_inputs(**inputs)

    def architecture(self, n_qubits: int) -> Architecture:
        """How states of this many qubits fill the wires."""
        n_wires, replicas, ancillas = self.n_wires, self.replicas, self.ancillas
        facts = f"The ansatz has {n_wires} wires, and the states have {n_qubits} qubits"
        if n_wires < n_qubits:
            raise InputError(f"{facts}. It needs at least one wire for each qubit.")
        if replicas is None and ancillas is None and n_wires % n_qubits > 1:
            raise InputError(
                f"{facts}, which leaves {n_wires % n_qubits} wires over. If they are ancillas, say "
                f"so with ancillas={n_wires % n_qubits} or ansatz.with_inputs."
            )
        replicas = replicas or max(1, (n_wires - (ancillas or 0)) // n_qubits)
        ancillas = max(0, n_wires - replicas * n_qubits) if ancillas is None else ancillas
        if (needed := ancillas + replicas * n_qubits) != n_wires:
            raise InputError(
                f"{facts}, but {replicas} replica(s) and {ancillas} ancilla(s) fill {needed} wires."
            )
        return Architecture(n_qubits, replicas, ancillas).placed(self.placement)


def check_circuit(value: Any) -> ParametrisedCircuit:
    if not isinstance(value, ParametrisedCircuit):
        raise InputError(
            f"ansatz must be a qexpress.Ansatz; received {type(value).__name__}. Make one with "
            "Ansatz.from_qiskit, from_pennylane, from_cirq or from_qasm."
        )
    return value
