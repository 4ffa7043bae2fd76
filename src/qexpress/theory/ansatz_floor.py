"""The least loss that a user's own circuit can have, at its depth and at any other."""

from dataclasses import dataclass, field
from typing import NamedTuple

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.parametrised import ParametrisedCircuit
from qexpress.support.arrays import Real
from qexpress.support.errors import InputError
from qexpress.support.tolerances import VERDICT_LOSS
from qexpress.theory.certificate import Certificate
from qexpress.theory.pauli_reach import reachable, reachable_at_any_depth
from qexpress.theory.pauli_regression import Regression
from qexpress.theory.spectral_floor import Spectrum, has_spectral_floor
from qexpress.theory.study import Study

MARGIN = 1e-10
"""The share of a bound that is given up, since `verify` may round differently."""


class AnsatzCertificate(NamedTuple):
    """Each part proves a bound of its own. A part past the size limits is None.

    Attributes:
        residuals: A vector that the predictions of the reachable Pauli strings hardly overlap.
        spectral: For all circuits on these wires that measure the same observable.
        any_depth: Whether the strings are those of any number of layers.
    """

    residuals: Real | None
    spectral: Certificate | None
    any_depth: bool


@dataclass(frozen=True, eq=False)
class AnsatzFloor:
    """No parameters give the ansatz a loss below `lower`, in the labels' units squared.

    It may be far from attained: shared parameters, for one, reach less than the proof allows.

    Attributes:
        architecture: The replicas and ancillas on the ansatz's wires.
        output: "bare" or "affine".
        lower: Proved: the larger of the next two.
        pauli_lower: From the Pauli strings that the gates can reach. None past the size limits.
        spectral_lower: From the replicas and the observable's eigenvalues, whatever the gates.
        expressible: False if `lower` is above `tol` times the variance, and else None.
        any_depth: The floor of all circuits with these gates in any number and order, and so of
            any number of the ansatz's layers. That floor has None here.
        variance: The labels' variance.
        ansatz: The circuit that it holds for.
        certificate: The proof of `lower`, which `verify` checks.

    Example:
        >>> import qexpress as qx
        >>> from qiskit.circuit.library import real_amplitudes
        >>> ansatz = qx.Ansatz.from_qiskit(real_amplitudes(2, reps=1), "ZI")
        >>> qx.floor(qx.targets.Observable("YI"), ansatz=ansatz).expressible  # Real gates miss Y.
        False
    """

    architecture: Architecture
    output: str
    lower: float
    pauli_lower: float | None
    spectral_lower: float
    expressible: bool | None
    variance: float
    any_depth: "AnsatzFloor | None"
    ansatz: ParametrisedCircuit = field(repr=False)
    certificate: AnsatzCertificate = field(repr=False)

    @property
    def is_limited(self) -> bool:
        """Whether a part of the proof was past its size limit."""
        is_whole = self.pauli_lower is not None and self.certificate.spectral is not None
        return not is_whole or bool(self.any_depth and self.any_depth.is_limited)

    def __str__(self) -> str:
        subject = "This ansatz" if self.any_depth else "Any number of this ansatz's layers"
        deeper = f", and {self.any_depth.lower:.6g} at any depth" if self.any_depth else ""
        return (
            f"{subject} on {self.architecture.name}, {self.output} output: the floor is at least "
            f"{self.lower:.6g}{deeper} (proved)."
            + " Part of the proof is past its size limit, so it may be weak."
            * self.is_limited
        )


class AnsatzStudy:
    """One ansatz on one study.

    Attributes:
        own, any_depth: The regressions on the strings that it reaches, and that its layers do.
        spectral_upper: The least loss found for the observable's spectrum, with any gates.
    """

    def __init__(self, study: Study, ansatz: ParametrisedCircuit, output: str) -> None:
        if len(study.table) > 1:
            raise InputError("An ansatz measures one observable, so labels must have one column.")
        self._study, self._ansatz, self._output = study, ansatz, output
        self.architecture = ansatz.architecture(study.n_qubits)
        self.own = _regression(study, ansatz, any_depth=False)
        self.any_depth = _regression(study, ansatz, any_depth=True)
        self._spectral: Certificate | None = None
        self.spectral_upper: float | None = None
        self.spectrum = spectrum = Spectrum.of(ansatz, output)
        if has_spectral_floor(study, replicas := self.architecture.replicas):
            self._spectral, self.spectral_upper = spectrum.solve(study, replicas)
        self._spectral_lower = spectrum.bound(study, self.architecture, self._spectral)

    def floor(self, tol: float = VERDICT_LOSS) -> AnsatzFloor:
        return self._floor(self.own, tol, self._floor(self.any_depth, tol, None))

    def _floor(
        self, regression: Regression | None, tol: float, deeper: AnsatzFloor | None
    ) -> AnsatzFloor:
        """The solvers only propose certificates. A bound is what its checker makes of one."""
        ansatz, residuals, pauli_lower = self._ansatz, None, None
        if regression is not None:
            if self._output == "bare":
                residuals = regression.residuals_within(ansatz.constant, ansatz.norm)
            else:
                residuals = regression.unexplained(regression.labels)
            pauli_lower = _pauli_bound(regression, residuals, ansatz, self._output)
        lower = (1 - MARGIN) * max(pauli_lower or 0.0, self._spectral_lower)
        return AnsatzFloor(
            architecture=self.architecture,
            output=self._output,
            lower=lower,
            pauli_lower=pauli_lower,
            spectral_lower=self._spectral_lower,
            expressible=False if lower > tol * self._study.variance else None,
            variance=float(self._study.variance),
            any_depth=deeper,
            ansatz=ansatz,
            certificate=AnsatzCertificate(residuals, self._spectral, any_depth=deeper is None),
        )


def verify_ansatz_floor(floor: AnsatzFloor, study: Study) -> bool:
    """It walks the circuit again, and evaluates the strings and the loss from the data."""
    ansatz, architecture = floor.ansatz, floor.architecture
    residuals, spectral, any_depth = floor.certificate
    if study.n_qubits != architecture.n_qubits or len(study.table) > 1:
        return False
    if ansatz.architecture(study.n_qubits) != architecture or any_depth != (not floor.any_depth):
        return False
    bounds = [Spectrum.of(ansatz, floor.output).bound(study, architecture, spectral)]
    if residuals is not None and (regression := _regression(study, ansatz, any_depth)):
        bounds.append(_pauli_bound(regression, residuals, ansatz, floor.output))
    is_proved = floor.lower <= max(bounds)
    return is_proved and (floor.any_depth is None or verify_ansatz_floor(floor.any_depth, study))


def _regression(study: Study, ansatz: ParametrisedCircuit, any_depth: bool) -> Regression | None:
    strings = (reachable_at_any_depth if any_depth else reachable)(ansatz)
    return Regression.of(study, ansatz.architecture(study.n_qubits), strings)


def _pauli_bound(
    regression: Regression, residuals: Real, ansatz: ParametrisedCircuit, output: str
) -> float:
    return regression.bound(residuals, ansatz.constant, ansatz.norm if output == "bare" else None)
