"""Time one sweep on a Dask cluster on loopback, with one worker and with two, and locally.

Run as `python benchmarks/sweeps.py [EPOCHS]`. Each time is that of a second sweep, after one that
has started the processes and loaded their kernels.
"""

import sys
import tempfile

from distributed import LocalCluster
from measuring import duration, heading, row, timed

import qexpress as qx

EPOCHS = 8000
GRID = {"replicas": 2, "ancillas": [0, 1], "depth": [24, 48], "seeds": 4}


def _sweep(epochs: int, **where) -> tuple[float, list[dict]]:
    states = qx.states.haar(n_qubits=2, n_states=1000, seed=0)
    labels = qx.targets.RenyiMoment(n_qubits=2, order=2, subsystem=[0])(states)
    options = GRID | where | {"optimizer": "adam", "output": "bare", "tol": 0}
    for max_iter in (1, epochs):
        with tempfile.TemporaryDirectory() as out:
            seconds, rows = timed(qx.sweep, states, labels, out=out, max_iter=max_iter, **options)
    return seconds, rows


def _on_dask(epochs: int, n_workers: int) -> tuple[float, list[dict]]:
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=n_workers, threads_per_worker=1, **loopback) as cluster:
        return _sweep(epochs, scheduler=cluster.scheduler_address)


def main(epochs: int = EPOCHS) -> None:
    heading("Where", "Workers", "Runs", "Time", "Speed-up", "Same table")
    expected = None
    for place in ("Dask", "Local"):
        times = []
        for n in (1, 2):
            seconds, rows = _on_dask(epochs, n) if place == "Dask" else _sweep(epochs, n_jobs=n)
            times.append(seconds)
            expected = expected or rows
            is_same = "yes" if rows == expected else "NO"
            row(place, n, len(rows), duration(seconds), f"{times[0] / seconds:.2f}x", is_same)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
