"""A learning problem, examined on any number of replicas; and that of a known target."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import outcome_table
from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Real
from qexpress.support.errors import TooLargeError
from qexpress.targets.base import Target
from qexpress.theory.haar import HaarMoments, HaarProblem
from qexpress.theory.heldout import HeldOut, choose_output
from qexpress.theory.landscape import ANY_WIDTH, Landscape
from qexpress.theory.problem import Effort

MAX_SPAN = 1024
MAX_REPLICA_QUBITS = 20
USUAL_REPLICAS = 3
MAX_REPLICAS = 4


class Study(ABC):
    """One target or data set, which solves each case once.

    Attributes:
        table: (K, 2**n_readout) values of the bare outputs.
    """

    n_qubits: int
    table: Real
    n_classes = 0
    max_replicas = MAX_REPLICAS

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._landscapes: dict[Any, Landscape] = {}

    @property
    @abstractmethod
    def variance(self) -> float:
        """The loss of the best constant."""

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

    def require_limits(self, replicas: int) -> None:
        if not self.fits_limits(replicas):
            raise TooLargeError(
                f"A floor on {replicas} replicas of {self.n_qubits} qubits is past the limits: "
                f"a span of {MAX_SPAN} dimensions, {MAX_REPLICA_QUBITS} qubits in all, and "
                "this machine's memory. Use fewer replicas or qubits."
            )

    def landscape(self, replicas: int) -> Landscape:
        if replicas not in self._landscapes:
            self.require_limits(replicas)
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
        self._target, self.n_qubits, self.table = target, target.n_qubits, outcome_table(1)
        self.max_replicas = max(MAX_REPLICAS, target.degree or 0)

    @cached_property
    def moments(self) -> HaarMoments:
        self.require_limits(1)
        return HaarMoments(self._target)

    @property
    def variance(self) -> float:
        return self.moments.variance

    def span(self, replicas: int) -> Span:
        return Span(2**self.n_qubits, replicas, symmetric=True)

    def _landscape(self, replicas: int) -> Landscape:
        return Landscape(HaarProblem(self.moments, replicas), self.table, self.effort)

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
