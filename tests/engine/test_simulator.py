import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import twin
from scipy.linalg import expm
from threadpoolctl import threadpool_info, threadpool_limits

from qexpress.circuits.layout import Layout
from qexpress.circuits.patterns import make_layout
from qexpress.engine import simulator
from qexpress.support.threads import own_threads


def contract(layout, gates, block):
    tensor = block.reshape([2] * layout.width + [-1])
    for index in layout.light_cone():
        pair = layout.pairs[index]
        tensor = np.tensordot(gates[index].reshape(2, 2, 2, 2), tensor, ([2, 3], pair))
        tensor = np.moveaxis(tensor, [0, 1], pair)
    return tensor.reshape(block.shape)


def random_case(rng, n_wires, n_gates, n_columns):
    pairs = tuple(tuple(rng.permutation(n_wires)[:2].tolist()) for _ in range(n_gates))
    layout = Layout(n_wires, pairs, (int(rng.integers(n_wires)),))
    gates = np.array([twin.haar_gate(rng) for _ in pairs]).reshape(-1, 4, 4)
    block, costate = rng.normal(size=(2, 2**n_wires, 2 * n_columns)).view(complex) / 2 ** (
        n_wires / 2
    )
    return layout, gates.astype(complex), block, costate


@pytest.mark.parametrize("history_bytes", [0, 2**24], ids=["undoing", "remembering"])
@pytest.mark.parametrize("tile_wires", [2, 3, 11])
@pytest.mark.parametrize("seed", range(6))
def test_forward_and_backward_match_tensor_contraction(
    monkeypatch, seed, tile_wires, history_bytes
):
    monkeypatch.setattr(simulator, "TILE_WIRES", tile_wires)
    monkeypatch.setattr(simulator, "HISTORY_BYTES", history_bytes)
    rng = np.random.default_rng(seed)
    layout, gates, block, costate = random_case(rng, 2 + seed, 4 * seed, 1 + 2 * seed)
    engine = simulator.Simulator(layout, np.array([1]), block.shape[1], gradients=True)
    engine.forward(gates, block)
    np.testing.assert_allclose(engine.state(), contract(layout, gates, block), atol=1e-13)

    pushes = np.array([twin.random_operator(4, rng) for _ in gates]).reshape(-1, 4, 4)
    up, down = (contract(layout, expm(step * pushes) @ gates, block) for step in (1e-5j, -1e-5j))
    slope = np.einsum("gab,gba->", pushes, engine.backward(costate))
    assert slope == pytest.approx(np.vdot(costate, up - down).real / 1e-5, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_inferred_environments_stay_accurate_when_one_gate_repeats_for_ever(seed):
    rng = np.random.default_rng(seed)
    layout = make_layout("brickwall", 4, 400, (2,))
    gates = np.array([twin.haar_gate(rng)] * len(layout.pairs))
    block, costate = random_case(rng, 4, 0, 3)[2:]
    engine = simulator.Simulator(layout, np.array([1]), 3, gradients=True)
    engine.forward(gates, block)
    first = engine.backward(costate)[0]
    # The first gate's environment, from its definition.
    rest = Layout(4, layout.pairs[1:], (0, 1, 2, 3))
    gates[np.setdiff1d(range(len(gates)), layout.light_cone())] = np.eye(4)
    state = gates[0] @ block.reshape(4, -1)
    later = contract(rest, gates[1:], np.eye(16))
    half = 1j * state @ (later.conj().T @ costate).reshape(4, -1).conj().T
    np.testing.assert_allclose(first, half + half.conj().T, rtol=0, atol=1e-11)


@pytest.mark.parametrize("n_wires", [9, 13])
def test_threads_change_only_rounding(rng, n_wires):
    layout, gates, block, costate = random_case(rng, n_wires, 60, 41)
    results = []
    for n_threads in (1, 3):
        with threadpool_limits(n_threads), own_threads():
            engine = simulator.Simulator(layout, np.array([2]), 41, gradients=True)
            engine.forward(gates, block)
            np.testing.assert_allclose(engine.state(), contract(layout, gates, block), atol=1e-13)
            results.append(engine.backward(costate))
    np.testing.assert_allclose(*results, atol=1e-12)


def test_overlapping_callers_give_blas_its_threads_back():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before, first, second = threadpool_info(), own_threads(), own_threads()
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
        assert threadpool_info() == before


def test_blas_gets_its_threads_back():
    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(ZeroDivisionError), own_threads(), own_threads():
            _ = 1 / 0
        assert threadpool_info() == before


def test_other_programs_named_tuples_gain_no_methods():
    record = namedtuple("Record", "state forward")(1.0, 2.0)
    assert numba.njit(lambda record: record.state + record.forward)(record) == 3


def test_a_library_with_a_serial_blas_does_not_take_our_threads():
    script = """
import scs, scipy.linalg, threadpoolctl
from qexpress.support.threads import own_threads, thread_count
with threadpoolctl.threadpool_limits(3), own_threads():
    assert thread_count() == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)
