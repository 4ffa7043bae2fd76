"""Keep a block on the GPU, and push it through a circuit there."""

from collections.abc import Callable
from math import isqrt, prod
from typing import NamedTuple

import numpy as np
from numba import cuda

from qexpress.circuits.layout import Layout
from qexpress.engine import cuda_readout, cuda_tiles
from qexpress.engine.arithmetic import N_SUMS
from qexpress.engine.cuda_runtime import (
    DeviceArray,
    Geometry,
    allocate,
    count_groups,
    launch,
    require_device_memory,
)
from qexpress.engine.kernels import assemble_environments
from qexpress.engine.plan import make_plan
from qexpress.support.arrays import Complex, Index, Real

_BATCH_AMPLITUDES = 2**24
_MAX_PARTIAL_SUMS = 2**25
# A thread adds at least this many rows, or joining the parts would cost more than making them.
_MIN_ROWS = 4


class DeviceBlock(NamedTuple):
    amplitudes: DeviceArray
    n_columns: int


class _DeviceStage(NamedTuple):
    inner: DeviceArray
    forward: DeviceArray
    backward: DeviceArray


class CudaEngine:
    """The GPU's `Engine`."""

    geometry = Geometry()

    def __init__(self, layout: Layout, masks: Index, n_columns: int, gradients: bool) -> None:
        self._n_rows, self._n_masks = 1 << layout.width, len(masks)
        self._job = f"A circuit on {layout.n_wires} wires, with {n_columns:,} states at a time,"
        size, n_sums = self._n_rows * n_columns, gradients * N_SUMS * len(layout.pairs)
        self._max_blocks = min(self.geometry.max_blocks, _MAX_PARTIAL_SUMS // max(n_sums, 1) or 1)
        # The block that `load` will bring counts too. Planning a hopeless job would fill the host.
        n_partial_sums = n_sums * min(self._max_blocks, size)
        require_device_memory((2 + gradients) * size + n_partial_sums, self._job)
        self._state = allocate(size, self._job)
        self._costate = allocate(size, self._job) if gradients else self._state
        self._scratch = allocate(1, self._job)
        self._masks = cuda.to_device(np.ascontiguousarray(masks, np.int64))
        self._device_gates = cuda.device_array((2 * len(layout.pairs), 4, 4), complex)

        # Stages leave room for two lanes, since memory is read two amplitudes at a time.
        wires = self.geometry.tile_wires
        plan = make_plan(layout, wires if layout.width <= wires else wires - 1)
        self._heirs = plan.heirs
        self._stages = [
            _DeviceStage(*map(cuda.to_device, (stage.inner, stage.forward, stage.backward)))
            for stage in plan.stages
        ]

    @staticmethod
    def batch_columns(layout: Layout) -> int:
        return max(1, _BATCH_AMPLITUDES >> layout.width)

    def load(self, block: Complex) -> DeviceBlock:
        amplitudes = allocate(block.size, self._job)
        _upload(block, amplitudes)
        return DeviceBlock(amplitudes, block.shape[1])

    def forward(self, gates: Complex, block: DeviceBlock) -> None:
        self._gates, (source, self._n_columns) = gates, block
        both = np.concatenate([gates, gates.conj().swapaxes(1, 2)])
        self._device_gates.copy_to_device(np.ascontiguousarray(both, complex))
        for stage in self._stages:
            self._run(stage, source, self._count_blocks(stage))
            source = self._state

    def state(self) -> Complex:
        return _download(self._state, self._n_rows * self._n_columns).reshape(self._n_rows, -1)

    def expectations(self) -> Real:
        n_columns = self._n_columns
        n_threads = self.geometry.max_blocks * self.geometry.tile_threads
        n_parts = max(1, min(self._n_rows // _MIN_ROWS, n_threads // n_columns))
        parts = self._reserve(n_parts * self._n_masks * n_columns)
        self._over_items(cuda_readout.expectation_parts, n_parts * n_columns)(
            *self._readout(), n_parts, parts
        )
        return self._total(n_parts, self._n_masks, n_columns).real.copy()

    def operators(self) -> Complex:
        n_columns, side = self._n_columns, self.geometry.side
        n_squares = max(1, self._n_masks * count_groups(n_columns, side) ** 2)
        n_parts = max(
            1, min(self._n_rows // (_MIN_ROWS * side), self.geometry.max_blocks // n_squares)
        )
        parts = self._reserve(n_parts * self._n_masks * n_columns**2)
        self._over_squares(cuda_readout.operator_parts, n_parts * n_squares)(
            *self._readout(), n_parts, parts
        )
        return self._total(n_parts, self._n_masks, n_columns, n_columns)

    def backward_from_expectations(self, slopes: Real) -> Complex:
        _upload(slopes, self._reserve(slopes.size))
        self._over_items(cuda_readout.expectation_costate, self._n_rows * self._n_columns)(
            *self._readout(), self._scratch, self._costate
        )
        return self._backward()

    def backward_from_operators(self, slopes: Complex) -> Complex:
        _upload(slopes, self._reserve(slopes.size))
        side = self.geometry.side
        n_squares = count_groups(self._n_rows, side) * count_groups(self._n_columns, side)
        self._over_squares(cuda_readout.operator_costate, n_squares)(
            *self._readout(), self._scratch, self._costate
        )
        return self._backward()

    def backward(self, costate: Complex) -> Complex:
        _upload(costate, self._costate)
        return self._backward()

    def _backward(self) -> Complex:
        # All stages have one grid, so that the first to run clears every sum that is added up.
        n_blocks = max(map(self._count_blocks, self._stages))
        self._reserve(n_blocks * len(self._gates) * N_SUMS)
        for stage in reversed(self._stages):
            self._run(stage, self._state, n_blocks, backward=True)
        sums = self._total(n_blocks, 1, len(self._gates), N_SUMS)
        return assemble_environments(sums, self._gates, self._heirs)

    def _run(
        self, stage: _DeviceStage, source: DeviceArray, n_blocks: int, backward: bool = False
    ) -> None:
        (n_stage_columns, n_lanes), n_threads = self._lanes(stage), self.geometry.tile_threads
        n_shared = cuda_tiles.shared_amplitudes(len(stage.inner) * n_lanes, n_threads, backward)
        launch(cuda_tiles.run_tiles, n_blocks, n_threads, n_shared)(
            stage.backward if backward else stage.forward,
            stage.inner,
            self._device_gates,
            source,
            self._state,
            self._costate,
            self._scratch,
            n_stage_columns,
            self._n_columns,
            n_lanes,
            backward and stage is self._stages[-1],
        )

    def _lanes(self, stage: _DeviceStage) -> tuple[int, int]:
        """A stage's columns, and how many share a tile: fewer where the GPU would stand idle."""
        geometry, size = self.geometry, len(stage.inner)
        n_stage_columns = self._n_rows // size * self._n_columns
        spare = max(1, n_stage_columns // geometry.min_blocks)
        fitting = (1 << geometry.tile_wires) // size
        return n_stage_columns, min(1 << spare.bit_length() - 1, fitting, geometry.tile_threads)

    def _count_blocks(self, stage: _DeviceStage) -> int:
        return min(count_groups(*self._lanes(stage)), self._max_blocks)

    def _readout(self) -> tuple[DeviceArray, DeviceArray, int, int]:
        return self._state, self._masks, self._n_rows, self._n_columns

    def _over_items(self, function: Callable[..., None], n_items: int) -> Callable[..., None]:
        n_threads = self.geometry.side**2
        n_blocks = min(count_groups(n_items, n_threads), self.geometry.max_blocks)
        return launch(function, n_blocks, n_threads)

    def _over_squares(self, function: Callable[..., None], n_squares: int) -> Callable[..., None]:
        side, n_blocks = self.geometry.side, min(n_squares, self.geometry.max_blocks)
        return launch(function, n_blocks, (side, side), cuda_readout.product_amplitudes(side))

    def _reserve(self, size: int) -> DeviceArray:
        """The scratch array, which holds slopes or partial sums. It grows only in a first step."""
        if size > len(self._scratch):
            self._scratch = allocate(size, self._job)
        return self._scratch

    def _total(self, n_parts: int, *shape: int) -> Complex:
        """Add up the arrays of this shape in the scratch array, and bring the sum to the host."""
        size = prod(shape)
        while n_parts > 1:
            n_left = isqrt(n_parts) if n_parts > self.geometry.max_terms else 1
            self._over_items(cuda_readout.add_parts, n_left * size)(
                self._scratch, n_parts * size, n_left * size
            )
            n_parts = n_left
        return _download(self._scratch, size).reshape(shape)


def _upload(values: Complex, target: DeviceArray) -> None:
    if values.size:
        target[: values.size].copy_to_device(np.ascontiguousarray(values, complex).ravel())


def _download(source: DeviceArray, size: int) -> Complex:
    values = np.empty(size, complex)
    if size:
        source[:size].copy_to_host(values)
    return values
