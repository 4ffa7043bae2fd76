"""What the floor's solvers need to know of a loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from qexpress.hilbert.losses import OperatorLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real


class Curvature(NamedTuple):
    """The quadratic form frobenius |X|^2 + trace (Tr X)^2."""

    frobenius: float
    trace: float


@dataclass(frozen=True)
class Effort:
    """How hard one solve may work. It counts arithmetic, not time, so that results repeat.

    Attributes:
        precision: Stop when a step gains less than this fraction of the loss.
        starts: How many starting points a search over a non-convex set tries.
    """

    flops: float
    precision: float
    starts: int

    def iterations(self, loss: OperatorLoss) -> int:
        eigendecomposition, interpreter = 100 * loss.dimension**3, 1e7
        return int(min(max(self.flops / (loss.flops + eigendecomposition + interpreter), 25), 5000))

    def count_starts(self, loss: OperatorLoss) -> int:
        """One, where even that one is short of iterations."""
        return self.starts if self.iterations(loss) >= 500 else 1


THOROUGH = Effort(flops=9e11, precision=1e-22, starts=4)
QUICK = Effort(flops=8e9, precision=1e-9, starts=2)


class Problem(Protocol):
    """A loss over (K, d0, d0) operators in the basis of a span."""

    @property
    def span(self) -> Span: ...

    @property
    def loss(self) -> OperatorLoss: ...

    @property
    def search_loss(self) -> OperatorLoss:
        """The loss to descend on: faster and rougher, where the budget would end first anyway."""

    @property
    def variance(self) -> float:
        """The loss of the best constant."""

    @property
    def curvature(self) -> Curvature:
        """A form that the loss's own quadratic form, for one output, is nowhere below."""

    @property
    def start(self) -> Complex:
        """Where a search begins: `least_squares`, unless that takes a search of its own."""

    @property
    def least_squares(self) -> Complex:
        """A minimiser over all operators, or the best found where the problem is too large."""

    def start_within(self, project: Callable[[Complex], Complex]) -> Complex:
        """Where a search of the convex set with this projection begins."""

    @property
    def definition(self) -> Any:
        """The loss as it is defined, against which certificates are checked."""

    @property
    def residuals(self) -> Real | None:
        """The part of the labels that no operator explains, if it can be told."""

    @property
    def noise_margin(self) -> float:
        """How far above the minimum the true operators may lie through noise alone."""

    def value(self, operators: Complex) -> float:
        """The loss, computed in the most accurate way."""

    def output(self, index: int) -> "Problem":
        """The problem of one output alone."""
