"""The study of labelled samples, whose verdicts rest on a held-out fifth of them."""

from functools import cached_property

import numpy as np

from qexpress.circuits.task import Task
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.losses import MAX_FORM_SIZE, SampleLoss
from qexpress.hilbert.span import MAX_MEASURED_ENTRIES, Span
from qexpress.hilbert.symmetric import symmetric_dimension
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.memory import memory_limit
from qexpress.theory.heldout import HeldOut
from qexpress.theory.landscape import ANY_WIDTH, Landscape
from qexpress.theory.problem import QUICK, Effort
from qexpress.theory.regression import DataProblem
from qexpress.theory.study import MAX_REPLICA_QUBITS, USUAL_REPLICAS, Study

MAX_SPLIT_SAMPLES = 25_000


class DataStudy(Study):
    def __init__(self, task: Task, effort: Effort) -> None:
        super().__init__(effort)
        self.task, self.table, self.n_classes = task, task.table, task.n_classes
        self.n_qubits = task.n_qubits
        self._problems: dict[tuple[int, bool], DataProblem] = {}

    @property
    def variance(self) -> float:
        return self.task.variance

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
