import numpy as np
import pytest
from chains import close, random_mps, vectors

import qexpress as qx
from qexpress.hilbert.subsystems import reduced_states, subsystem_moment
from qexpress.targets import (
    ConcentratableEntanglement,
    Magnetization,
    MeyerWallach,
    Observable,
    PartialTransposeMoment,
    Purity,
    RenyiMoment,
    SquaredConcurrence,
    StabilizerPurity,
)


def pauli(start, n_qubits=13):
    return start.ljust(n_qubits, "I")


LOCAL = [
    Magnetization(13),
    Observable({pauli(""): 2, pauli("XY"): -1, pauli("ZX"): 3, pauli("IYIIIIZXX"): 0.5}),
    RenyiMoment(13, 2, [2, 7]),
    RenyiMoment(13, 4, [5]),
    2 * Magnetization(13) - RenyiMoment(13, 3, [1]) + 1,
    (Observable(pauli("IIY")) + 1) * (Observable(pauli("X")) - 2),
    Magnetization(13) ** 2,
]
INVARIANT = [
    RenyiMoment(13, 2, range(6)),
    Purity(13),
    1 - MeyerWallach(13) + 3 * RenyiMoment(13, 3, [4]),
    SquaredConcurrence(13, [1, 8, 9]),
    ConcentratableEntanglement(13, [0, 3, 4, 11]),
]
NEITHER = [
    Observable({pauli("XYZIZXY"): 2, pauli("Z"): 1}),
    RenyiMoment(13, 3, range(7, 13)),
    RenyiMoment(13, 3, [2, 3, 9]),
    PartialTransposeMoment(13, 4, range(5)),
    Observable(pauli("XXX")) * MeyerWallach(13),
    Observable(pauli("XXX")) + RenyiMoment(13, 2, [0]),
]
STATES = [random_mps(13, seed=seed) for seed in range(2)]
VECTORS = vectors(STATES)


@pytest.mark.parametrize("target", LOCAL + INVARIANT + NEITHER, ids=repr)
def test_an_mps_gets_its_vectors_label(target):
    assert close(target(STATES), target(VECTORS))


@pytest.mark.parametrize("target", [*LOCAL, MeyerWallach(13)], ids=repr)
def test_local_terms_add_up_to_the_label(target):
    total, operators = target.local_terms()
    for window, operator in operators.items():
        power = rho = reduced_states(VECTORS[:1], window)[0]
        for _ in range(target.degree - 1):
            power = np.kron(power, rho)
        assert close(operator, operator.conj().T)
        assert len(operator) <= 16
        total += np.trace(operator @ power)
    assert close(total, target(VECTORS)[0])


@pytest.mark.parametrize("target", INVARIANT, ids=repr)
def test_purity_terms_add_up_to_the_label(target):
    constant, coefficients = target.purity_terms()
    total = sum(c * subsystem_moment(VECTORS, subset, 2) for subset, c in coefficients.items())
    assert close(constant + total, target(VECTORS))


@pytest.mark.parametrize("target", NEITHER, ids=repr)
def test_other_targets_have_no_terms(target):
    assert (target.local_terms(), target.purity_terms()) == (None, None)


def test_a_thousand_qubits():
    up, down = [[[1], [0]]], [[[0], [1]]]
    state = qx.MPS([up] * 750 + [down] * 250)
    target = Magnetization(1000) + MeyerWallach(1000) + 4 * RenyiMoment(1000, 2, range(500))
    assert close((target + Observable({"Z" * 1000: 2, "I" * 999 + "Z": 1}))(state), [5.5])


def test_shadows_get_estimates():
    state = [random_mps(5, seed=3)]
    records = qx.states.shadows(state, 40_000, seed=0)
    for target in [MeyerWallach(5), Magnetization(5) + 1, RenyiMoment(5, 3, [2])]:
        assert close(target(records), target(state), 0.02)
    record = qx.Shadows([[0, 1, 0, 0, 0], [0] * 5], [[0, 1, 2, 2, 2], [2] * 5])
    assert close(Observable("XYZZZ")(record), [-(3**5) / 2])


def test_a_global_target_labels_short_chains_alone():
    short = [random_mps(3)]
    assert close(StabilizerPurity(3)(short), StabilizerPurity(3)(vectors(short)))
    with pytest.raises(qx.InputError, match="cannot label an MPS of over 12"):
        StabilizerPurity(13)(STATES)
    with pytest.raises(qx.InputError, match="cannot label Shadows"):
        RenyiMoment(3, 4, [0])(qx.states.shadows(short, 10))
    with pytest.raises(qx.InputError, match="must have 4 qubits"):
        Magnetization(4)(short)
