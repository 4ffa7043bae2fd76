"""Push a block of columns through a circuit, and differentiate by the adjoint method."""

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.engine import kernels
from qexpress.engine.arithmetic import N_SUMS
from qexpress.engine.lanes import WIDTH, empty_lanes
from qexpress.engine.plan import Stage, make_plan
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.threads import count_parts, matmul, own_threads, run_parts, thread_count

TILE_WIRES = 11
HISTORY_BYTES = 24 * 2**20
FLOPS_PER_AMPLITUDE = 32
# Slots a power of two apart would compete for the same cache sets.
_SLOT_PADDING = 5
_BLOCK_BYTES = 2**22


class Simulator:
    """The CPU's `Engine`."""

    def __init__(self, layout: Layout, masks: Index, n_columns: int, gradients: bool) -> None:
        self._remember = gradients and n_columns <= remembered_columns(layout)
        self._plan = make_plan(layout, TILE_WIRES, self._remember)
        stages, self._masks = self._plan.stages, masks
        n_sets = _count_tiles(stages[0], n_columns) if self._remember else thread_count()
        size = max(len(stage.inner) for stage in stages)
        self._slots = empty_lanes(n_sets, self._plan.n_slots, size + _SLOT_PADDING)
        self._buffers = np.empty((1 + gradients, 2**layout.width * n_columns), complex)
        self._no_sums = np.empty((thread_count(), 0, N_SUMS), complex)
        self._state = self._costate = self._flipped = np.empty((0, 0), complex)

    @staticmethod
    def batch_columns(layout: Layout) -> int:
        full_lanes = WIDTH * thread_count()
        cached = _BLOCK_BYTES // (COMPLEX_BYTES * 2**layout.width)
        remembered = remembered_columns(layout)
        columns = min(cached, remembered) if remembered >= full_lanes else cached
        return max(1, columns - columns % full_lanes or columns)

    def load(self, block: Complex) -> Complex:
        return block

    def forward(self, gates: Complex, block: Complex) -> None:
        if block.shape != self._state.shape:
            views = [buffer[: block.size].reshape(block.shape) for buffer in self._buffers]
            self._state, self._costate = views[0], views[-1]
        self._gates = gates
        for stage in self._plan.stages:
            self._run(stage, stage.forward, block, self._no_sums)
            block = self._state

    def state(self) -> Complex:
        return self._state

    def expectations(self) -> Real:
        return kernels.flip_expectations(self._state, self._masks)

    def operators(self) -> Complex:
        self._flipped = kernels.flip(self._state, self._masks)
        products = matmul(self._flipped.conj().T, self._state)
        return products.reshape(len(self._masks), -1, self._state.shape[1])

    def backward_from_expectations(self, slopes: Real) -> Complex:
        kernels.weighted_flips(self._state, self._masks, slopes, self._costate)
        return self._backward()

    def backward_from_operators(self, slopes: Complex) -> Complex:
        matmul(self._flipped, slopes.reshape(-1, slopes.shape[2]), out=self._costate)
        return self._backward()

    def backward(self, costate: Complex) -> Complex:
        self._costate[:] = costate
        return self._backward()

    def _backward(self) -> Complex:
        sums = np.zeros((thread_count(), len(self._gates), N_SUMS), complex)
        for stage in reversed(self._plan.stages):
            self._run(stage, stage.backward, self._state, sums)
        return kernels.assemble_environments(sums, self._gates, self._plan.contracted_before)

    def _run(self, stage: Stage, program: Index, source: Complex, sums: Complex) -> None:
        """Share the tiles among threads, each with its own sums and, if need be, its own slots."""
        kernel, n_tiles = kernels.run_tiles, _count_tiles(stage, source.shape[1])
        fixed = program, stage.inner, stage.outer, self._gates, source, self._state, self._costate
        flops = FLOPS_PER_AMPLITUDE * len(program) * source.size
        n_parts = min(count_parts(n_tiles, flops), len(self._slots), len(sums))
        run_parts(
            lambda part: kernel(*fixed, self._slots, sums, part, n_parts, self._remember),
            range(n_parts),
        )


def remembered_columns(layout: Layout) -> int:
    """The most columns whose history stays in the cache, so that it need not be recomputed."""
    plan = make_plan(layout, TILE_WIRES, remember=True)
    if len(plan.stages) > 1:
        return 0
    return int(HISTORY_BYTES // (plan.n_slots * 2**layout.width * COMPLEX_BYTES))


def _count_tiles(stage: Stage, n_columns: int) -> int:
    return -(-len(stage.outer) * n_columns // WIDTH)


@own_threads()
def evolve(layout: Layout, gates: Complex, block: Complex) -> Complex:
    """U block, for the gates U in the light cone and a (2**width, C) block."""
    simulator = Simulator(layout, np.empty(0, int), block.shape[1], gradients=False)
    simulator.forward(np.ascontiguousarray(gates, complex), np.ascontiguousarray(block, complex))
    return simulator.state()
