"""Fit a circuit to given operators, to rounding error if need be.

Any operators are reached once the gates outnumber the conditions that they set. Structured ones
need far fewer, so shallow circuits are tried first, for a share of what the deep one will cost.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from math import ceil, sqrt

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.readouts import Readout
from qexpress.engine.gates import N_ANGLES
from qexpress.models.selection.search import Search
from qexpress.support.arrays import Complex
from qexpress.support.memory import memory_limit
from qexpress.support.tolerances import ROUNDING_LOSS
from qexpress.training.ansatz import NEW_PARAMETERS_PER_GATE
from qexpress.training.circuit import Circuit, require_room
from qexpress.training.cost import CALL_OVERHEAD, gradient_flops, levenberg_bytes, levenberg_flops
from qexpress.training.lbfgs import Lbfgs
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.matching import Eigenbasis, Matching
from qexpress.training.run import Optimizer, Run, Stop
from qexpress.training.train import NEAR_IDENTITY, train

SPARE_PARAMETERS = 1.25
SHALLOW_SHARE = 0.6
TYPICAL_STEPS = {"lm": 12, "lbfgs": 400}
MAX_GRADIENT = 3e10
MAX_RUN = 1e13
# By whether a circuit is deep. Deep ones start faster if random, and are worth more patience.
SPREAD = {False: NEAR_IDENTITY, True: 0.4}
MIN_GAIN = {False: 0.15, True: 0.05}
MAX_LM_STEP = {False: 2e10, True: 3e11}


def least_squares_step(
    search: Search, size: tuple[int, int, int], gradient: float, is_deep: bool
) -> tuple[Optimizer, float]:
    """The optimizer for a sum of squares, and the cost of one of its steps.

    Args:
        size: The numbers of parameters, residuals and wires.
        gradient: What one costs.
    """
    has_room = 2 * levenberg_bytes(*size) <= memory_limit()
    fits = has_room and levenberg_flops(*size) <= MAX_LM_STEP[is_deep]
    if (search.settings.optimizer or ("lm" if fits else "lbfgs")) == "lm":
        return LevenbergMarquardt(), levenberg_flops(*size)
    return Lbfgs(), gradient + CALL_OVERHEAD


def most_steps(search: Search, optimizer: Optimizer, flops: float) -> int:
    return search.iterations(min(12 * TYPICAL_STEPS[optimizer.name] * flops, MAX_RUN), flops)


class Matcher:
    """The attempts at one architecture's operators.

    Args:
        operators: (K, d0, d0), what the readout's trained outputs are to be, in `basis`.
        slack: The loss that the circuit may add, in the outputs' units squared.
    """

    def __init__(
        self,
        search: Search,
        architecture: Architecture,
        readout: Readout,
        operators: Complex,
        basis: Complex,
        slack: float,
    ) -> None:
        self._search, self._settings = search, search.settings
        self._circuit = partial(search.circuit, architecture, readout)
        self._width = max(architecture.n_wires, 2)
        require_room(architecture, basis.shape[1], search.settings.device)
        # Residuals are in the circuit's units, and their squares sum to more than the loss added.
        slack = max(slack / float(np.max(readout.coefficients[:, 1:] ** 2)), ROUNDING_LOSS)
        self._goal = max(slack / 4, ROUNDING_LOSS)
        strings = readout.string_operators(operators)
        self._eigenbasis = Eigenbasis.of(strings, basis, sqrt(self._goal))

    def generic_depth(self) -> int:
        """The least depth with parameters to spare, or the most that can be afforded."""
        n_conditions = self._eigenbasis.count_conditions(self._width)
        needed = SPARE_PARAMETERS * n_conditions / NEW_PARAMETERS_PER_GATE

        def is_enough(depth: int) -> bool:
            circuit = self._circuit(depth)
            is_costly = gradient_flops(circuit, self._eigenbasis.vectors.shape[1]) > MAX_GRADIENT
            is_ample = circuit.layout.n_distinct >= needed or depth >= 2 * needed + self._width
            return is_ample or is_costly

        enough = next(depth for depth in (2**power for power in count()) if is_enough(depth))
        return max(1, bisect_left(range(enough), True, lo=enough // 2 + 1, key=is_enough))

    def typical_flops(self) -> float:
        return self._typical_flops(self._circuit(self.generic_depth()), is_deep=True)

    def run(self, judge: Callable[[Run], float], enough: float) -> tuple[Run, float]:
        """The first run that converges or of which `judge` says `enough`, else the best."""
        found: list[tuple[Run, float]] = []
        for circuit, is_deep in self._attempts(lambda: found[-1][0]):
            run = self._match(circuit, is_deep)
            found.append((run, judge(run)))
            if run.stop == Stop.CONVERGED or found[-1][1] <= enough:
                break
        return min(found, key=lambda pair: pair[1])

    def _attempts(self, latest: Callable[[], Run]) -> Iterator[tuple[Circuit, bool]]:
        generic = self.generic_depth()
        if depth := self._settings.depth:
            yield from [(self._circuit(depth), depth >= generic)] * 4
            return
        budget = SHALLOW_SHARE * self.typical_flops()
        depths = [round((self._width + 1) * 1.5**level) for level in range(20)]
        shallow = [self._circuit(depth) for depth in depths if depth <= generic / 2]
        # Each round goes one level deeper, so the cheaper a depth, the more often it is restarted.
        for circuit in (each for level in range(2, 100) for each in shallow[:level]):
            if self._typical_flops(circuit, False) <= budget:
                yield circuit, False
                budget -= (len(latest().records) + 1) * self._step(circuit, False)[1]
        yield self._circuit(generic), True
        for growth in (1.3, 1.7):
            deeper = self._circuit(ceil(growth * generic))
            if latest().stop == Stop.STALLED and self._typical_flops(deeper, True) < MAX_RUN / 2:
                yield deeper, True

    def _step(self, circuit: Circuit, is_deep: bool) -> tuple[Optimizer, float]:
        """The optimizer for this size, and the cost of one of its steps."""
        n_residuals = self._eigenbasis.count_residuals(self._width)
        size = N_ANGLES * len(circuit.layout.pairs), n_residuals, self._width
        gradient = gradient_flops(circuit, self._eigenbasis.vectors.shape[1])
        return least_squares_step(self._search, size, gradient, is_deep)

    def _typical_flops(self, circuit: Circuit, is_deep: bool) -> float:
        optimizer, flops = self._step(circuit, is_deep)
        return min(TYPICAL_STEPS[optimizer.name] * flops, MAX_RUN)

    def _match(self, circuit: Circuit, is_deep: bool) -> Run:
        search, (optimizer, flops) = self._search, self._step(circuit, is_deep)
        max_iter = most_steps(search, optimizer, flops)
        rules = search.rules(max_iter, self._goal, MIN_GAIN[is_deep])
        start = partial(circuit.start, SPREAD[is_deep])
        return train(
            circuit,
            self._eigenbasis,
            Matching,
            optimizer,
            rules,
            start=start,
            journal=search.journal,
        )
