"""Search for the shortest chain of CZ gates that measures given operators.

A *descent* takes a chain that fits, deletes links, and refits. Where that fails, it anneals the
shorter chain's structure until it fits or patience runs out. Descents stay in the family of
circuits where they began, and a structured target has far shorter ones elsewhere. So one strand of
the search descends from the best chain, while another starts afresh from random structures.

Each strand is a generator that yields what each refit cost, so that they can share the work.
"""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from qexpress.circuits.chain import Chain, random_rotations
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.circuits.wiring import Wiring
from qexpress.support.arrays import Complex
from qexpress.support.interrupts import deferred_interrupt
from qexpress.training.ansatz import Unitaries, directions
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import levenberg_flops
from qexpress.training.journal import Progress, Reporter, TimeIsUp
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.matching import Eigenbasis, Matching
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


@dataclass(frozen=True, eq=False)
class Goal:
    """What a chain must measure, and how it may be wired.

    Attributes:
        residual: A refit stops when its squared residuals sum to this.
        fits: The test that decides whether a network is close enough.
    """

    eigenbasis: Eigenbasis
    readout: Readout
    residual: float
    fits: Callable[[Network], bool]
    wiring: Wiring


class CnotSearch:
    """The search; it ends at its deadline, or on Ctrl-C.

    Args:
        as_chain: Writes a circuit of general gates as a chain, exactly.
        deadline: On the clock of `time.monotonic`.
    """

    def __init__(
        self,
        goal: Goal,
        as_chain: Callable[[Network], Chain],
        rng: np.random.Generator,
        deadline: float,
        report: Reporter | None,
    ) -> None:
        self._goal, self._as_chain, self._rng = goal, as_chain, rng
        self._began, self._deadline, self._report = time.monotonic(), deadline, report
        self._fruitless_starts = 0

    def run(self, network: Network) -> Chain:
        self._best = source = self._as_chain(network)
        improving, exploring = self._descend(source), self._explore()
        balance, price = 0.0, 1.0
        with suppress(TimeIsUp, KeyboardInterrupt), deferred_interrupt() as self._interrupt:
            # Short chains have few structures, which many fresh starts soon exhaust.
            while self._fruitless_starts < 60 * len(self._best) ** 2:
                if balance > 0:
                    balance -= next(exploring)
                    if self._best is not source:
                        source, improving, price = self._best, self._descend(self._best), 1.0
                elif (cost := next(improving, None)) is not None:
                    balance, source = balance + price * cost, self._best
                else:
                    improving, price = self._descend(self._best), 2 * price
        return self._best

    def _explore(self) -> Iterator[float]:
        while True:
            self._fruitless_starts += 1
            chain = yield from (
                self._from_gates() if self._rng.random() < SHARE_FROM_GATES else self._from_links()
            )
            if chain is not None:
                yield from self._descend(chain)

    @property
    def _reference(self) -> float:
        """Fresh starts stay below the length that fits anything; there they find no structure."""
        return min(
            len(self._best), self._goal.eigenbasis.count_conditions(self._best.layout.width) / 4
        )

    def _from_links(self) -> Work[Chain | None]:
        rng = self._rng
        count = round(self._reference * rng.uniform(0.5, 1.0) + rng.uniform(0, 6))
        architecture, layout = self._goal.wiring.random_structure(self._best, count, 2, rng)
        rotations = random_rotations((count, 2), rng)
        finals = random_rotations((len(layout.readout),), rng)
        chain = Chain(architecture, layout.pairs, rotations, layout.readout, finals)
        # One link matters less the longer the chain.
        return (yield from self._anneal(chain, None, FRESH_PATIENCE * 10 // max(count, 10)))

    def _from_gates(self) -> Work[Chain | None]:
        """General gates that start near the identity use only what the target needs."""
        rng = self._rng
        most = 0.3 * self._reference + 10
        count = round(most * rng.uniform(0.35, 1) ** 2)
        architecture, layout = self._goal.wiring.random_structure(self._best, count, 12, rng)
        circuit = Circuit(architecture, Unitaries(layout), self._goal.readout)
        gates, loss = yield from self._fit(circuit, circuit.ansatz.start(NEAR_IDENTITY, rng))
        if loss > 0:
            return None
        return self._as_chain(Network(architecture, layout, gates, circuit.readout))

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
        """Keep a chain that fits if it is the shortest. Return whether it has a link to delete."""
        if len(chain) < len(self._best):
            self._best, self._fruitless_starts = chain, 0
        return len(chain) > 0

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
        free = np.array([_LINK] * len(chain) + [_FINAL] * len(chain.readout))
        circuit = Circuit(chain.architecture, Unitaries(chain.layout, free), self._goal.readout)
        gates, loss = yield from self._fit(circuit, chain.gates())
        return chain.with_gates(gates), loss

    def _fit(self, circuit: Circuit, gates: Complex) -> Work[tuple[Complex, float]]:
        """The refitted gates and their loss, which is zero exactly if they fit."""
        objective, goal = Matching(circuit, self._goal.eigenbasis), self._goal.residual
        run, rules = Run(Point(gates, circuit.readout.coefficients)), Rules(300, goal, 0.1)
        minimise(LevenbergMarquardt(patience=2), objective, run, rules, lambda: self._tick(run))
        self._tick(run)
        size = circuit.ansatz.n_parameters, objective.n_residuals, circuit.layout.width
        yield (1 + len(run.losses)) * levenberg_flops(*size)
        is_near = run.loss <= 16 * objective.n_residuals * goal
        fits = is_near and self._goal.fits(circuit.network(run.point))
        return run.point.parameters, 0.0 if fits else max(run.loss, goal)

    def _tick(self, run: Run) -> None:
        self._interrupt.check()
        now = time.monotonic()
        if now > self._deadline:
            raise TimeIsUp
        if self._report is not None:
            seconds = int(now - self._began), round(self._deadline - self._began)
            self._report(Progress(f"{len(self._best)} CNOTs", *seconds, run.loss))
