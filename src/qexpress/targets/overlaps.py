"""How close a state is to another."""

from typing import Any

import numpy as np
from scipy import sparse

from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.replicas import subsystem_shift, tensor_product
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Complex, Real
from qexpress.targets.base import Target, in_chunks
from qexpress.targets.observables import expectations


class Fidelity(Target):
    """Tr[sigma rho], the fidelity with a given state sigma. Degree 1, with the operator sigma.

    It is |<phi|psi>|^2 for two vectors. The fidelity of two density matrices is no polynomial,
    so a density matrix sigma takes pure states only; `Observable(sigma)` takes both kinds.

    Args:
        state: sigma, as one (d,) vector or one (d, d) density matrix.

    Raises:
        InputError: `state` is not a valid state.

    Example:
        >>> Fidelity([1, 0])([[0.6, 0.8]]).round(6)
        array([0.36])
    """

    degree = 1

    def __init__(self, state: Any) -> None:
        self.state = as_states([state], name="state")[0]
        self.n_qubits = count_qubits(len(self.state))
        self.accepts_mixed = self.state.ndim == 1

    @in_chunks
    def _labels(self, states: Complex) -> Real:
        if self.state.ndim == 2:
            return expectations(self.state, states).real
        if states.ndim == 2:
            fidelities: Complex = abs(states @ self.state.conj()) ** 2
        else:
            fidelities = states @ self.state @ self.state.conj()
        return fidelities.real

    def _operator(self) -> sparse.csr_array:
        if self.state.ndim == 2:
            return sparse.csr_array(self.state)
        return tensor_product(self.state[:, None], self.state[None].conj())

    def __repr__(self) -> str:
        return f"Fidelity(n_qubits={self.n_qubits})"


class Overlap(Target):
    """Tr[rho sigma] of two input states; |<a|b>|^2 for vectors. Degree 1, with the operator SWAP.

    One input is the tensor product of the two, as `states.pairs(a, b)` makes it. So the
    target's `n_qubits` is twice `n_qubits_each`.

    Args:
        n_qubits_each: The qubits of each of the two states.

    Raises:
        InputError: `n_qubits_each` is not a positive integer.

    Example:
        >>> from qexpress.states import pairs
        >>> Overlap(1)(pairs([[1, 0]], [[0.6, 0.8]])).round(6)
        array([0.36])
    """

    degree = 1

    def __init__(self, n_qubits_each: int) -> None:
        self.n_qubits_each = check_integer("n_qubits_each", n_qubits_each)
        self.n_qubits = 2 * self.n_qubits_each

    @in_chunks
    def _labels(self, states: Complex) -> Real:
        halves = states.reshape(len(states), *[2**self.n_qubits_each] * 2 * (states.ndim - 1))
        if states.ndim == 2:
            swapped: Complex = np.einsum("nab,nba->n", halves.conj(), halves)
        else:
            swapped = np.einsum("nabba->n", halves)
        return swapped.real

    def _operator(self) -> sparse.csr_array:
        return subsystem_shift(self.n_qubits_each, range(self.n_qubits_each), 2)

    def __repr__(self) -> str:
        return f"Overlap(n_qubits_each={self.n_qubits_each})"
