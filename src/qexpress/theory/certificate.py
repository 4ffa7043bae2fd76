"""A floor's proof, and a check of it that takes nothing from the solvers but the certificate."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from qexpress.hilbert.hermitian import adjoint, inner, to_vector
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING
from qexpress.theory.haar import HaarLoss
from qexpress.theory.problem import Curvature


@dataclass(frozen=True, eq=False)
class Certificate:
    """With only a span, it proves a floor of zero.

    Attributes:
        span: The basis of the operators. The states must lie in it.
        point: (K, d0, d0) operators O0 at which the loss's tangent is taken.
        curvature: (lambda, mu), which the loss's quadratic form must nowhere be below.
        multiplier: For a joint measurement, a matrix below every outcome's cost.
        residuals: (K, N) numbers, one for each label, to which every operator's predictions are
            orthogonal. No operator then explains the labels' part along them. For a shot floor,
            they are the errors of the best operators' predictions.
        parts: One certificate for each output; the floor is the mean of theirs.
    """

    span: Span
    point: Complex | None = None
    curvature: Curvature = Curvature(0.0, 0.0)  # noqa: RUF009
    multiplier: Complex | None = None
    residuals: Real | None = None
    parts: tuple["Certificate", ...] = ()


class Checker:
    """Turns certificates into bounds on one loss. An unsound one proves only zero.

    Args:
        table: (K, 2**n_readout) values of the bare outputs.
        caution: How many times its own rounding error a bound gives up.
    """

    def __init__(self, loss: SampleLoss | HaarLoss, table: Real, caution: float = 1.0) -> None:
        self._loss, self._table, self._caution = loss, table, caution
        self._sound = {Curvature(0.0, 0.0): True}

    def bound(self, certificate: Certificate, n_wires: int, output: str) -> float:
        loss, size = self._loss, self._loss.label_size
        if certificate.parts and isinstance(loss, SampleLoss):
            singles = zip(certificate.parts, loss.labels[:, None], self._table, strict=True)
            checkers = ((c, loss.relabelled(y), t[None]) for c, y, t in singles)
            bounds = [
                Checker(one, row, self._caution).bound(c, n_wires, output)
                for c, one, row in checkers
            ]
            return float(np.mean(bounds))
        if certificate.residuals is not None and isinstance(loss, SampleLoss):
            terms = [_unexplained(loss, certificate.residuals)]
        elif certificate.point is not None and self.is_sound(certificate.curvature):
            terms = self._tangent_terms(certificate, n_wires, output)
            size = max(size, float(np.linalg.norm(certificate.point)))
        else:
            return 0.0
        # Rounding enters the sum of the terms, and also moves each state and label a little.
        slack = self._caution * ROUNDING
        total = sum(terms) - slack * sum(map(abs, terms))
        blur = 5 * slack * max(size, 1.0 if output == "bare" else 0.0)
        return float(max(np.sqrt(max(total, 0.0)) - blur, 0.0) ** 2)

    def is_sound(self, curvature: Curvature) -> bool:
        if curvature not in self._sound:
            self._sound[curvature] = min(curvature) >= 0 and _lies_below(curvature, self._loss)
        return self._sound[curvature]

    def _tangent_terms(self, certificate: Certificate, n_wires: int, output: str) -> list[float]:
        """Their sum is the least of the loss's quadratic minorant over the reachable set."""
        assert certificate.point is not None
        loss, table, (frobenius, trace) = self._loss, self._table, certificate.curvature
        point = (certificate.point + adjoint(certificate.point)) / 2
        terms, gradient = loss.terms_and_gradient(point)
        if certificate.multiplier is not None and output == "bare":
            multiplier = (certificate.multiplier + adjoint(certificate.multiplier)) / 2
            slack = np.linalg.eigvalsh(np.tensordot(table.T, gradient, 1) - multiplier).min()
            least = float(multiplier.trace().real + loss.dimension * slack)
            return [*terms, -inner(gradient, point), least]
        if len(table) > 1 or (output == "affine" and frobenius == 0):
            return [0.0]
        if output == "affine":  # The set is the same after any shift, so take the smallest point.
            point = point - point[0].trace() / loss.dimension * np.eye(loss.dimension)
        # The largest cost pairs with the smallest eigenvalue.
        costs = np.linalg.eigvalsh(gradient[0] - 2 * frobenius * point[0])[::-1]

        def dual(nu: float) -> float:
            """Valid for every nu, because mu t^2 >= nu t - nu^2 / (4 mu)."""
            penalty = nu * point[0].trace().real + nu**2 / (4 * trace) if trace else 0.0
            return _least(costs + nu, frobenius, table[0], n_wires, output) - float(penalty)

        nu = optimize.minimize_scalar(lambda nu: -dual(nu), (0, trace), tol=1e-12).x if trace else 0
        return [*terms, -inner(gradient, point), frobenius * inner(point, point), dual(nu)]


