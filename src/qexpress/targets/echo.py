"""The Loschmidt echo."""

from functools import cached_property
from itertools import combinations, product
from math import pi
from typing import Any, Self

import numpy as np
from scipy import sparse

from qexpress.hilbert.evolution import evolve, propagator, series_length
from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.replicas import hermitian_part, require_entries, tensor_product
from qexpress.inputs.operators import as_operator
from qexpress.support.arguments import check_integer, check_number
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real, Seed
from qexpress.support.memory import memory_limit, require_memory
from qexpress.targets.base import Target, in_chunks
from qexpress.targets.observables import expectations

DENSE_MATRICES = 6
"""How many (d, d) matrices building W holds at once."""


class LoschmidtEcho(Target):
    """|Tr[W rho]|^2 for W = exp(i H_a t) exp(-i H_b t); |<psi|W|psi>|^2 for a pure state.

    Degree 2, with the operator (W^dagger (x) W + W (x) W^dagger) / 2 of Eq. 8.

    Args:
        h_a: H_a, in any form that `Observable` takes.
        h_b: H_b, on as many qubits.
        time: t, zero or positive.

    Raises:
        InputError: A Hamiltonian is not Hermitian, their sizes differ, or the time is negative.

    Example:
        >>> LoschmidtEcho("Z", "Z", time=1.0)([[0.6, 0.8]]).round(6)
        array([1.])
    """

    degree = 2

    def __init__(self, h_a: Any, h_b: Any, time: float) -> None:
        self.time = check_number("time", time, allow_zero=True)
        self.h_a = sparse.csr_array(as_operator(h_a, name="h_a"))
        self.n_qubits = count_qubits(self.h_a.shape[0])
        self.h_b = sparse.csr_array(as_operator(h_b, name="h_b", n_qubits=self.n_qubits))

    @classmethod
    def random(cls, n_qubits: int, *, seed: Seed = None) -> Self:
        """The paper's echo: t = 8 pi, and two random Hamiltonians.

        Each is sum_(i,a) h_ia sigma_a^i + sum_(i<j,a,b) J_ijab sigma_a^i sigma_b^j, with every
        h and J uniform in (-2, 2).

        Args:
            n_qubits: n, the qubits of one state.
            seed: An integer or a NumPy generator. None gives a fresh draw.

        Returns:
            The target.

        Raises:
            InputError: `n_qubits` is not a positive integer.
            TooLargeError: The Hamiltonians do not fit in memory.

        Example:
            >>> LoschmidtEcho.random(2, seed=0)
            LoschmidtEcho(n_qubits=2, time=25.13)
        """
        n_qubits = check_integer("n_qubits", n_qubits)
        require_memory(
            4 * COMPLEX_BYTES * n_qubits**2 * 2**n_qubits,
            f"A random echo on {n_qubits} qubits",
            "Use fewer qubits, or pass Hamiltonians with fewer terms to LoschmidtEcho.",
        )
        strings = [
            "".join(dict(zip(sites, letters, strict=True)).get(k, "I") for k in range(n_qubits))
            for weight in (1, 2)
            for sites in combinations(range(n_qubits), weight)
            for letters in product("XYZ", repeat=weight)
        ]
        draws = np.random.default_rng(seed).uniform(-2, 2, (2, len(strings)))
        h_a, h_b = (dict(zip(strings, row, strict=True)) for row in draws)
        return cls(h_a, h_b, 8 * pi)

    def _labels(self, states: Complex) -> Real:
        if states.ndim == 2 and self._series_is_cheaper(len(states)):
            return self._by_series(states)
        return self._by_matrix(states)

    def _series_is_cheaper(self, n_states: int) -> bool:
        dimension = 2**self.n_qubits
        # Both costs are in nanoseconds, roughly. A term has a fixed cost, however small d is.
        series = sum(
            series_length(h, self.time) * (2e4 + 2 * n_states * (h.nnz + 4 * dimension))
            for h in (self.h_a, self.h_b)
        )
        return bool(self._dense_bytes > memory_limit() or series < 1e6 + 2 * dimension**3)

    @in_chunks
    def _by_series(self, vectors: Complex) -> Real:
        columns = np.ascontiguousarray(vectors.T)
        first, second = (evolve(h, columns, self.time) for h in (self.h_a, self.h_b))
        amplitudes: Complex = np.vecdot(first.T, second.T)
        return abs(amplitudes) ** 2

    @in_chunks
    def _by_matrix(self, states: Complex) -> Real:
        return abs(expectations(self._unitary, states)) ** 2

    @property
    def _dense_bytes(self) -> int:
        return DENSE_MATRICES * COMPLEX_BYTES << 2 * self.n_qubits

    @cached_property
    def _unitary(self) -> Complex:
        require_memory(
            self._dense_bytes, f"The matrix W of {self!r}", "Use pure states, or fewer qubits."
        )
        return propagator(self.h_a, -self.time) @ propagator(self.h_b, self.time)

    def _operator(self) -> sparse.csr_array:
        require_entries(16**self.n_qubits)  # Before the diagonalisation, which can be long.
        return hermitian_part(tensor_product(self._unitary.conj().T, self._unitary))

    def __repr__(self) -> str:
        return f"LoschmidtEcho(n_qubits={self.n_qubits}, time={self.time:.4g})"
