"""Build a circuit with a table on one architecture, in the way that the settings ask."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle, islice

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import Chain
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import default_readout, make_layout
from qexpress.circuits.readouts import Table
from qexpress.circuits.two_wires import complete_chain
from qexpress.circuits.wiring import Wiring
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.learning.policy import POLICY
from qexpress.models.selection.grow import grow
from qexpress.models.selection.match import (
    MIN_GAIN,
    SPREAD,
    TYPICAL_STEPS,
    least_squares_step,
    most_steps,
)
from qexpress.models.selection.search import Search
from qexpress.models.selection.table_lessons import TableLesson
from qexpress.models.selection.table_records import RecordedLoss, count_rows
from qexpress.models.settings import Settings
from qexpress.support.arrays import Complex
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cnot_search import chain_circuit
from qexpress.training.diagonalise import TableGoal, TableSearch
from qexpress.training.eigenproblem import Diagonalising, Eigenproblem, free_table
from qexpress.training.joint import JointProblem
from qexpress.training.journal import Progress
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.objectives import Loss
from qexpress.training.run import Optimizer, Rules, Run, Stop

MAX_GROWN_READOUT = 6
"""A gradient costs as much as the table has strings, so wider circuits read the middle wires."""
GRADED_SHARE = 5.0
"""Chains short of the generic length may cost this many times the search's budget."""
MAX_LINKS = 5000
QUIETING_RIDGE = 0.01
"""Exact joint measurements are many. A fit at this ridge first moves towards the quieter ones."""


