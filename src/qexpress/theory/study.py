"""One target or one data set, examined on any number of replicas."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import outcome_table
from qexpress.circuits.task import Task, regression_task
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.losses import MAX_FORM_SIZE, SampleLoss
from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.span import MAX_MEASURED_ENTRIES, Span
from qexpress.hilbert.symmetric import symmetric_dimension
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.memory import memory_limit
from qexpress.targets.base import Target
from qexpress.theory.haar import HaarMoments, HaarProblem
from qexpress.theory.heldout import HeldOut, choose_output
from qexpress.theory.landscape import ANY_WIDTH, Landscape
from qexpress.theory.problem import QUICK, Effort
from qexpress.theory.regression import DataProblem

MAX_SPAN = 1024
MAX_REPLICA_QUBITS = 20
MAX_SPLIT_SAMPLES = 25_000
USUAL_REPLICAS = 3
MAX_REPLICAS = 4


class Study(ABC):
    """One target or data set, which solves each case once.

    Attributes:
        table: (K, 2**n_readout) values of the bare outputs.
    """

    n_qubits: int
    table: Real
    variance: float
    n_classes = 0
    max_replicas = MAX_REPLICAS

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._landscapes: dict[Any, Landscape] = {}

    @abstractmethod
    def span(self, replicas: int) -> Span: ...

    @abstractmethod
    def _landscape(self, replicas: int) -> Landscape: ...

    @abstractmethod
    def held_out(self, replicas: int, n_wires: int, output: str) -> HeldOut:
        """The error on new states of the best operators that this width reaches."""

    @abstractmethod
    def is_worth_examining(self, replicas: int) -> bool:
        """Whether an automatic search should go up to this many replicas."""

    @abstractmethod
    def domain(self, replicas: int) -> str:
        """The states on which a verdict holds, in words."""

    @property
    def n_readout(self) -> int:
        return count_qubits(self.table.shape[1])

    def fits_limits(self, replicas: int) -> bool:
        return (
            replicas * self.n_qubits <= MAX_REPLICA_QUBITS
            and self.span(replicas).dimension <= MAX_SPAN
        )

    def landscape(self, replicas: int) -> Landscape:
        if replicas not in self._landscapes:
            if not self.fits_limits(replicas):
                raise TooLargeError(
                    f"A floor on {replicas} replicas of {self.n_qubits} qubits is past the limits: "
                    f"a span of {MAX_SPAN} dimensions, {MAX_REPLICA_QUBITS} qubits in all, and "
                    "this machine's memory. Use fewer replicas or qubits."
                )
            self._landscapes[replicas] = self._landscape(replicas)
        return self._landscapes[replicas]

    def is_determined(self, replicas: int) -> bool:
        """Whether a close fit says something of new states."""
        return True

    def unconstrained_error(self, replicas: int) -> HeldOut:
        return self.held_out(replicas, ANY_WIDTH, "affine")

    def needs_more_replicas(self, replicas: int) -> bool:
        own = self.unconstrained_error(replicas)
        more = filter(self.is_worth_examining, range(replicas + 1, MAX_REPLICAS + 1))
        return not own.is_exact and any(self.unconstrained_error(m).beats(own) for m in more)

    def choose_output(self, architecture: Architecture) -> str:
        bare, affine = (
            self.held_out(architecture.replicas, architecture.n_wires, output)
            for output in ("bare", "affine")
        )
        landscape = self.landscape(architecture.replicas)
        return choose_output(bare, affine, landscape.estimate(architecture.n_wires, "affine").scale)


class TargetStudy(Study):
    """A known target over Haar-random pure states. Its expected loss is its held-out error."""

    def __init__(self, target: Target, effort: Effort) -> None:
        super().__init__(effort)
        self._moments = HaarMoments(target)
        self.n_qubits, self.table = target.n_qubits, outcome_table(1)
        self.variance, self.degree = self._moments.variance, self._moments.degree
        self.max_replicas = max(MAX_REPLICAS, self.degree)

    def span(self, replicas: int) -> Span:
        return Span(2**self.n_qubits, replicas, symmetric=True)

    def _landscape(self, replicas: int) -> Landscape:
        return Landscape(HaarProblem(self._moments, replicas), self.table, self.effort)

    def held_out(self, replicas: int, n_wires: int, output: str) -> HeldOut:
        return HeldOut(
            np.array([self.landscape(replicas).best(n_wires, output).loss]),
            self.variance,
            is_sampled=False,
        )

    def is_worth_examining(self, replicas: int) -> bool:
        return self.fits_limits(replicas)

    def needs_more_replicas(self, replicas: int) -> bool:
        return not self.unconstrained_error(replicas).is_exact

    def domain(self, replicas: int) -> str:
        return "all pure states"


class DataStudy(Study):
    def __init__(self, task: Task, effort: Effort) -> None:
        super().__init__(effort)
        self.task, self.table, self.n_classes = task, task.table, task.n_classes
        self.n_qubits, self.variance = task.n_qubits, task.variance
        self._problems: dict[tuple[int, bool], DataProblem] = {}

    def span(self, replicas: int) -> Span:
        return self.task.span(replicas)

    def fits_limits(self, replicas: int) -> bool:
        if not super().fits_limits(replicas):
            return False
        entries = self.span(replicas).dimension ** (2 if self.task.is_mixed else 1)
        return 3 * COMPLEX_BYTES * entries * len(self.task) <= memory_limit()

    def is_worth_examining(self, replicas: int) -> bool:
        if replicas * self.n_qubits > MAX_REPLICA_QUBITS:
            return False
        if replicas == 1:
            return self.fits_limits(1)
        # Judged by the size that the span could have, which costs nothing to know.
        support, n_samples = self.span(1).support_dimension, len(self.task)
        size = support**replicas if self.task.is_mixed else symmetric_dimension(support, replicas)
        if replicas > USUAL_REPLICAS and not size**2 <= min(n_samples / 2, MAX_FORM_SIZE):
            return False
        size = size if self.task.is_mixed else min(size, n_samples)
        return min(n_samples, MAX_SPLIT_SAMPLES) * size**2 <= 5e8 and self.fits_limits(replicas)

    @cached_property
    def split(self) -> tuple[Task, Task]:
        return self.task.split(MAX_SPLIT_SAMPLES)

    def problem(self, replicas: int, is_split: bool = False) -> DataProblem:
        """The loss on all samples; or on the split's training side, where little precision does."""
        if (replicas, is_split) not in self._problems:
            self._problems[replicas, is_split] = self._problem(replicas, is_split)
        return self._problems[replicas, is_split]

    def is_determined(self, replicas: int) -> bool:
        return self.problem(replicas).is_overdetermined

    def _problem(self, replicas: int, is_split: bool) -> DataProblem:
        loss = (self.split[0] if is_split else self.task).loss(self.span(replicas))
        known = None
        basis_entries = self.span(replicas).dimension << replicas * self.n_qubits
        if (
            replicas > 1
            and basis_entries <= MAX_MEASURED_ENTRIES
            and self.fits_limits(replicas - 1)
        ):
            fewer = self.problem(replicas - 1, is_split)
            if fewer.design.is_factorable and fewer.is_exact:
                known = _add_replica(fewer.least_squares, fewer.span, self.span(replicas))
        effort = QUICK if is_split else self.effort
        return DataProblem(self.span(replicas), loss, self.variance, effort, known)

    def _landscape(self, replicas: int) -> Landscape:
        return Landscape(self.problem(replicas), self.table, self.effort)

    def held_out(self, replicas: int, n_wires: int, output: str) -> HeldOut:
        key = (replicas, "split")
        if key not in self._landscapes:
            self._landscapes[key] = Landscape(self.problem(replicas, True), self.table, QUICK)
        landscape = self._landscapes[key]
        if n_wires == ANY_WIDTH and output == "affine":
            operators = landscape.problem.estimate
        else:
            operators = landscape.estimate(n_wires, output).operators
        held = self.split[1].loss(self.span(replicas))
        outputs = held.samples.expectations(operators)
        return HeldOut.of(outputs, held.labels, held.weights, self.variance)

    def helstrom(self, replicas: int) -> tuple[float, float]:
        """For two classes: the best single-shot success on these samples, and on held-out ones.

        The best measurement is the sign of sum_l w_l s_l rho_l, where s is the class as +1 or -1.
        """

        def contrast(loss: SampleLoss) -> Complex:
            return np.asarray(loss.samples.combine(loss.weights * (2 * loss.labels - 1))[0])

        bound = (1 + np.abs(np.linalg.eigvalsh(contrast(self.problem(replicas).samples))).sum()) / 2
        values, vectors = np.linalg.eigh(contrast(self.problem(replicas, True).samples))
        # On what the training states never touched, the measurement tosses a coin.
        signs = np.sign(values) * (np.abs(values) > 1e-14)
        measurement = (vectors * signs) @ adjoint(vectors)
        held = contrast(self.split[1].loss(self.span(replicas)))
        return float(bound), float(1 + np.vdot(measurement, held).real) / 2

    def domain(self, replicas: int) -> str:
        span = self.span(replicas)
        kind = "mixed states" if self.task.is_mixed else "pure states"
        if self.task.is_real:
            kind += " with real amplitudes"
        if not span.is_generic:
            return f"{kind} in the data's {span.dimension}-dimensional span"
        problem = self.problem(replicas)
        if not problem.is_overdetermined:
            return f"these {len(self.task):,} {kind}"
        if self.task.is_real:
            return kind
        return f"all {kind}" if self._sees_everything(problem) else f"{kind} like these"

    def _sees_everything(self, problem: DataProblem) -> bool:
        """Whether the samples pin down every polynomial of this degree in the density matrix."""
        span = problem.span
        if problem.is_exact and span.replicas > 1 and self.problem(span.replicas - 1).is_exact:
            return self._sees_everything(self.problem(span.replicas - 1))
        mixed_rank = symmetric_dimension(span.state_dimension**2, span.replicas)
        return problem.design.rank == (mixed_rank if self.task.is_mixed else span.dimension**2)


def _add_replica(operators: Complex, span: Span, larger: Span) -> Complex:
    """O (x) 1, compressed to the span of one more replica."""
    basis = span.basis()
    blocks = adjoint(basis) @ larger.basis().reshape(len(basis), -1)
    blocks = blocks.reshape(span.dimension, -1, larger.dimension).swapaxes(0, 1)
    return np.array([(adjoint(blocks) @ operator @ blocks).sum(axis=0) for operator in operators])


def make_study(source: Any, labels: Any, sample_weight: Any, effort: Effort) -> Study:
    """The study of a target, or of states and labels."""
    if isinstance(source, Target) != (labels is None):
        raise InputError(
            "Pass either a target alone, such as qexpress.targets.Observable(operator), "
            "or states and their labels."
        )
    if isinstance(source, Target):
        return TargetStudy(source, effort)
    return DataStudy(regression_task(source, labels, sample_weight), effort)
