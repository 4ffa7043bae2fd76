"""Random circuit structures on a coupling graph, and random changes to them."""

from dataclasses import dataclass, replace

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import Chain
from qexpress.circuits.layout import Layout, Pair


@dataclass(frozen=True)
class Wiring:
    """What a search may do with the wires.

    Attributes:
        coupling: The pairs of wires that a gate may join.
        moves_inputs: Whether ancillas and replicas may change wires. The readout always may.
    """

    coupling: tuple[Pair, ...]
    moves_inputs: bool

    def random_structure(
        self, like: Chain, n_gates: int, regularity: float, rng: np.random.Generator
    ) -> tuple[Architecture, Layout]:
        """Built backwards from the readout, so that every gate counts.

        The higher `regularity`, the more surely the pair that has waited longest is next. On a
        line, that makes a brick wall.
        """
        architecture, readout = like.architecture, like.readout
        if rng.random() < 0.5:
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
        if most == 0 or rng.random() < 0.08:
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

    def _rewired(self, chain: Chain, rng: np.random.Generator) -> Chain:
        """With two neighbouring wires exchanged, at the input or at the readout."""
        at_input = self.moves_inputs and rng.random() < 0.6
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
