"""The quick routes to the samples' form, solution and curvature, against dense algebra."""

import numpy as np
import pytest

import qexpress as qx
from qexpress.circuits.task import regression_task
from qexpress.hilbert.replica_samples import MIN_SAMPLES, ReplicaSamples
from qexpress.theory.design import Design


def weighted_features(loss):
    """Re + Im of each state's density matrix."""
    vectors = loss.samples.vectors
    matrices = (vectors[:, :, None] * vectors[:, None].conj()).reshape(len(vectors), -1)
    return (matrices.real + matrices.imag) * np.sqrt(loss.weights)[:, None]


@pytest.mark.parametrize(("n_qubits", "replicas", "padding"), [(1, 5, 0), (2, 2, 0), (1, 3, 2)])
def test_the_form_of_replicas_is_that_of_their_features(rng, n_qubits, replicas, padding):
    states = np.pad(qx.states.haar(n_qubits, MIN_SAMPLES, seed=0), [(0, 0), (0, padding)])
    task = regression_task(states, *rng.random((2, len(states))))
    loss = task.loss(task.span(replicas))
    assert isinstance(loss.samples, ReplicaSamples)
    features = weighted_features(loss)
    np.testing.assert_allclose(loss.form, features.T @ features, rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    ("draw", "n_states", "rank"),
    [(qx.states.haar, 60, 16), (qx.states.real, 60, 10), (qx.states.haar, 9, 9)],
)
def test_rank_solution_and_curvature(rng, draw, n_states, rank):
    task = regression_task(draw(2, n_states, seed=0), *rng.random((2, n_states)))
    loss = task.loss(task.span(1))
    design, features = Design(loss), weighted_features(loss)
    form, labels = features.T @ features, loss.labels[0] * np.sqrt(loss.weights)
    assert (design.rank, design.has_clear_rank) == (rank, True)
    np.testing.assert_allclose(design.eigenvalues, np.linalg.eigvalsh(form)[-rank:])
    for ridge in (0, 0.01):
        (found,) = design.solve(loss.labels, ridge)
        expected = np.linalg.pinv(form + ridge * np.eye(16), 1e-12) @ features.T @ labels
        np.testing.assert_allclose((found.real + found.imag).ravel(), expected, atol=1e-10)
    (frobenius, trace), identity = design.curvature, np.eye(4).ravel()
    rest = form - frobenius * np.eye(16) - trace * np.outer(identity, identity)
    assert -1e-15 < np.linalg.eigvalsh(rest)[0] <= 0.01 * frobenius + 1e-15
    assert (min(frobenius, trace) > 0) == (rank == 16)
