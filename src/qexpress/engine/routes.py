"""A loss and its slopes, by pushing either a basis of the span or the states themselves.

Each route is written once. Python interprets it around threads or a GPU. Where it holds only
arrays, as with a serial engine, kernels compile the same lines.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from qexpress.engine.devices import Engine
from qexpress.engine.jit import kernel, shared_methods
from qexpress.engine.kernels import hermitian_parts
from qexpress.engine.losses import OutputLoss, VectorLoss
from qexpress.engine.readout import pull_back, read_outputs
from qexpress.support.arrays import Complex, Real

Slopes = tuple[float, Complex, Real]
"""A loss, each gate's environment, and the slope in each of the readout's coefficients."""


class Route(Protocol):
    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        """The slopes are zero unless `backward`."""


class Blocks(Protocol):
    """Samples as the blocks of columns that an engine takes, `step` whole samples in each."""

    @property
    def step(self) -> int: ...

    def block(self, start: int) -> Any:
        """That of the samples from `start`, which is a multiple of the step."""


@shared_methods
class PackedBlocks(NamedTuple):
    """All are made at once, so that a kernel can take them. Each fills its samples' rows."""

    amplitudes: Complex
    n_rows: int
    step: int

    def block(self, start: int) -> Complex:
        return self.amplitudes[start : start + self.step].reshape(self.n_rows, -1)


@shared_methods
class SpanRoute(NamedTuple):
    engine: Engine
    basis: Any
    identity: Real
    loss: VectorLoss

    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        self.engine.forward(gates, self.basis)
        strings = self.engine.operators()
        # An element's two parts add up, as in `to_vector`.
        measured = strings.reshape(len(strings), -1).view(np.float64)
        loss, slopes = self.loss.with_slopes(read_outputs(coefficients, measured, self.identity))
        total = np.zeros(coefficients.shape)
        if not backward:
            return loss, np.zeros(gates.shape, np.complex128), total
        pulled = pull_back(coefficients, measured, self.identity, slopes, total)
        return loss, self.engine.backward_from_operators(hermitian_parts(pulled)), total


@shared_methods
class StateRoute(NamedTuple):
    """`ones` has an entry for each sample."""

    engine: Engine
    blocks: Blocks
    ones: Real
    loss: OutputLoss

    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        loss, total = 0.0, np.zeros(coefficients.shape)
        environments = np.zeros(gates.shape, np.complex128)
        for start in range(0, len(self.ones), self.blocks.step):
            ones = self.ones[start : start + self.blocks.step]
            self.engine.forward(gates, self.blocks.block(start))
            measured = self.engine.expectations()
            part, slopes = self.loss.penalty(read_outputs(coefficients, measured, ones), start)
            loss += part
            if backward:
                pulled = pull_back(coefficients, measured, ones, slopes, total)
                _add(self.engine.backward_from_expectations(pulled), environments)
        return loss, environments, total


@kernel
def _add(part: Complex, total: Complex) -> None:
    """total += part, which Numba is slow to compile."""
    for gate in range(len(part)):
        for entry in range(16):
            total[gate, entry >> 2, entry & 3] += part[gate, entry >> 2, entry & 3]


class CompiledRoute(NamedTuple):
    """A route that holds only arrays, run as one kernel. Each kind takes seconds to compile."""

    route: Route

    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        return _evaluate(self.route, gates, coefficients, backward)


@kernel
def _evaluate(route: Route, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
    return route.evaluate(gates, coefficients, backward)
