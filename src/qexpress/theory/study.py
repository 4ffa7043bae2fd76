"""A learning problem, examined on any number of replicas; and that of a known target."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property

from qexpress.circuits.readouts import Bare, Readout
from qexpress.hilbert.span import Span
from qexpress.learning.heldout import HeldOut
from qexpress.learning.policy import POLICY
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import TooLargeError
from qexpress.targets.base import Target
from qexpress.theory.haar import HaarMoments, HaarProblem
from qexpress.theory.landscape import Landscape
from qexpress.theory.problem import Effort
from qexpress.theory.shots import HaarShotLoss, ShotLoss

MAX_FLOOR_SPAN = 1024
MAX_REPLICA_QUBITS = 20
USUAL_REPLICAS = 3


class Study(ABC):
    """One target or data set, which solves each case once.

    Attributes:
        readout: The paper's for these labels, which the floors of the bare output are about.
        shots: How many each state will get, if `error` is to count their noise.
    """

    readout: Readout
    max_replicas = POLICY.max_replicas

    def __init__(self, effort: Effort, shots: int | None = None) -> None:
        self.effort, self.shots = effort, shots
        self._shot_losses: dict[int, ShotLoss] = {}
        self._landscapes: dict[int, Landscape] = {}

    @property
    @abstractmethod
    def n_qubits(self) -> int: ...

    @property
    @abstractmethod
    def variance(self) -> float:
        """The loss of the best constant."""

    @abstractmethod
    def span(self, replicas: int) -> Span: ...

    @abstractmethod
    def _landscape(self, replicas: int) -> Landscape: ...

    @abstractmethod
    def _shot_loss(self, replicas: int) -> ShotLoss: ...

    @abstractmethod
    def with_shots(self, shots: int | None) -> "Study":
        """The same problem, whose floors need not be found again."""

    @abstractmethod
    def span_bound(self, replicas: int) -> int:
        """The most dimensions that the span can have, which costs nothing to know."""

    @abstractmethod
    def error(self, replicas: int) -> HeldOut:
        """On new states, of the operator learned on this many replicas."""

    @abstractmethod
    def limit_on(self, replicas: int) -> str | None:
        """What keeps this many replicas out of an automatic choice, if anything."""

    @abstractmethod
    def is_worth_examining(self, replicas: int) -> bool:
        """Whether a diagnosis should find floors on this many replicas."""

    @abstractmethod
    def domain(self, replicas: int) -> str:
        """The states on which a verdict holds, in words."""

    @property
    def table(self) -> Real:
        """(K, 2**n_readout) values of the bare outputs."""
        return self.readout.trained_values

    @cached_property
    def without_shots(self) -> "Study":
        return self.with_shots(None)

    def estimate(self, replicas: int) -> Complex:
        """The operators that are expected to do best on new states."""
        return self.landscape(replicas).problem.least_squares

    def fits_limits(self, replicas: int) -> bool:
        return (
            replicas * self.n_qubits <= MAX_REPLICA_QUBITS
            and self.span(replicas).dimension <= MAX_FLOOR_SPAN
        )

    def require_limits(self, replicas: int) -> None:
        if not self.fits_limits(replicas):
            raise TooLargeError(
                f"A floor on {replicas} replicas of {self.n_qubits} qubits is past the limits: "
                f"a span of {MAX_FLOOR_SPAN} dimensions, {MAX_REPLICA_QUBITS} qubits in all, and "
                "this machine's memory. Use fewer replicas or qubits."
            )

    def landscape(self, replicas: int) -> Landscape:
        if replicas not in self._landscapes:
            self.require_limits(replicas)
            self._landscapes[replicas] = self._landscape(replicas)
        return self._landscapes[replicas]

    def shot_loss(self, replicas: int) -> ShotLoss:
        if replicas not in self._shot_losses:
            self.require_limits(replicas)
            self._shot_losses[replicas] = self._shot_loss(replicas)
        return self._shot_losses[replicas]

    def is_determined(self, replicas: int) -> bool:
        """Whether a close fit says something of new states."""
        return True

    def needs_more_replicas(self, replicas: int) -> bool:
        more = filter(self.is_worth_examining, range(replicas + 1, self.max_replicas + 1))
        return any(self.error(m).beats(self.error(replicas)) for m in more)


class TargetStudy(Study):
    """A known target over Haar-random pure states. Its expected loss is its held-out error."""

    def __init__(self, target: Target, effort: Effort, shots: int | None = None) -> None:
        super().__init__(effort, shots)
        self.target, self.readout = target, Bare(1)
        self.max_replicas = max(POLICY.max_replicas, target.degree or 0)

    @property
    def n_qubits(self) -> int:
        return self.target.n_qubits

    @cached_property
    def moments(self) -> HaarMoments:
        self.require_limits(1)
        return HaarMoments(self.target)

    @property
    def variance(self) -> float:
        return self.moments.variance

    def span(self, replicas: int) -> Span:
        return Span(2**self.n_qubits, replicas, symmetric=True)

    def _landscape(self, replicas: int) -> Landscape:
        return Landscape(HaarProblem(self.moments, replicas), self.table, self.effort)

    def _shot_loss(self, replicas: int) -> ShotLoss:
        problem = self.landscape(replicas).problem
        assert isinstance(problem, HaarProblem)
        return HaarShotLoss(problem)

    def with_shots(self, shots: int | None) -> "TargetStudy":
        other = copy(self)
        other.shots = shots
        return other

    def span_bound(self, replicas: int) -> int:
        return self.span(replicas).dimension

    def error(self, replicas: int) -> HeldOut:
        problem, variance = self.landscape(replicas).problem, self.variance
        loss = problem.value(problem.least_squares)
        if self.shots:
            loss = self.shot_loss(replicas).value(self.estimate(replicas), self.shots)
        return HeldOut(loss, loss / variance, loss / variance, variance)

    def estimate(self, replicas: int) -> Complex:
        if self.shots:
            return self.shot_loss(replicas).best(self.shots)
        return super().estimate(replicas)

    def limit_on(self, replicas: int) -> str | None:
        is_within = self.fits_limits(replicas)
        return None if is_within else f"its span is past {MAX_FLOOR_SPAN:,} dimensions"

    def is_worth_examining(self, replicas: int) -> bool:
        return self.fits_limits(replicas)

    def needs_more_replicas(self, replicas: int) -> bool:
        return not self.error(replicas).is_exact

    def domain(self, replicas: int) -> str:
        return "all pure states"
