"""Push a block of columns through a circuit, and differentiate by the adjoint method."""

from typing import NamedTuple

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.engine import kernels
from qexpress.engine.arithmetic import N_SUMS
from qexpress.engine.jit import shared, shared_methods
from qexpress.engine.lanes import WIDTH, empty_aligned, empty_lanes
from qexpress.engine.plan import Plan, Stage, make_plan
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.threads import count_parts, matmul, own_threads, run_parts, thread_count

TILE_WIRES = 11
HISTORY_BYTES = 48 * 2**20
FLOPS_PER_AMPLITUDE = 32
# Slots a power of two apart would compete for the same cache sets.
_SLOT_PADDING = 5
# Narrow stages take more columns at once, until two slots fill the first-level cache.
_SMALL_TILE = 768 // WIDTH
_BLOCK_BYTES = 2**22
_CORE_CACHE_BYTES = 2**20


@shared_methods
class SerialSimulator(NamedTuple):
    """The CPU's `Engine` on one thread. It is only arrays, so a kernel can run it too.

    Attributes:
        remembers: Whether the forward pass leaves each tile's history in slots of its own.
        n_groups: How many times a tile fills the vector lanes with columns.
        gates: (2, n_gates, 4, 4), the latest gates and their inverses.
        buffers: Flat room for the state and, with gradients, the co-state.
        shape: That of the latest block.
        sums: (n_threads, n_gates, N_SUMS), from which the environments are assembled.
    """

    plan: Plan
    remembers: bool
    n_groups: int
    masks: Index
    gates: Complex
    buffers: Complex
    shape: Index
    slots: Real
    sums: Complex

    @staticmethod
    def batch_columns(layout: Layout) -> int:
        full_lanes = WIDTH * thread_count()
        cached = _BLOCK_BYTES // (COMPLEX_BYTES * 2**layout.width)
        remembered = _remembered_columns(layout, HISTORY_BYTES)
        columns = min(cached, remembered) if remembered >= full_lanes else cached
        return max(1, columns - columns % full_lanes or columns)

    def load(self, block: Complex) -> Complex:
        return block

    def forward(self, gates: Complex, block: Complex) -> None:
        self.shape[1] = block.shape[1]
        kernels.store_gates(gates, self.gates)
        for stage in self.plan.stages:
            self.run(stage, stage.forward, block, 0, 1)
            block = self.state()

    def state(self) -> Complex:
        return self.buffer(0)

    def expectations(self) -> Real:
        return kernels.flip_expectations(self.state(), self.masks)

    def operators(self) -> Complex:
        n_columns = self.shape[1]
        products = np.empty((len(self.masks), n_columns, n_columns), np.complex128)
        for string in range(len(self.masks)):
            left, right = kernels.halves(self.state(), self.masks[string])
            self.multiply(left, right, products[string])
        return kernels.hermitian_parts(products.reshape(-1, n_columns**2).view(np.float64))

    def backward_from_expectations(self, slopes: Real) -> Complex:
        kernels.weighted_flips(self.state(), self.masks, slopes, self.buffer(-1))
        return _environments(self)

    def backward_from_operators(self, slopes: Complex) -> Complex:
        flipped = kernels.flip(self.state(), self.masks)
        self.multiply(flipped, slopes.reshape(-1, slopes.shape[2]), self.buffer(-1))
        return _environments(self)

    def backward(self, costate: Complex) -> Complex:
        self.buffer(-1)[:] = costate
        return _environments(self)

    def buffer(self, index: int) -> Complex:
        n_rows, n_columns = self.shape[0], self.shape[1]
        return self.buffers[index, : n_rows * n_columns].reshape(n_rows, n_columns)

    def run(self, stage: Stage, program: Index, source: Complex, part: int, of: int) -> None:
        """Take one part of a stage's tiles through a program."""
        blocks = source, self.state(), self.buffer(-1)
        kernels.run_tiles(
            program,
            stage,
            self.gates,
            blocks,
            self.slots,
            self.sums[part],
            part,
            of,
            self.remembers,
            self.n_groups,
        )

    def multiply(self, left: Complex, right: Complex, out: Complex) -> None:
        np.dot(left, right, out)


