"""Turn a network's 4x4 gates into the fewest CNOTs, with one-qubit gates between them."""

from math import cos, pi, sin

import numpy as np

from qexpress.circuits.blocks import gate_factors
from qexpress.circuits.layout import Pair
from qexpress.circuits.network import Network
from qexpress.export.program import NEGLIGIBLE, Program, Rotation, Step, cnot, merge_rotations
from qexpress.hilbert.paulis import HADAMARD, PAULIS
from qexpress.support.arrays import Complex

IDENTITY = PAULIS["I"]


def synthesize(network: Network) -> Program:
    """The instructions that can affect the readout, ending with its rotation from X to Z."""
    layout = network.layout
    steps: list[Step] = []
    known: dict[bytes, list[Step]] = {}
    for index in layout.light_cone():
        gate = network.gates[index]
        if (key := gate.tobytes()) not in known:
            known[key] = two_qubit_steps(gate, (0, 1))
        steps += [step.moved(layout.pairs[index]) for step in known[key]]
    steps += [Rotation(wire, HADAMARD) for wire in layout.readout]

    # The cone of the instructions is narrower than that of the gates. It leaves out the last
    # rotation of each unread wire, and with it the placeholder wire of a one-wire network.
    reached, kept = set(layout.readout), []
    for instruction in reversed(merge_rotations(steps)):
        if reached.intersection(instruction.wires):
            reached.update(instruction.wires)
            kept.append(instruction)
    return Program(layout.n_wires, tuple(reversed(kept)), layout.readout)


def count_cnots(network: Network) -> int:
    """The CNOTs in every export of `network`, not counting a preparation's."""
    return sum(instruction.name == "cx" for instruction in synthesize(network).instructions)


def two_qubit_steps(gate: Complex, pair: Pair) -> list[Step]:
    """`gate` up to a phase, as rotations and zero to three CNOTs from pair[0] to pair[1]."""
    from qiskit.synthesis import TwoQubitWeylDecomposition

    # Qiskit fails to diagonalise a gate that has drifted from unitarity, so undo any drift.
    left, _, right = np.linalg.svd(gate)
    # A Bell measurement is best left as the textbook has it, with no noisy gates before its CNOT.
    if len(after := gate_factors(pair, (left @ right)[:, [0, 1, 3, 2]])) == 2:
        return [cnot(*pair), *(Rotation(wire, matrix) for (wire,), matrix in after)]
    # Any other fidelity snaps the gate to a nearby special class, with errors of up to 1e-4.
    weyl = TwoQubitWeylDecomposition(left @ right, fidelity=None)

    # Qiskit's left factors act on the more significant bit, which is our first wire.
    steps: list[Step] = [*map(Rotation, pair, (weyl.K2l, weyl.K2r))]
    for index, layer in enumerate(_entangler_layers(weyl.a, weyl.b, weyl.c)):
        if index:
            steps.append(cnot(*pair))
        steps += map(Rotation, pair, layer)
    return [*steps, *map(Rotation, pair, (weyl.K1l, weyl.K1r))]


def turn(axis: str, angle: float) -> Complex:
    """exp(i angle P), for the Pauli matrix P named by `axis`."""
    return np.asarray(cos(angle) * IDENTITY + 1j * sin(angle) * PAULIS[axis])


def _entangler_layers(a: float, b: float, c: float) -> list[tuple[Complex, Complex]]:
    """exp(i (a XX + b YY + c ZZ)) as layers of two rotations, with a CNOT between layers.

    Conjugation by a CNOT takes XX to XI, ZZ to IZ, and YY to -XZ. Qiskit's own choice of the count
    goes by fidelity, which is quadratic in the angles and so cannot see those below 1e-8.
    """
    if max(abs(a), abs(b), abs(c)) <= NEGLIGIBLE:
        return []
    if max(abs(a - pi / 4), abs(b), abs(c)) <= NEGLIGIBLE:
        return [(HADAMARD, IDENTITY), (HADAMARD @ turn("Z", pi / 4), turn("X", pi / 4))]
    if abs(c) <= NEGLIGIBLE:
        y_to_z, z_to_y = turn("X", -pi / 4), turn("X", pi / 4)
        return [(y_to_z, y_to_z), (turn("X", a), turn("Z", b)), (z_to_y, z_to_y)]
    # The XZ term is an X rotation between two CZs, and the first CZ merges with the outer CNOT.
    phase = turn("Z", -pi / 4)
    return [
        (IDENTITY, phase.conj()),
        (turn("X", -b) @ phase, HADAMARD @ phase),
        (turn("X", a), turn("Z", c) @ HADAMARD),
        (IDENTITY, IDENTITY),
    ]