class TableBuilder:
    """Each of its ways to build returns a finished run, whose network has the table of least miss.

    The run counts as unconverged until its caller has judged it.

    Args:
        budget: The flops for finding a shorter circuit than the generic one.
    """

    def __init__(
        self,
        search: Search,
        lesson: TableLesson,
        architecture: Architecture,
        problem: Eigenproblem,
        budget: float,
    ) -> None:
        self._search, self._settings, self._lesson = search, search.settings, lesson
        self._architecture, self._problem, self._budget = architecture, problem, budget
        n_wires, settings = architecture.n_wires, search.settings
        self._readout = settings.readout or tuple(range(n_wires))
        is_close = None if lesson.is_exact else self._is_close
        self._goal = TableGoal.of(
            problem, n_wires, _wiring(settings, n_wires), is_close, len(self._readout)
        )
        self._goal = replace(self._goal, judge_flops=lesson.count_flops(n_wires))
        rng = np.random.default_rng([search.journal.seed, architecture.replicas, n_wires])
        self._chains = TableSearch(self._goal, architecture, rng, self._readout, self._watch)
        self._latest: Run | None = None

    def _is_close(self, network: Network) -> bool:
        return self._lesson.miss(self._lesson.refitted(network)) <= self._lesson.tolerance

    def _watch(self, loss: float) -> None:
        """Between runs, the report has the loss of the latest."""
        label, spent = f"{self._architecture.name}, fewest CNOTs", self._chains.links.spent
        recorded = self._latest.records[-1][0] if self._latest else loss
        percent = min(int(100 * spent / self._budget), 100)
        self._search.journal.check(Progress(label, percent, 100, recorded))

    def by_links(self, n_generic: int, most_flops: float) -> Run:
        """The shortest chain that is found to fit; or else the nearest of those that were trained.

        Args:
            n_generic: How many chains of the generic length, or longer, to try.
            most_flops: What the longer chains may cost together.
        """
        chains, goal = self._chains, self._goal
        is_searched = self._settings.optimizer != "lbfgs" and self._settings.max_iter is None
        if is_searched and (chain := chains.closed_form()) is not None:
            return self._finished(self._trimmed(chain))
        tried = [self._trained(chains.regular(0))]
        found = tried[0] if goal.admits(tried[0]) else None
        generic = self._typical_flops(chains.generic_length)
        budget = self._budget
        if goal.is_exact:  # Only structure can spare it the generic chain, so look for longer.
            budget = float(np.clip(min(generic, most_flops) / 3, budget, POLICY.max_search_flops))
        if found is None and is_searched and 10 * self._typical_flops(1) < budget:
            found = chains.shallow(budget)
        is_graded = not goal.is_exact or generic > most_flops
        most_flops = min(most_flops, GRADED_SHARE * self._budget) if is_graded else most_flops
        for length in chains.lengths(n_generic, is_graded) if goal.wiring.coupling else ():
            if found is not None or (most_flops := most_flops - self._typical_flops(length)) < 0:
                break
            tried.append(self._trained(chains.regular(length)))
            found = tried[-1] if goal.admits(tried[-1]) else None
        if found is None:
            return self._finished(min(map(self._trimmed, tried), key=self._lesson.miss))
        if is_searched and len(found) and 10 * self._typical_flops(len(found)) < self._budget:
            self._record(self._trimmed(found, False))
            found = chains.shortened(found, self._budget)
        return self._finished(self._trimmed(self._quieted(found)))

    def by_rows(self) -> Run:
        """On the layout's own gates: at the given depth, or else at the least that fits."""
        search, depth = self._search, self._settings.depth
        search = replace(search, settings=replace(self._settings, readout=self._readout))
        found = []
        for rows in [depth] * 4 if depth else _depths():
            circuit = search.circuit(self._architecture, self._goal.readout, rows)
            run = self._train(circuit, None, is_deep=True)
            found.append((self._refitted(run.network), rows, run))
            if self._lesson.miss(found[-1][0]) <= self._lesson.tolerance:
                break
            if not depth and circuit.ansatz.n_parameters > 4 * self._goal.n_conditions + 50:
                break
        network, rows, self._latest = min(found, key=lambda each: self._lesson.miss(each[0]))
        return self._finished(network, rows)

    def by_gradient(self) -> Run:
        """With the table trained beside the gates, on the operators' expectations."""
        lesson, n_wires = self._lesson, self._architecture.n_wires
        wires = self._settings.readout or default_readout(n_wires, min(n_wires, MAX_GROWN_READOUT))
        search = replace(self._search, settings=replace(self._settings, readout=wires))
        spectra = np.linalg.eigvalsh(lesson.operators)
        draws = np.random.default_rng(search.journal.seed).normal(
            size=(len(spectra), 2 ** len(wires))
        )
        start = Table(spectra.mean(axis=1)[:, None] + spectra.std(axis=1)[:, None] * draws / 3)
        ridge = 0.0 if lesson.is_exact else lesson.price / len(spectra)
        loss = Loss(ridge=ridge, batch_size=self._settings.batch_size)

        def judge(network: Network) -> float:
            return lesson.miss(lesson.refitted(network))

        journal, goal = search.journal, lesson.tolerance * float(lesson.variances.min()) / 3
        with journal.recording(partial(RecordedLoss, search)):
            run = grow(
                search,
                self._architecture,
                start,
                (lesson.data, loss),
                goal,
                judge,
                lesson.tolerance,
                self._budget,
            )[0]
        self._latest = run
        return self._finished(lesson.refitted(run.network), run.circuit.depth)

    def by_tomography(self) -> Run | None:
        """A fixed measurement whose outcomes tell every operator, if these wires can run it."""
        architecture = self._architecture
        if 2 * architecture.ancillas < architecture.n_wires or self._settings.readout:
            return None
        for chain in self._goal.wiring.fitted(complete_chain(architecture)):
            chain = chain.reading(self._readout)
            return self._finished(self._lesson.refitted(chain.network(self._goal.readout)))
        return None

    def _trimmed(self, chain: Chain, drops_wires: bool = True) -> Network:
        return self._refitted(self._goal.network(chain, drops_wires and not self._settings.readout))

    def _refitted(self, network: Network) -> Network:
        """An exact circuit already has its table, to more digits than a regression gives."""
        if self._lesson.is_exact and self._lesson.miss(network) <= 10 * self._lesson.tolerance:
            return network
        return self._lesson.refitted(network)

    def _quieted(self, chain: Chain) -> Chain:
        if not isinstance(problem := self._problem, JointProblem):
            return chain
        quiet = chain
        for ridge in (QUIETING_RIDGE, QUIETING_RIDGE**2, 0.0):
            quiet = self._trained(quiet, problem.with_ridge(ridge))
        options = filter(self._goal.admits, [quiet, chain])
        return min(
            options,
            key=lambda each: self._lesson.errors(self._trimmed(each, False))[1],
            default=chain,
        )

    def _typical_flops(self, length: int) -> float:
        """Of training a chain of this many links."""
        if length > MAX_LINKS:
            return np.inf
        like = self._chains.regular(0)
        pairs = tuple(islice(cycle(self._goal.wiring.coupling), length))
        chain = Chain.random(like.architecture, pairs, like.readout, np.random.default_rng(0))
        optimizer, flops = self._step(chain_circuit(chain, self._goal.readout))
        return TYPICAL_STEPS[optimizer.name] * flops

    def _step(self, circuit: Circuit) -> tuple[Optimizer, float]:
        """The optimizer for this size, and the cost of one of its steps."""
        objective = Diagonalising(circuit, self._problem)
        size = circuit.ansatz.n_parameters, objective.n_residuals, circuit.layout.width
        return least_squares_step(self._search, size, objective.flops, is_deep=True)

    def _trained(self, chain: Chain, problem: Eigenproblem | None = None) -> Chain:
        circuit = replace(
            chain_circuit(chain, self._goal.readout),
            depth=count_rows(chain.network(self._goal.readout)),
        )
        is_deep = len(chain) >= self._chains.generic_length
        return chain.with_gates(
            self._train(circuit, chain.gates(), is_deep, problem).point.parameters
        )

    def _train(
        self,
        circuit: Circuit,
        gates: Complex | None,
        is_deep: bool,
        problem: Eigenproblem | None = None,
    ) -> Run:
        search, (optimizer, flops) = self._search, self._step(circuit)
        objective = Diagonalising(circuit, problem or self._problem)
        max_iter = most_steps(search, optimizer, flops)
        rules = search.rules(max_iter, self._goal.residual, MIN_GAIN[is_deep])
        run = search.journal.begin(
            lambda rng: objective.point(
                circuit.ansatz.start(SPREAD[True], rng) if gates is None else gates
            )
        )
        run.circuit, run.optimizer, run.step_flops = circuit, optimizer.name, objective.flops
        return self._advance(run, optimizer, objective, rules)

    def _advance(
        self, run: Run, optimizer: Optimizer, objective: Diagonalising | None, rules: Rules
    ) -> Run:
        journal = self._search.journal
        with journal.recording(partial(RecordedLoss, self._search)):
            journal.advance(run, optimizer, objective, rules, is_own_loss=False)
        self._latest = run
        return run

    def _record(self, network: Network, depth: int = 0) -> Run:
        """Enter a network in the journal, as a run of no steps that follows the latest."""
        before, n_wires = self._latest, len(network.layout.readout)
        table = free_table(len(network.outcome_values), n_wires)
        circuit = replace(
            Circuit.of(network, self._settings.device),
            readout=table,
            depth=depth or count_rows(network),
        )
        coefficients = walsh_hadamard(network.outcome_values) / 2**n_wires
        run = self._search.journal.begin(lambda _: Point(network.gates, coefficients))
        run.circuit, run.stop = circuit, Stop.CONVERGED
        run.optimizer, run.earlier = (before.optimizer, before.history) if before else ("none", [])
        return self._advance(run, LevenbergMarquardt(), None, Rules(0))

    def _finished(self, network: Network, depth: int = 0) -> Run:
        before = self._latest
        run = self._record(network, depth)
        if before is not None and self._settings.max_iter:
            run.earlier = run.earlier[:-1]
        run.stop = Stop.MAX_ITER if before and before.stop == Stop.MAX_ITER else Stop.STALLED
        return run


def _wiring(settings: Settings, n_wires: int) -> Wiring:
    """A CNOT may join the pairs that the layout's gates do."""
    layout = make_layout(settings.layout, n_wires, n_wires + 1, (0,))
    joined = {tuple(sorted(pair)) for pair in layout.pairs}
    coupling = tuple(pair for pair in combinations(range(n_wires), 2) if pair in joined)
    return Wiring(coupling, settings.placement == Settings.placement, moves_readout=False)


def _depths() -> Iterator[int]:
    depth = 1
    while depth < 2000:
        yield depth
        depth = max(depth + 1, round(1.5 * depth))
