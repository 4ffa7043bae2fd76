"""Samples as the blocks of columns that an engine takes."""

from typing import Any

import numpy as np

from qexpress.engine.devices import Engine, engine_for
from qexpress.engine.routes import PackedBlocks
from qexpress.hilbert.factors import tensor_power
from qexpress.support.arrays import Complex
from qexpress.training.circuit import Circuit


class LazyBlocks:
    """Each is made and brought to the engine's device when it is asked for."""

    def __init__(
        self, circuit: Circuit, factors: Complex, engine: Engine, step: int, keeps: bool = False
    ) -> None:
        self._circuit, self._factors, self._load = circuit, factors, engine.load
        self.step, self._keeps = step, keeps
        self._kept: dict[int, Any] = {}

    def block(self, start: int) -> Any:
        if start in self._kept:
            return self._kept[start]
        block = self._load(_columns(self._circuit, self._factors[start : start + self.step]))
        return self._kept.setdefault(start, block) if self._keeps else block


def packed_blocks(circuit: Circuit, factors: Complex, step: int) -> PackedBlocks:
    n_rows = 2**circuit.layout.width
    amplitudes = np.empty((len(factors), n_rows * circuit.count_columns(factors[:1])), complex)
    packed = PackedBlocks(amplitudes, n_rows, step)
    for start in range(0, len(factors), step):
        packed.block(start)[:] = _columns(circuit, factors[start : start + step])
    return packed


def batch_engine(circuit: Circuit, factors: Complex, gradients: bool) -> tuple[Engine, int]:
    """An engine with the whole device to itself, and how many samples it takes at a time."""
    per_sample = circuit.count_columns(factors[:1])
    most = engine_for(circuit.device).batch_columns(circuit.layout) // per_sample
    step = min(max(1, most), len(factors))
    return circuit.engine(step * per_sample, gradients), step


def _columns(circuit: Circuit, factors: Complex) -> Complex:
    power = tensor_power(factors, circuit.architecture.replicas)
    return circuit.embed(power.reshape(-1, power.shape[2]).T)
