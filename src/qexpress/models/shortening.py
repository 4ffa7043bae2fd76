"""The search for one network's fewest CNOTs, with its own readout or with a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qexpress.circuits.chain import Chain
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Affine, Bare, Vote
from qexpress.circuits.routing import routed
from qexpress.circuits.wiring import Wiring
from qexpress.export.synthesis import synthesize
from qexpress.hilbert.hermitian import kron
from qexpress.hilbert.paulis import HADAMARD, PAULIS
from qexpress.hilbert.qubits import count_qubits
from qexpress.support.arrays import Complex, Real
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cnot_search import CnotSearch, Goal
from qexpress.training.diagonalise import TableGoal, TableSearch
from qexpress.training.eigenproblem import Eigenproblem, commute
from qexpress.training.joint import JointProblem
from qexpress.training.matching import Eigenbasis, Matching, Residuals
from qexpress.training.outcomes import Outcomes
from qexpress.training.prediction import string_operators
from qexpress.training.run import Run

TABLE_PATIENCE = 4
SHALLOW_FLOPS = 1e11
"""A table's search looks this long, a few seconds, for a very short chain before all else."""
MAX_ADDED_MOMENT = 2.0
"""A joint measurement may save CNOTs only while a shot's second moment grows less than this."""


@dataclass(frozen=True, eq=False)
class Job:
    """One network to shorten.

    Attributes:
        basis: Of the span on which its function must stay.
        allowed: The most that an output may change there.
        wiring: For a number of wires.
        drops_ancillas: Whether a table may leave out ancillas that it does not need.
        watch: Is called with the CNOTs so far and the loss, and may end the search by raising.
    """

    network: Network
    basis: Complex
    allowed: float
    wiring: Callable[[int], Wiring]
    drops_ancillas: bool
    rng: np.random.Generator
    watch: Callable[[int, float], None]

    @cached_property
    def own(self) -> Chain:
        """The network as it is, on the coupling."""
        return _as_chain(routed(self.network, self.wiring(self.network.layout.n_wires).coupling))

    @cached_property
    def operators(self) -> Complex:
        return Outcomes(self.network, self.basis).operators(self.network.outcome_values)

    def is_close(self, other: Network) -> bool:
        error = Outcomes(other, self.basis).operators(other.outcome_values) - self.operators
        return bool(np.abs(np.linalg.eigvalsh(error)).max() <= self.allowed)

    def turn_rates(self) -> Real:
        """(n_inputs, 3), descending: how much the operators change as each input wire is turned.

        They are singular values over the axes, less what `allowed` could hide. All are zero unless
        the span is the whole space.
        """
        size = len(self.basis)
        n_inputs = count_qubits(size)
        if self.basis.shape[1] < size:
            return np.zeros((n_inputs, 3))
        operators, rates = self.basis @ self.operators @ self.basis.conj().T, []
        axes = np.array([PAULIS[name] for name in "XYZ"])[:, None]
        for wire in range(n_inputs):
            turns = kron(kron(np.eye(1 << wire), axes), np.eye(size >> wire + 1))
            changes = (turns @ operators - operators @ turns).reshape(3, -1).view(float)
            rates.append(np.linalg.svdvals(changes) / np.sqrt(size * len(operators)))
        return np.asarray((np.array(rates) - 2 * self.allowed).clip(0))


