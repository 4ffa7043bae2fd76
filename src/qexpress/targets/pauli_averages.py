"""Targets that sum over all Pauli strings."""

from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np
from scipy import sparse

from qexpress.hilbert.pauli_spectrum import squared_pauli_expectations, sum_of_fourth_powers
from qexpress.hilbert.paulis import pauli_matrix
from qexpress.hilbert.replicas import cyclic_shift, identity, qubitwise_product
from qexpress.hilbert.subsystems import reduced_states
from qexpress.hilbert.swap_tests import chance_to_pass
from qexpress.inputs.batches import ManyBody
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.errors import TooLargeError
from qexpress.support.memory import require_memory
from qexpress.support.threads import own_threads, run_parts, share
from qexpress.targets.base import CHUNK_ENTRIES, Target, in_chunks
from qexpress.targets.subsystem import check_subsystem
from qexpress.targets.terms import MAX_WIRES, LocalTerms, PurityTerms

MAX_SUMMED_QUBITS = 16
"""The time for one state grows fourfold with each qubit, and is about a minute here."""

MAX_LISTED_QUBITS = 12
"""The most qubits whose subsets are listed one by one."""


def _check_summable(name: str, n_qubits: int) -> None:
    if n_qubits > MAX_SUMMED_QUBITS:
        raise TooLargeError(
            f"{name} must cover at most {MAX_SUMMED_QUBITS} qubits, because this target sums "
            f"over all 4**n Pauli strings on them; received {n_qubits}. Use fewer qubits."
        )


def _pauli_sum(matrices: Complex, summed: Callable[[Index, Real], Real]) -> Real:
    """For each state, the total of `summed(masks, squares)`, which sums a block's last axis."""
    total = np.zeros(2 * len(matrices))
    for masks, squares in squared_pauli_expectations(matrices):
        total += summed(masks, squares).reshape(len(masks), -1).sum(axis=0)
    return total[::2] + total[1::2]


def _in_threads(formula: Callable[[Complex], Real], states: Complex, n_summed: int) -> Real:
    """Share the states among the threads, for a sum over the strings on `n_summed` qubits."""
    with own_threads():
        parts = share(len(states), len(states) * 8 * n_summed * 4**n_summed)
        return np.concatenate(run_parts(lambda part: formula(states[part]), parts))


class StabilizerPurity(Target):
    """sum_P <P>^4 / d over all Pauli strings P: 1 for a stabilizer state, less with magic.

    Degree 4, with the operator sum_P P^(x)4 / d, whose norm is d. For a pure state, minus its
    logarithm is the second stabilizer Renyi entropy.

    Args:
        n_qubits: n, the qubits of one state.

    Raises:
        InputError: `n_qubits` is not a positive integer.
        TooLargeError: There are more than 16 qubits.

    Example:
        >>> StabilizerPurity(1)([[1, 0], [0.6, 0.8]]).round(3)
        array([1.   , 0.928])
    """

    degree = 4

    def __init__(self, n_qubits: int) -> None:
        self.n_qubits = check_integer("n_qubits", n_qubits)
        _check_summable("n_qubits", self.n_qubits)

    def _labels(self, states: Complex) -> Real:
        return _in_threads(self._purity, states, self.n_qubits)

    @in_chunks
    def _purity(self, states: Complex) -> Real:
        if states.ndim == 2:
            total = sum_of_fourth_powers(states)
        else:
            total = _pauli_sum(states, lambda _, squares: np.vecdot(squares, squares))
        return total / (1 << self.n_qubits)

    def _operator(self) -> sparse.csr_array:
        one_qubit = np.sum([pauli_matrix(4 * letter) for letter in "IXYZ"], axis=0) / 2
        return qubitwise_product([one_qubit] * self.n_qubits)

    def __repr__(self) -> str:
        return f"StabilizerPurity(n_qubits={self.n_qubits})"


class ConcentratableEntanglement(Target):
    """1 - 2^-|S| sum_A Tr rho_A^2, over all subsets A of the qubits S. Pure states only.

    Degree 2, with the operator 1 - prod_(k in S) (1 + SWAP_k) / 2: the chance that at least
    one of the qubits' swap tests fails.

    Args:
        n_qubits: n, the qubits of one state.
        subsystem: S. By default, all the qubits.

    Raises:
        InputError: The subsystem is not a list of different qubits.
        TooLargeError: It has more than 16 qubits.

    Example:
        >>> ConcentratableEntanglement(2)([np.array([1, 0, 0, 1]) / np.sqrt(2)]).round(6)
        array([0.25])
    """

    degree = 2
    accepts_mixed = False

    def __init__(self, n_qubits: int, subsystem: Iterable[int] | None = None) -> None:
        self.n_qubits = check_integer("n_qubits", n_qubits)
        qubits = range(self.n_qubits) if subsystem is None else subsystem
        self.subsystem = check_subsystem(qubits, self.n_qubits)
        _check_summable("subsystem", len(self.subsystem))

    def local_terms(self) -> LocalTerms | None:
        if 2 * len(self.subsystem) > MAX_WIRES:
            return None
        return 0.0, {self.subsystem: ConcentratableEntanglement(len(self.subsystem)).operator()}

    def purity_terms(self) -> PurityTerms | None:
        size = len(self.subsystem)
        if size > MAX_LISTED_QUBITS:
            return None
        subsets = (A for count in range(size) for A in combinations(self.subsystem, count + 1))
        return 1 - 0.5**size, dict.fromkeys(subsets, -(0.5**size))

    def _many_body_labels(self, batch: ManyBody) -> Real:
        if (dense := batch.dense()) is not None:  # Far quicker than 2**|S| purities.
            return self._labels(dense.factors[:, 0])
        return super()._many_body_labels(batch)

    def _labels(self, states: Complex) -> Real:
        return _in_threads(self._entanglement, states, len(self.subsystem))

    @in_chunks
    def _entanglement(self, states: Complex) -> Real:
        if len(self.subsystem) == self.n_qubits:
            return 1 - chance_to_pass(states)
        size = 4 ** len(self.subsystem)
        require_memory(COMPLEX_BYTES * size, f"rho_S for {self!r}", "Use a smaller subsystem.")
        # A reduced state can be far larger than its vector, so take fewer at a time.
        step = max(1, CHUNK_ENTRIES // size)
        parts = np.split(states, range(step, len(states), step))
        purities = [self._mean_purity(reduced_states(part, self.subsystem)) for part in parts]
        return np.asarray(1 - np.concatenate(purities))

    def _mean_purity(self, matrices: Complex) -> Real:
        # (1 + SWAP) / 2 = (3 II + XX + YY + ZZ) / 4, so each letter other than I costs a third.
        weights = 0.75 ** len(self.subsystem) / 3.0 ** np.arange(len(self.subsystem) + 1)
        return _pauli_sum(
            matrices, lambda masks, squares: squares @ weights[np.bitwise_count(masks), None]
        )

    def _operator(self) -> sparse.csr_array:
        passes, untested = (identity(4) + cyclic_shift(2)) / 2, identity(4)
        tests = [passes if qubit in self.subsystem else untested for qubit in range(self.n_qubits)]
        all_pass = qubitwise_product(tests)
        return identity(all_pass.shape[0]) - all_pass

    def __repr__(self) -> str:
        whole = len(self.subsystem) == self.n_qubits
        subsystem = "" if whole else f", subsystem={list(self.subsystem)}"
        return f"ConcentratableEntanglement(n_qubits={self.n_qubits}{subsystem})"
