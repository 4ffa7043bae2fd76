"""Time the reading of every window of matrix product states and of shadows.

Run as `python benchmarks/windows.py`. Each time includes the canonical form.
"""

from itertools import pairwise

import numpy as np
import quimb.tensor as qtn
from measuring import duration, fastest, heading, isolated, peak_megabytes, row, timed

import qexpress as qx
from qexpress.inputs.batches import as_batch

WIDTHS = (1, 2, 3, 4)
STATES_AT_ONCE = 5


def runs(n_qubits: int, width: int) -> list[tuple[int, ...]]:
    return [tuple(range(first, first + width)) for first in range(n_qubits - width + 1)]


def read(states, widths=WIDTHS) -> np.ndarray:
    """Read a few states at a time, as a fit does. The last matrices are returned."""
    batch = as_batch(states)
    for width in widths:
        windows = runs(batch.n_qubits, width)
        for start in range(0, len(batch), STATES_AT_ONCE):
            matrices = batch.take(slice(start, start + STATES_AT_ONCE)).reduced(windows)
    return matrices


def read_with_quimb(state, widths) -> np.ndarray:
    # `info` tells quimb where the orthogonality centre is, so that it too makes one pass a width.
    state, info = state.copy(), {}
    for width in widths:
        windows = runs(state.L, width)
        matrices = [state.partial_trace_to_dense_canonical(w, info=info) for w in windows]
    return np.array(matrices)


def beside_quimb() -> None:
    heading("Qubits", "Bond", "Type", "Widths", "qexpress", "quimb", "Ratio", "Difference")
    for bond, dtype in [(16, "float64"), (16, "complex128"), (32, "float64"), (32, "complex128")]:
        state = qtn.MPS_rand_state(100, bond, dtype=dtype, seed=0)
        for widths in [(3,), WIDTHS]:
            difference = abs(read(state, widths)[0] - read_with_quimb(state, widths)).max()
            ours = fastest(lambda s=state, w=widths: read(s, w), 0.3)
            theirs = fastest(lambda s=state, w=widths: read_with_quimb(s, w), 0.3)
            listed = ", ".join(map(str, widths))
            times = duration(ours), duration(theirs), theirs / ours
            row(100, bond, dtype, listed, *times, float(difference))


def chains(n_states: int, n_qubits: int, bond: int = 16) -> tuple[float, float, float]:
    """The seconds, the megabytes of the states, and those that reading takes on top."""
    rng, before = np.random.default_rng(0), peak_megabytes()
    bonds = [1, *[bond] * (n_qubits - 1), 1]
    states = [
        qx.MPS(rng.normal(size=(a, 2, 2 * b)).view(complex) for a, b in pairwise(bonds))
        for _ in range(n_states)
    ]
    loaded = peak_megabytes()
    return timed(read, states)[0], loaded - before, peak_megabytes() - loaded


def main() -> None:
    beside_quimb()
    heading("States", "Qubits", "Widths 1 to 4, bond 16", "States' MB", "Further MB")
    for n_states, n_qubits in [(10, 100), (10, 1000), (100, 100), (100, 1000)]:
        seconds, *megabytes = isolated(chains, n_states, n_qubits)
        row(n_states, n_qubits, duration(seconds), *map(round, megabytes))

    heading("Records", "Snapshots", "Qubits", "Widths 1 to 4")
    rng = np.random.default_rng(0)
    for shape in [(60, 1000, 64), (60, 10_000, 64)]:
        records = qx.Shadows(rng.integers(2, size=shape), rng.integers(3, size=shape))
        row(*shape, duration(timed(read, records)[0]))


if __name__ == "__main__":
    main()
