"""Simulate an export and compare it with its network, before anyone else runs it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np

from qexpress.circuits.amplitudes import outcome_amplitudes
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout, Pair
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Bare
from qexpress.export.preparation import Preparation
from qexpress.export.program import Program
from qexpress.export.synthesis import IDENTITY, synthesize, turn
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import QexpressError

TOLERANCE = 1e-10
MAX_SIMULATED_WIRES = 14
PIECE_WIRES = 8
N_TEST_STATES = 2

Export = TypeVar("Export")


def checked_export(
    network: Network,
    write: Callable[[Program], Export],
    simulate: Callable[[Export, Complex], Real],
    preparation: Preparation | None = None,
) -> Export:
    """Write `network` for a framework, and return the result if the framework runs it correctly.

    Past `MAX_SIMULATED_WIRES`, short stretches of the network are written and simulated in place
    of the whole. That covers every gate, at a cost that does not grow with the wires.

    Args:
        simulate: From an export and a (2**n_wires,) starting state, the probability of each readout
            outcome. In both, the first wire is the most significant bit.
    """
    architecture, program = network.architecture, synthesize(network)
    narrow = program.n_wires <= MAX_SIMULATED_WIRES
    export = write(program)
    if narrow:
        parts = np.random.default_rng(0).normal(size=(N_TEST_STATES, 2, 2**program.n_wires))
        for real, imaginary in parts:
            state = (real + 1j * imaginary) / np.linalg.norm([real, imaginary])
            _compare(simulate(export, state), network, state)
    else:
        # Along a chain the same stretch comes again and again.
        distinct = {(piece.layout, piece.gates.tobytes()): piece for piece in _pieces(network)}
        for piece in distinct.values():
            checked_export(piece, write, simulate)
    if preparation is None:
        return export

    instructions = preparation.on_replicas(architecture) + program.instructions
    export = write(replace(program, instructions=instructions))
    if preparation.vector is None:
        return export
    if narrow:
        replicas = reduce(np.kron, [preparation.vector] * architecture.replicas)
        state = architecture.embed(replicas[:, None])[:, 0]
        _compare(simulate(export, np.eye(1, len(state), dtype=complex)[0]), network, state)
    else:
        checked_export(_read_in_full(architecture.n_qubits, [], []), write, simulate, preparation)
    return export


def _compare(received: Real, network: Network, state: Complex) -> None:
    amplitudes = outcome_amplitudes(network.layout, network.gates, state[:, None])
    # The summed difference bounds the error of every bare output.
    error = np.abs(received - np.sum(np.abs(amplitudes) ** 2, axis=(1, 2))).sum()
    if not error <= TOLERANCE:
        raise QexpressError(
            f"The export differs from the model by {error:.1e} in simulation, and at most "
            f"{TOLERANCE:.0e} is allowed. If the preparation is a circuit, pass its state vector "
            "instead. Otherwise a gate of the model is not unitary, or this is a bug to report."
        )


def _pieces(network: Network) -> Iterator[Network]:
    """Consecutive stretches of the light cone, each renumbered onto at most `PIECE_WIRES` wires."""
    stretches: list[list[int]] = [[]]
    wires: set[int] = set()
    for index in network.layout.light_cone():
        if len(wires.union(network.layout.pairs[index])) > PIECE_WIRES:
            stretches.append([])
            wires = set()
        stretches[-1].append(index)
        wires.update(network.layout.pairs[index])
    for stretch in stretches:
        pairs = [network.layout.pairs[index] for index in stretch]
        used = sorted({wire for pair in pairs for wire in pair})
        renumbered = [(used.index(a), used.index(b)) for a, b in pairs]
        yield _read_in_full(max(len(used), 1), renumbered, list(network.gates[stretch]))


def _read_in_full(n_wires: int, pairs: list[Pair], gates: list[Complex]) -> Network:
    """Those gates, with every wire read along a skew axis, so that no simple error can hide."""
    skew = np.kron(turn("Y", 0.3) @ turn("Z", 0.5), IDENTITY)
    last_pairs = [(wire, (wire + 1) % max(n_wires, 2)) for wire in range(n_wires)]
    layout = Layout(n_wires, (*pairs, *last_pairs), tuple(range(n_wires)))
    all_gates = np.array(gates + [skew] * n_wires)
    return Network(Architecture(n_wires, 1, 0), layout, all_gates, Bare(n_wires))