class Shortening:
    """With the network's own readout, which may move to other wires."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._links = CnotSearch(self._goal(), job.rng, self._watch, _as_chain)

    def run(self, max_flops: float) -> None:
        self._links.improve(self._job.own, max_flops)

    def best(self) -> Network:
        return self._shortest.network(self._job.network.readout)

    @property
    def _shortest(self) -> Chain:
        return self._job.own if self._links.best is None else self._links.best

    def _watch(self, loss: float) -> None:
        self._job.watch(len(self._shortest), loss)

    def _goal(self) -> Goal:
        job, network = self._job, self._job.network
        allowed = job.allowed / scale_of(network)
        if isinstance(network.readout, Affine):
            network = replace(network, readout=Bare(network.readout.n_wires))
        strings, residual = string_operators(network, job.basis), (allowed / 4) ** 2
        eigenbasis = Eigenbasis.of(strings, job.basis, allowed / 2)
        point = Point(network.gates, network.readout.coefficients)
        if len(strings) > 1 and Matching(Circuit.of(network), eigenbasis).loss(point) > residual:
            # Moving one operator's eigenvalue onto its edge has made it incompatible with the rest.
            eigenbasis = Eigenbasis.of(strings, job.basis, -np.inf)
        # Each input that matters must be in the readout's light cone, which a CNOT widens by one.
        fewest = max(int(np.count_nonzero(job.turn_rates()[:, 0])) - network.readout.n_wires, 0)
        n_conditions = eigenbasis.count_conditions(network.layout.width)
        wiring = job.wiring(network.layout.n_wires)
        return _MatchingGoal(
            network.readout, wiring, residual, n_conditions, fewest, eigenbasis, job
        )


@dataclass(frozen=True, eq=False)
class _MatchingGoal(Goal):
    eigenbasis: Eigenbasis
    job: Job

    def objective(self, circuit: Circuit) -> Residuals:
        return Matching(circuit, self.eigenbasis)

    def fits(self, objective: Residuals, run: Run) -> bool:
        if run.loss > 16 * objective.n_residuals * self.residual:
            return False
        network = objective.circuit.network(run.point)
        return self.job.is_close(replace(network, readout=self.job.network.readout))


class TableShortening:
    """With a table on whichever wires matter.

    Args:
        is_loose: Whether more than rounding error is allowed.
    """

    def __init__(self, job: Job, is_loose: bool) -> None:
        self._job, architecture, size = job, job.network.architecture, job.basis.shape[1]
        arguments = job.operators, job.basis, None, job.allowed**2 / (size * len(job.operators))
        if is_projective := commute(job.operators, arguments[-1]):
            problem = Eigenproblem(*arguments)
            architecture = architecture.without_ancillas() if job.drops_ancillas else architecture
        else:
            problem = JointProblem(*arguments).no_noisier_than(job.network, MAX_ADDED_MOMENT)
        wiring = replace(job.wiring(architecture.n_wires), moves_readout=False)
        is_close = job.is_close if is_loose and is_projective else None
        goal = TableGoal.of(problem, architecture.n_wires, wiring, is_close)
        # A wire that no CNOT touches is measured along one axis, about which it may be turned.
        goal = replace(goal, fewest=(int(np.count_nonzero(job.turn_rates()[:, -1])) + 1) // 2)
        self._goal, self._architecture = goal, architecture
        self._chains = TableSearch(goal, architecture, job.rng, watch=self._watch)

    def run(self, max_flops: float) -> None:
        chains, job = self._chains, self._job
        if (found := chains.closed_form()) is not None:
            chains.links.best = found
            return
        found, own = chains.shallow(min(max_flops, SHALLOW_FLOPS)), job.own.reading_all()
        options = [] if found is None else [found]
        if own.architecture == self._architecture and self._goal.admits(own):
            options.append(own)
        is_long = all(len(chain) > chains.generic_length for chain in options)
        if found is None and is_long and (deep := chains.deep(len(own) + 1, max_flops)) is not None:
            options.append(deep)
        if options:
            chains.links.improve(min(options, key=len), max_flops, TABLE_PATIENCE)

    def best(self) -> Network:
        job, found = self._job, self._chains.links.best
        if found is not None and (not len(found) or len(found) <= len(job.own)):
            return self._goal.network(found)
        return job.own.network(job.network.readout).with_values(job.network.outcome_values)

    def _watch(self, loss: float) -> None:
        chains = self._job.own, self._chains.links.best
        self._job.watch(min(len(chain) for chain in chains if chain is not None), loss)


def scale_of(network: Network) -> float:
    """Half the range of its widest output; for a vote, 1."""
    if isinstance(network.readout, Vote):
        return 1.0
    return float(np.ptp(network.outcome_values, axis=1).max() / 2) or 1.0


def _as_chain(network: Network) -> Chain:
    """The exported circuit, with each CNOT as a CZ between Hadamards."""
    from qiskit.circuit.library import U3Gate

    pending, pairs, rotations = [np.eye(2, dtype=complex)] * network.layout.n_wires, [], []
    for name, wires, angles in synthesize(network).instructions:
        if name == "u3":
            pending[wires[0]] = U3Gate(*angles).to_matrix() @ pending[wires[0]]
        else:
            control, target = wires
            pairs.append((control, target))
            rotations.append([pending[control], HADAMARD @ pending[target]])
            pending[control], pending[target] = np.eye(2, dtype=complex), HADAMARD
    readout = network.layout.readout
    finals = np.array([HADAMARD @ pending[wire] for wire in readout])
    return Chain(
        network.architecture,
        tuple(pairs),
        np.array(rotations, complex).reshape(-1, 2, 2, 2),
        readout,
        finals,
    )
