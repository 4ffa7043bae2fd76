"""What is learned: functions from states to labels, each with its operator on replicas."""

from qexpress.targets.base import Target
from qexpress.targets.echo import LoschmidtEcho
from qexpress.targets.entanglement import MeyerWallach, SquaredConcurrence
from qexpress.targets.function import Function
from qexpress.targets.moments import PartialTransposeMoment, Purity, RenyiMoment
from qexpress.targets.observables import Magnetization, Observable, Variance
from qexpress.targets.overlaps import Fidelity, Overlap
from qexpress.targets.pauli_averages import ConcentratableEntanglement, StabilizerPurity

__all__ = [
    "ConcentratableEntanglement",
    "Fidelity",
    "Function",
    "LoschmidtEcho",
    "Magnetization",
    "MeyerWallach",
    "Observable",
    "Overlap",
    "PartialTransposeMoment",
    "Purity",
    "RenyiMoment",
    "SquaredConcurrence",
    "StabilizerPurity",
    "Target",
    "Variance",
]
