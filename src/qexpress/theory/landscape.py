"""The best operators that each circuit width reaches for one loss, and the proof of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from qexpress.hilbert.hermitian import random_hermitian
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import EXACT_LOSS
from qexpress.theory.bounds import ascend, bound_at, descend, project
from qexpress.theory.certificate import Certificate, Checker
from qexpress.theory.joint import best_effects, joint_multiplier
from qexpress.theory.problem import Effort, Problem
from qexpress.theory.reachable import Box, Cone, Spectra, count_pinned
from qexpress.theory.tables import joint_measurements

T = TypeVar("T")

# Relative to the labels' variance, a bracket that counts as closed.
CLOSED, CLOSED_IF_ROUGH = 1e-10, 2e-5
ANY_WIDTH = 62


@dataclass(frozen=True, eq=False)
class Solution:
    """(K, d0, d0) operators that a circuit can measure with this (K,) scale and shift."""

    operators: Complex
    loss: float
    scale: Real
    shift: Real


class Landscape:
    """Solves one `Problem` for any number of wires and either output, each distinct case once."""

    def __init__(self, problem: Problem, table: Real, effort: Effort) -> None:
        self.problem, self.table, self._effort = problem, table, effort
        self._dimension = problem.span.dimension
        self._solved: dict[Hashable, Any] = {}
        # Twice as cautious as `verify`, whose sums may round differently.
        self._checker = Checker(problem.definition, table, caution=2)
        self.singles = [self]
        if len(table) > 1:
            self.singles = [
                Landscape(problem.output(k), table[k : k + 1], effort) for k in range(len(table))
            ]

    def best(self, n_wires: int, output: str) -> Solution:
        """The least loss found. A deep enough circuit attains it."""
        if output == "table":
            return self._once(self._best_table, n_wires)
        solve = self._best_single if len(self.table) == 1 else self._best_joint
        return self._once(solve, self._distinct(n_wires), output)

    def lower(self, n_wires: int, output: str) -> tuple[float, Certificate]:
        """A loss that no circuit gets below, and its proof."""
        if output == "table":
            # A table frees the spectrum, as an affine output with ancillas to spare does.
            return self.lower(ANY_WIDTH, "affine")
        prove = self._prove_single if len(self.table) == 1 else self._prove_joint
        return self._once(prove, self._distinct(n_wires), output)

    def unconstrained_lower(self) -> float:
        """A loss that no operator on these replicas gets below."""
        return float(np.mean([one.lower(ANY_WIDTH, "affine")[0] for one in self.singles]))

    def _once(self, method: Callable[..., T], *arguments: Hashable) -> T:
        key = (method.__name__, *arguments)
        if key not in self._solved:
            self._solved[key] = method(*arguments)
        result: T = self._solved[key]
        return result

    def _distinct(self, n_wires: int) -> int:
        """Past the width at which every outcome has room for the whole span, nothing changes."""
        return min(n_wires, (self.table.shape[1] * self._dimension - 1).bit_length())

    def _pinned(self, n_wires: int) -> int:
        return count_pinned(n_wires, self._dimension)

    def _spectra(self, n_wires: int, output: str) -> Spectra:
        if output == "affine":
            return Cone(self._pinned(n_wires))
        return Box.interlacing(self.table[0], n_wires, self._dimension)

    def _bare(self, operators: Complex) -> Solution:
        ones = np.ones(len(operators))
        return Solution(operators, self.problem.value(operators), ones, 0 * ones)

    def _scaled(self, operators: Complex) -> Solution:
        """With the smallest scale, which puts the extreme eigenvalues at +1 and -1."""
        low, high = np.linalg.eigvalsh(operators)[:, [0, -1]].T
        scale = np.where(high - low > 1e-13 * np.abs(high), (high - low) / 2, 0.0)
        return Solution(operators, self.problem.value(operators), scale, (high + low) / 2)

    def _best_single(self, n_wires: int, output: str) -> Solution:
        problem, spectra = self.problem, self._spectra(n_wires, output)
        finish = self._bare if output == "bare" else self._scaled
        if output == "affine" and self._pinned(n_wires) <= 1:
            return finish(problem.least_squares)
        if isinstance(spectra, Box) and spectra.is_convex:
            start = problem.start_within(lambda operators: project(operators, spectra))
            return finish(descend(problem, spectra, start, self._effort))
        relaxed = self.best(ANY_WIDTH, output)
        size = np.linalg.norm(relaxed.operators) / np.sqrt(self._dimension)
        size += np.sqrt(problem.variance)
        rng, found = np.random.default_rng(0), list[Solution]()
        for attempt in range(self._effort.count_starts(problem.loss)):
            if found and self._is_closed(spectra, found[-1]):
                break
            # Unless it is the answer, even the first start is nudged, or real data keep it real.
            nudge = (1e-3 if attempt == 0 else 1.0) * size * random_hermitian(self._dimension, rng)
            if attempt == 0 and self._is_reachable(relaxed.operators, spectra):
                nudge *= 0
            found.append(finish(descend(problem, spectra, relaxed.operators + nudge, self._effort)))
        return min(found, key=lambda solution: solution.loss)

    def _is_reachable(self, operators: Complex, spectra: Spectra) -> bool:
        values = np.linalg.eigvalsh(operators[0])
        return bool(np.allclose(spectra.nearest(values), values, rtol=1e-9, atol=0))

    def _is_closed(self, spectra: Spectra, solution: Solution) -> bool:
        if solution.loss <= EXACT_LOSS / 10 * self.problem.variance:
            return True
        if not self._can_bound(spectra):
            return False
        bound, _ = bound_at(self.problem, spectra, solution.operators)
        return solution.loss - bound <= CLOSED * self.problem.variance

    def _can_bound(self, spectra: Spectra) -> bool:
        return isinstance(spectra, Box) or self.problem.curvature.frobenius > 0

    def _prove_single(self, n_wires: int, output: str) -> tuple[float, Certificate]:
        problem, spectra = self.problem, self._spectra(n_wires, output)
        best = self.best(n_wires, output)
        if best.loss <= EXACT_LOSS / 10 * problem.variance:
            return 0.0, Certificate(problem.span)
        certificates = [Certificate(problem.span, residuals=problem.residuals)]
        if self._can_bound(spectra):
            points = [best.operators, self.best(ANY_WIDTH, output).operators]
            if problem.curvature.frobenius > 0:
                points.append(problem.least_squares)
            if isinstance(spectra, Box) and not (
                spectra.is_convex or self._is_closed(spectra, best)
            ):
                points.append(descend(problem, spectra.hull(), points[1], self._effort))
            bounds = [(bound_at(problem, spectra, point)[0], point) for point in points]
            bound, point = max(bounds, key=lambda pair: pair[0])
            # A rough descent leaves a gap of its own, which no tangent point can close.
            closed = CLOSED if problem.search_loss is problem.loss else CLOSED_IF_ROUGH
            gap = best.loss - bound
            if gap > max(closed * problem.variance, 1e4 * self._effort.precision * bound):
                point = ascend(problem, spectra, point, best.loss, self._effort)
            certificates.append(Certificate(problem.span, point, problem.curvature))
            if isinstance(spectra, Box) and not self._checker.is_sound(problem.curvature):
                # A curvature near rounding error cannot be checked, and a box needs none.
                certificates.append(Certificate(problem.span, point))
        checked = [(self._checker.bound(c, n_wires, output), c) for c in certificates]
        return self._strongest(checked, best)

    def _strongest(
        self, checked: list[tuple[float, Certificate]], best: Solution
    ) -> tuple[float, Certificate]:
        """The solvers only propose certificates. A bound is what the checker makes of one."""
        bound, certificate = max(checked, key=lambda pair: pair[0])
        return min(bound, best.loss), certificate

    def _effects(self, n_wires: int, scale: tuple[float, ...], shift: tuple[float, ...]) -> Complex:
        rank = min(2**n_wires // self.table.shape[1], self._dimension)
        table = np.array(scale)[:, None] * self.table + np.array(shift)[:, None]
        return best_effects(self.problem.loss, table, rank, self._effort)

    def _joint(self, n_wires: int, scale: Real, shift: Real) -> Solution:
        effects = self._once(self._effects, n_wires, tuple(scale), tuple(shift))
        operators = np.tensordot(scale[:, None] * self.table + shift[:, None], effects, 1)
        return Solution(operators, self.problem.value(operators), scale, shift)

    def _best_table(self, n_wires: int) -> Solution:
        operators = self.problem.least_squares
        if len(operators) == 1 or 2**n_wires >= len(operators) * self._dimension:
            return self._scaled(operators)
        return self._scaled(joint_measurements(operators, self.problem.definition, n_wires)[0][0])

    def _best_joint(self, n_wires: int, output: str) -> Solution:
        n_outputs = len(self.table)
        if output == "bare":
            return self._joint(n_wires, np.ones(n_outputs), np.zeros(n_outputs))
        # With room, K times each output's own scale always serves: measure one of them at random.
        free, found = self._scaled(self.problem.least_squares), []
        for factor in 1.5 ** np.arange(np.log(1.5 * 1.1 * n_outputs) / np.log(1.5)):
            found.append(self._joint(n_wires, factor * free.scale, free.shift))
            if found[-1].loss <= 1.001 * free.loss + EXACT_LOSS / 10 * self.problem.variance:
                return found[-1]
        return min(found, key=lambda solution: solution.loss)

    def _prove_joint(self, n_wires: int, output: str) -> tuple[float, Certificate]:
        span, n_outputs = self.problem.span, len(self.table)
        bounds, parts = zip(*(one.lower(n_wires, output) for one in self.singles), strict=True)
        candidates = [(float(np.mean(bounds)), Certificate(span, parts=parts))]
        if output == "bare":
            roomy = self._distinct(ANY_WIDTH)
            effects = self._once(self._effects, roomy, (1.0,) * n_outputs, (0.0,) * n_outputs)
            multiplier = joint_multiplier(self.problem.loss, self.table, effects)
            joint = Certificate(span, np.tensordot(self.table, effects, 1), multiplier=multiplier)
            candidates.append((self._checker.bound(joint, n_wires, output), joint))
        return self._strongest(candidates, self.best(n_wires, output))
