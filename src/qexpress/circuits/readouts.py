"""How the outcomes of the readout wires become outputs.

X is measured on each of r wires. The bits, 0 for X = +1 and the first wire most significant, number
the outcome. A readout gives each output a value on each outcome, and the output is the mean value.
Each output is therefore a constant plus a sum of strings of X, which is how the engine measures it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.tolerances import ROUNDING

MAX_TABLE_WIRES = 12


class Freedom(NamedTuple):
    """Which of a readout's coefficients training may change.

    Attributes:
        owners: (K, 1 + S), the parameter that moves each coefficient, or -1.
        factors: For each parameter, whether it multiplies its coefficients, or else adds to them.
    """

    owners: Index
    factors: Index


def _fixed(coefficients: Real) -> Freedom:
    return Freedom(np.full(coefficients.shape, -1), np.zeros(0, bool))


class Readout(ABC):
    name: ClassVar[str]

    @property
    @abstractmethod
    def values(self) -> Real:
        """(n_outputs, 2**r): what one shot gives each output, for each outcome."""

    @property
    def n_wires(self) -> int:
        return int(self.values.shape[1]).bit_length() - 1

    @property
    def trained_values(self) -> Real:
        """(K, 2**r): the outputs on which a loss is computed."""
        return self.values

    @cached_property
    def strings(self) -> Index:
        """The subsets of the wires, numbered as outcomes are, whose X strings the outputs need."""
        values = self.trained_values
        noise = ROUNDING / 10 * values.shape[1] * np.ptp(values, axis=1, keepdims=True)
        return 1 + np.flatnonzero((np.abs(walsh_hadamard(values)[:, 1:]) > noise).any(axis=0))

    @cached_property
    def coefficients(self) -> Real:
        """(K, 1 + S): each trained output's constant, and its weight on each string."""
        spectrum = walsh_hadamard(self.trained_values) / 2**self.n_wires
        return np.ascontiguousarray(spectrum[:, [0, *self.strings]])

    @cached_property
    def freedom(self) -> Freedom:
        return _fixed(self.coefficients)

    def string_operators(self, operators: Complex) -> Complex:
        """(S, d0, d0): what each string must measure, for the trained outputs to be these."""
        raise NotImplementedError

    def trained(self, coefficients: Real) -> "Readout":
        """The readout to run, once training has moved the coefficients to these."""
        return self

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """How bits become predictions, for an export to say."""


def signs(n_wires: int) -> Real:
    """(r, 2**r): the value of X on each wire, for each outcome."""
    return 1.0 - 2 * (np.arange(2**n_wires) >> np.arange(n_wires)[::-1, None] & 1)


@dataclass(frozen=True, eq=False)
class Affine(Readout):
    """Output k is `scale[k]` times the mean of X on wire k, plus `shift[k]`."""

    scale: Real
    shift: Real
    name = "affine"

    @staticmethod
    def spanning(labels: Real, least_scale: Real) -> "Affine":
        """The one whose outputs have the range of these (K, N) labels."""
        low, high = labels.min(axis=1), labels.max(axis=1)
        return Affine(np.maximum((high - low) / 2, least_scale), (high + low) / 2)

    @cached_property
    def values(self) -> Real:
        return np.asarray(self.scale[:, None] * signs(len(self.scale)) + self.shift[:, None])

    @cached_property
    def strings(self) -> Index:
        return 1 << np.arange(len(self.scale))[::-1]

    @cached_property
    def coefficients(self) -> Real:
        return np.column_stack([self.shift, np.diag(self.scale)]).astype(float)

    @cached_property
    def freedom(self) -> Freedom:
        outputs = np.arange(len(self.scale))
        owners = np.column_stack([len(outputs) + outputs, np.diag(outputs + 1) - 1])
        return Freedom(owners, np.arange(2 * len(outputs)) < len(outputs))

    def trained(self, coefficients: Real) -> Readout:
        return Affine(coefficients[:, 1:].diagonal().copy(), coefficients[:, 0].copy())

    def string_operators(self, operators: Complex) -> Complex:
        shifted = operators - self.shift[:, None, None] * np.eye(operators.shape[1])
        return np.asarray(shifted / np.where(self.scale, self.scale, 1)[:, None, None])

    def describe(self) -> dict[str, Any]:
        return {
            "scale": self.scale.tolist(),
            "shift": self.shift.tolist(),
            "output": "output k = scale[k] * mean((-1)^bit) + shift[k], on readout_wires[k]",
        }


class Bare(Affine):
    """The paper's: output k is the mean of X on wire k."""

    name = "bare"

    def __init__(self, n_outputs: int) -> None:
        super().__init__(np.ones(n_outputs), np.zeros(n_outputs))

    @cached_property
    def freedom(self) -> Freedom:
        return _fixed(self.coefficients)

    def trained(self, coefficients: Real) -> Readout:
        return self


@dataclass(frozen=True, eq=False)
class Vote(Readout):
    """A shot votes for the class whose number is its outcome's, modulo `n_classes`."""

    n_classes: int
    name = "bare"

    @cached_property
    def values(self) -> Real:
        outcomes = np.arange(2 ** (self.n_classes - 1).bit_length())
        return np.eye(self.n_classes)[:, outcomes % self.n_classes]

    @property
    def trained_values(self) -> Real:
        """Two classes need only one output, the probability of the second."""
        return self.values[self.n_classes == 2 :]

    def string_operators(self, operators: Complex) -> Complex:
        # The outcomes past the last class are never to occur, and class 0 takes what is left.
        parities = walsh_hadamard(np.eye(2**self.n_wires))[self.strings, 1 : self.n_classes]
        others = np.tensordot(parities - 1, operators[1 - self.n_classes :], 1)
        return np.asarray(np.eye(operators.shape[1]) + others)

    def describe(self) -> dict[str, Any]:
        return {
            "output": f"a shot votes for classes[b mod {self.n_classes}], where b is the readout "
            "bits as a binary number, first wire most significant"
        }


@dataclass(frozen=True, eq=False)
class MagnifiedVote(Vote):
    """A vote while it is trained on margins: its probabilities times one learned factor.

    The factor changes no decision. The smaller it is, the fewer shots tell the classes apart.
    """

    factor: float

    @property
    def trained_values(self) -> Real:
        return self.factor * (np.diff(self.values, axis=0) if self.n_classes == 2 else self.values)

    @cached_property
    def freedom(self) -> Freedom:
        return Freedom(np.zeros(self.coefficients.shape, int), np.ones(1, bool))

    def trained(self, coefficients: Real) -> Readout:
        return Vote(self.n_classes)


@dataclass(frozen=True, eq=False)
class Table(Readout):
    """Each outcome has a value of its own for each output: (K, 2**r) `entries`."""

    entries: Real
    name = "table"

    @property
    def values(self) -> Real:
        return self.entries

    @cached_property
    def freedom(self) -> Freedom:
        owners = np.arange(self.coefficients.size).reshape(self.coefficients.shape)
        return Freedom(owners, np.zeros(owners.size, bool))

    def trained(self, coefficients: Real) -> Readout:
        spectrum = np.zeros(self.entries.shape)
        spectrum[:, [0, *self.strings]] = coefficients
        return Table(walsh_hadamard(spectrum))

    def describe(self) -> dict[str, Any]:
        return {
            "table": self.entries.tolist(),
            "output": "output k = the mean of table[k][b], where b is the readout bits as a binary "
            "number, first wire most significant",
        }
