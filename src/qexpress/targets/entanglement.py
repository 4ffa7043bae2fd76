"""Entanglement of pure states, from the purities of their parts."""

from collections.abc import Iterable

from scipy import sparse

from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Complex, Real
from qexpress.targets.base import Sum, Target
from qexpress.targets.moments import RenyiMoment
from qexpress.targets.terms import LocalTerms, PurityTerms


class _LinearEntropy(Target):
    """2 (1 - mean of some purities). Mixing raises it too, so only pure states are taken."""

    degree = 2
    accepts_mixed = False

    def __init__(self, purities: list[RenyiMoment]) -> None:
        self._formula = Sum([(-2 / len(purities), purity) for purity in purities], 2.0)
        self.n_qubits = self._formula.n_qubits

    def _labels(self, states: Complex) -> Real:
        return self._formula._labels(states)

    def local_terms(self) -> LocalTerms | None:
        return self._formula.local_terms()

    def purity_terms(self) -> PurityTerms | None:
        return self._formula.purity_terms()

    def _operator(self) -> sparse.csr_array:
        return self._formula._operator()


class MeyerWallach(_LinearEntropy):
    """Q = 2 (1 - sum_k Tr rho_k^2 / n), over single qubits k. Degree 2; pure states only.

    Args:
        n_qubits: n, the qubits of one state.

    Raises:
        InputError: `n_qubits` is not a positive integer.

    Example:
        >>> MeyerWallach(2)([[0.6, 0, 0, 0.8]]).round(6)
        array([0.9216])
    """

    def __init__(self, n_qubits: int) -> None:
        qubits = range(check_integer("n_qubits", n_qubits))
        super().__init__([RenyiMoment(n_qubits, 2, [qubit]) for qubit in qubits])

    def __repr__(self) -> str:
        return f"MeyerWallach(n_qubits={self.n_qubits})"


class SquaredConcurrence(_LinearEntropy):
    """C^2 = 2 (1 - Tr rho_A^2), between `subsystem` and the rest. Degree 2; pure states only.

    For two qubits it is Wootters's |<psi| Y Y |psi*>|^2.

    Args:
        n_qubits: n, the qubits of one state, at least 2.
        subsystem: The qubits of A, such as [0, 1].

    Raises:
        InputError: The subsystem is empty, or a qubit is repeated or out of range.

    Example:
        >>> SquaredConcurrence()([[0.6, 0, 0, 0.8]]).round(6)
        array([0.9216])
    """

    def __init__(self, n_qubits: int = 2, subsystem: Iterable[int] = (0,)) -> None:
        purity = RenyiMoment(check_integer("n_qubits", n_qubits, minimum=2), 2, subsystem)
        super().__init__([purity])
        self.subsystem = purity.subsystem

    def __repr__(self) -> str:
        return f"SquaredConcurrence(n_qubits={self.n_qubits}, subsystem={list(self.subsystem)})"
