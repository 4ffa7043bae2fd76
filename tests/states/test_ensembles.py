import numpy as np
import pytest
from qiskit import quantum_info as qi

from qexpress import states
from qexpress.support.errors import InputError, TooLargeError

each_ensemble = pytest.mark.parametrize(
    "draw", [states.haar, states.real, states.product, states.mixed]
)


@each_ensemble
def test_seeded_valid_states(draw):
    batch = draw(3, 5, seed=0)
    kind = qi.Statevector if batch.ndim == 2 else qi.DensityMatrix
    assert batch.dtype == np.complex128
    assert batch.shape[:2] == (5, 8)
    assert all(kind(state).is_valid(atol=1e-14) for state in batch)
    np.testing.assert_array_equal(batch, draw(3, 9, seed=np.random.default_rng(0))[:5])
    assert not np.allclose(batch, draw(3, 5, seed=1))


@pytest.mark.parametrize(
    ("draw", "moment"),
    [(states.haar, 2 / (4 * 5)), (states.real, 3 / (4 * 6)), (states.product, 1 / 3**2)],
)
def test_fourth_moment_of_each_amplitude(draw, moment):
    np.testing.assert_allclose(np.mean(abs(draw(2, 100_000, seed=2)) ** 4, axis=0), moment, 0.02)


def test_product_states_have_no_entanglement():
    (state,) = states.product(3, 1, seed=3)
    for qubit in range(3):
        assert qi.partial_trace(state, [qubit]).purity() == pytest.approx(1)


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_mixed_states_have_the_rank_and_mean_purity_of_the_induced_measure(rank):
    batch = states.mixed(2, 5000, rank=rank, seed=4)
    assert set(np.linalg.matrix_rank(batch, tol=1e-12)) == {rank}
    purity = np.mean(np.sum(abs(batch) ** 2, axis=(1, 2)))
    assert purity == pytest.approx((4 + rank) / (4 * rank + 1), rel=0.01)


def test_pairs_are_tensor_products():
    a, b, rho = states.haar(1, 3, seed=5), states.haar(2, 3, seed=6), states.mixed(2, 3, seed=7)
    np.testing.assert_allclose(states.pairs(a, b)[2], np.kron(a[2], b[2]))
    projector = np.outer(a[2], a[2].conj())
    np.testing.assert_allclose(states.pairs(a, rho)[2], np.kron(projector, rho[2]))
    np.testing.assert_allclose(states.pairs(rho, a)[2], np.kron(rho[2], projector))
    with pytest.raises(InputError, match="received 3 and 2"):
        states.pairs(a, b[:2])


@each_ensemble
def test_bad_sizes(draw):
    with pytest.raises(InputError, match="n_qubits"):
        draw(1.5, 3)
    with pytest.raises(InputError, match="n_states"):
        draw(2, 0)
    with pytest.raises(TooLargeError):
        draw(50, 1)


def test_rank_above_the_dimension():
    with pytest.raises(InputError, match="rank must be at most"):
        states.mixed(2, 1, rank=5)
