"""Several outputs at once: the best joint measurement.

Outcome j of the readout wires has an effect E_j >= 0, with sum_j E_j = 1 and a rank of at most
D / 2**n_readout. Output k measures sum_j table[k, j] E_j.
"""

import numpy as np
from scipy import optimize

from qexpress.hilbert.hermitian import adjoint, with_spectrum
from qexpress.hilbert.losses import OperatorLoss
from qexpress.support.arrays import Complex, Real
from qexpress.theory.problem import Effort


def best_effects(loss: OperatorLoss, table: Real, rank: int, effort: Effort) -> Complex:
    """(n_outcomes, d0, d0) effects at a local minimum, as V_j^† V_j for an isometry V."""
    shape = (table.shape[1], rank, loss.dimension)

    def isometry(vector: Real) -> tuple[Complex, Complex, Complex, Real]:
        free = vector.view(complex).reshape(-1, loss.dimension)
        squares, vectors = np.linalg.eigh(adjoint(free) @ free)
        roots = np.sqrt(squares)
        return (free @ with_spectrum(vectors, 1 / roots)).reshape(shape), free, vectors, roots

    def objective(vector: Real) -> tuple[float, Real]:
        blocks, free, vectors, roots = isometry(vector)
        value, gradient = loss.with_gradient(np.tensordot(table, adjoint(blocks) @ blocks, 1))
        pull = 2 * (blocks @ np.tensordot(table.T, gradient, 1)).reshape(free.shape)
        # The derivative of the inverse square root, in the eigenbasis.
        divided = -1 / (np.outer(roots, roots) * np.add.outer(roots, roots))
        half = vectors @ (divided * (adjoint(free @ vectors) @ pull @ vectors)) @ adjoint(vectors)
        slope = pull @ with_spectrum(vectors, 1 / roots) + free @ (half + adjoint(half))
        # The logarithm makes the solver's tolerances relative.
        return np.log(value + 1e-30), slope.view(float).ravel() / (value + 1e-30)

    start = np.random.default_rng(0).normal(size=2 * np.prod(shape)) / np.sqrt(shape[0] * rank)
    options = {"maxfun": effort.iterations(loss), "ftol": effort.precision / 100, "gtol": 0}
    result = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    blocks = isometry(result.x)[0]
    return adjoint(blocks) @ blocks


def joint_multiplier(loss: OperatorLoss, table: Real, effects: Complex) -> Complex:
    """The matrix Y that proves a lower bound over all joint measurements.

    The loss's tangent is sum_j <C_j, E_j> and a constant. If Y <= C_j for all j, the sum is at
    least Tr Y.
    """
    gradient = loss.with_gradient(np.tensordot(table, effects, 1))[1]
    multiplier = (np.tensordot(table.T, gradient, 1) @ effects).sum(axis=0)
    return np.asarray((multiplier + adjoint(multiplier)) / 2)
