"""What the readers of all frameworks share: how a gate becomes plain data, and the refusals."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from qexpress.circuits.parametrised import Angle, FixedGate, Gate, Rotation, Wires
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.paulis import pauli_matrix
from qexpress.inputs.pauli_terms import as_pauli_terms
from qexpress.support.errors import InputError, TooLargeError

MAX_WIRES = 24
UNITARY_TOLERANCE = 1e-9

Generator = Mapping[str, float]
"""A sum G of commuting Pauli strings, for the gate exp(-i angle G / 2)."""

PHASE_OF_ONES = {"ZI": 0.5, "IZ": 0.5, "ZZ": -0.5}
"""The generator of diag(1, 1, 1, exp(i angle)), up to a global phase."""


def rotations(wires: Wires, generator: Generator, angle: Angle) -> Iterator[Gate]:
    """exp(-i angle G / 2), without its global phase."""
    if not np.isfinite([angle.offset, *(weight for _, weight in angle.terms)]).all():
        raise InputError(f"A gate on wires {list(wires)} has an angle that is not finite.")
    for string, weight in generator.items():
        support = tuple(wire for wire, letter in zip(wires, string, strict=True) if letter != "I")
        letters, own = string.replace("I", ""), angle.times(weight)
        if not (support and weight):
            continue
        if own.terms or len(support) > 2:
            yield Rotation(support, letters, own)
        else:
            half, pauli = own.offset / 2, pauli_matrix(letters)
            yield FixedGate(support, np.cos(half) * np.eye(len(pauli)) - 1j * np.sin(half) * pauli)


def fixed_gate(name: str, wires: Wires, matrix: Any) -> FixedGate:
    matrix, size = np.array(matrix, complex), 2 ** len(wires)
    is_square = matrix.shape == (size, size)
    if not (
        is_square and np.abs(adjoint(matrix) @ matrix - np.eye(size)).max() < UNITARY_TOLERANCE
    ):
        raise not_unitary(name)
    return FixedGate(wires, matrix)


def commute(strings: Iterable[str]) -> bool:
    return not any(
        sum("I" not in (a, b) and a != b for a, b in zip(*pair, strict=True)) % 2
        for pair in combinations(strings, 2)
    )


def check_width(n_wires: int) -> int:
    if n_wires > MAX_WIRES:
        raise TooLargeError(f"The ansatz has {n_wires:,} wires, and the limit is {MAX_WIRES}.")
    return n_wires


def pauli_observable(observable: Any, n_wires: int) -> dict[str, float]:
    terms = as_pauli_terms(observable, "observable", check_width(n_wires))
    if terms is None:
        raise InputError(
            "observable must be a Pauli sum, such as 'ZI', {'ZZ': 0.5, 'XI': 1} or the framework's "
            f"own; received {type(observable).__name__}."
        )
    return terms


def not_unitary(name: str) -> InputError:
    return InputError(
        f"The ansatz contains {name}, which is not a unitary gate. Remove mid-circuit "
        "measurements, resets, channels and the state's preparation: the states are put in for you."
    )


def not_linear(name: str, expression: str = "an angle") -> InputError:
    return InputError(
        f"The gate {name} has {expression}, which is not a real linear function of the parameters. "
        "Give that angle a parameter of its own."
    )


def no_decomposition(name: str) -> InputError:
    return InputError(
        f"The gate {name} has no exact decomposition into Pauli rotations and fixed one- and "
        "two-qubit gates. Write it in such gates first."
    )
