"""What a fit reports of a circuit with a table: its loss and its depth."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from qexpress.circuits.layout import Layout
from qexpress.circuits.network import Network
from qexpress.circuits.task import ClassTask, Task
from qexpress.models.selection.search import Search
from qexpress.training.circuit import Circuit, Point
from qexpress.training.objectives import Average
from qexpress.training.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class RecordedLoss:
    """A point's loss on some data, as the user will see it: with the noise of any shots."""

    search: Search
    circuit: Circuit
    data: Task | Average

    def loss(self, point: Point) -> float:
        network, data, study = self.circuit.network(point), self.data, self.search.study
        replicas, values = network.architecture.replicas, network.outcome_values
        span = data.span(replicas) if isinstance(data, Task) else data.span
        outcomes = Outcomes(network, span.basis())
        if not isinstance(data, Task):
            operators, squares = outcomes.operators(values), outcomes.operators(values**2)
            return study.shot_loss(replicas).value(operators, study.shots or np.inf, squares)
        probabilities = outcomes.probabilities(data.loss(span).samples).T
        outputs = values @ probabilities
        if isinstance(data, ClassTask):
            return float(Task.losses(data, softmax(outputs, axis=0)[-len(data.labels) :]).mean())
        means = (outputs @ data.weights)[:, None]
        variances = (values - means) ** 2 @ probabilities - (outputs - means) ** 2
        return float(
            np.mean(data.losses(outputs) + variances @ data.weights / (study.shots or np.inf))
        )


def count_rows(network: Network) -> int:
    """Of a chain's CNOTs, without its final gates."""
    layout = network.layout
    return max(
        Layout(layout.n_wires, layout.pairs[: -len(layout.readout)], layout.readout).depth, 1
    )
