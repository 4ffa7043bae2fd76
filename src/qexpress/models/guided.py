"""Train towards a known floor: fit the circuit to the operators that attain it.

Any operators are reached once the gates outnumber the conditions that they set. Structured ones
need far fewer, so shallow circuits are tried first, for a share of what the deep one will cost.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from math import ceil, sqrt

import numpy as np
from scipy.linalg import hadamard

from qexpress.circuits.architecture import Architecture
from qexpress.models.trainer import ADAM_EPOCHS, ROUNDING, Shape, Start, Trainer, Trial
from qexpress.support.arrays import Complex
from qexpress.theory.heldout import EXACT
from qexpress.theory.landscape import Solution
from qexpress.training.circuit import require_room
from qexpress.training.gates import N_ANGLES, NEW_PARAMETERS_PER_GATE, Point, random_gates
from qexpress.training.lbfgs import Lbfgs
from qexpress.training.levenberg import STEP_OVERHEAD, LevenbergMarquardt, step_flops
from qexpress.training.matching import EDGE_TOLERANCE, Matching, Pattern
from qexpress.training.run import Optimizer, Stop

SPARE_PARAMETERS = 1.25
# Near the identity, shallow circuits find structure more often. Deep ones start faster if random.
SHALLOW_SPREAD, DEEP_SPREAD = 0.1, 0.4
CLOSE_TO_FLOOR = 1e-3

# Costs are in flops, not seconds, so that the same seed gives the same model.
MAX_LM_STEP = {"shallow": 2e10, "deep": 3e11}
MAX_GRADIENT = 3e10
MAX_RUN = 1e13
SHALLOW_SHARE = 0.6
TYPICAL_STEPS = {"lm": 12, "lbfgs": 400}


class GuidedFit:
    def __init__(
        self, trainer: Trainer, architecture: Architecture, output: str, solution: Solution
    ) -> None:
        self._trainer, self._settings = trainer, trainer.settings
        self._architecture, self._output, self._solution = architecture, output, solution
        self._width = max(architecture.n_wires, 2)
        unit, tol = float(np.max(solution.scale**2)), trainer.settings.tol
        precision = ROUNDING * unit if tol is None else tol
        slack = tol or max(precision, CLOSE_TO_FLOOR * solution.loss)
        self._goal, unit = solution.loss + slack, unit or np.inf
        # Residuals are in the circuit's units, and their squares sum to more than the excess loss.
        # A run that converges well goes on past the goal, which takes only a step or two.
        self._residual_goal = max(precision, 1e-9 * slack) / unit
        span = trainer.study.span(architecture.replicas)
        require_room(architecture, span.dimension, self._settings.device)
        near_edge = max(EDGE_TOLERANCE, sqrt(slack / unit))
        self._pattern = Pattern.of(self._string_operators(), span.basis(), near_edge)

    def run(self) -> Trial:
        if self._settings.optimizer == "adam":
            shape = self._shape(self._settings.depth or self._generic_depth())
            return self._descend(shape, self._start(shape, SHALLOW_SPREAD), ADAM_EPOCHS)
        trials: list[Trial] = []
        for shape, kind in self._attempts(lambda: trials[-1]):
            trials.append(self._match(shape, kind))
            if trials[-1].stop == Stop.CONVERGED or trials[-1].loss <= self._goal:
                break
        best = min(trials, key=lambda trial: trial.loss)
        if best.loss <= self._goal:
            return replace(best, stop=Stop.CONVERGED) if self._settings.tol != 0 else best
        return self._finish(best)

    def _finish(self, nearest: Trial) -> Trial:
        """Short of the operators, the nearest circuit to them does not have the least loss."""
        is_affine, depth = self._output == "affine", nearest.shape.depth
        trial = self._descend(self._shape(depth, learns_scale=is_affine), nearest, 5000)
        is_output_free = self._settings.output is None and not self._trainer.study.n_classes
        is_near_floor = trial.loss <= 2 * self._goal + EXACT * self._trainer.study.variance
        if is_affine or is_near_floor or not is_output_free:
            return trial
        # The bare output was chosen for a circuit that reaches the floor, and this one does not.
        scaled = self._descend(
            self._trainer.shape(self._architecture, depth, "affine", True), trial, 5000
        )
        return scaled if scaled.loss < trial.loss / 2 else trial

    def _string_operators(self) -> Complex:
        """What each of the readout's X strings must measure."""
        operators, n_classes = self._solution.bare_operators, self._trainer.study.n_classes
        if not n_classes:
            return np.tensordot(self._shape(1).circuit.strings.coefficients.T, operators, 1)
        # The outcomes past the last class are never to occur, and class 0 takes what is left.
        signs = hadamard(self._trainer.study.table.shape[1])[1:, 1:n_classes]
        used = self._shape(1).circuit.used_strings
        return np.asarray(
            np.eye(operators.shape[1])
            + np.tensordot(signs[used - 1] - 1, operators[1 - n_classes :], 1)
        )

    def _shape(self, depth: int, learns_scale: bool = False) -> Shape:
        return self._trainer.shape(self._architecture, depth, self._output, learns_scale)

    def _start(self, shape: Shape, spread: float) -> Start:
        scale, shift = self._solution.scale, self._solution.shift
        return lambda rng: Point(random_gates(shape.circuit.layout, spread, rng), scale, shift)

    def _generic_depth(self) -> int:
        """The least depth with parameters to spare, or the most that can be afforded."""
        n_conditions = self._pattern.count_conditions(self._width)
        needed = SPARE_PARAMETERS * n_conditions / NEW_PARAMETERS_PER_GATE

        def is_enough(depth: int) -> bool:
            circuit = self._shape(depth).circuit
            is_costly = circuit.gradient_flops(self._pattern.vectors.shape[1]) > MAX_GRADIENT
            return (
                circuit.layout.n_distinct >= needed
                or is_costly
                or depth >= 2 * needed + self._width
            )

        enough = next(depth for depth in (2**power for power in count()) if is_enough(depth))
        return max(1, bisect_left(range(enough), True, lo=enough // 2 + 1, key=is_enough))

    def _attempts(self, latest: Callable[[], Trial]) -> Iterator[tuple[Shape, str]]:
        generic = self._generic_depth()
        if self._settings.depth:
            kind = "deep" if self._settings.depth >= generic else "shallow"
            yield from [(self._shape(self._settings.depth), kind)] * 4
            return
        deep = self._shape(generic)
        budget = SHALLOW_SHARE * self._typical_cost(deep, "deep")
        depths = [round((self._width + 1) * 1.5**level) for level in range(20)]
        shapes = [self._shape(depth) for depth in depths if depth <= generic / 2]
        # Each round goes one level deeper, so the cheaper a depth, the more often it is restarted.
        for shape in (s for level in range(2, 100) for s in shapes[:level]):
            if self._typical_cost(shape, "shallow") <= budget:
                yield shape, "shallow"
                budget -= (len(latest().records) + 1) * self._step(shape, "shallow")[1]
        yield deep, "deep"
        for growth in (1.3, 1.7):
            deeper = self._shape(ceil(growth * generic))
            if latest().stop == Stop.STALLED and self._typical_cost(deeper, "deep") < MAX_RUN / 2:
                yield deeper, "deep"

    def _step(self, shape: Shape, kind: str) -> tuple[Optimizer, float]:
        """The optimizer for this size, and the cost of one of its steps."""
        circuit, pattern = shape.circuit, self._pattern
        n_parameters = N_ANGLES * len(circuit.layout.pairs)
        n_residuals = pattern.count_residuals(self._width)
        lm_flops = step_flops(n_parameters, n_residuals, self._width) + STEP_OVERHEAD
        name = self._settings.optimizer or ("lm" if lm_flops <= MAX_LM_STEP[kind] else "lbfgs")
        if name == "lm":
            return LevenbergMarquardt(), lm_flops
        return Lbfgs(), circuit.gradient_flops(pattern.vectors.shape[1]) + STEP_OVERHEAD / 2

    def _typical_cost(self, shape: Shape, kind: str) -> float:
        optimizer, flops = self._step(shape, kind)
        return min(TYPICAL_STEPS[optimizer.name] * flops, MAX_RUN)

    def _max_iter(self, usual: int, flops: float) -> int:
        return self._settings.max_iter or max(20, min(usual, int(MAX_RUN / flops)))

    def _match(self, shape: Shape, kind: str) -> Trial:
        optimizer, flops = self._step(shape, kind)
        max_iter = self._max_iter(12 * TYPICAL_STEPS[optimizer.name], flops)
        rules = self._trainer.rules(
            max_iter, self._residual_goal, 0.15 if kind == "shallow" else 0.05
        )
        start = self._start(shape, SHALLOW_SPREAD if kind == "shallow" else DEEP_SPREAD)
        objective = Matching(shape.circuit, self._pattern)
        true_loss = self._trainer.true_loss(shape.circuit)
        return self._trainer.attempt(shape, start, optimizer, objective, rules, true_loss)

    def _descend(self, shape: Shape, start: Start | Trial, usual: int) -> Trial:
        trainer = self._trainer
        objective = trainer.true_loss(shape.circuit)
        max_iter = self._max_iter(usual, 4 * objective.flops)
        if isinstance(start, Trial) and self._settings.max_iter:
            max_iter -= len(start.records)
            if max_iter <= 0:
                return start
        optimizer = trainer.descent(len(trainer.task or [None]), max_iter)
        return trainer.attempt(
            shape, start, optimizer, objective, trainer.rules(max_iter, self._goal, 0.005)
        )
