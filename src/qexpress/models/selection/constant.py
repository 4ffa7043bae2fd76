"""The candidate that ignores the states."""

from dataclasses import replace

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import default_readout
from qexpress.circuits.readouts import Affine, signs
from qexpress.circuits.task import ClassTask
from qexpress.hilbert.paulis import PAULIS
from qexpress.learning.learn import baseline
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.search import Search
from qexpress.support.arrays import Real

CONSTANT = "constant"


def constant_candidates(search: Search, architectures: list[Architecture]) -> list[Candidate]:
    """The mean label or the majority class, on the narrowest of these that can hold it."""
    if (task := search.task) is None:
        return []
    settings = search.settings
    if isinstance(task, ClassTask):
        roomy = [each for each in architectures if each.ancillas >= task.readout.n_wires]
        network = _majority(task, roomy[0]) if roomy and not settings.readout else None
    elif settings.output != "bare":
        network = constant_network(search, architectures[0], task.labels @ task.weights)
    else:
        network = None
    listed = Candidate(CONSTANT, (-1,), Stage.BUILT, baseline(task), is_open=True)
    if network is None or settings.names_architecture or settings.optimizer or settings.depth:
        return [replace(listed, limit="the settings ask for a trained circuit")]
    wires = {"replicas": network.architecture.replicas, "ancillas": network.architecture.ancillas}
    return [replace(listed, built=Built(Measurement.whole(network)), settings=wires)]


def constant_network(search: Search, architecture: Architecture, values: Real) -> Network:
    wires = search.settings.readout or default_readout(architecture.n_wires, len(values))
    layout, readout = Layout(architecture.n_wires, (), wires), Affine(0 * values, values)
    return Network(architecture, layout, np.empty((0, 4, 4), complex), readout)


def _majority(task: ClassTask, architecture: Architecture) -> Network:
    """Ancillas are turned so that every shot votes for the largest class."""
    wires = architecture.ancilla_wires[: task.readout.n_wires]
    turns = [
        np.kron(PAULIS["I"] - 1j * sign * PAULIS["Y"], PAULIS["I"]) / np.sqrt(2)
        for sign in signs(len(wires))[:, task.priors.argmax()]
    ]
    pairs = tuple((wire, architecture.placement[-1]) for wire in wires)
    layout = Layout(architecture.n_wires, pairs, wires)
    return Network(architecture, layout, np.array(turns), task.readout)
