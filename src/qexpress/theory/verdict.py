"""The exact verdict by interlacing, for any one observable on one readout qubit or several."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.operators import as_hermitian
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Real
from qexpress.support.errors import InputError
from qexpress.targets import Observable, Target
from qexpress.theory.dimensions import rule_holds
from qexpress.theory.problem import QUICK
from qexpress.theory.reachable import Box
from qexpress.theory.study import TargetStudy

EIGENVALUE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Verdict:
    """Whether a target is reachable exactly.

    Attributes:
        expressible: Whether some circuit gives it on every pure state.
        obstruction: "degree", "norm" or "spectrum"; None if the target is expressible.
        rule_holds: Whether the paper's rule, d0 <= D / 2, does.
    """

    expressible: bool
    obstruction: str | None
    rule_holds: bool


def verdict(target: Any, *, replicas: int = 1, ancillas: int = 0, observable: Any = "X") -> Verdict:
    """Whether some circuit, followed by a measurement of `observable`, gives a target exactly.

    Args:
        target: A target, or an operator in any form that `Observable` takes.
        replicas: Copies of the state.
        ancillas: Extra wires in state 0.
        observable: What is measured: a Pauli string or a Hermitian matrix, on one wire or more.

    Returns:
        `.expressible`, for pure states; `.obstruction`, which is "degree", "norm", "spectrum" or
        None; and `.rule_holds`, for the paper's rule d0 <= D / 2.

    Raises:
        InputError: The observable is not Hermitian, or is wider than the circuit.

    Example:
        >>> verdict("ZXY")
        Verdict(expressible=True, obstruction=None, rule_holds=False)
    """
    study = TargetStudy(target if isinstance(target, Target) else Observable(target), QUICK)
    replicas, ancillas = check_integer("replicas", replicas), check_integer("ancillas", ancillas, 0)
    n_wires = Architecture(study.n_qubits, replicas, ancillas).n_wires
    levels = np.linalg.eigvalsh(as_hermitian(observable, name="observable"))
    if len(levels) != 2 ** min(count_qubits(len(levels)), n_wires):
        raise InputError(
            f"observable must act on 1 to {n_wires} qubits; received dimension {len(levels)}."
        )
    values = np.linalg.eigvalsh(study.landscape(replicas).problem.least_squares[0])
    obstruction = spectral_obstruction(values, Box.interlacing(levels, n_wires, len(values)))
    if study.needs_more_replicas(replicas):
        obstruction = "degree"
    return Verdict(obstruction is None, obstruction, rule_holds(len(values), n_wires))


def spectral_obstruction(values: Real, box: Box) -> str | None:
    """Why ascending eigenvalues are not in the box, if they are not."""
    slack = EIGENVALUE_TOLERANCE * max(abs(box.low[0]), abs(box.high[-1]))
    if values[0] < box.low[0] - slack or values[-1] > box.high[-1] + slack:
        return "norm"
    return "spectrum" if np.abs(box.nearest(values) - values).max() > slack else None
