"""The study of labelled samples: floors on them, and errors on new states by cross-validation."""

from copy import copy

import numpy as np

from qexpress.circuits.task import ClassTask, Task
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.losses import MAX_FORM_SIZE, SampleLoss
from qexpress.hilbert.span import MAX_MEASURED_ENTRIES, Span
from qexpress.hilbert.symmetric import symmetric_dimension
from qexpress.learning.heldout import HeldOut
from qexpress.learning.learn import learn
from qexpress.learning.policy import POLICY
from qexpress.learning.spaces import LearnedOperator, WholeState, WholeStateWithShots
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.memory import memory_limit
from qexpress.support.tolerances import ROUNDING
from qexpress.theory.landscape import Landscape
from qexpress.theory.problem import Effort
from qexpress.theory.regression import DataProblem
from qexpress.theory.shots import SampleShotLoss, ShotLoss
from qexpress.theory.study import MAX_REPLICA_QUBITS, USUAL_REPLICAS, Study


class DataStudy(Study):
    def __init__(self, task: Task, effort: Effort, shots: int | None = None) -> None:
        super().__init__(effort, shots)
        self.task, self.readout = task, task.readout
        self._problems: dict[int, DataProblem] = {}
        self._learned: dict[tuple[int, bool], LearnedOperator] = {}
        self.errors: dict[int, HeldOut] = {}

    @property
    def n_qubits(self) -> int:
        return self.task.n_qubits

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

    def span_bound(self, replicas: int) -> int:
        support = self.span(1).support_dimension
        if self.task.is_mixed:
            return int(support**replicas)
        return min(symmetric_dimension(support, replicas), self.task.n_distinct)

    def learned(self, replicas: int, prefers_floor: bool = False) -> LearnedOperator:
        if (key := (replicas, prefers_floor)) not in self._learned:
            has_shots = self.shots and not isinstance(self.task, ClassTask)
            space = (WholeStateWithShots if has_shots else WholeState)(self.task, replicas)
            self._learned[key] = learn(space, self.task, prefers_floor, self.shots)
            self.errors.setdefault(replicas, self._learned[key].held_out)
        return self._learned[key]

    def error(self, replicas: int) -> HeldOut:
        """An exact law on fewer replicas is one on these too, however few the samples."""
        fewer = (
            e for m, e in self.errors.items() if m <= replicas and (e.is_exact or m == replicas)
        )
        return next(fewer, None) or self.learned(replicas).held_out

    def estimate(self, replicas: int) -> Complex:
        is_known = (
            self.problem(replicas).is_exact or not self.problem(replicas).design.is_factorable
        )
        if is_known or isinstance(self.task, ClassTask):
            return super().estimate(replicas)
        learned = self.learned(replicas, prefers_floor=True)
        assert isinstance(learned.space, WholeState)
        return learned.space.operators(learned, self.span(replicas))

    def limit_on(self, replicas: int) -> str | None:
        n_unknowns = WholeState(self.task, replicas).n_unknowns
        if n_unknowns > POLICY.max_span**2:
            return f"its span is past {POLICY.max_span} dimensions; set replicas to try it"
        if replicas > USUAL_REPLICAS and n_unknowns > min(self.task.n_distinct / 2, MAX_FORM_SIZE):
            return f"{n_unknowns:,} unknowns are too many for {self.task.n_distinct:,} states"
        return None

    def is_worth_examining(self, replicas: int) -> bool:
        if replicas * self.n_qubits > MAX_REPLICA_QUBITS:
            return False
        if replicas > USUAL_REPLICAS and self.limit_on(replicas):
            return False
        work = min(len(self.task), 25_000) * self.span_bound(replicas) ** 2
        return (replicas == 1 or work <= 5e8) and self.fits_limits(replicas)

    def problem(self, replicas: int) -> DataProblem:
        if replicas not in self._problems:
            span, known = self.span(replicas), None
            is_small = span.dimension << replicas * self.n_qubits <= MAX_MEASURED_ENTRIES
            if replicas > 1 and is_small and self.fits_limits(replicas - 1):
                fewer = self.problem(replicas - 1)
                if fewer.design.is_factorable and fewer.is_exact:
                    known = _add_replica(fewer.least_squares, fewer.span, span)
            self._problems[replicas] = DataProblem(
                span, self.task.loss(span), self.variance, self.effort, known, self.task.n_distinct
            )
        return self._problems[replicas]

    def is_determined(self, replicas: int) -> bool:
        return self.problem(replicas).is_overdetermined

    def _landscape(self, replicas: int) -> Landscape:
        return Landscape(self.problem(replicas), self.table, self.effort)

    def _shot_loss(self, replicas: int) -> ShotLoss:
        return SampleShotLoss(self.problem(replicas), self.effort)

    def with_shots(self, shots: int | None) -> "DataStudy":
        other = copy(self)
        other.shots, other._learned, other.errors = shots, {}, {}
        return other

    def helstrom(self, replicas: int) -> tuple[float, float]:
        """For two classes: the best single-shot success on these samples, and on held-out ones.

        The best measurement is the sign of sum_l w_l s_l rho_l, where s is the class as +1 or -1.
        """

        def contrast(loss: SampleLoss) -> Complex:
            return np.asarray(loss.samples.combine(loss.weights * (2 * loss.labels - 1))[0])

        bound = (1 + np.abs(np.linalg.eigvalsh(contrast(self.problem(replicas).samples))).sum()) / 2
        training, held = (contrast(part.loss(self.span(replicas))) for part in self.task.split())
        values, vectors = np.linalg.eigh(training)
        # On what the training states never touched, the measurement tosses a coin.
        signs = np.sign(values) * (np.abs(values) > ROUNDING)
        measurement = (vectors * signs) @ adjoint(vectors)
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
            return f"these {self.task.n_distinct:,} {kind}"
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
