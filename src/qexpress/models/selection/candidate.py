"""One way to model the labels, at some stage on its way to a circuit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from math import inf
from typing import Any

from qexpress.circuits.measurement import Measurement
from qexpress.learning.heldout import UNKNOWN, HeldOut
from qexpress.learning.policy import POLICY
from qexpress.training.run import Run

SPARE_COPIES = "more copies would only lower the shot noise; set replicas to try it"


class Stage(IntEnum):
    LISTED = 0
    LEARNED = 1
    """Its operator is known."""
    PLANNED = 2
    """Its wires and its output are known too."""
    BUILT = 3


@dataclass(frozen=True, eq=False)
class Built:
    """A candidate's circuit.

    Attributes:
        max_cnots: In all its terms.
        run: The training that gave it, if it is one network that was trained in the journal.
        keeps_error: Whether it is as close to the operator as was asked.
        reachable: The training loss that it was expected to reach, if that is known.
    """

    measurement: Measurement
    max_cnots: int = 0
    run: Run | None = None
    keeps_error: bool = True
    reachable: float | None = None

    @classmethod
    def of(cls, run: Run, keeps_error: bool = True, reachable: float | None = None) -> "Built":
        measurement = run.circuit.measurement(run.point)
        layouts = (network.layout for network in measurement.networks)
        max_cnots = sum(3 * len(layout.pairs) for layout in layouts if layout.n_wires > 1)
        return cls(measurement, max_cnots, run, keeps_error, reachable)


@dataclass(frozen=True, eq=False)
class Candidate:
    """Each stage can only add to its error, so one that is behind need not go on.

    Attributes:
        cost: Breaks near ties. It is the size of the operator to be measured, with which the CNOTs
            grow, and then what else makes a measurement dearer.
        advance: Gives what the candidate becomes at the next stage.
        settings: An estimator's parameters that ask for it.
        limit: What keeps it out of the choice, if anything.
        is_open: Whether the samples leave much of its operator undetermined.
        is_judged: False if nothing is known of its error on new states.
        is_papers: Whether it is one of the paper's small networks, which win if they are exact.
    """

    name: str
    cost: tuple[float, ...]
    stage: Stage = Stage.LISTED
    held_out: HeldOut = UNKNOWN
    advance: Callable[[], list["Candidate"]] = list
    settings: dict[str, Any] = field(default_factory=dict)
    built: Built | None = None
    limit: str | None = None
    is_open: bool = False
    is_judged: bool = True
    is_papers: bool = False


def choose(candidates: list[Candidate]) -> Candidate:
    """The cheapest of those whose held-out error is nearly the least."""
    allowed = [candidate for candidate in candidates if candidate.limit is None]
    best = min(allowed, key=lambda candidate: candidate.held_out.error)

    def is_near(other: Candidate) -> bool:
        is_far_cheaper = 1000 * other.cost[0] < best.cost[0] and other.cost[0] > 0
        return not best.held_out.beats(other.held_out, POLICY.far_tie if is_far_cheaper else 1.0)

    def cost(other: Candidate) -> tuple[bool, tuple[float, ...]]:
        is_first = other.cost[0] < 0 or (other.is_papers and other.held_out.is_exact)
        return not is_first, other.cost

    return min(filter(is_near, allowed), key=cost)


def best_of_built(chosen: Candidate, candidates: list[Candidate]) -> Candidate:
    """A circuit that fell short of its operator may still beat the chosen one on both counts."""

    def n_cnots(candidate: Candidate) -> float:
        return candidate.built.max_cnots if candidate.built else inf

    short = (c for c in candidates if c.built and not c.built.keeps_error and c.is_judged)
    return min([chosen, *(c for c in short if c.held_out.loss < chosen.held_out.loss)], key=n_cnots)


def has_enough_with_fewer(error: Callable[[int], HeldOut], replicas: int) -> bool:
    """Whether fewer replicas fit the labels as well, by their `error` with no shot noise."""
    fewer = range(1, replicas)
    return any(error(m).is_exact for m in fewer) or not all(
        error(replicas).beats(error(m)) for m in fewer
    )
