"""A floor's proof, and a check of it that shares no code with the solvers."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from qexpress.hilbert.hermitian import inner, to_vector
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.theory.haar import HaarProblem
from qexpress.theory.problem import Curvature


@dataclass(frozen=True, eq=False)
class Certificate:
    """With only a span, it proves a floor of zero.

    Attributes:
        span: The basis of the operators. The states must lie in it.
        point: (K, d0, d0) operators O0 at which the loss's tangent is taken.
        curvature: (lambda, mu), which the loss's quadratic form must nowhere be below.
        multiplier: For a joint measurement, a matrix below every outcome's cost.
        unconstrained: The floor is the least-squares loss.
        parts: One certificate for each output; the floor is the mean of theirs.
    """

    span: Span
    point: Complex | None = None
    curvature: Curvature = Curvature(0.0, 0.0)  # noqa: RUF009
    multiplier: Complex | None = None
    unconstrained: bool = False
    parts: tuple["Certificate", ...] = ()


def proved_bound(
    certificate: Certificate, loss: SampleLoss | HaarProblem, table: Real, n_wires: int, output: str
) -> float:
    """What the certificate proves of `loss`. An unsound one proves only zero."""
    point, (frobenius, trace) = certificate.point, certificate.curvature
    if certificate.parts and isinstance(loss, SampleLoss):
        singles = zip(certificate.parts, loss.labels[:, None], table[:, None], strict=True)
        bounds = [proved_bound(c, loss.relabelled(y), t, n_wires, output) for c, y, t in singles]
        return float(np.mean(bounds))
    if certificate.unconstrained:
        return _least_squares_loss(loss)
    if point is None or not _is_below(frobenius, trace, loss):
        return 0.0
    point = (point + point.conj().swapaxes(1, 2)) / 2
    value, gradient = loss.with_gradient(point)
    constant = value - inner(gradient, point)
    if certificate.multiplier is not None and output == "bare":
        multiplier = (certificate.multiplier + certificate.multiplier.conj().T) / 2
        slack = np.linalg.eigvalsh(np.tensordot(table.T, gradient, 1) - multiplier).min()
        return constant + float(multiplier.trace().real + loss.dimension * slack)
    if len(table) > 1 or (output == "affine" and frobenius == 0):
        return 0.0
    # The largest cost pairs with the smallest eigenvalue.
    costs = np.linalg.eigvalsh(gradient[0] - 2 * frobenius * point[0])[::-1]

    def dual(nu: float) -> float:
        """Valid for every nu, because mu t^2 >= nu t - nu^2 / (4 mu)."""
        penalty = nu * point[0].trace().real + nu**2 / (4 * trace) if trace else 0.0
        return _least(costs + nu, frobenius, table[0], n_wires, output) - float(penalty)

    nu = optimize.minimize_scalar(lambda nu: -dual(nu), (0, trace), tol=1e-12).x if trace else 0.0
    return constant + frobenius * inner(point, point) + dual(nu)


def _least(costs: Real, frobenius: float, levels: Real, n_wires: int, output: str) -> float:
    """min sum_i costs_i x_i + frobenius x_i^2 over the reachable ascending spectra x."""
    size = len(costs)
    spectrum = np.repeat(np.sort(levels), min(2**n_wires // len(levels), size))
    low, high = spectrum[:size], spectrum[-size:]
    if output == "affine":
        for tied in (high == levels.min(), low == levels.max()):
            costs = np.where(tied, costs @ tied / max(tied.sum(), 1), costs)
        return float(-(costs @ costs) / (4 * frobenius))
    x = (-costs / (2 * frobenius)).clip(low, high) if frobenius else np.where(costs > 0, low, high)
    return float(costs @ x + frobenius * x @ x)


def _is_below(frobenius: float, trace: float, loss: SampleLoss | HaarProblem) -> bool:
    if min(frobenius, trace) < 0 or frobenius == trace == 0:
        return frobenius == trace == 0
    if isinstance(loss, HaarProblem):
        # The form is diagonal in harmonic degree, with these two as its extreme eigenvalues.
        smallest, extra = loss.curvature
        return (
            frobenius <= smallest
            and frobenius + trace * loss.dimension <= smallest + extra * loss.dimension
        )
    identity = to_vector(np.eye(loss.dimension))
    return bool(
        np.linalg.eigvalsh(loss.form - trace * np.outer(identity, identity))[0] >= frobenius
    )


def _least_squares_loss(loss: SampleLoss | HaarProblem) -> float:
    if isinstance(loss, HaarProblem):
        return loss.proved_minimum
    root = np.sqrt(loss.weights)[:, None]
    features, labels = root * loss.samples.features(), root * loss.labels.T
    fitted = features @ np.linalg.lstsq(features, labels, rcond=1e-12)[0]
    return float(np.sum((fitted - labels) ** 2)) / len(loss.labels)
