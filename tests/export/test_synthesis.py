from dataclasses import replace

import numpy as np
import pytest
import twin

from qexpress.circuits.architecture import Architecture
from qexpress.export.preparation import prepare_vector
from qexpress.export.program import merge_rotations
from qexpress.export.synthesis import count_cnots, synthesize, two_qubit_steps

Q = np.pi / 4
# The corners, edges and faces of the Weyl chamber, and the CNOTs that each takes.
CLASSES = {
    (0, 0, 0): 0,
    (2 * Q, 0, 0): 0,
    (Q, 0, 0): 1,
    (0, 0, -Q): 1,
    (Q, Q, 0): 2,
    (0.3, 0, 0): 2,
    (0.3, 0.3, 0): 2,
    (Q, 0.2, 0): 2,
    (0.5, 0.2, 0): 2,
    (Q, Q, Q): 3,
    (Q, Q, -Q): 3,
    (Q, Q, 0.2): 3,
    (Q / 2, Q / 2, Q / 2): 3,
    (0.3, 0.3, -0.3): 3,
    (0.5, 0.2, 0.2): 3,
    (0.5, 0.5, 0.2): 3,
    (Q, 0.2, 0.2): 3,
    (Q, 0.2, 0.1): 3,
}


def unitary(instructions, n_wires):
    total = np.eye(2**n_wires)
    for name, wires, angles in instructions:
        matrix = twin.CNOT
        if name == "u3":
            theta, phi, lam = angles
            c, s = np.cos(theta / 2), np.sin(theta / 2)
            matrix = np.exp(1j * np.add.outer([0, phi], [0, lam])) * [[c, -s], [s, c]]
        total = twin.on_wires(matrix, wires, n_wires) @ total
    return total


def distance_up_to_phase(a, b):
    return np.abs(a * np.sign(np.vdot(a, b)) - b).max()


def synthesis_of(gate):
    instructions = merge_rotations(two_qubit_steps(gate, (0, 1)))
    cnots = sum(instruction.name == "cx" for instruction in instructions)
    return cnots, distance_up_to_phase(unitary(instructions, 2), gate)


@pytest.mark.parametrize(("point", "fewest"), CLASSES.items())
def test_each_class_takes_its_fewest_cnots(point, fewest):
    rng, core = np.random.default_rng(0), twin.entangler(*point)
    for gate in [core, *(twin.dressed(core, rng) for _ in range(15))]:
        cnots, error = synthesis_of(gate)
        assert cnots == fewest
        assert error < 2e-13


@pytest.mark.parametrize("point", CLASSES)
def test_gates_near_a_class_are_not_rounded_to_it(point):
    rng = np.random.default_rng(1)
    for size in 10.0 ** -np.arange(3, 16):
        for directions in ([1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]):
            core = twin.entangler(*(point + size * rng.normal(size=3) * directions))
            assert synthesis_of(twin.dressed(core, rng))[1] < 3e-13


def test_a_gate_that_drifted_from_unitarity_is_still_synthesised():
    rng = np.random.default_rng(2)
    for _ in range(20):
        assert synthesis_of(twin.haar_gate(rng) + 1e-12 * rng.normal(size=(4, 4)))[1] < 1e-11


def test_a_compressed_network_keeps_its_cnots_and_their_wires():
    program = synthesize(twin.NETWORKS["compressed"])
    pairs = [wires for name, wires, _ in program.instructions if name == "cx"]
    assert pairs == [(0, 3), (4, 1), (2, 0), (1, 2)]


def test_local_gates_merge_into_one_rotation_of_the_readout():
    network = twin.network(Architecture(3, 1, 0), twin.brick_wall(3, 6), [1], twin.local_gate)
    assert [instruction[:2] for instruction in synthesize(network).instructions] == [("u3", (1,))]


def test_gates_outside_the_light_cone_cost_nothing():
    assert count_cnots(twin.NETWORKS["idle wires"]) == 3


def test_a_cnot_that_only_a_local_gate_links_to_the_readout_costs_nothing():
    network = twin.network(Architecture(3, 1, 0), [(0, 1), (1, 2)], [2])
    assert count_cnots(replace(network, gates=np.array([twin.CNOT, np.eye(4)]))) == 0


@pytest.mark.parametrize("n_qubits", [1, 2, 4])
def test_vectors_near_equal_and_zero_amplitudes_are_prepared_exactly(n_qubits):
    rng = np.random.default_rng(n_qubits)
    for seed, size in enumerate([0, *10.0 ** -np.arange(15)]):
        vector = rng.choice([0, 0, 1, -1, 1j], 2**n_qubits) + size * twin.random_vector(
            n_qubits, seed
        )
        vector[-1] = 1
        vector /= np.linalg.norm(vector)
        prepared = unitary(prepare_vector(vector).instructions, n_qubits)[:, 0]
        assert distance_up_to_phase(prepared, vector) < 1e-12
