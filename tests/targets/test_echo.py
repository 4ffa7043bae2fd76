from functools import reduce

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

from qexpress import states, targets
from qexpress.hilbert.evolution import evolve


def test_echo_matches_dense_exponentials():
    echo = targets.LoschmidtEcho.random(3, seed=0)
    w = expm(8j * np.pi * echo.h_a.toarray()) @ expm(-8j * np.pi * echo.h_b.toarray())
    pure, mixed = states.haar(3, 5, seed=1), states.mixed(3, 5, seed=2)
    np.testing.assert_allclose(echo(pure), [abs(v.conj() @ w @ v) ** 2 for v in pure], 0, 1e-12)
    np.testing.assert_allclose(echo(mixed), [abs(np.trace(w @ r)) ** 2 for r in mixed], 0, 1e-12)


def test_random_hamiltonians_have_every_one_and_two_qubit_term():
    echo = targets.LoschmidtEcho.random(3, seed=0)
    for hamiltonian in (echo.h_a, echo.h_b):
        terms = SparsePauliOp.from_operator(hamiltonian.toarray())
        weights = [3 - label.count("I") for label in terms.paulis.to_labels()]
        assert np.bincount(weights).tolist() == [0, 9, 27]
        assert 1.5 < abs(terms.coeffs).max() < 2
    assert (echo.h_a != echo.h_b).nnz
    assert not (echo.h_a != targets.LoschmidtEcho.random(3, seed=0).h_a).nnz


@pytest.mark.parametrize("time", [0, 1e-3, 0.7, -2, 8 * np.pi])
@pytest.mark.parametrize("strength", [0, 1])
def test_the_series_matches_the_exponential(time, strength):
    h = strength * targets.LoschmidtEcho.random(2, seed=3).h_a + 5 * targets.Observable("II").matrix
    columns = states.haar(2, 3, seed=4).T
    truth = expm(-1j * time * h.toarray()) @ columns
    np.testing.assert_allclose(evolve(h, columns, time), truth, 0, 1e-12)


def test_echo_of_free_spins_too_many_for_dense_matrices():
    n_qubits, time = 16, 0.3
    fields = np.linspace(0.1, 1, n_qubits)
    h_a, h_b = (
        {("I" * k + letter).ljust(n_qubits, "I"): field for k, field in enumerate(fields)}
        for letter in "YZ"
    )
    spins = states.haar(1, n_qubits, seed=5)
    y, z = np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
    truth = np.prod(
        [
            abs(spin.conj() @ expm(1j * time * field * y) @ expm(-1j * time * field * z) @ spin)
            for spin, field in zip(spins, fields, strict=True)
        ]
    )
    labels = targets.LoschmidtEcho(h_a, h_b, time)([reduce(np.kron, spins)])
    np.testing.assert_allclose(labels, truth**2, 1e-10)
