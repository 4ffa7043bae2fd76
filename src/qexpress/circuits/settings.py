"""A setting is one circuit, which runs several terms at once."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.blocks import Placed, blocks_of, join, read_sites
from qexpress.circuits.layout import Layout
from qexpress.circuits.measurement import PurityTerm, Qubits, Term
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Table
from qexpress.circuits.sums import MAX_LISTED_WIRES, Lookup, Parity, Sum, all_bits
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.paulis import CNOT, HADAMARD
from qexpress.support.arrays import Real

MAX_PARITIES = 12
"""Up to this many independent parities of singlets, all their patterns are listed."""

_BELL_GATE = np.kron(np.eye(2), HADAMARD) @ CNOT


def bell_network(coefficients: Real, n_qubits: int) -> Network:
    """The (K,) coefficients times the purity of a few qubits, as a table of Bell outcomes."""
    pairs = tuple((qubit, n_qubits + qubit) for qubit in range(n_qubits))
    layout = Layout(2 * n_qubits, pairs, tuple(wire for pair in pairs for wire in pair))
    parity = Parity(layout.readout, np.outer(coefficients, [1.0, -1.0]))
    table = Table(parity.values[:, parity.columns(all_bits(2 * n_qubits))])
    return Network(Architecture(n_qubits, 2, 0), layout, np.array([_BELL_GATE] * n_qubits), table)


class Setting(ABC):
    """One circuit on the replicas of a state of `n_qubits`.

    Attributes:
        blocks: What it runs, on disjoint wires.
        readout: What a shot adds to the outputs.
    """

    n_qubits: int
    replicas: int
    blocks: tuple[Placed, ...]
    readout: Sum

    @cached_property
    def network(self) -> Network:
        return join(self.blocks, range(self.n_qubits), self.replicas, self.readout)

    @property
    @abstractmethod
    def table(self) -> Real | None:
        """(K, any): every value that a shot can take, if there are few enough to list."""

    @property
    @abstractmethod
    def spread(self) -> float:
        """The root of a shot's variance, summed over the outputs, when all bits are random."""

    @cached_property
    def extremes(self) -> tuple[Real, Real]:
        """(K,) bounds on a shot's values, from below and from above."""
        tables = [p.values for p in self.readout.parts] if self.table is None else [self.table]
        lows, highs = zip(*((t.min(axis=1), t.max(axis=1)) for t in tables), strict=True)
        return np.sum(lows, axis=0), np.sum(highs, axis=0)


@dataclass(frozen=True, eq=False)
class TableSetting(Setting):
    """Networks on one number of replicas. Part i of the readout is `terms[i]`."""

    n_qubits: int
    replicas: int
    blocks: tuple[Placed, ...]
    readout: Sum
    terms: tuple[Term, ...]

    @property
    def table(self) -> Real | None:
        return self.readout.values if self.readout.n_bits <= MAX_LISTED_WIRES else None

    @property
    def spread(self) -> float:
        # Products of different signs are uncorrelated, so terms interfere only within one product.
        weights: dict[frozenset[int], Any] = defaultdict(float)
        for part in self.readout.parts:
            assert isinstance(part, Lookup)
            spectrum = walsh_hadamard(part.table).T / len(part.order)
            for chosen, weight in zip(all_bits(len(part.bits))[1:], spectrum[1:], strict=True):
                weights[frozenset(np.compress(chosen, part.bits).tolist())] += weight
        return float(np.linalg.norm(list(weights.values())))


class WholeSetting(TableSetting):
    """A model that is one network runs as it is, with its own wires and readout."""

    def __init__(self, term: Term) -> None:
        values, n_bits = term.network.outcome_values, len(term.network.layout.readout)
        part = Lookup(tuple(range(n_bits)), values, np.arange(2**n_bits))
        super().__init__(len(term.qubits), term.replicas, (), Sum(n_bits, (part,)), (term,))

    @cached_property
    def network(self) -> Network:
        return self.terms[0].network


class BellSetting(Setting):
    """A Bell measurement of each qubit of `term`. Part i of the readout is its subset i."""

    replicas = 2

    def __init__(self, n_qubits: int, term: PurityTerm) -> None:
        self.n_qubits, self.term = n_qubits, term
        bell = bell_network(np.ones(1), 1)
        self.blocks = tuple(blocks_of(Term((qubit,), bell))[0][0] for qubit in term.qubits)
        bits = {site: bit for bit, site in enumerate(read_sites(self.blocks))}
        parts = (
            Parity(tuple(bits[r, q] for q in subset for r in range(2)), np.outer(weights, [1, -1]))
            for subset, weights in zip(term.subsets, term.coefficients.T, strict=True)
        )
        self.readout = Sum(len(bits), tuple(parts))

    @cached_property
    def closure(self) -> list[Qubits] | None:
        """All symmetric differences of the subsets, if they are few.

        That of numbers i and j is number i ^ j. So a Walsh transform of their purities gives the
        chance of each column of `table`.
        """
        members: dict[frozenset[int], None] = {frozenset(): None}
        for subset in map(frozenset, self.term.subsets):
            if subset not in members:
                if len(members) == 2**MAX_PARITIES:
                    return None
                members |= dict.fromkeys([member ^ subset for member in members])
        return [tuple(sorted(member)) for member in members]

    @cached_property
    def table(self) -> Real | None:
        if self.closure is None:
            return None
        numbers = {subset: number for number, subset in enumerate(self.closure)}
        spectrum = np.zeros((len(self.term.coefficients), len(numbers)))
        spectrum[:, [numbers[subset] for subset in self.term.subsets]] = self.term.coefficients
        return walsh_hadamard(spectrum)

    @property
    def spread(self) -> float:
        # A random pair of bits has <s> = 1/2, so <s_A s_B> halves with each qubit in only one.
        sizes = np.array([len(subset) for subset in self.term.subsets])
        starts, qubits = np.cumsum([0, *sizes]), np.concatenate(self.term.subsets)
        members = sparse.csr_array((np.ones(len(qubits)), qubits, starts))
        common, both = (members @ members.T).toarray(), sizes[:, None] + sizes
        weights = self.term.coefficients
        variance = np.vdot(weights @ (0.5 ** (both - 2 * common) - 0.5**both), weights)
        return float(np.sqrt(max(variance, 0)))
