"""Upper and lower bounds on one output's loss over a set of spectra.

Both come from one step. Around any point O0, replace the loss by

    L(O0) + <gradient, O - O0> + frobenius |O - O0|^2 + trace (Tr(O - O0))^2,

which one eigendecomposition minimises exactly over the set. With a curvature above the loss's,
the minimiser is a better point. With one below it, the minimum is a lower bound.
"""

import numpy as np
from scipy import optimize

from qexpress.hilbert.hermitian import from_vector, inner, to_vector, with_spectrum
from qexpress.support.arrays import Complex
from qexpress.support.tolerances import EXACT_LOSS, ROUNDING_LOSS
from qexpress.theory.problem import Curvature, Effort, Problem
from qexpress.theory.reachable import Box, Spectra


def project(operators: Complex, spectra: Spectra) -> Complex:
    """The nearest member of the set to a (1, d0, d0) operator."""
    values, vectors = np.linalg.eigh(operators[0])
    return with_spectrum(vectors, spectra.nearest(values))[None]


def _minimise_model(
    point: Complex, gradient: Complex, curvature: Curvature, spectra: Spectra
) -> Complex:
    if curvature.frobenius > 0:
        values, vectors = np.linalg.eigh(point[0] - gradient[0] / (2 * curvature.frobenius))
        values = spectra.nearest(values, curvature.trace / curvature.frobenius, _trace(point))
    else:
        assert isinstance(spectra, Box), "a linear function has no minimum on an unbounded set"
        values, vectors = np.linalg.eigh(-gradient[0])
        values = np.where(values > 0, spectra.high, spectra.low)
    return with_spectrum(vectors, values)[None]


def _trace(operators: Complex) -> float:
    return float(operators[0].trace().real)


def _bend(curvature: Curvature, step: Complex) -> float:
    return curvature.frobenius * inner(step, step) + curvature.trace * _trace(step) ** 2


def descend(problem: Problem, spectra: Spectra, start: Complex, effort: Effort) -> Complex:
    """A local minimiser in the set, by accelerated projected gradient with adaptive restarts."""
    point = best = ahead = project(start, spectra)
    negligible = 1e-3 * ROUNDING_LOSS * problem.variance
    if problem.value(point) <= negligible:
        return point
    loss = problem.search_loss
    # A rough loss is in single precision, where a smaller gain is rounding error.
    resolution = 1e-4 * negligible if loss is problem.loss else EXACT_LOSS * problem.variance
    best_value, gradient = loss.with_gradient(point)
    ahead_gradient, run = gradient, 0
    # Exact for one replica of Haar-random states. The trace is far stiffer than all else.
    curvature = Curvature(*[1 / (loss.dimension * (loss.dimension + 1))] * 2)
    for _ in range(effort.iterations(loss)):
        trial = _minimise_model(ahead, ahead_gradient, curvature, spectra)
        value, trial_gradient = loss.with_gradient(trial)
        step = trial - ahead
        assumed = _bend(curvature, step)
        if value <= best_value * (1 + 1e-13):
            best, best_value = trial, min(value, best_value)
        if assumed <= effort.precision * value + resolution or value <= negligible:
            break
        if inner(trial_gradient - ahead_gradient, step) / 2 > assumed * (1 + 1e-6):
            curvature = Curvature(1.5 * curvature.frobenius, 1.1 * curvature.trace)
            continue
        run = run + 1 if inner(step, trial - point) > 0 else 0
        momentum = max(run - 1, 0) / (run + 2)
        ahead = trial + momentum * (trial - point)
        ahead_gradient = trial_gradient + momentum * (trial_gradient - gradient)
        point, gradient = trial, trial_gradient
        curvature = curvature._replace(frobenius=0.98 * curvature.frobenius)
    return best


def bound_at(problem: Problem, spectra: Spectra, point: Complex) -> tuple[float, Complex]:
    """The lower bound that a tangent point proves, and its supergradient in that point."""
    curvature = problem.curvature
    value, gradient = problem.loss.with_gradient(point)
    minimiser = _minimise_model(point, gradient, curvature, spectra)
    step = minimiser - point
    model_slope = curvature.frobenius * step + curvature.trace * _trace(step) * np.eye(len(step[0]))
    supergradient = problem.loss.with_gradient(minimiser)[1] - gradient - 2 * model_slope
    return value + inner(gradient, step) + _bend(curvature, step), supergradient


def ascend(
    problem: Problem, spectra: Spectra, start: Complex, upper: float, effort: Effort
) -> Complex:
    """The tangent point of the best bound found from `start`. The bound is concave in it."""
    dimension = problem.span.dimension
    best = -np.inf, start
    # In these units the loss's typical curvature, and so the first step, is about 1.
    unit = np.sqrt(upper) * dimension

    def negated(vector: Complex) -> tuple[float, Complex]:
        nonlocal best
        point = start + unit * from_vector(vector, dimension)
        bound, supergradient = bound_at(problem, spectra, point)
        best = max(best, (bound, point), key=lambda pair: pair[0])
        return -bound / upper, -unit / upper * to_vector(supergradient[0])

    limit = min(max(8, effort.iterations(problem.loss) // 8), 75 * effort.starts)
    options = {"maxfun": limit, "ftol": max(effort.precision * 1e4, 1e-12), "gtol": 0}
    optimize.minimize(negated, np.zeros(dimension**2), jac=True, method="L-BFGS-B", options=options)
    return best[1]
