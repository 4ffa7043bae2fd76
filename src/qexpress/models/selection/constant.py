"""The candidate that ignores the states."""

from dataclasses import replace

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.measurement import ChainMeasurement, Measurement
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import default_readout
from qexpress.circuits.readouts import Affine, Table
from qexpress.circuits.task import ClassTask
from qexpress.learning.learn import baseline
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.search import Search
from qexpress.support.arrays import Real
from qexpress.support.tolerances import ROUNDING

CONSTANT = "constant"


def constant_candidates(search: Search, architectures: list[Architecture]) -> list[Candidate]:
    """The mean label or the majority class, on the narrowest of these that can hold it."""
    if (task := search.task) is None:
        return []
    settings, is_classes = search.settings, isinstance(task, ClassTask)
    listed = Candidate(CONSTANT, (-1,), Stage.BUILT, baseline(task), is_open=True)
    is_vote = is_classes and settings.shapes_circuit and settings.output != "table"
    is_given = settings.names_architecture or settings.optimizer or settings.depth
    if settings.output == "bare" or is_vote or (is_given and architectures):
        return [replace(listed, limit="the settings ask for a trained circuit")]
    values = task.labels @ task.weights
    if isinstance(task, ClassTask):
        values = np.log(task.priors.clip(ROUNDING))
    if not architectures:
        n_qubits = int(task.states.lengths.max())
        measurement = ChainMeasurement(settings.structure or "shared", n_qubits, (), values)
        return [replace(listed, built=Built(measurement), settings={"replicas": 1, "ancillas": 0})]
    network = constant_network(search, architectures[0], values)
    wires = {"replicas": network.architecture.replicas, "ancillas": network.architecture.ancillas}
    return [replace(listed, built=Built(Measurement.whole(network)), settings=wires)]


def constant_network(search: Search, architecture: Architecture, values: Real) -> Network:
    """A circuit without gates, all of whose outcomes have these values."""
    settings = search.settings
    is_table = isinstance(search.task, ClassTask) or settings.output == "table"
    wires = settings.readout or default_readout(
        architecture.n_wires, 1 if is_table else len(values)
    )
    table = Table(np.repeat(values[:, None], 2 ** len(wires), axis=1))
    layout, gates = Layout(architecture.n_wires, (), wires), np.empty((0, 4, 4), complex)
    return Network(architecture, layout, gates, table if is_table else Affine(0 * values, values))
