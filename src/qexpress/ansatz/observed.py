"""A user's circuit as training takes it, and as the measurement that a model keeps."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from qexpress.ansatz.fused import TO_X, Fused
from qexpress.circuits.measurement import Measurement, Term
from qexpress.circuits.network import Network
from qexpress.circuits.parametrised import FixedGate, ParametrisedCircuit
from qexpress.circuits.readouts import Affine, Bare, Readout, Table
from qexpress.engine.devices import Engine
from qexpress.engine.observable import observing
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.pauli_sums import pauli_sum_matrix
from qexpress.support.arrays import Index, Real
from qexpress.training.circuit import Circuit, Point


@dataclass(frozen=True, eq=False)
class ObservedCircuit(Circuit):
    """Its readout's one string is the observable of `source`."""

    source: ParametrisedCircuit = field(kw_only=True)

    @classmethod
    def running(
        cls, source: ParametrisedCircuit, n_qubits: int, output: str = "bare", **fields: Any
    ) -> Self:
        """On states of this many qubits."""
        readout = Bare(1) if output == "bare" else Affine(np.ones(1), np.zeros(1))
        architecture, fused = source.architecture(n_qubits), Fused(source)
        return cls(architecture, fused, readout, depth=fused.layout.depth, source=source, **fields)

    @cached_property
    def masks(self) -> Index:
        """The cost model counts the observable as one string."""
        return np.zeros(1, int)

    def engine(self, n_columns: int, gradients: bool = True) -> Engine:
        return self._observing(super().engine(n_columns, gradients), n_columns)

    def serial_engine(self, n_columns: int) -> Engine:
        return self._observing(super().serial_engine(n_columns), n_columns)

    def _observing(self, engine: Engine, n_columns: int) -> Engine:
        return cast(Engine, observing(engine, self._observable, n_columns))

    @cached_property
    def _observable(self) -> sparse.csr_array:
        terms = self.source.observable.items()
        return pauli_sum_matrix({string.ljust(self.layout.width, "I"): c for string, c in terms})

    def affine_map(self, point: Point) -> Affine:
        """From the observable's expectation to the model's outputs."""
        readout = self.readout.trained(point.coefficients)
        assert isinstance(readout, Affine)
        return readout

    def measurement(self, point: Point) -> Measurement:
        """A term on all qubits for each basis in which some of the strings are measured."""
        output, n_qubits = self.affine_map(point), self.architecture.n_qubits
        shift, terms = output.shift + output.scale * self.source.constant, []
        for basis, strings in _bases(self.source.strings).items():
            turns = [FixedGate((wire,), TO_X[p]) for wire, p in enumerate(basis) if p in TO_X]
            part = replace(self.source, gates=(*self.source.gates, *turns), observable=strings)
            fused, readout = Fused(part), _readout(part, output.scale, shift)
            network = Network(
                self.architecture, fused.layout, fused.gates(point.parameters), readout
            )
            terms.append(Term(tuple(range(n_qubits)), network))
            shift = np.zeros_like(shift)
        return Measurement("whole", n_qubits, tuple(terms), np.zeros_like(shift))


def _bases(strings: dict[str, float]) -> dict[str, dict[str, float]]:
    """Strings that agree wherever both act, under the letters that measure them all."""
    from qiskit.quantum_info import PauliList

    groups = (group.to_labels() for group in PauliList(list(strings)).group_qubit_wise_commuting())
    return {
        "".join(map(max, zip(*group, strict=True))): {string: strings[string] for string in group}
        for group in sorted(map(sorted, groups))
    }


def _readout(part: ParametrisedCircuit, scale: Real, shift: Real) -> Readout:
    """For strings that have been turned to X."""
    spectrum = np.zeros(2 ** len(part.readout))
    for string, coefficient in part.strings.items():
        spectrum[int("".join("01"[string[wire] != "I"] for wire in part.readout), 2)] = coefficient
    if len(spectrum) == 2 and len(scale) == 1:
        return Affine(scale * spectrum[1], shift)
    return Table(np.outer(scale, walsh_hadamard(spectrum)) + shift[:, None])
