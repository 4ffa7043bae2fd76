"""Train one circuit: an ansatz, data, a loss and an optimizer in; the finished run out."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from qexpress.training.circuit import Circuit, Point
from qexpress.training.journal import Journal
from qexpress.training.objectives import Objective
from qexpress.training.run import Optimizer, Rules, Run

Data = TypeVar("Data")
Start = Callable[[np.random.Generator], Point]

NEAR_IDENTITY = 0.1
"""The spread of starting angles at which shallow circuits find structure most often."""


def train(
    circuit: Circuit,
    data: Data,
    loss: Callable[[Circuit, Data], Objective],
    optimizer: Optimizer,
    rules: Rules,
    *,
    start: Start | None = None,
    after: Run | None = None,
    journal: Journal | None = None,
) -> Run:
    """Minimise `loss` on `data` until `rules` end the run.

    Args:
        start: Gives the first point. By default it is the last of `after`, or near the identity.
        after: The run that this one continues, whose history it inherits.
        journal: That of the fit which the run is part of, for its seed, time limit and checkpoint.
    """

    def usual_start(rng: np.random.Generator) -> Point:
        return circuit.start(NEAR_IDENTITY, rng) if after is None else after.point

    journal, objective = journal or Journal(seed=0), loss(circuit, data)
    run = journal.begin(start or usual_start)
    run.circuit, run.optimizer, run.step_flops = circuit, optimizer.name, objective.flops
    run.earlier = [] if after is None else after.history
    journal.advance(run, optimizer, objective, rules, journal.is_own_loss(data, loss))
    return run
