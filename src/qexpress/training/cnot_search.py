"""Search for the shortest chain of CZ gates that measures given operators.

A *descent* takes a chain that fits, deletes links, and refits. Where that fails, it anneals the
shorter chain's structure until it fits or patience runs out. Descents stay in the family of
circuits where they began, and a structured target has far shorter ones elsewhere. So one strand of
the search descends from the best chain, while another starts afresh from random structures.
An *ascent* adds links to an empty chain, and finds the shortest ones soonest.

Each strand is a generator that yields what each refit cost, so that they can share the work.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from qexpress.circuits.chain import Chain
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.circuits.wiring import Wiring
from qexpress.support.arrays import Complex
from qexpress.training.ansatz import Unitaries, directions
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import levenberg_flops
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.matching import Residuals
from qexpress.training.run import Rules, Run, minimise
from qexpress.training.train import NEAR_IDENTITY

T = TypeVar("T")
Work = Generator[float, None, T]

# A Z rotation passes through a CZ to the next link, so each link adds only four directions.
_LINK = directions("XZ", "YZ", "ZX", "ZY")
_FINAL = directions("YI", "ZI")

TEMPERATURE = 0.25
PATIENCE_PER_LINK = 4
FRESH_PATIENCE = 30
SHARE_FROM_GATES = 0.4
MAX_ASCENT = 8
"""Past this many links, the one that gains most is seldom the one that is needed."""


@dataclass(frozen=True, eq=False)
class Goal(ABC):
    """What a chain must measure, and how it may be wired.

    Attributes:
        residual: A refit stops when its squared residuals sum to this.
        n_conditions: How many parameters a generic circuit needs for it.
        fewest: No chain that fits has fewer links.
    """

    readout: Readout
    wiring: Wiring
    residual: float
    n_conditions: int
    fewest: int

    @property
    def check_flops(self) -> float:
        """What `fits` costs."""
        return 0.0

    @abstractmethod
    def objective(self, circuit: Circuit) -> Residuals: ...

    @abstractmethod
    def fits(self, objective: Residuals, run: Run) -> bool:
        """Whether the run has ended close enough."""


def chain_circuit(chain: Chain, readout: Readout) -> Circuit:
    """The circuit whose parameters are the chain's `gates`, which keep their form as they move."""
    free = np.array([_LINK] * len(chain) + [_FINAL] * len(chain.readout))
    return Circuit(chain.architecture, Unitaries(chain.layout, free), readout)


def count_links(n_conditions: int, n_readout: int) -> float:
    """How many give that many parameters."""
    return float((n_conditions - n_readout * _FINAL.sum()) / _LINK.sum())


