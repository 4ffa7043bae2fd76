"""Samples as the blocks of columns that an engine takes, `step` whole samples in each."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from qexpress.engine.devices import engine_for
from qexpress.engine.jit import shared_methods
from qexpress.hilbert.factors import tensor_power
from qexpress.support.arrays import Complex
from qexpress.training.circuit import Circuit
from qexpress.training.meters import Meter, count_columns


class Blocks(Protocol):
    @property
    def step(self) -> int: ...

    def block(self, start: int) -> Any:
        """That of the samples from `start`, which is a multiple of the step."""


class LazyBlocks:
    """Each is made and brought to the engine's device when it is asked for."""

    def __init__(
        self, circuit: Circuit, factors: Complex, meter: Meter, step: int, keeps: bool = False
    ) -> None:
        self._circuit, self._factors, self._load = circuit, factors, meter.engine.load
        self.step, self._keeps = step, keeps
        self._kept: dict[int, Any] = {}

    def block(self, start: int) -> Any:
        if start in self._kept:
            return self._kept[start]
        block = self._load(_columns(self._circuit, self._factors[start : start + self.step]))
        return self._kept.setdefault(start, block) if self._keeps else block


@shared_methods
class PackedBlocks(NamedTuple):
    """All are made at once, so that a kernel can take them. Each fills its samples' rows."""

    amplitudes: Complex
    n_rows: int
    step: int

    @classmethod
    def of(cls, circuit: Circuit, factors: Complex, step: int) -> "PackedBlocks":
        n_rows = 2**circuit.layout.width
        amplitudes = np.empty((len(factors), n_rows * count_columns(circuit, factors[:1])), complex)
        packed = cls(amplitudes, n_rows, step)
        for start in range(0, len(factors), step):
            packed.block(start)[:] = _columns(circuit, factors[start : start + step])
        return packed

    def block(self, start: int) -> Complex:
        return self.amplitudes[start : start + self.step].reshape(self.n_rows, -1)


def batch_meter(circuit: Circuit, factors: Complex, gradients: bool) -> tuple[Meter, int]:
    """A meter with the whole device to itself, and how many samples it takes at a time."""
    per_sample = count_columns(circuit, factors[:1])
    most = engine_for(circuit.device).batch_columns(circuit.layout) // per_sample
    step = min(max(1, most), len(factors))
    engine = circuit.engine(step * per_sample, gradients)
    return Meter.of(circuit, engine, per_sample), step


def _columns(circuit: Circuit, factors: Complex) -> Complex:
    power = tensor_power(factors, circuit.architecture.replicas)
    return circuit.embed(power.reshape(-1, power.shape[2]).T)
