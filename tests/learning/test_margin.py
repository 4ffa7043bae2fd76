import numpy as np
import pytest
from sklearn.svm import LinearSVC

import qexpress as qx
from qexpress.circuits.task import classification_task
from qexpress.learning.margin import separate
from qexpress.learning.primal import PrimalMachine
from qexpress.learning.spaces import WholeState


@pytest.mark.parametrize("noise", [0, 1])
def test_the_primal_machine_reaches_liblinears_minimum(rng, noise):
    features = np.column_stack([rng.normal(size=(600, 8)), np.ones(600)])
    signs = np.sign(features @ rng.normal(size=9) + noise * rng.normal(size=600))
    weights, machine = rng.uniform(0.5, 2, 600), PrimalMachine(features, signs)

    def loss(coefficients, ridge):
        shortfalls = (1 - signs * (features @ coefficients)).clip(0)
        return weights @ shortfalls**2 + ridge * coefficients[:-1] @ coefficients[:-1]

    for ridge in (100, 10, 1):
        # A large constant feature all but frees the intercept of liblinear's penalty.
        oracle = LinearSVC(C=0.5 / ridge, dual=False, tol=1e-8, intercept_scaling=100)
        oracle.fit(features[:, :-1], signs, weights)
        least = loss(np.append(oracle.coef_, oracle.intercept_), ridge)
        assert loss(machine.fit(weights, ridge), ridge) == pytest.approx(least, rel=0.01)


def test_many_samples_of_three_classes_are_all_used():
    target = qx.targets.Observable("XX") * qx.targets.Observable("ZI")
    states = qx.states.haar(2, 9000, seed=0)
    classes = np.digitize(target(states), [-0.05, 0.05])
    task, new = (
        classification_task(states[rows], classes[rows])[0] for rows in np.s_[:6000, 6000:]
    )
    learned = separate(WholeState(task, 2), task)
    mistakes = new.losses(learned.predict(new.states))[0]
    assert not learned.is_partial
    assert learned.held_out.loss == pytest.approx(mistakes, abs=0.03)
