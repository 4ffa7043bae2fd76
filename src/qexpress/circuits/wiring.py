"""Random circuit structures on a coupling graph, and random changes to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import Chain
from qexpress.circuits.layout import Layout, Pair


@dataclass(frozen=True)
class Wiring:
    """What a search may do with the wires.

    Attributes:
        coupling: The pairs of wires that a gate may join.
        moves_inputs: Whether ancillas and replicas may change wires.
        moves_readout: Whether other wires may be read.
    """

    coupling: tuple[Pair, ...]
    moves_inputs: bool
    moves_readout: bool = True

    def random_structure(
        self, like: Chain, n_gates: int, regularity: float, rng: np.random.Generator
    ) -> tuple[Architecture, Layout]:
        """Built backwards from the readout, so that every gate counts.

        The higher `regularity`, the more surely the pair that has waited longest is next. On a
        line, that makes a brick wall.
        """
        architecture, readout = like.architecture, like.readout
        if self.moves_readout and rng.random() < 0.5:
            readout = tuple(rng.permutation(architecture.n_wires)[: len(readout)].tolist())
        if self.moves_inputs and rng.random() < 0.5:
            architecture = replace(
                architecture, placement=tuple(rng.permutation(architecture.n_wires))
            )
        pairs, reached = [], set(readout)
        last_used = dict.fromkeys(self.coupling, -len(self.coupling))
        for position in range(n_gates):
            live = self._touching(reached)
            weights = np.array([position - last_used[pair] for pair in live], float) ** regularity
            pair = live[rng.choice(len(live), p=weights / weights.sum())]
            pairs.append(pair)
            last_used[pair] = position
            reached.update(pair)
        return architecture, Layout(architecture.n_wires, tuple(reversed(pairs)), readout)

    def mutated(self, chain: Chain, most: int, rng: np.random.Generator) -> Chain:
        """With a link moved, or added if it has fewer than `most`; or with other end wires."""
        if most == 0 or ((self.moves_inputs or self.moves_readout) and rng.random() < 0.08):
            return self._rewired(chain, rng)
        position = int(rng.integers(len(chain) + 1))
        if len(chain) >= most:
            link = int(rng.integers(len(chain)))
            chain = chain.without(link)
            nearby = link + rng.integers(-3, 4)
            position = int(np.clip(nearby if rng.random() < 0.4 else position, 0, len(chain)))
        later = Layout(chain.architecture.n_wires, chain.pairs[position:], chain.readout).pruned()
        live = self._touching(set(chain.readout).union(*later.pairs))
        return chain.with_link(position, live[rng.integers(len(live))], rng)

    def extensions(self, chain: Chain, rng: np.random.Generator) -> Iterator[Chain]:
        """With one more link, on each pair that is coupled, or can be by moving the inputs."""
        pairs = list(combinations(range(chain.architecture.n_wires), 2))
        for index in rng.permutation(len(pairs)):
            yield from self.fitted(
                chain.with_link(int(rng.integers(len(chain) + 1)), pairs[index], rng)
            )

    def mirrored(self, chain: Chain, rng: np.random.Generator) -> Iterator[Chain]:
        """With one more link on each replica, between the same two qubits."""
        architecture = chain.architecture
        for first, second in combinations(range(architecture.n_qubits), 2):
            longer = chain
            for wires in map(architecture.replica_wires, range(architecture.replicas)):
                longer = longer.with_link(len(longer), (wires[first], wires[second]), rng)
            yield from self.fitted(longer)

    def fitted(self, chain: Chain) -> list[Chain]:
        """The chain, with its wires moved if they must be and may be; or none if it cannot run."""
        n_wires = chain.architecture.n_wires
        if self._coupled.issuperset(chain.pairs):
            return [chain]
        may_move = self.moves_inputs and (self.moves_readout or len(chain.readout) == n_wires)
        places = self._places(chain.pairs, n_wires) if may_move else None
        return [] if places is None else [chain.moved(places)]

    @cached_property
    def _coupled(self) -> set[Pair]:
        return {*self.coupling, *((b, a) for a, b in self.coupling)}

    def _places(self, pairs: tuple[Pair, ...], n_wires: int) -> tuple[int, ...] | None:
        """A new place for each wire, such that all these pairs are coupled, if there is one."""
        linked = list(dict.fromkeys(wire for pair in pairs for wire in pair))

        def completions(places: dict[int, int]) -> Iterator[dict[int, int]]:
            placed = ((places[a], places[b]) for a, b in pairs if a in places and b in places)
            if not self._coupled.issuperset(placed):
                return
            free = [place for place in range(n_wires) if place not in places.values()]
            if len(places) == len(linked):
                rest = (wire for wire in range(n_wires) if wire not in places)
                yield places | dict(zip(rest, free, strict=True))
                return
            for place in free:
                yield from completions(places | {linked[len(places)]: place})

        found = next(completions({}), None)
        return None if found is None else tuple(found[wire] for wire in range(n_wires))

    def _rewired(self, chain: Chain, rng: np.random.Generator) -> Chain:
        """With two neighbouring wires exchanged, at the input or at the readout."""
        at_input = self.moves_inputs and (not self.moves_readout or rng.random() < 0.6)
        if not (at_input or self.moves_readout):
            return Chain.random(chain.architecture, chain.pairs, chain.readout, rng)
        options = self.coupling if at_input else self._touching(set(chain.readout))
        a, b = options[rng.integers(len(options))]

        def exchanged(wires: tuple[int, ...]) -> tuple[int, ...]:
            return tuple({a: b, b: a}.get(wire, wire) for wire in wires)

        if not at_input:
            return replace(chain, readout=exchanged(chain.readout))
        architecture = chain.architecture
        return replace(
            chain, architecture=replace(architecture, placement=exchanged(architecture.placement))
        )

    def _touching(self, wires: set[int]) -> tuple[Pair, ...]:
        return tuple(pair for pair in self.coupling if wires.intersection(pair))
