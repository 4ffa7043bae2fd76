"""The readout of a circuit that runs many terms: a sum of parts, each on a few of its bits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qexpress.circuits.readouts import Readout
from qexpress.support.arrays import Index, Real
from qexpress.support.errors import TooLargeError

MAX_LISTED_WIRES = 16


def check_table_size(n_wires: int) -> None:
    if n_wires > MAX_LISTED_WIRES:
        raise TooLargeError(
            f"A table can read at most {MAX_LISTED_WIRES} wires; this one reads {n_wires}, and so "
            f"has 2**{n_wires} values. Name fewer wires in readout, or fit with a structure."
        )


def all_bits(n_bits: int) -> Index:
    """(2**n_bits, n_bits): the bits of each outcome, the most significant first."""
    return (np.arange(2**n_bits)[:, None] >> np.arange(n_bits)[::-1] & 1).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """What some of a circuit's `bits` add to the outputs: a column of the (K, any) `values`."""

    bits: tuple[int, ...]
    values: Real

    @abstractmethod
    def columns(self, own_bits: Index) -> Index:
        """(S,) columns of `values`, for the (S, len(bits)) bits of S shots."""

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...

    def columns_of(self, shots: Index) -> Index:
        """The same, from all the circuit's bits."""
        return self.columns(shots[:, self.bits])


@dataclass(frozen=True, eq=False)
class Lookup(Part):
    """A term's table. A shared block may number the outcomes otherwise, which `order` undoes."""

    order: Index

    def columns(self, own_bits: Index) -> Index:
        return np.asarray(self.order[own_bits @ (1 << np.arange(len(self.bits))[::-1])])

    @property
    def table(self) -> Real:
        """(K, 2**r), by the circuit's bits."""
        return self.values[:, self.order]

    def describe(self) -> dict[str, Any]:
        return {"bits": list(self.bits), "table": self.table.tolist()}


@dataclass(frozen=True, eq=False)
class Parity(Part):
    """One purity. Its bits come in pairs, and a pair that reads 11 is a singlet."""

    def columns(self, own_bits: Index) -> Index:
        return np.asarray((own_bits[:, ::2] & own_bits[:, 1::2]).sum(axis=1, dtype=int) % 2)

    def describe(self) -> dict[str, Any]:
        pairs = np.reshape(self.bits, (-1, 2)).tolist()
        return {"pairs": pairs, "coefficient": self.values[:, 0].tolist()}


@dataclass(frozen=True, eq=False)
class Sum(Readout):
    """A shot gives the sum of its parts. There may be far too many outcomes to list."""

    n_bits: int
    parts: tuple[Part, ...]
    name = "table"

    @property
    def n_wires(self) -> int:
        return self.n_bits

    @cached_property
    def values(self) -> Real:
        check_table_size(self.n_bits)
        return self.values_of(all_bits(self.n_bits))

    def values_of(self, shots: Index) -> Real:
        """(K, S), for (S, n_bits) bits."""
        return np.asarray(sum(part.values[:, part.columns_of(shots)] for part in self.parts))

    def describe(self) -> dict[str, Any]:
        rule = (
            "table[k][b], where b is its bits as a binary number, the first most significant"
            if isinstance(self.parts[0], Lookup)
            else "coefficient[k] * (-1)^(the number of its pairs whose bits are both 1)"
        )
        return {
            "terms": [part.describe() for part in self.parts],
            "output": "output k = offset[k] + the sum, over all settings and their terms, of the "
            f"mean over shots of {rule}. Bit j is that of readout_wires[j]",
        }
