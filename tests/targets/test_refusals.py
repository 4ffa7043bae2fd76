import numpy as np
import pytest

from qexpress import states, targets
from qexpress.support.errors import InputError, TooLargeError

Z, MIXED = targets.Observable("Z"), states.mixed(2, 1, seed=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Z(states.haar(2, 1, seed=0)), r"dimension 2\*\*1 .* received dimension 4"),
        (lambda: Z([[1, 1]]), "norm 1"),
        (lambda: targets.MeyerWallach(2)(MIXED), "only for pure states"),
        (lambda: targets.SquaredConcurrence()(MIXED), "only for pure states"),
        (lambda: targets.ConcentratableEntanglement(2)(MIXED), "only for pure states"),
        (lambda: targets.Fidelity(MIXED[0])(MIXED), "only for pure states"),
        (lambda: targets.Observable([[0, 1], [0, 0]]), "Hermitian"),
        (lambda: targets.Magnetization(0), "n_qubits"),
        (lambda: targets.LoschmidtEcho("X", "ZZ", 1), "h_b"),
        (lambda: targets.LoschmidtEcho("X", "Z", np.nan), "time"),
        (lambda: targets.RenyiMoment(2, 1, [0]), "order"),
        (lambda: targets.RenyiMoment(2, 2, [0]).entropy([0.5, -0.1]), r"labels\[1\] is -0.1"),
        (lambda: targets.Function(3, 1), "callable"),
        (lambda: Z + targets.Purity(2), "same n_qubits"),
        (lambda: Z * 1j, "real number"),
        (lambda: Z - np.inf, "finite"),
        (lambda: Z / 0, "other than zero"),
        (lambda: Z / Z, "use Function"),
        (lambda: Z**0.5, "exponent"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("subsystem", [0, [], [2], [-1], [0, 0], [0.5], "0"])
def test_bad_subsystem(subsystem):
    with pytest.raises(InputError, match="subsystem"):
        targets.RenyiMoment(2, 2, subsystem)


@pytest.mark.parametrize(
    "call",
    [
        targets.RenyiMoment(20, 2, [0]).operator,
        targets.RenyiMoment(20, 2, [0]).symmetric_operator,
        targets.RenyiMoment(1, 100, [0]).symmetric_operator,
        targets.ConcentratableEntanglement(16).symmetric_operator,
        targets.LoschmidtEcho("X" * 10, "Z" * 10, 1).symmetric_operator,
        targets.Magnetization(50).symmetric_operator,
        lambda: targets.LoschmidtEcho.random(40),
        lambda: targets.StabilizerPurity(17),
        lambda: targets.ConcentratableEntanglement(20),
    ],
)
def test_too_large(call):
    with pytest.raises(TooLargeError):
        call()
