"""A parametrised circuit as the engine's 4x4 blocks."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from qexpress.circuits.layout import Layout, Pair
from qexpress.circuits.parametrised import FixedGate, Gate, ParametrisedCircuit, Rotation
from qexpress.engine.fusion import Factors, angle_slopes, fuse
from qexpress.engine.gates import N_ANGLES
from qexpress.hilbert.hermitian import adjoint, kron
from qexpress.hilbert.paulis import CNOT, GENERATORS, HADAMARD, PAULIS, pauli_matrix
from qexpress.support.arrays import Complex, Real
from qexpress.training.ansatz import BaseAnsatz

TO_X = {"Y": np.diag([1, -1j]), "Z": HADAMARD}
"""The gates after which a measurement of X is one of Y, or of Z."""

_SWAPPED = np.ix_([0, 2, 1, 3], [0, 2, 1, 3])
_pauli = cache(pauli_matrix)


class Fused(BaseAnsatz):
    """Neighbouring gates on one pair of wires are one block. The parameters are a flat vector."""

    def __init__(self, circuit: ParametrisedCircuit) -> None:
        blocks = _blocks(_narrowed(circuit.light_cone), circuit.n_wires)
        self.layout = Layout(circuit.n_wires, tuple(pair for pair, _ in blocks), circuit.readout)
        self.n_parameters = circuit.n_parameters
        factors = [_factors(pair, gates) for pair, gates in blocks]
        flat = [factor for block in factors for factor in block]
        is_turn = np.array([rotation is not None for _, rotation in flat], bool)
        self._factors = Factors(
            np.cumsum([0, *map(len, factors)]),
            np.array([matrix for matrix, _ in flat], complex).reshape(-1, 4, 4),
            np.where(is_turn, np.cumsum(is_turn) - 1, -1),
        )
        angles = [rotation.angle for _, rotation in flat if rotation is not None]
        terms = [(row, *term) for row, angle in enumerate(angles) for term in angle.terms]
        rows, columns, weights = np.reshape(terms, (-1, 3)).T
        # Each term adds a weight times a parameter to an angle.
        self._terms = rows.astype(int), columns.astype(int), weights.copy()
        self._offsets = np.array([angle.offset for angle in angles], float)

    def gates(self, parameters: Real) -> Complex:
        return fuse(self._factors, self._angles(parameters))

    def gradient(self, parameters: Real, environments: Complex) -> Real:
        slopes = angle_slopes(self._factors, self._angles(parameters), environments)
        rows, columns, weights = self._terms
        return np.bincount(columns, weights * slopes[rows], self.n_parameters)

    def start(self, spread: float, rng: np.random.Generator) -> Real:
        return rng.normal(scale=spread, size=self.n_parameters)

    def jacobian(self, parameters: Real, rows: Real) -> Real:
        angles, n_blocks = self._angles(parameters), len(self.layout.pairs)
        # An environment P / 4 picks out how far each angle turns its block along P.
        probes = (np.tile(generator / 4, (n_blocks, 1, 1)) for generator in GENERATORS)
        turns = np.column_stack([angle_slopes(self._factors, angles, probe) for probe in probes])
        owners = np.repeat(np.arange(n_blocks), np.diff(self._factors.starts))
        columns = N_ANGLES * owners[self._factors.angles >= 0, None] + np.arange(N_ANGLES)
        entries = turns.ravel(), columns.ravel(), N_ANGLES * np.arange(len(angles) + 1)
        by_angle = sparse.csr_array(entries, (len(angles), len(rows))) @ rows
        numbers, columns, weights = self._terms
        shape = self.n_parameters, len(angles)
        return np.asarray(sparse.csr_array((weights, (columns, numbers)), shape) @ by_angle)

    def _angles(self, parameters: Real) -> Real:
        rows, columns, weights = self._terms
        sums = np.bincount(rows, weights * parameters[columns], len(self._offsets))
        return np.asarray(self._offsets + sums)


def _narrowed(gates: Iterable[Gate]) -> Iterator[Gate]:
    """A rotation on more than two wires becomes one on two, between ladders of CNOTs."""
    for gate in gates:
        if isinstance(gate, FixedGate) or len(gate.wires) <= 2:
            yield gate
            continue
        letters = zip(gate.wires[:-1], gate.letters, strict=False)
        ladder = [FixedGate((wire,), TO_X[letter]) for wire, letter in letters if letter != "X"]
        # A CNOT turns X on both wires into X on its control.
        ladder += [FixedGate((b, a), CNOT) for a, b in pairwise(gate.wires[:-1])]
        yield from ladder
        yield Rotation(gate.wires[-2:], "X" + gate.letters[-1], gate.angle)
        yield from (FixedGate(step.wires, adjoint(step.matrix)) for step in reversed(ladder))


def _blocks(gates: Iterable[Gate], n_wires: int) -> list[tuple[Pair, list[Gate]]]:
    """One-qubit gates wait for the next gate on their wire, and then join a block beside them."""
    blocks: list[tuple[Pair, list[Gate]]] = []
    latest: dict[int, int] = {}
    waiting: dict[int, list[Gate]] = {}
    for gate in gates:
        if len(gate.wires) == 1:
            waiting.setdefault(gate.wires[0], []).append(gate)
            continue
        a, b = gate.wires
        is_new, own = latest.get(a, -1) != latest.get(b, -2), []
        for wire in gate.wires:
            run = waiting.pop(wire, [])
            pair, before = blocks[latest[wire]] if wire in latest else ((a, b), None)
            if is_new and run and before and _cost(pair, before + run) <= _cost(pair, before):
                before += run
            else:
                own += run
        if is_new:
            latest[a] = latest[b] = len(blocks)
            blocks.append(((a, b), []))
        blocks[latest[a]][1].extend([*own, gate])

    for wire in sorted(waiting.keys() & latest.keys()):
        blocks[latest[wire]][1].extend(waiting.pop(wire))
    while lone := sorted(waiting):
        a, b = lone[0], lone[1] if len(lone) > 1 else (lone[0] + 1) % max(n_wires, 2)
        blocks.append(((a, b), waiting.pop(a) + waiting.pop(b, [])))
    return blocks


def _cost(pair: Pair, gates: list[Gate]) -> int:
    """The entries of a block that the engine multiplies by: 8 if the rest are zero, else 16."""
    pattern = np.eye(4)
    for matrix, rotation in _factors(pair, gates):
        pattern = (abs(matrix) + np.eye(4) * (rotation is not None)) @ pattern
    return 8 if np.count_nonzero(pattern) <= 8 else 16


def _factors(pair: Pair, gates: list[Gate]) -> list[tuple[Complex, Rotation | None]]:
    """Each gate's matrix on the pair, or its Pauli product. Fixed neighbours are multiplied."""
    factors: list[tuple[Complex, Rotation | None]] = []
    for gate in gates:
        if isinstance(gate, Rotation):
            letters = dict(zip(gate.wires, gate.letters, strict=True))
            factors.append((_pauli("".join(letters.get(wire, "I") for wire in pair)), gate))
            continue
        matrix = kron(gate.matrix, PAULIS["I"]) if len(gate.wires) == 1 else gate.matrix
        matrix = matrix if gate.wires[0] == pair[0] else matrix[_SWAPPED]
        if factors and factors[-1][1] is None:
            matrix = matrix @ factors.pop()[0]
        factors.append((matrix, None))
    return factors
