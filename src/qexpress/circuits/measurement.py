"""A fitted model is a sum of terms, each measured on the replicas of a few qubits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Vote
from qexpress.support.arrays import Real
from qexpress.support.errors import InputError

Qubits = tuple[int, ...]

STRUCTURES = ("whole", "window", "shared", "sum", "invariant")


class NotOneCircuitError(InputError, AttributeError):
    """Asked of a model for which it has no meaning. To `hasattr`, the attribute is missing."""


@dataclass(frozen=True, eq=False)
class Term:
    """A network on the replicas of some qubits. Its qubit i is the state's `qubits[i]`.

    Terms that share their weights hold the same `Network` object.
    """

    qubits: Qubits
    network: Network

    @property
    def replicas(self) -> int:
        return self.network.architecture.replicas


@dataclass(frozen=True, eq=False)
class PurityTerm:
    """sum_A c_A Tr rho_A^2, from a Bell measurement on each qubit and its copy: one CNOT each.

    A shot gives sum_A c_A prod_(j in A) s_j, where s_j is -1 for a singlet and else 1.

    Attributes:
        coefficients: (K, len(subsets)), the c_A of each output.
    """

    subsets: tuple[Qubits, ...]
    coefficients: Real
    replicas = 2

    @cached_property
    def qubits(self) -> Qubits:
        return tuple(sorted(set().union(*self.subsets)))


@dataclass(frozen=True, eq=False)
class Measurement:
    """Each output is its `offset` plus the means of the terms.

    A classifier's outputs are the probabilities of a `Vote`, or else scores whose softmax is a
    calibrated probability.

    Attributes:
        structure: One of `STRUCTURES`.
        offset: (K,).
    """

    structure: str
    n_qubits: int
    terms: tuple[Term | PurityTerm, ...]
    offset: Real

    @classmethod
    def whole(cls, network: Network) -> Self:
        """The paper's: one network on all qubits."""
        n_qubits, n_outputs = network.architecture.n_qubits, len(network.outcome_values)
        return cls("whole", n_qubits, (Term(tuple(range(n_qubits)), network),), np.zeros(n_outputs))

    @property
    def is_one_network(self) -> bool:
        return self.structure == "whole" and len(self.terms) == 1 and not self.offset.any()

    @property
    def network(self) -> Network:
        if not (self.is_one_network and isinstance(term := self.terms[0], Term)):
            raise NotOneCircuitError(
                f"This model is not one network on the whole state, but a sum of terms with "
                f"structure {self.structure!r}. Run the circuits that model.circuits() gives, and "
                "pass their counts to model.estimate."
            )
        return term.network

    @property
    def networks(self) -> list[Network]:
        """The distinct ones."""
        return list(dict.fromkeys(term.network for term in self.terms if isinstance(term, Term)))

    @property
    def is_vote(self) -> bool:
        return any(isinstance(network.readout, Vote) for network in self.networks)

    @property
    def replicas(self) -> int:
        return max((term.replicas for term in self.terms), default=1)

    @property
    def windows(self) -> list[Qubits]:
        """The qubits of each term, or of each purity."""
        groups = (t.subsets if isinstance(t, PurityTerm) else [t.qubits] for t in self.terms)
        return list(dict.fromkeys(window for group in groups for window in group))

    def on(self, n_qubits: int) -> "Measurement":
        """The measurement of states of this length."""
        if n_qubits != self.n_qubits:
            raise InputError(
                f"states must have the {self.n_qubits} qubit(s) of one input state; received "
                f"{n_qubits}. Leave out the replicas and ancillas, which are added for you."
            )
        return self


@dataclass(frozen=True, eq=False)
class ChainMeasurement(Measurement):
    """The mean of the same networks over all windows of one width, on a chain of any length."""

    def on(self, n_qubits: int) -> Measurement:
        if n_qubits == self.n_qubits:
            return self
        width = len(self.terms[0].qubits) if self.terms else 1
        if n_qubits < width:
            raise InputError(
                f"states must have at least the {width} qubits of one window; received {n_qubits}."
            )
        factor = (self.n_qubits - width + 1) / (n_qubits - width + 1)
        networks = [each.with_values(factor * each.outcome_values) for each in self.networks]
        windows = chain_windows(n_qubits, width)
        terms = tuple(Term(window, network) for network in networks for window in windows)
        return replace(self, n_qubits=n_qubits, terms=terms)


def chain_windows(n_qubits: int, width: int) -> list[Qubits]:
    return [tuple(range(first, first + width)) for first in range(n_qubits - width + 1)]
