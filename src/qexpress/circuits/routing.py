"""Coupling graphs, and a network moved onto one with swaps."""

from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path

from qexpress.circuits.layout import Layout, Pair
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import check_pairs
from qexpress.hilbert.paulis import SWAP
from qexpress.support.arguments import check_choice
from qexpress.support.arrays import Index
from qexpress.support.errors import InputError


def coupled_pairs(coupling: Any, n_wires: int) -> tuple[Pair, ...]:
    if isinstance(coupling, str):
        is_line = check_choice("coupling", coupling, ("line", "all-to-all")) == "line"
        return tuple(pairwise(range(n_wires)) if is_line else combinations(range(n_wires), 2))
    pairs = Layout(n_wires, check_pairs("coupling", coupling), (0,)).pairs
    if np.isinf(_routes(pairs, n_wires)[0]).any():
        raise InputError(
            f"coupling must connect all the model's {n_wires} wires; received {coupling!r}."
        )
    return tuple(sorted({(min(pair), max(pair)) for pair in pairs}))


def _routes(pairs: tuple[Pair, ...], n_wires: int) -> tuple[Index, Index]:
    """Distances between wires, and each wire's predecessor on the way from another."""
    graph = np.zeros((n_wires + 1, n_wires + 1))
    graph[tuple(np.reshape(pairs, (-1, 2)).astype(int).T)] = 1
    distances, before = shortest_path(
        graph[:-1, :-1].copy(), directed=False, return_predecessors=True
    )
    return distances, before


def routed(network: Network, coupling: tuple[Pair, ...]) -> Network:
    """With each gate's second wire swapped next to its first, and back."""
    _, before = _routes(coupling, network.layout.n_wires)
    pairs, gates = [], []
    for (a, b), gate in zip(network.layout.pairs, network.gates, strict=True):
        path = [b]
        while before[a, path[-1]] != a:
            path.append(int(before[a, path[-1]]))
        swaps = list(pairwise(path))
        pairs += [*swaps, (a, path[-1]), *reversed(swaps)]
        gates += [*[SWAP] * len(swaps), gate, *[SWAP] * len(swaps)]
    return replace(
        network,
        layout=replace(network.layout, pairs=tuple(pairs), ties=()),
        gates=np.reshape(gates, (-1, 4, 4)),
    )
