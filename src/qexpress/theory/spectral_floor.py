"""The floor of all circuits on an ansatz's wires that measure its observable."""

from dataclasses import dataclass

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.parametrised import ParametrisedCircuit
from qexpress.hilbert.pauli_sums import pauli_sum_matrix
from qexpress.support.arrays import Real
from qexpress.support.tolerances import ROUNDING
from qexpress.theory.certificate import Certificate, Checker
from qexpress.theory.data_study import DataStudy
from qexpress.theory.definitions import defined_loss
from qexpress.theory.landscape import ANY_WIDTH, Landscape
from qexpress.theory.study import Study

MAX_INPUT_QUBITS = 10
MAX_SPAN = 64
MAX_SPECTRUM_WIRES = 9


def has_spectral_floor(study: Study, replicas: int) -> bool:
    is_small = replicas * study.n_qubits <= MAX_INPUT_QUBITS
    return (
        is_small and study.span_bound(replicas) <= MAX_SPAN and study.is_worth_examining(replicas)
    )


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The observable's eigenvalues, each as often as the others, on this many wires.

    With `ANY_WIDTH` wires, only their range constrains a bare output, and nothing an affine one.
    """

    levels: Real
    n_wires: int
    output: str

    @classmethod
    def of(cls, circuit: ParametrisedCircuit, output: str) -> "Spectrum":
        radius, n_wires = sum(map(abs, circuit.strings.values())), circuit.n_wires
        levels = np.array([-radius, radius])
        if (
            len(circuit.strings) > 1
            and output == "bare"
            and len(circuit.readout) <= MAX_SPECTRUM_WIRES
        ):
            terms = {"".join(s[w] for w in circuit.readout): c for s, c in circuit.strings.items()}
            levels = np.linalg.eigvalsh(pauli_sum_matrix(terms).toarray())
        elif len(circuit.strings) > 1:
            n_wires = ANY_WIDTH
        return cls(levels + circuit.constant, n_wires, output)

    @property
    def n_directions(self) -> float:
        """The dimension of the set of all U^† H U."""
        gaps = np.diff(self.levels) > 1000 * ROUNDING * np.abs(self.levels).max()
        shares = np.bincount(np.cumsum([0, *gaps])) / len(self.levels)
        return float(4.0**self.n_wires * (1 - shares @ shares))

    def solve(self, study: Study, replicas: int) -> tuple[Certificate, float]:
        """A certificate, and the least loss that was found."""
        landscape = Landscape(study.landscape(replicas).problem, self.levels[None], study.effort)
        best = landscape.best(self.n_wires, self.output)
        return landscape.lower(self.n_wires, self.output)[1], best.loss

    def bound(
        self, study: Study, architecture: Architecture, certificate: Certificate | None
    ) -> float:
        """What a certificate proves. With none, labels outside the eigenvalues' range still do."""
        bound, is_bare = 0.0, self.output == "bare"
        if is_bare and isinstance(study, DataStudy):
            nearest = study.task.labels.clip(self.levels[0], self.levels[-1])
            bound = float(study.task.losses(nearest)[0])
        loss = certificate and defined_loss(study, certificate.span, architecture.replicas)
        if certificate and loss:
            checker = Checker(loss, self.levels[None])
            bound = max(bound, checker.bound(certificate, self.n_wires, self.output))
        # Rounding moves each eigenvalue a little, and so each output by no more.
        blur = 100 * ROUNDING * np.abs(self.levels).max() * is_bare
        return float(max(np.sqrt(bound) - blur, 0.0) ** 2)