def shot_bound(
    loss: SampleLoss | HaarLoss, certificate: Certificate, shots: int, caution: float = 1.0
) -> float:
    """An expected squared error that no mean of this many shots gets below, on any circuit.

    L_s is mean y^2 - 2 mean y <O> + (1 - 1/s) mean <O>^2 + mean <O^2> / s. Its third term lies
    above its tangent at the certificate's predictions. With that instead, the minimum is explicit.
    """
    share, slack = 1 / shots, caution * ROUNDING
    point, errors = certificate.point, certificate.residuals
    if isinstance(loss, HaarLoss) and point is not None and point.size == loss.dimension**2:
        point = ((point + adjoint(point)) / 2).ravel()
        bend = (1 - share) * loss.form(point)
        linear = loss.pull - bend
        terms = [loss.label_size**2, -inner(point, bend)]
        terms.append(-shots * loss.dimension * inner(linear, linear))
    elif isinstance(loss, SampleLoss) and errors is not None and errors.shape == loss.labels.shape:
        terms = _shot_terms(loss, errors, shots, slack)
    else:
        return 0.0
    total = sum(terms) - slack * sum(map(abs, terms))
    return float(max(np.sqrt(max(total, 0.0)) - 5 * slack * loss.label_size, 0.0) ** 2)


def _shot_terms(loss: SampleLoss, errors: Real, shots: int, slack: float) -> list[float]:
    """With the tangent at y + errors, what is left to minimise is Tr(mean O^2 - 2 A O) / s."""
    labels, weights = loss.labels - (loss.labels @ loss.weights)[:, None], loss.weights
    amounts = labels - (shots - 1) * errors
    populations, vectors = np.linalg.eigh(loss.samples.combine(weights[None])[0])
    squares = np.abs(adjoint(vectors) @ loss.samples.combine(amounts * weights) @ vectors) ** 2
    is_faint = populations < GRAM_RESOLUTION
    is_seen = ~np.outer(is_faint, is_faint)
    halves = (populations[:, None] + populations)[is_seen] / 2 - slack * populations[-1]
    # Rounding hides the faint directions, so each is granted the most that it could give: A lies
    # between the mean state times the least amount and times the largest.
    granted = 2 * GRAM_RESOLUTION * is_faint.sum() * np.max(amounts**2, axis=1)
    parts = [
        labels**2 @ weights,
        -(shots - 1) * (2 * labels + errors) * errors @ weights,
        -(squares[:, is_seen] @ (1 / halves) + granted),
    ]
    return [float(part.mean()) / shots for part in parts]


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


def _lies_below(curvature: Curvature, loss: SampleLoss | HaarLoss) -> bool:
    frobenius, trace = curvature
    if isinstance(loss, HaarLoss):
        # The form is a sum of squares, one of them |O|^2. The identity is an eigenvector of it,
        # by symmetry, and predicts 1 on every state.
        on_identity = frobenius * loss.dimension + trace * loss.dimension**2
        return frobenius <= loss.weight_of_norm and on_identity <= 1
    identity = to_vector(np.eye(loss.dimension))
    rest = loss.form - trace * np.outer(identity, identity)
    rest.flat[:: len(rest) + 1] -= frobenius + ROUNDING * np.linalg.norm(loss.form)
    return bool(linalg.lapack.dpotrf(rest.T, overwrite_a=True)[1] == 0)


def _unexplained(loss: SampleLoss, residuals: Real) -> float:
    """The mean square of the labels along the residuals, if no operator has any part there."""
    if residuals.shape != loss.labels.shape:
        return 0.0
    weighted = residuals * loss.weights
    norms = np.sqrt(np.sum(weighted * residuals, axis=1))
    leaks = np.linalg.norm(loss.samples.combine(weighted), axis=(1, 2))
    # A leak above rounding is a faint direction, which a large enough operator could use.
    is_sealed = (norms > 0) & (leaks <= ROUNDING * norms)
    along = np.sum(weighted * loss.labels, axis=1)[is_sealed] / norms[is_sealed]
    return float(along @ along) / len(residuals)
