"""A setting under a noise model. Noise stays within a block, so each is simulated on its own."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.blocks import read_sites, wire_numbers
from qexpress.circuits.settings import Setting
from qexpress.circuits.sums import all_bits
from qexpress.export.noise import BATCH_BYTES, NoisyCircuit, require_density_matrix
from qexpress.hilbert.qubits import permute_qubits
from qexpress.support.arrays import Complex, Real

MAX_BLOCK_WIRES = 5
"""A block is simulated on twice its wires. With a wider one, the whole circuit is simulated."""


class NoisySetting:
    def __init__(self, setting: Setting, noise_model: Any, states: Batch) -> None:
        self._setting, self._states = setting, states
        self._circuit = NoisyCircuit(setting.network, noise_model)
        self._read = read_sites(setting.blocks)
        self._owners = {s: n for n, placed in enumerate(setting.blocks) for s in placed.sites}
        widest = max((len(placed.sites) for placed in setting.blocks), default=np.inf)
        self._is_split = widest <= MAX_BLOCK_WIRES and not setting.network.architecture.ancillas

    def frequencies(self) -> list[Real]:
        """For each part of the readout, the (N, any) chances of the columns of its values."""
        chances = []
        for part in self._setting.readout.parts:
            marginal, columns = self.marginal(part.bits), part.columns(all_bits(len(part.bits)))
            size = part.values.shape[1]
            chances.append(np.array([np.bincount(columns, row, size) for row in marginal]))
        return chances

    def marginal(self, bits: Sequence[int]) -> Real:
        """(N, 2**len(bits)) chances of some of the circuit's bits, which make up whole blocks."""
        if not self._is_split:
            order = [*bits, *sorted(set(range(self._setting.readout.n_bits)) - set(bits))]
            by_bits = permute_qubits(self._whole, order, 1)
            return np.asarray(by_bits.reshape(len(by_bits), 2 ** len(bits), -1).sum(axis=2))
        wanted, replicas = [self._read[bit] for bit in bits], self._setting.replicas
        numbers = list(dict.fromkeys(self._owners[site] for site in wanted))
        blocks = [self._setting.blocks[number] for number in numbers]
        sites = [site for placed in blocks for site in placed.sites]
        qubits = sorted({qubit for _, qubit in sites})
        wires = wire_numbers((), qubits, replicas)
        order = [wires[site] for site in dict.fromkeys([*sites, *wires])]
        step, chunks = max(1, BATCH_BYTES // require_density_matrix(len(wires))), []
        for start in range(0, len(self._states), step):
            matrices = self._states.take(slice(start, start + step)).reduced([qubits], replicas)
            matrices = permute_qubits(permute_qubits(matrices[:, 0], order, 1), order, 2)
            chunks.append(_measured(matrices, [self._effects[number] for number in numbers]))
        found = [site for placed in blocks for site in sorted(placed.read_sites)]
        return permute_qubits(np.vstack(chunks), [found.index(site) for site in wanted], 1)

    @cached_property
    def _whole(self) -> Real:
        return self._circuit.probabilities(self._states)

    @cached_property
    def _effects(self) -> list[Complex]:
        setting = self._setting
        wires = wire_numbers(setting.blocks, range(setting.n_qubits), setting.replicas)
        return self._circuit.effects([[wires[site] for site in p.sites] for p in setting.blocks])


def _measured(matrices: Complex, effects: list[Complex]) -> Real:
    """(N, outcomes): each effect measures the next wires, and those left over are traced out."""
    n_states = len(matrices)
    for effect in effects:
        size, rest = len(effect), matrices.shape[-1] // len(effect)
        read = np.tensordot(matrices.reshape(-1, size, rest, size, rest), effect, ((1, 3), (0, 1)))
        matrices = np.moveaxis(read, 3, 1).reshape(-1, rest, rest)
    return np.asarray(matrices.trace(0, 1, 2).real.reshape(n_states, -1))
