"""Push a block of columns through a circuit, and differentiate by the adjoint method."""

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.engine import kernels
from qexpress.engine.arithmetic import N_SUMS
from qexpress.engine.lanes import WIDTH, empty_lanes
from qexpress.engine.plan import Stage, make_plan
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index
from qexpress.support.threads import own_threads, run_parts, share, thread_count

TILE_WIRES = 11
HISTORY_BYTES = 24 * 2**20
FLOPS_PER_AMPLITUDE = 32
# Slots a power of two apart would compete for the same cache sets.
_SLOT_PADDING = 5


class Simulator:
    """A layout's light cone, ready to run on (2**width, C) blocks with C up to `n_columns`."""

    def __init__(self, layout: Layout, n_columns: int, *, gradients: bool = True) -> None:
        self._plan = make_plan(layout, TILE_WIRES)
        self._remember = gradients and n_columns <= remembered_columns(layout)
        n_sets = thread_count()
        if self._remember:
            self._plan = make_plan(layout, TILE_WIRES, remember=True)
            n_sets = _count_tiles(self._plan.stages[0], n_columns)
        size = max(len(stage.inner) for stage in self._plan.stages)
        self._slots = empty_lanes(n_sets, self._plan.n_slots, size + _SLOT_PADDING)

    def forward(self, gates: Complex, block: Complex, out: Complex) -> None:
        """out = U block. The two may be the same array."""
        for stage in self._plan.stages:
            self._run(stage, stage.forward, gates, block, out, out, 0)
            block = out

    def backward(self, gates: Complex, state: Complex, costate: Complex) -> Complex:
        """The (n_gates, 4, 4) environments K of the last `forward`, which made `state`.

        If the loss changes by 2 Re <costate, d state>, then replacing a gate U by exp(i H) U
        changes it by Tr(H K). Both blocks are overwritten.
        """
        sums = [
            part
            for stage in reversed(self._plan.stages)
            for part in self._run(stage, stage.backward, gates, state, state, costate, len(gates))
        ]
        total = sum(sums[1:], sums[0])
        return kernels.assemble_environments(total, gates, self._plan.contracted_before)

    def _run(
        self,
        stage: Stage,
        program: Index,
        gates: Complex,
        source: Complex,
        state: Complex,
        costate: Complex,
        n_sums: int,
    ) -> list[Complex]:
        flops = FLOPS_PER_AMPLITUDE * len(program) * state.size
        parts = share(_count_tiles(stage, state.shape[1]), flops)

        def work(tiles: slice) -> Complex:
            sums = np.zeros((n_sums, N_SUMS), complex)
            slots = self._slots if self._remember else self._slots[parts.index(tiles) :]
            kernels.run_tiles(
                program, stage.inner, stage.outer, gates, source, state, costate,
                slots, sums, tiles.start, tiles.stop, self._remember,
            )  # fmt: skip
            return sums

        return run_parts(work, parts)


def remembered_columns(layout: Layout) -> int:
    """The most columns whose history stays in the cache, so that it need not be recomputed."""
    plan = make_plan(layout, TILE_WIRES, remember=True)
    if len(plan.stages) > 1:
        return 0
    return HISTORY_BYTES // (plan.n_slots * 2**layout.width * COMPLEX_BYTES)


def _count_tiles(stage: Stage, n_columns: int) -> int:
    return -(-len(stage.outer) * n_columns // WIDTH)


@own_threads()
def evolve(layout: Layout, gates: Complex, block: Complex) -> Complex:
    """U block, for the gates U in the light cone and a (2**width, C) block."""
    evolved = np.array(block, complex, order="C")
    simulator = Simulator(layout, evolved.shape[1], gradients=False)
    simulator.forward(np.ascontiguousarray(gates, complex), evolved, evolved)
    return evolved
