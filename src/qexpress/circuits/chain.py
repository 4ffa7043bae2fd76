"""A circuit of CZ gates and free one-qubit gates, and the edits that a search makes to it.

A CZ is a CNOT up to one-qubit gates, and has no direction.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout, Pair
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.support.arrays import Complex
from qexpress.support.tolerances import ROUNDING

CZ = np.array([1, 1, 1, -1])[:, None]
"""Its diagonal, as a factor for the rows of a gate."""
_IDENTITY = np.eye(2, dtype=complex)


@dataclass(frozen=True, eq=False)
class Chain:
    """Each link is a one-qubit gate on both wires of a pair, then a CZ on them.

    Attributes:
        rotations: (n_links, 2, 2, 2), the two one-qubit gates of each link.
        finals: (n_readout, 2, 2), the last gate on each readout wire.
    """

    architecture: Architecture
    pairs: tuple[Pair, ...]
    rotations: Complex
    readout: tuple[int, ...]
    finals: Complex

    @classmethod
    def random(
        cls,
        architecture: Architecture,
        pairs: tuple[Pair, ...],
        readout: tuple[int, ...],
        rng: np.random.Generator,
    ) -> "Chain":
        rotations = random_rotations((len(pairs), 2), rng)
        return cls(architecture, pairs, rotations, readout, random_rotations((len(readout),), rng))

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def layout(self) -> Layout:
        """A 4x4 gate for each link; then one for each final gate, which spares its second wire."""
        ends = tuple((wire, wire - 1 if wire else 1) for wire in self.readout)
        return Layout(self.architecture.n_wires, self.pairs + ends, self.readout)

    def gates(self) -> Complex:
        ends = np.stack([self.finals, np.broadcast_to(_IDENTITY, self.finals.shape)], axis=1)
        both = np.concatenate([self.rotations, ends])
        gates = (both[:, 0, :, None, :, None] * both[:, 1, None, :, None, :]).reshape(-1, 4, 4)
        gates[: len(self)] *= CZ
        return np.asarray(gates)

    def network(self, readout: Readout) -> Network:
        return Network(self.architecture, self.layout, self.gates(), readout)

    def with_gates(self, gates: Complex) -> "Chain":
        """The inverse of `gates`, up to phases. It also removes any drift from that form."""
        products = np.concatenate([gates[: len(self)] * CZ, gates[len(self) :]])
        both = factor_products(products)
        return replace(self, rotations=both[: len(self)], finals=both[len(self) :, 0])

    def without(self, link: int) -> "Chain":
        """With one CZ gone. Its one-qubit gates join the next ones on their wires."""
        rotations, finals = self.rotations.copy(), self.finals.copy()
        for wire, rotation in zip(self.pairs[link], self.rotations[link], strict=True):
            later = next((i for i in range(link + 1, len(self)) if wire in self.pairs[i]), None)
            if later is not None:
                rotations[later, self.pairs[later].index(wire)] @= rotation
            elif wire in self.readout:
                finals[self.readout.index(wire)] @= rotation
        pairs = self.pairs[:link] + self.pairs[link + 1 :]
        return replace(self, pairs=pairs, rotations=np.delete(rotations, link, 0), finals=finals)

    def with_link(self, position: int, pair: Pair, rng: np.random.Generator) -> "Chain":
        """With a CZ along random axes inserted. All else acts as it did."""
        axes = random_rotations((2,), rng)
        twice = replace(
            self,
            pairs=(*self.pairs[:position], pair, pair, *self.pairs[position:]),
            rotations=np.insert(self.rotations, position, [axes, axes.conj().swapaxes(1, 2)], 0),
        )
        return twice.without(position + 1)

    def reading(self, wires: tuple[int, ...]) -> "Chain":
        """With only these of its readout wires."""
        finals = self.finals[[self.readout.index(wire) for wire in wires]]
        return replace(self, readout=wires, finals=finals).pruned()

    def reading_all(self) -> "Chain":
        wires = tuple(range(self.architecture.n_wires))
        finals = np.tile(_IDENTITY, (len(wires), 1, 1))
        finals[list(self.readout)] = self.finals
        return replace(self, readout=wires, finals=finals)

    def moved(self, places: tuple[int, ...]) -> "Chain":
        """The same circuit, with all that was on wire w now on wire places[w]."""
        placement = tuple(places[wire] for wire in self.architecture.placement)
        return replace(
            self,
            architecture=replace(self.architecture, placement=placement),
            pairs=tuple((places[a], places[b]) for a, b in self.pairs),
            readout=tuple(places[wire] for wire in self.readout),
        )

    def pruned(self) -> "Chain":
        """Without the links that cannot affect the readout."""
        kept = Layout(self.architecture.n_wires, self.pairs, self.readout).light_cone()
        return replace(
            self, pairs=tuple(self.pairs[i] for i in kept), rotations=self.rotations[kept]
        )


def factor_products(products: Complex) -> Complex:
    """The (n, 2, 2, 2) one-qubit gates of (n, 4, 4) Kronecker products, up to phases."""
    outer = _realigned(products)
    index = np.arange(len(outer))
    row, column = np.divmod(np.abs(outer).reshape(-1, 16).argmax(axis=1), 4)
    return _unitary(np.stack([outer[index, :, column], outer[index, row]], axis=1))


def max_cnots(network: Network) -> int:
    """No export has more. A CZ between one-qubit gates counts 1, and a general gate 3."""
    weights = np.linalg.svdvals(_realigned(network.gates[network.layout.light_cone()]))
    is_product, is_cz = (
        np.abs(weights - schmidt).max(axis=1, initial=0) <= 10 * ROUNDING
        for schmidt in ([2, 0, 0, 0], np.sqrt([2, 2, 0, 0]))
    )
    return int(np.where(is_product, 0, np.where(is_cz, 1, 3)).sum())


def _realigned(gates: Complex) -> Complex:
    """With the first wire's indices as rows, so that a Kronecker product has rank one."""
    return gates.reshape(-1, 2, 2, 2, 2).swapaxes(2, 3).reshape(-1, 4, 4)


def random_rotations(shape: tuple[int, ...], rng: np.random.Generator) -> Complex:
    """Haar-random (*shape, 2, 2) unitaries."""
    a, b = np.moveaxis(rng.normal(size=(*shape, 4)).view(complex), -1, 0)
    return _unitary(np.stack([a, b, -b.conj(), a.conj()], axis=-1))


def _unitary(entries: Complex) -> Complex:
    """(..., 2, 2) members of SU(2), from the (..., 4) entries of multiples of unitaries."""
    determinants = np.linalg.det(entries.reshape(*entries.shape[:-1], 2, 2))
    a, b, c, d = np.moveaxis(entries / np.sqrt(determinants)[..., None], -1, 0)
    a, b = a + d.conj(), b - c.conj()
    matrices = np.stack([a, b, -b.conj(), a.conj()], axis=-1) / np.hypot(abs(a), abs(b))[..., None]
    return np.asarray(matrices.reshape(*entries.shape[:-1], 2, 2))
