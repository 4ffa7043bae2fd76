"""Deepen a circuit until it is good enough, each depth starting from the one before."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.circuits.task import Task
from qexpress.models.selection.search import Search
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import CALL_OVERHEAD
from qexpress.training.objectives import Average, Loss
from qexpress.training.run import Run, Stop
from qexpress.training.train import NEAR_IDENTITY, train

GROWTH = 1.4
WITH_RECORD = 4 / 3
"""Each gradient is followed by a forward pass, for the history of the training loss."""
# A run gives way to a deeper one when this many steps close less than this share of its gap.
PATIENCE, MIN_GAIN = 20, 0.04
# And the growth ends when this many depths together close less than this share.
IDLE_DEPTHS, MIN_DEPTH_GAIN = 3, 0.1


def grow(
    search: Search,
    architecture: Architecture,
    readout: Readout,
    lesson: tuple[Task | Average, Loss],
    goal: float,
    judge: Callable[[Network], float],
    enough: float,
    budget: float,
) -> tuple[Run, float]:
    """The shallowest run of which `judge` says `enough` or less, else the best; and that score.

    Args:
        goal: The lesson's loss at which a run may stop.
        budget: In flops.
    """
    (data, loss), settings = lesson, search.settings
    found: list[tuple[Run, float]] = []
    run: Run | None = None
    scores: list[float] = []
    for depth in [settings.depth] if settings.depth else _depths(architecture):
        circuit = search.circuit(architecture, readout, depth)
        objective = loss(circuit, data)
        step_flops = WITH_RECORD * objective.flops + CALL_OVERHEAD
        if found and budget < 2 * PATIENCE * step_flops:
            break
        max_iter = search.iterations(budget if settings.depth else budget / 2, step_flops)
        n_samples = len(data) if isinstance(data, Task) else 1
        patience, min_gain = (
            (3 * PATIENCE, MIN_GAIN / 4) if settings.depth else (PATIENCE, MIN_GAIN)
        )
        # With a limit on the iterations that lead to the model, each depth starts afresh.
        is_continued = not settings.max_iter and not _is_stuck(found)
        before = run if run and is_continued and _extends(circuit, run.circuit) else None
        run = train(
            circuit,
            data,
            loss,
            search.descent(n_samples, max_iter, patience),
            search.rules(max_iter, goal, min_gain),
            start=partial(_deepened, circuit, before),
            after=before,
            journal=search.journal,
        )
        budget -= len(run.losses) * step_flops
        found.append((run, judge(run.network)))
        # Until every wire can reach the readout, a depth that gains nothing says little.
        scores += [found[-1][1] - enough] * (depth >= architecture.n_wires / 2)
        is_idle = len(scores) > IDLE_DEPTHS and min(scores[-IDLE_DEPTHS:]) > (
            1 - MIN_DEPTH_GAIN
        ) * min(scores[:-IDLE_DEPTHS])
        if found[-1][1] <= enough or is_idle:
            break
    least = min(score for _, score in found)
    near = max(enough, least + MIN_DEPTH_GAIN / 4 * (least - enough))
    return next(pair for pair in found if pair[1] <= near)


def _depths(architecture: Architecture) -> Iterator[int]:
    """Odd ones, so that each brick wall ends with the one before. One gate is all of two wires."""
    depth = 1
    yield depth
    while architecture.n_wires > 2:
        depth = max(depth + 2, round(GROWTH * depth) | 1)
        yield depth


def _is_stuck(found: list[tuple[Run, float]]) -> bool:
    """Whether the last depth went on from a local minimum and stayed there, as the next would."""
    if len(found) < 2:
        return False
    (before, _), (last, _) = found[-2:]
    is_deep = last.circuit.depth >= last.circuit.layout.n_wires
    has_stalled = bool(last.earlier) and last.stop == Stop.STALLED
    return is_deep and has_stalled and last.loss > (1 - MIN_DEPTH_GAIN) * before.loss


def _extends(circuit: Circuit, shallower: Circuit) -> bool:
    layout, pairs = circuit.layout, shallower.layout.pairs
    is_untied = layout.n_distinct == len(layout.pairs)
    return is_untied and bool(pairs) and layout.pairs[-len(pairs) :] == pairs


def _deepened(circuit: Circuit, before: Run | None, rng: np.random.Generator) -> Point:
    """New gates go first, and so close to the identity that little of the fit is lost."""
    if before is None:
        return circuit.start(NEAR_IDENTITY, rng)
    parameters = circuit.ansatz.start(NEAR_IDENTITY / 10, rng)
    parameters[-len(before.point.parameters) :] = before.point.parameters
    return Point(parameters, before.point.coefficients)