class CnotSearch:
    """The search. Whatever ends it, `best` is the shortest chain so far that fits.

    Args:
        watch: Is called with the loss after each step, and may end the search by raising.
        as_chain: Writes a circuit of general gates as a chain, exactly. If it is given, some fresh
            starts are such circuits.

    Attributes:
        spent: The flops so far.
    """

    def __init__(
        self,
        goal: Goal,
        rng: np.random.Generator,
        watch: Callable[[float], None],
        as_chain: Callable[[Network], Chain] | None = None,
    ) -> None:
        self._goal, self._rng, self._watch, self._as_chain = goal, rng, watch, as_chain
        self._fruitless_starts, self.spent = 0, 0.0
        self.best: Chain | None = None

    def ascend(self, empty: Chain, most: int, max_flops: float) -> None:
        """Add up to `most` links to a chain that has none, until one fits or the work is spent."""
        self._work(self._ascents(empty, most), max_flops)

    def improve(self, chain: Chain, max_flops: float, patience: float = 60) -> Chain:
        """From a chain that fits, until the work is spent or no chain can be shorter.

        Args:
            patience: Short chains have few structures. This many fresh starts in vain, times the
                square of the length, count as having tried them all.
        """
        self._note(chain)
        self._work(self._strands(patience), max_flops)
        return self._best

    @property
    def _best(self) -> Chain:
        assert self.best is not None
        return self.best

    def _work(self, strand: Iterator[float], max_flops: float) -> None:
        while self.spent < max_flops and next(strand, None) is not None:
            pass

    def _strands(self, patience: float) -> Iterator[float]:
        source = self._best
        improving, exploring = self._descend(source), self._explore()
        balance, price = 0.0, 1.0
        while (length := len(self._best)) > self._goal.fewest:
            if self._fruitless_starts >= patience * length**2:
                return
            if balance > 0:
                balance -= (cost := next(exploring))
                if self._best is not source:
                    source, improving, price = self._best, self._descend(self._best), 1.0
            elif cost := next(improving, 0.0):
                balance, source = balance + price * cost, self._best
            else:
                improving, price = self._descend(self._best), 2 * price
            yield cost

    def _keep(self, work: Work[Chain | None]) -> Work[None]:
        if (chain := (yield from work)) is not None:
            self._note(chain)

    def _ascents(self, empty: Chain, most: int) -> Work[None]:
        """Each goes further than the last, so the shortest chains get the most starts."""
        n_rounds = 0
        while self.best is None:
            yield from self._keep(self._from_nothing(empty, min(n_rounds**2, most)))
            n_rounds += 1

    def _from_nothing(self, like: Chain, most: int) -> Work[Chain | None]:
        """Add the link that lowers the loss most, and again."""
        start = Chain.random(like.architecture, (), like.readout, self._rng)
        chain, loss = yield from self._refit(start)
        # Replicas of a state often need the same gates, which then gain only together.
        replicas = like.architecture.replicas
        is_mirrored = (
            1 < replicas <= most and like.architecture.n_qubits > 1 and self._rng.random() < 0.5
        )
        extensions = self._goal.wiring.mirrored if is_mirrored else self._goal.wiring.extensions
        while loss > 0 and len(chain) + (replicas if is_mirrored else 1) <= most:
            trials = []
            for longer in extensions(chain, self._rng):
                trials.append((yield from self._refit(longer)))
                if trials[-1][1] == 0:
                    break
            length = len(chain)
            chain, loss = min(trials, key=lambda trial: trial[1], default=(chain, loss))
            if len(chain) == length:
                break
        return None if loss else chain

    def _explore(self) -> Iterator[float]:
        while True:
            self._fruitless_starts += 1
            choice, length = self._rng.random(), len(self._best)
            if choice < SHARE_FROM_GATES and self._as_chain is not None and length > 1:
                start = self._from_gates(self._as_chain)
            elif not self._goal.wiring.moves_readout and choice * length < MAX_ASCENT / 3:
                start = self._from_nothing(self._best, length - 1)
            else:
                start = self._from_links()
            if (chain := (yield from start)) is not None:
                yield from self._descend(chain)

    @property
    def _reference(self) -> float:
        """Fresh starts stay below the length that fits anything; there they find no structure."""
        return min(len(self._best), self._goal.n_conditions / 4)

    def _from_links(self) -> Work[Chain | None]:
        rng = self._rng
        count = round(self._reference * rng.uniform(0.5, 1.0) + rng.uniform(0, 6))
        architecture, layout = self._goal.wiring.random_structure(self._best, count, 2, rng)
        chain = Chain.random(architecture, layout.pairs, layout.readout, rng)
        # One link matters less the longer the chain.
        return (yield from self._anneal(chain, None, FRESH_PATIENCE * 10 // max(count, 10)))

    def _from_gates(self, as_chain: Callable[[Network], Chain]) -> Work[Chain | None]:
        """General gates that start near the identity use only what the target needs."""
        rng = self._rng
        most = 0.3 * self._reference + 10
        count = round(most * rng.uniform(0.35, 1) ** 2)
        architecture, layout = self._goal.wiring.random_structure(self._best, count, 12, rng)
        circuit = Circuit(architecture, Unitaries(layout), self._goal.readout)
        gates, loss = yield from self._fit(circuit, circuit.ansatz.start(NEAR_IDENTITY, rng))
        if loss > 0:
            return None
        return as_chain(Network(architecture, layout, gates, circuit.readout))

    def _descend(self, chain: Chain) -> Work[None]:
        stride = 1
        while self._note(chain):
            shorter = chain
            for _ in range(stride):
                shorter = shorter.without(int(self._rng.integers(len(shorter))))
            behind = len(chain) - len(self._best)
            patience = 3 + PATIENCE_PER_LINK * min(len(chain), 20) // (1 + behind)
            found = yield from self._anneal(shorter, chain, patience if stride == 1 else 0)
            if found is not None:
                chain, stride = found, min(2 * stride, 1 + len(found) // 16)
            elif stride > 1:
                stride //= 2
            else:
                return

    def _note(self, chain: Chain) -> bool:
        """Keep a chain that fits if it is the shortest. Return whether one may be shorter."""
        if self.best is None or len(chain) < len(self.best):
            self.best, self._fruitless_starts = chain, 0
        return len(chain) > self._goal.fewest

    def _anneal(self, chain: Chain, parent: Chain | None, patience: int) -> Work[Chain | None]:
        """A chain of at most this length that fits. `parent`, one link longer, is known to."""
        rng, most = self._rng, len(chain)
        chain, loss = yield from self._refit(chain)
        lowest, idle = loss, 0
        while loss > 0:
            if idle >= patience:
                return None
            if parent is not None and rng.random() < max(0.3, 1 - idle / (1 + patience / 4)):
                proposal = parent.without(int(rng.integers(len(parent))))
            else:
                proposal = self._goal.wiring.mutated(chain, most, rng)
            trial, trial_loss = yield from self._refit(proposal)
            if trial_loss * rng.random() ** TEMPERATURE < loss:
                chain, loss = trial, trial_loss
            lowest, idle = (loss, 0) if loss < 0.8 * lowest else (lowest, idle + 1)
        return chain

    def _refit(self, chain: Chain) -> Work[tuple[Chain, float]]:
        chain = chain.pruned()
        gates, loss = yield from self._fit(chain_circuit(chain, self._goal.readout), chain.gates())
        return chain.with_gates(gates), loss

    def _fit(self, circuit: Circuit, gates: Complex) -> Work[tuple[Complex, float]]:
        """The refitted gates and their loss, which is zero exactly if they fit."""
        objective, goal = self._goal.objective(circuit), self._goal.residual
        run, rules = Run(Point(gates, circuit.readout.coefficients)), Rules(300, goal, 0.1)
        minimise(
            LevenbergMarquardt(patience=2), objective, run, rules, lambda: self._watch(run.loss)
        )
        self._watch(run.loss)
        size = circuit.ansatz.n_parameters, objective.n_residuals, circuit.layout.width
        cost = (2 + len(run.losses)) * levenberg_flops(*size) + self._goal.check_flops
        self.spent += cost
        loss = 0.0 if self._goal.fits(objective, run) else max(run.loss, goal)
        # A chain that fits is noted before the work can run out.
        if loss:
            yield cost
        return run.point.parameters, loss
