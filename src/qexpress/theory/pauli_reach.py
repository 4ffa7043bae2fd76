"""The Pauli strings that U^† H U can contain, for a parametrised circuit U.

A string is one integer, with two bits for each wire and wire 0 the most significant: 0, 1, 2 and 3
are I, X, Y and Z. The product of two strings is then their exclusive or, up to a phase.
"""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import product

import numpy as np

from qexpress.circuits.parametrised import Gate, ParametrisedCircuit, Rotation, Wires
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.paulis import pauli_matrix
from qexpress.support.arrays import Complex, Index
from qexpress.support.tolerances import ROUNDING

MAX_STRINGS = 20_000
MAX_VISITS = 3e7
"""Strings times gates, which is about a second."""

LETTERS = "IXYZ"


def code_of(string: str) -> int:
    return int(string.translate(str.maketrans(LETTERS, "0123")), 4)


def string_of(code: int, n_wires: int) -> str:
    return "".join(LETTERS[code >> 2 * place & 3] for place in reversed(range(n_wires)))


def letters_on(codes: Index, wires: Wires, n_wires: int) -> Index:
    """The strings' parts on these wires, as strings of their own."""
    parts = np.zeros_like(codes)
    for wire in wires:
        parts = parts << 2 | codes >> 2 * (n_wires - 1 - wire) & 3
    return parts


def placed_on(parts: Index, wires: Wires, n_wires: int) -> Index:
    """The inverse of `letters_on`, with I on the other wires."""
    codes = np.zeros_like(parts)
    for place, wire in enumerate(reversed(wires)):
        codes |= (parts >> 2 * place & 3) << 2 * (n_wires - 1 - wire)
    return codes


def reachable(circuit: ParametrisedCircuit) -> Index | None:
    """Sorted, whatever the parameters. None if they are too many to list."""
    strings, visits = _observed(circuit), 0
    for gate in reversed(circuit.light_cone):
        if len(strings) == 4**circuit.n_wires - 1:
            break
        strings, visits = _distinct(_action(gate, circuit.n_wires)(strings)), visits + len(strings)
        if len(strings) > MAX_STRINGS or visits > MAX_VISITS:
            return None
    return strings


def reachable_at_any_depth(circuit: ParametrisedCircuit) -> Index | None:
    """The same, for all circuits that have these gates in any number and order."""
    gates = {_identity(gate): gate for gate in circuit.gates}
    actions = [_action(gate, circuit.n_wires) for gate in gates.values()]
    strings = newest = _observed(circuit)
    visits = 0
    while len(newest):
        visits += len(actions) * max(len(newest), 100)
        if len(strings) > MAX_STRINGS or visits > MAX_VISITS:
            return None
        images = _distinct(np.concatenate([action(newest) for action in actions]))
        newest = np.setdiff1d(images, strings, assume_unique=True)
        strings = np.concatenate([strings, newest])
    return np.sort(strings)


def _observed(circuit: ParametrisedCircuit) -> Index:
    return np.sort([code_of(string) for string in circuit.strings])


def _distinct(codes: Index) -> Index:
    """As `np.unique`, whose hash table is many times slower here."""
    codes = np.sort(codes)
    return np.asarray(codes[np.diff(codes, prepend=-1) != 0])


def _identity(gate: Gate) -> Hashable:
    return gate.wires, gate.letters if isinstance(gate, Rotation) else gate.matrix.tobytes()


def _action(gate: Gate, n_wires: int) -> Callable[[Index], Index]:
    """From strings S to those in G^† S G, for any angle."""
    if isinstance(gate, Rotation):
        axis = int(placed_on(np.array(code_of(gate.letters)), gate.wires, n_wires))
        # Two letters anticommute if the low bit of one and the high bit of the other differ so.
        low = code_of("X" * n_wires)
        crossed = (axis & low) << 1 | axis >> 1 & low
        return lambda s: np.concatenate([s, s[np.bitwise_count(s & crossed) & 1 == 1] ^ axis])
    paulis = _paulis(len(gate.wires))
    images = adjoint(gate.matrix) @ paulis @ gate.matrix
    transfer = images.reshape(len(paulis), -1) @ paulis.reshape(len(paulis), -1).conj().T
    has_part = np.abs(transfer) > ROUNDING * len(gate.matrix)
    placed = placed_on(np.arange(len(paulis)), gate.wires, n_wires)

    def conjugated(strings: Index) -> Index:
        own = letters_on(strings, gate.wires, n_wires)
        rows, new = np.nonzero(has_part[own])
        return np.asarray((strings ^ placed[own])[rows] | placed[new])

    return conjugated


@cache
def _paulis(n_wires: int) -> Complex:
    return np.array([pauli_matrix("".join(each)) for each in product(LETTERS, repeat=n_wires)])