@shared
def _environments(engine: SerialSimulator) -> Complex:
    """From the co-state in its buffer."""
    for stage in engine.plan.stages[::-1]:
        engine.run(stage, stage.backward, engine.state(), 0, 1)
    return kernels.assemble_environments(engine.sums, engine.gates[0], engine.plan.heirs)


class Simulator(SerialSimulator):
    """The same, with the tiles and the matrix products shared among threads."""

    def __new__(cls, layout: Layout, masks: Index, n_columns: int, gradients: bool) -> "Simulator":
        return cls._make(make_serial(layout, masks, n_columns, gradients, thread_count()))

    def run(self, stage: Stage, program: Index, source: Complex, part: int, of: int) -> None:
        """The engine's methods ask for all tiles as one part, which this divides."""
        n_tiles = _count_tiles(stage, source.shape[1], self.n_groups)
        flops = FLOPS_PER_AMPLITUDE * len(program) * source.size
        n_parts = min(count_parts(n_tiles, flops), len(self.sums))
        run_parts(
            lambda part: SerialSimulator.run(self, stage, program, source, part, n_parts),
            range(n_parts),
        )

    def multiply(self, left: Complex, right: Complex, out: Complex) -> None:
        matmul(left, right, out)


def make_serial(
    layout: Layout, masks: Index, n_columns: int, gradients: bool, n_parts: int = 1
) -> SerialSimulator:
    """An engine with room for `n_parts` threads."""
    # The other threads may each have an engine too, so it takes only its share of the history.
    history_bytes = HISTORY_BYTES * n_parts // thread_count()
    remembers = bool(gradients and n_columns <= _remembered_columns(layout, history_bytes))
    plan = make_plan(layout, TILE_WIRES, remembers)
    size = max(len(stage.inner) for stage in plan.stages)
    n_groups = min(max(1, _SMALL_TILE // size), _count_tiles(plan.stages[0], n_columns, 1))
    n_sets = _count_tiles(plan.stages[0], n_columns, n_groups) if remembers else n_parts
    return SerialSimulator(
        plan,
        remembers,
        n_groups,
        masks,
        gates=np.empty((2, len(layout.pairs), 4, 4), complex),
        buffers=empty_aligned(1 + gradients, 2 * n_columns << layout.width).view(complex),
        shape=np.array([2**layout.width, 0]),
        slots=empty_lanes(n_sets, plan.n_slots, n_groups * size + _SLOT_PADDING),
        sums=np.zeros((n_parts, len(layout.pairs), N_SUMS), complex),
    )


def core_columns(layout: Layout) -> int:
    """The most columns whose history stays close to one core."""
    return _remembered_columns(layout, _CORE_CACHE_BYTES)


def _remembered_columns(layout: Layout, n_bytes: int) -> int:
    """The most columns whose history fits, so that it need not be recomputed."""
    plan = make_plan(layout, TILE_WIRES, remember=True)
    if len(plan.stages) > 1:
        return 0
    return int(n_bytes // (plan.n_slots * 2**layout.width * COMPLEX_BYTES))


def _count_tiles(stage: Stage, n_columns: int, n_groups: int) -> int:
    return -(-len(stage.outer) * n_columns // (n_groups * WIDTH))


@own_threads()
def evolve(layout: Layout, gates: Complex, block: Complex) -> Complex:
    """U block, for the gates U in the light cone and a (2**width, C) block."""
    simulator = Simulator(layout, np.empty(0, int), block.shape[1], gradients=False)
    simulator.forward(np.ascontiguousarray(gates, complex), np.ascontiguousarray(block, complex))
    return simulator.state()
