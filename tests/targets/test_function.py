import numpy as np
import pytest

from qexpress import states, targets
from qexpress.support.errors import InputError

BATCH = states.haar(2, 5, seed=0)


def test_single_and_batched_functions_agree():
    single = targets.Function(lambda psi: psi[1] * psi[1].conj(), 2)
    batched = targets.Function(lambda rows: abs(rows[:, 1]) ** 2, 2, batched=True)
    for target in (single, batched):
        np.testing.assert_allclose(target(BATCH), abs(BATCH[:, 1]) ** 2)


def test_density_matrices_must_be_asked_for():
    mixed = states.mixed(2, 3, seed=1)
    with pytest.raises(InputError, match="accepts_mixed=True"):
        targets.Function(np.trace, 2)(mixed)
    np.testing.assert_allclose(targets.Function(np.trace, 2, accepts_mixed=True)(mixed), 1)


@pytest.mark.parametrize(
    ("function", "batched", "message"),
    [
        (lambda psi: psi, False, r"row 0 it returned ndarray of shape \(4,\)"),
        (lambda psi: None, False, "NoneType"),
        (lambda psi: "1", False, "str"),
        (lambda psi: psi[0], False, "must be real"),
        (lambda psi: np.nan if psi[0] == BATCH[3, 0] else 1, False, r"\[3\].* must be finite"),
        (lambda rows: 1.0, True, "for 5 states it returned float"),
    ],
)
def test_outputs_are_checked(function, batched, message):
    with pytest.raises(InputError, match=message):
        targets.Function(function, 2, batched=batched)(BATCH)


def test_a_function_cannot_change_the_states():
    with pytest.raises(ValueError, match="read-only"):
        targets.Function(lambda psi: psi.fill(0), 2)(BATCH)
    assert BATCH.flags.writeable


@pytest.mark.parametrize("method", ["operator", "symmetric_operator"])
def test_there_is_no_operator(method):
    function = targets.Function(np.linalg.norm, 2)
    for target in (function, function * targets.Purity(2)):
        with pytest.raises(InputError, match="Use samples"):
            getattr(target, method)()
