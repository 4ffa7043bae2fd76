"""A target's exact expected loss over Haar-random pure states.

For A on m symmetric replicas and C on p, with A_j the partial trace of A down to j replicas,

    E[<A><C>] = m! p! sum_j C(m, j) C(p, j) Tr(A_j C_j) / (d (d + 1) ... (d + m + p - 1)).
"""

from math import comb, factorial, fsum, perm
from typing import Any

import numpy as np
from scipy.sparse.linalg import norm

from qexpress.hilbert.hermitian import inner
from qexpress.hilbert.span import Span
from qexpress.hilbert.symmetric import trace_out_replica
from qexpress.support.arrays import Complex
from qexpress.targets.base import Target
from qexpress.theory.problem import Curvature


def _weight(dimension: int, m: int, p: int, j: int) -> float:
    rising = perm(dimension + m + p - 1, m + p)
    return factorial(m) * factorial(p) * comb(m, j) * comb(p, j) / rising


def _reductions(flattened: Any, dimension: int, replicas: int) -> list[Any]:
    """A_0 to A_m, flattened."""
    chain = [flattened]
    for count in range(replicas, 0, -1):
        chain.append(trace_out_replica(dimension, count) @ chain[-1])
    return chain[::-1]


def _lift(terms: list[Complex], dimension: int, replicas: int) -> Complex:
    """The sum of flattened operators on 0, 1, 2... replicas, each extended by identities to m."""
    total = terms[0]
    for count in range(1, replicas + 1):
        total = trace_out_replica(dimension, count).T @ total
        if count < len(terms):
            total = total + terms[count]
    return total


class HaarMoments:
    """The partial traces of a target's operator, which are all that the loss needs of it."""

    def __init__(self, target: Target) -> None:
        operator = target.symmetric_operator()
        assert target.degree is not None
        self.dimension, self.degree = 2**target.n_qubits, target.degree
        self._chain = _reductions(operator.reshape((-1, 1)).tocsc(), self.dimension, self.degree)
        self.mean = float(self.reduction(0)[0].real) / operator.shape[0]
        self.mean_square = fsum(
            _weight(self.dimension, self.degree, self.degree, j) * norm(term) ** 2
            for j, term in enumerate(self._chain)
        )
        self.variance = max(self.mean_square - self.mean**2, 1e-6 * self.mean_square) or 1e-12

    def reduction(self, replicas: int) -> Complex:
        return np.asarray(self._chain[replicas].toarray()).ravel()


class HaarProblem:
    """The loss <O - O*, G (O - O*)> + its minimum. It is its own `OperatorLoss`."""

    noise_margin = 0.0

    def __init__(self, moments: HaarMoments, replicas: int) -> None:
        self._d, self._m = d, m = moments.dimension, replicas
        self.span = Span(d, m, symmetric=True)
        self.dimension = self.span.dimension
        self.flops = 200.0 * self.dimension**2
        self.variance = moments.variance
        # G has one eigenvalue for each harmonic degree j, falling from j = 0, the identity, to m.
        self._eigenvalues = [
            perm(m, j) / perm(d + m + j - 1, j) / self.dimension for j in range(m + 1)
        ]
        smallest, largest = self._eigenvalues[-1], self._eigenvalues[0]
        self.curvature = Curvature(smallest, (largest - smallest) / self.dimension)
        p = moments.degree
        if m >= p:
            below = [np.zeros(1)] * p
            best, self.proved_minimum = _lift([*below, moments.reduction(p)], d, m), 0.0
        else:
            pull = _lift([_weight(d, m, p, j) * moments.reduction(j) for j in range(m + 1)], d, m)
            best = self._solve(pull)
            unexplained = moments.mean_square - inner(pull, best)
            self.proved_minimum = unexplained if unexplained > 1e-14 * moments.mean_square else 0.0
        self.least_squares = best.reshape(1, self.dimension, self.dimension)
        self.start = self.estimate = self.least_squares

    @property
    def loss(self) -> "HaarProblem":
        return self

    search_loss = loss

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        error = (operators - self.least_squares).ravel()
        bend = self._form(error)
        return self.proved_minimum + inner(error, bend), 2 * bend.reshape(operators.shape)

    def value(self, operators: Complex) -> float:
        return self.with_gradient(operators)[0]

    def output(self, index: int) -> "HaarProblem":
        return self

    def _form(self, flattened: Complex) -> Complex:
        d, m = self._d, self._m
        chain = _reductions(flattened, d, m)
        return _lift([_weight(d, m, m, j) * term for j, term in enumerate(chain)], d, m)

    def _solve(self, pull: Complex) -> Complex:
        """G^-1 pull. A step of 1 / eigenvalue removes that eigenspace from the residual."""
        solution = np.zeros_like(pull)
        # The second round removes the rounding errors that the long steps of the first enlarge.
        for eigenvalue in self._eigenvalues[::-1] * 2:
            solution += (pull - self._form(solution)) / eigenvalue
        return solution
