"""One optimisation from one starting point: its state, and the rules that end it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from typing import Any, Protocol

from qexpress.circuits.network import Network
from qexpress.training.circuit import Circuit, Point


class Stop(StrEnum):
    """Why an optimisation ended."""

    CONVERGED = "converged"
    STALLED = "stalled"
    MAX_ITER = "max_iter"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"


@dataclass(eq=False)
class Run:
    """All that is needed to go on, so that a resumed run repeats an unbroken one to the last bit.

    Attributes:
        memory: The optimizer's own arrays.
        losses: The objective after each iteration.
        records: The training and validation losses after each iteration.
        best: The least training loss recorded, and its point.
        earlier: The records of the runs that this one grew from.
        step_flops: The cost of one of its gradients.
    """

    point: Point
    loss: float = inf
    memory: dict[str, Any] = field(default_factory=dict)
    losses: list[float] = field(default_factory=list)
    records: list[tuple[float, ...]] = field(default_factory=list)
    stop: Stop | None = None
    best: tuple[float, Point] = field(init=False)
    circuit: Circuit = field(init=False)
    optimizer: str = ""
    earlier: list[tuple[float, ...]] = field(default_factory=list)
    step_flops: float = 0.0

    def __post_init__(self) -> None:
        self.best = inf, self.point

    @property
    def history(self) -> list[tuple[float, ...]]:
        return self.earlier + self.records

    @property
    def network(self) -> Network:
        return self.circuit.network(self.point)


class Optimizer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def patience(self) -> int:
        """Over how many iterations progress is judged."""

    def iterate(self, objective: Any, run: Run) -> Iterator[None]:
        """Advance the run, yielding after each iteration. End only if no step lowers the loss."""


@dataclass(frozen=True)
class Rules:
    """When a run ends.

    Attributes:
        goal: The run has converged at this loss.
        min_gain: It has stalled when `patience` iterations close less than this share of the gap.
    """

    max_iter: int
    goal: float = 0.0
    min_gain: float = 0.0

    def verdict(self, losses: list[float], patience: int) -> Stop | None:
        if losses[-1] <= self.goal:
            return Stop.CONVERGED
        if len(losses) >= self.max_iter:
            return Stop.MAX_ITER
        # Adam's loss is not monotonic, so compare the best of two windows, and only now and then.
        if self.min_gain and len(losses) >= 2 * patience and len(losses) % (1 + patience // 8) == 0:
            before, now = min(losses[-2 * patience : -patience]), min(losses[-patience:])
            if before - now < self.min_gain * (before - self.goal):
                return Stop.STALLED
        return None


def minimise(
    optimizer: Optimizer,
    objective: Any,
    run: Run,
    rules: Rules,
    after_step: Callable[[], None] = lambda: None,
) -> Run:
    """Advance the run until it stops."""
    if run.stop is None:
        for _ in optimizer.iterate(objective, run):
            run.losses.append(run.loss)
            run.stop = rules.verdict(run.losses, optimizer.patience)
            after_step()
            if run.stop:
                break
        else:
            run.stop = Stop.CONVERGED if run.loss <= rules.goal else Stop.STALLED
    run.memory = {}
    return run
