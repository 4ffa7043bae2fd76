"""Compare the CUDA engine with the CPU's, in a process of its own.

Numba chooses between a GPU and its simulator once, on import. So `test_cuda.py` runs this file
with the name of a comparison, and the environment decides where the kernels run.
"""

import sys
from functools import partial

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import unitary_group

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.patterns import make_layout
from qexpress.circuits.readouts import Affine
from qexpress.circuits.task import regression_task
from qexpress.engine.cuda_runtime import Geometry
from qexpress.engine.devices import engine_for
from qexpress.engine.plan import make_plan
from qexpress.training.ansatz import Unitaries
from qexpress.training.circuit import Circuit
from qexpress.training.objectives import Loss, SpanObjective, StateObjective

assert_close = partial(assert_allclose, rtol=0, atol=1e-12, strict=True)

# The simulator gives each CUDA thread a Python thread. These sizes are few enough for that, and
# make small circuits take the paths of large ones: stages, several tiles a block, sums in passes.
SMALL = Geometry(tile_wires=4, tile_threads=4, side=2, min_blocks=1, max_blocks=5, max_terms=2)

# Distant and reversed pairs. The last gate of each lies outside the light cone.
FOUR_WIRES = Layout(4, ((0, 1), (3, 2), (2, 0), (1, 3), (1, 2), (3, 0)), (1, 2))
FIVE_WIRES = Layout(5, ((0, 1), (4, 2), (3, 0), (2, 1), (1, 4), (3, 2), (4, 0)), (1, 3))


def random_columns(rng, *shape):
    columns = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return columns / np.linalg.norm(columns, axis=-2, keepdims=True)


def exercise(device, layout, masks, column_counts):
    """The result of every method, from one engine that is used on blocks of these sizes."""
    rng, results = np.random.default_rng(0), []
    gates = np.array([unitary_group.rvs(4, random_state=rng) for _ in layout.pairs], complex)
    gates, masks = gates.reshape(-1, 4, 4), np.array(masks)
    engine = engine_for(device)(layout, masks, max(column_counts), True)
    for n_columns in column_counts:
        block = engine.load(random_columns(rng, 2**layout.width, n_columns))
        slopes = random_columns(rng, len(masks), n_columns, n_columns)
        engine.forward(gates, block)
        results += [engine.state().copy(), engine.expectations()]
        results.append(engine.backward_from_expectations(rng.normal(size=slopes.shape[:2])))
        engine.forward(gates, block)
        results.append(engine.operators())
        results.append(engine.backward_from_operators(slopes + slopes.conj().swapaxes(1, 2)))
        engine.forward(gates, block)
        results.append(engine.backward(random_columns(rng, 2**layout.width, n_columns)))
    return results


def compare(geometry, *case):
    engine_for("cuda").geometry = geometry
    results = exercise("cuda", *case)
    for result, expected in zip(results, exercise("cpu", *case), strict=True):
        assert_close(result, expected)
    return results


def compare_objective(route, n_qubits, n_states):
    engine_for("cuda").geometry = SMALL
    rng, architecture = np.random.default_rng(1), Architecture(n_qubits, 2, 1)
    layout = make_layout("brickwall", architecture.n_wires, 2, (1,))
    states = random_columns(rng, 2**n_qubits, n_states).T.copy()
    task = regression_task(states, rng.normal(size=n_states))
    parts = architecture, Unitaries(layout), Affine(np.array([1.3]), np.array([-0.2]))
    point = Circuit(*parts).start(1.0, rng)
    gpu, cpu = (Loss()(Circuit(*parts, device), task) for device in ("cuda", "cpu"))
    assert isinstance(gpu, route)
    assert_close(gpu.loss(point), cpu.loss(point))
    assert_close(gpu.with_gradient(point)[1], cpu.with_gradient(point)[1])


def small_circuits():
    compare(SMALL, FOUR_WIRES, [0b0100, 0b0010, 0b0110], [3, 1])
    # Three wires leave room for two lanes, and five columns leave the last one empty.
    compare(SMALL, Layout(3, ((2, 0), (0, 1), (1, 2)), (1,)), [0b010], [5])
    compare(SMALL, Layout(1, ((0, 1),), (0,)), [0b10], [3])
    for pairs in ((), ((0, 1),)):
        compare(SMALL, Layout(3, pairs, (2,)), [0b001], [3])


def stages():
    assert len(make_plan(FIVE_WIRES, SMALL.tile_wires - 1).stages) > 2
    compare(SMALL, FIVE_WIRES, [0b01000, 0b01010], [3])


def full_thread_blocks():
    layout = Layout(7, ((6, 5), (0, 6), (2, 0)), (2,))
    compare(Geometry(side=4, min_blocks=1), layout, [0b0010000], [3])


def objectives():
    compare_objective(SpanObjective, n_qubits=1, n_states=40)
    compare_objective(StateObjective, n_qubits=2, n_states=3)


def large_circuits():
    """Too slow for the simulator. A second run must agree with the first to the last bit."""
    for n_wires, n_columns in ((4, 301), (10, 131), (13, 37), (22, 3)):
        layout = make_layout("ring", n_wires, 12, (0, n_wires // 2))
        case = layout, [1 << n_wires - 1, 1 << n_wires // 2], [n_columns]
        for first, second in zip(compare(Geometry(), *case), exercise("cuda", *case), strict=True):
            assert_array_equal(first, second)


if __name__ == "__main__":
    # At each barrier the simulator spins, holding the interpreter lock until it is made to let go.
    sys.setswitchinterval(1e-5)
    globals()[sys.argv[1]]()
