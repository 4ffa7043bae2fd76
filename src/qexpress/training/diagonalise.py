"""Measure commuting operators in their eigenbasis, with a table and the fewest CNOTs found.

One and two wires have closed forms. On more, the search goes from the shallowest chains up to the
length that fits any operators, and then spends what work is left on shortening the first that fits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import Chain
from qexpress.circuits.layout import Pair
from qexpress.circuits.network import Network
from qexpress.circuits.two_wires import one_wire, two_wires
from qexpress.circuits.wiring import Wiring
from qexpress.hilbert.hermitian import adjoint
from qexpress.support.arrays import Complex
from qexpress.support.tolerances import EXACT_LOSS
from qexpress.training.circuit import Circuit
from qexpress.training.cnot_search import MAX_ASCENT, CnotSearch, Goal, chain_circuit, count_links
from qexpress.training.cost import levenberg_flops
from qexpress.training.eigenproblem import (
    Diagonalising,
    Eigenproblem,
    free_table,
    outcome_amplitudes,
)
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.matching import Residuals
from qexpress.training.run import Rules, Run, minimise

Judge = Callable[[Network], float]

DEFAULT_FLOPS = 8e9
"""On three wires: about a tenth of a second. Each further wire doubles it."""
ASCENT_SHARE = 0.5
SPARE_LINKS = 1.12
"""With this many times the links that counting asks for, nearly every start converges."""
MAX_GENERIC_STARTS = 12
TYPICAL_STEPS = 20


def diagonalising_network(
    operators: Complex,
    architecture: Architecture,
    rng: np.random.Generator,
    *,
    basis: Complex | None = None,
    mean_state: Complex | None = None,
    tolerance: float = 0.0,
    judge: Judge | None = None,
    coupling: tuple[Pair, ...] | None = None,
    max_flops: float | None = None,
) -> Network:
    """A network with a table that measures the operators, reading only the wires that matter.

    `circuits.chain.max_cnots` counts its CNOTs.

    Args:
        operators: (K, d0, d0), which commute.
        basis: (d**m, d0) orthonormal columns, or None for the whole space.
        mean_state: (d0, d0), by default maximally mixed.
        tolerance: The mean squared error of expectation that is allowed, on any states with that
            mean. Zero means rounding error.
        judge: Measures a network's error in place of that bound, in the units of `tolerance`.
        coupling: The pairs that a CNOT may join, by default all.
        max_flops: The work of looking for fewer CNOTs than generic operators need.
    """
    n_wires = architecture.n_wires
    wiring = Wiring(coupling or tuple(combinations(range(n_wires), 2)), False, False)
    basis = np.eye(operators.shape[1], dtype=complex) if basis is None else basis
    problem = Eigenproblem(
        operators, basis, mean_state if tolerance else None, 0.0 if judge else tolerance
    )
    is_close = (lambda network: judge(network) <= tolerance) if judge and tolerance else None
    goal = TableGoal.of(problem, architecture.n_wires, wiring, is_close)
    search = TableSearch(goal, architecture, rng)
    return goal.network(search.run(max_flops or DEFAULT_FLOPS * 2.0 ** (n_wires - 3)))


@dataclass(frozen=True, eq=False)
class TableGoal(Goal):
    """To solve an eigenproblem, or else to satisfy `is_close`."""

    problem: Eigenproblem
    is_close: Callable[[Network], bool] | None
    judge_flops: float = 0.0

    @classmethod
    def of(
        cls,
        problem: Eigenproblem,
        n_wires: int,
        wiring: Wiring,
        is_close: Callable[[Network], bool] | None = None,
        n_readout: int | None = None,
    ) -> "TableGoal":
        readout = free_table(problem.n_outputs, n_readout or n_wires)
        n_conditions = problem.count_conditions(n_wires, readout.n_wires)
        return cls(readout, wiring, problem.residual / 100, n_conditions, 0, problem, is_close)

    @property
    def check_flops(self) -> float:
        return self.judge_flops * (self.is_close is not None)

    @property
    def is_exact(self) -> bool:
        return self.is_close is None and self.problem.residual <= EXACT_LOSS

    def objective(self, circuit: Circuit) -> Residuals:
        return Diagonalising(circuit, self.problem)

    def fits(self, objective: Residuals, run: Run) -> bool:
        if self.is_close is None and run.loss > 4 * self.problem.residual:
            return False
        network = objective.circuit.network(run.point)
        amplitudes = outcome_amplitudes(network, self.problem.columns())
        table, residual = self.problem.table(amplitudes, network.layout.readout)
        return self._accepts(replace(network, readout=table), residual)

    def _accepts(self, network: Network, residual: float) -> bool:
        return residual <= self.problem.residual or bool(self.is_close and self.is_close(network))

    def admits(self, chain: Chain) -> bool:
        return self._reading(chain, self._amplitudes(chain), chain.readout)[1]

    def network(self, chain: Chain, drops_wires: bool = True) -> Network:
        """With its table, on the wires without which it would no longer fit."""
        amplitudes, wires = self._amplitudes(chain), chain.readout
        wires = tuple(sorted(wires)) if drops_wires else wires
        network, fits = self._reading(chain, amplitudes, wires)
        for wire in wires if fits and drops_wires else ():
            if others := tuple(other for other in network.layout.readout if other != wire):
                narrower, fits = self._reading(chain, amplitudes, others)
                network = narrower if fits else network
        return network

    def _amplitudes(self, chain: Chain) -> Complex:
        return outcome_amplitudes(chain.network(self.readout), self.problem.columns())

    def _reading(
        self, chain: Chain, amplitudes: Complex, wires: tuple[int, ...]
    ) -> tuple[Network, bool]:
        chain, (table, residual) = chain.reading(wires), self.problem.table(amplitudes, wires)
        network = chain.network(table)
        return network, self._accepts(network, residual)


class TableSearch:
    """The search for a short chain that meets a `TableGoal`.

    Args:
        readout: The wires to read, by default all.
        watch: As for `CnotSearch`.
    """

    def __init__(
        self,
        goal: TableGoal,
        architecture: Architecture,
        rng: np.random.Generator,
        readout: tuple[int, ...] | None = None,
        watch: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._goal, self._architecture, self._rng = goal, architecture, rng
        self._readout = readout or tuple(range(architecture.n_wires))
        self._watch, self.links = watch, CnotSearch(goal, rng, watch)
        self.generic_length = ceil(SPARE_LINKS * count_links(goal.n_conditions, len(self._readout)))

    def run(self, max_flops: float) -> Chain:
        if (found := self.closed_form()) is not None:
            return found
        if (found := self.shallow(max_flops)) is None and (found := self.deep()) is None:
            return self._fit(self.regular(self.generic_length))
        return self.shortened(found, max_flops)

    def closed_form(self) -> Chain | None:
        """The shortest chain, on one wire or on two that the span all but fills."""
        architecture, problem = self._architecture, self._goal.problem
        if architecture.n_wires > 2 or len(self._readout) < architecture.n_wires:
            return None
        basis = architecture.embed(problem.basis)
        operators = (basis @ problem.generic @ adjoint(basis))[None]
        if architecture.n_wires == 1:
            return one_wire(architecture, operators[0])
        if basis.shape[1] < 3:
            return None
        if basis.shape[1] == 3:
            # The vector outside the span may join any of the eigenspaces.
            outside = np.eye(4) - basis @ adjoint(basis)
            operators = operators + np.linalg.eigvalsh(problem.generic)[:, None, None] * outside
        most_missed = 100 * EXACT_LOSS if self._goal.is_exact else np.inf
        for n_links in range(3):
            chain = two_wires(architecture, operators, n_links, most_missed)
            if chain is not None and self._goal.admits(chain):
                return chain.reading(self._readout)
        return None

    def shallow(self, max_flops: float) -> Chain | None:
        """A chain of a few links that fits, if one is found."""
        most = min(MAX_ASCENT, max(self.generic_length, self._architecture.n_wires))
        self.links.ascend(self.regular(0), most, ASCENT_SHARE * max_flops)
        return self.links.best

    def lengths(self, n_generic: int, is_graded: bool) -> Iterator[int]:
        """Those to try in turn: the generic ones, after shorter ones if a partial fit may serve."""
        length = 1.5 * self._architecture.n_wires
        while length < 0.9 * self.generic_length and is_graded:
            yield round(length)
            length *= 1.5
        yield from (ceil(max(self.generic_length, 1) * 1.1**start) for start in range(n_generic))

    def deep(self, shorter_than: float = np.inf, max_flops: float = np.inf) -> Chain | None:
        """The first of ever longer chains that fits, as far as the work is expected to reach."""
        for length in self.lengths(MAX_GENERIC_STARTS, not self._goal.is_exact):
            if length >= shorter_than:
                break
            objective = self._objective(chain := self.regular(length))
            size = objective.circuit.ansatz.n_parameters, objective.n_residuals, chain.layout.width
            if (max_flops := max_flops - TYPICAL_STEPS * levenberg_flops(*size)) < 0:
                break
            if self._goal.admits(chain := self._fit(chain)):
                return chain
        return None

    def shortened(self, chain: Chain, max_flops: float) -> Chain:
        return self.links.improve(chain, max_flops, patience=2)

    def regular(self, length: int) -> Chain:
        """With its links spread evenly over the coupled pairs."""
        like = Chain.random(self._architecture, (), self._readout, self._rng)
        wiring = Wiring(self._goal.wiring.coupling, False, False)
        pairs = wiring.random_structure(like, length, 12, self._rng)[1].pairs
        return Chain.random(self._architecture, pairs, self._readout, self._rng)

    def _objective(self, chain: Chain) -> Diagonalising:
        return Diagonalising(chain_circuit(chain, self._goal.readout), self._goal.problem)

    def _fit(self, chain: Chain) -> Chain:
        objective = self._objective(chain)
        run = Run(objective.point(chain.gates()))
        rules = Rules(300, self._goal.residual, 0.1 if len(chain) < self.generic_length else 0.05)
        minimise(LevenbergMarquardt(), objective, run, rules, lambda: self._watch(run.loss))
        return chain.with_gates(run.point.parameters)
