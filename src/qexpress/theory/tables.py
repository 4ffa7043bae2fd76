"""What a table readout attains for several outputs, whose operators need not commute."""

import numpy as np
from scipy import linalg

from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.losses import SampleLoss
from qexpress.support.arrays import Complex, Real
from qexpress.support.threads import gram
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING


def best_table(probabilities: Real, labels: Real, weights: Real, shots: float = np.inf) -> Real:
    """The (K, B) values of B outcomes with the least expected squared error, by a linear solve.

    Args:
        probabilities: (N, B), of each outcome on each state.
        labels: (K, N).
    """
    means, roots = (labels @ weights)[:, None], np.sqrt(weights)
    scales = np.sqrt(weights @ probabilities).clip(ROUNDING)
    design, centred = roots[:, None] * probabilities / scales, (labels - means) * roots
    if shots * GRAM_RESOLUTION < 1e-3:
        form = (1 - 1 / shots) * gram(design) + np.eye(len(scales)) / shots
        solution = linalg.cho_solve(linalg.cho_factor(form), design.T @ centred.T).T
    else:
        left, values, right = linalg.svd(design, full_matrices=False)
        gains = values / (values**2 + 1 / shots).clip(ROUNDING**2) * (values > 100 * ROUNDING)
        solution = (centred @ left * gains) @ right
    return np.asarray(solution / scales + means)


def joint_measurements(
    operators: Complex, loss: SampleLoss, n_wires: int, shots: float = np.inf
) -> list[tuple[Complex, Complex]]:
    """The mean operators and second moments of circuits on these wires that read every output.

    One measures in the eigenbasis of a mixture of the operators, which is the best if they commute.
    With room, another lets the ancillas pick one of the K outputs, and multiplies its value by K.
    """
    count, size = operators.shape[:2]
    means = (loss.labels @ loss.weights)[:, None, None] * np.eye(size)
    centred = operators - means
    sizes = np.linalg.norm(centred, axis=(1, 2)).clip(np.finfo(float).tiny ** 0.5)
    vectors = np.linalg.eigh(
        np.tensordot(1 / sizes / np.sqrt(np.arange(count) + np.pi), centred, 1)
    )[1]
    probabilities = np.concatenate(
        [loss.samples.expectations(np.outer(vector, vector.conj())[None]) for vector in vectors.T]
    )
    table = best_table(probabilities.T.clip(0), loss.labels, loss.weights, shots)[:, None]
    found = [(vectors * table @ adjoint(vectors), vectors * table**2 @ adjoint(vectors))]
    if 2**n_wires >= count * size:
        found.append((operators, operators @ operators + (count - 1) * centred @ centred))
    return found
