"""A target's exact expected loss over Haar-random pure states.

For A on m symmetric replicas and C on p, with A_j the partial trace of A down to j replicas,

    E[<A><C>] = m! p! sum_j C(m, j) C(p, j) Tr(A_j C_j) / (d (d + 1) ... (d + m + p - 1)).
"""

from collections.abc import Callable
from functools import cached_property
from math import comb, factorial, fsum, perm, sqrt
from typing import Any

import numpy as np
from scipy.sparse.linalg import norm

from qexpress.hilbert.hermitian import inner
from qexpress.hilbert.span import Span
from qexpress.hilbert.symmetric import symmetric_dimension, trace_out_replica
from qexpress.support.arrays import Complex
from qexpress.support.memory import require_memory
from qexpress.support.tolerances import ROUNDING
from qexpress.targets.base import Target
from qexpress.theory.problem import Curvature

# The partial trace is a sparse matrix with an index for each of the operator's entries.
_BYTES_PER_ENTRY = 16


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
        if target.degree is not None:
            size = symmetric_dimension(2**target.n_qubits, target.degree)
            job = f"The Haar average of {target!r}"
            require_memory(_BYTES_PER_ENTRY * size**2, job, "Use samples of states and labels.")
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


class HaarLoss:
    """E[(<O> - y)^2] = <O, G O> - 2 <O, pull> + E[y^2], straight from the formula above."""

    def __init__(self, moments: HaarMoments, replicas: int) -> None:
        self._moments, self._d, self._m = moments, moments.dimension, replicas
        self.dimension = symmetric_dimension(moments.dimension, replicas)
        self.label_size = sqrt(moments.mean_square)
        self.weight_of_norm = _weight(self._d, replicas, replicas, replicas)

    @cached_property
    def pull(self) -> Complex:
        d, m, p = self._d, self._m, self._moments.degree
        terms = [_weight(d, m, p, j) * self._moments.reduction(j) for j in range(min(m, p) + 1)]
        return _lift(terms, d, m)

    def form(self, flattened: Complex) -> Complex:
        """G O."""
        d, m = self._d, self._m
        chain = _reductions(flattened, d, m)
        return _lift([_weight(d, m, m, j) * term for j, term in enumerate(chain)], d, m)

    def terms_and_gradient(self, operators: Complex) -> tuple[list[float], Complex]:
        flat = operators.ravel()
        bend = self.form(flat)
        terms = [inner(flat, bend), -2 * inner(flat, self.pull), self._moments.mean_square]
        return terms, 2 * (bend - self.pull).reshape(operators.shape)


class HaarProblem:
    """That loss as <O - O*, G (O - O*)> + its minimum. It is its own `OperatorLoss`."""

    noise_margin = 0.0
    residuals = None

    def __init__(self, moments: HaarMoments, replicas: int) -> None:
        d, m = moments.dimension, replicas
        self.definition = HaarLoss(moments, replicas)
        self.span = Span(d, m, symmetric=True)
        self.dimension = self.span.dimension
        self.flops = 200.0 * self.dimension**2
        self.variance = moments.variance
        # G has one eigenvalue for each harmonic degree j, falling from j = 0, the identity, to m.
        self._eigenvalues = [
            perm(m, j) / perm(d + m + j - 1, j) / self.dimension for j in range(m + 1)
        ]
        smallest, largest = self._eigenvalues[-1], self._eigenvalues[0]
        extremes = smallest, (largest - smallest) / self.dimension
        self.curvature = Curvature(*((1 - ROUNDING) * extreme for extreme in extremes))
        p = moments.degree
        if m >= p:
            below = [np.zeros(1)] * p
            best, self._minimum = _lift([*below, moments.reduction(p)], d, m), 0.0
        else:
            pull = self.definition.pull
            best = self.solve()
            unexplained = moments.mean_square - inner(pull, best)
            self._minimum = unexplained if unexplained > ROUNDING * moments.mean_square else 0.0
        self.least_squares = best.reshape(1, self.dimension, self.dimension)
        self.start = self.least_squares

    @property
    def loss(self) -> "HaarProblem":
        return self

    search_loss = loss

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        error = (operators - self.least_squares).ravel()
        bend = self.definition.form(error)
        return self._minimum + inner(error, bend), 2 * bend.reshape(operators.shape)

    def value(self, operators: Complex) -> float:
        return self.with_gradient(operators)[0]

    def start_within(self, project: Callable[[Complex], Complex]) -> Complex:
        return self.start

    def output(self, index: int) -> "HaarProblem":
        return self

    def solve(self, weight: float = 1.0, ridge: float = 0.0) -> Complex:
        """(weight G + ridge)^-1 pull. A step of 1 / eigenvalue settles that eigenspace."""
        pull, solution = self.definition.pull, np.zeros_like(self.definition.pull)
        # The second round removes the rounding errors that the long steps of the first enlarge.
        for eigenvalue in self._eigenvalues[::-1] * 2:
            residual = pull - weight * self.definition.form(solution) - ridge * solution
            solution += residual / (weight * eigenvalue + ridge)
        return solution
