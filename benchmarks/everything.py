"""Every public function and command, on a small and a large input that nothing was tuned to."""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from functools import partial

import numpy as np
from cases import Case
from measuring import duration, heading, isolated, peak_megabytes, row, timed

import qexpress as qx
from qexpress import states, targets


def library_jobs(n_qubits: int, n_states: int) -> dict:
    """On a product of two observables, which takes two replicas."""
    first = targets.Observable({"X" * n_qubits: 0.6, "Z" + "I" * (n_qubits - 1): 0.3})
    target = first * targets.Magnetization(n_qubits)
    batch = states.haar(n_qubits, n_states, seed=5)
    labels = target(batch)
    model, size = qx.QNNRegressor(random_state=5), {"replicas": 2, "ancillas": 1}
    np.savez("data.npz", states=batch, labels=labels)
    floor = qx.floor(batch, 3 * labels, **size)
    return {
        "read_dataset": partial(qx.read_dataset, "data.npz"),
        "measured_span": partial(qx.measured_span, batch, 2),
        "verdict": partial(qx.verdict, target, **size),
        "dilate": partial(qx.dilate, target),
        "construct": partial(qx.construct, target),
        "floor, target": partial(qx.floor, target, replicas=2),
        "floor, data": partial(qx.floor, batch, 3 * labels, **size),
        "verify": partial(qx.verify, floor, batch, 3 * labels),
        "diagnose, target": partial(qx.diagnose, target),
        "diagnose, data": partial(qx.diagnose, batch, labels),
        "fit_target": partial(qx.QNNRegressor(random_state=5).fit_target, target),
        "QNNClassifier.fit": partial(qx.QNNClassifier(random_state=5).fit, batch, labels > 0),
        "QNNRegressor.fit": partial(model.fit, batch, labels),
        "predict": partial(model.predict, batch),
        "predict, shots": partial(model.predict, batch, shots=1000),
        "shots_needed": partial(model.shots_needed, 0.01, batch),
        "explain": model.explain,
        "save": partial(model.save, "model.qx"),
        "load": partial(qx.load, "model.qx"),
        **{name: getattr(model, name) for name in ("to_qasm", "to_qiskit", "to_pennylane", "draw")},
        "sweep, 4 runs": partial(qx.sweep, batch, labels, out="sweep", depth=[4], seeds=1),
        "qexpress --help": partial(command, "--help"),
        "qexpress generate": partial(
            command, f"generate echo --qubits {n_qubits} --samples {n_states} --out echo.npz"
        ),
        "qexpress diagnose": partial(command, "diagnose data.npz"),
        "qexpress fit": partial(command, "fit data.npz --out model.qx"),
        "qexpress predict": partial(command, "predict model.qx data.npz --out out.csv"),
        "qexpress export": partial(command, "export model.qx"),
    }


def data_jobs(n_qubits: int, n_states: int) -> dict:
    batch, few = states.haar(n_qubits, n_states, seed=5), max(2, n_states // 100)
    half, chain = range(n_qubits // 2), states.ising(n_qubits)
    functions = [
        targets.Magnetization(n_qubits),
        targets.LoschmidtEcho.random(n_qubits, seed=5),
        targets.RenyiMoment(n_qubits, 3, half),
        targets.Purity(n_qubits),
        targets.Fidelity(batch[0]),
        targets.Overlap(n_qubits // 2),
        targets.Variance("X" * n_qubits),
        targets.MeyerWallach(n_qubits),
        targets.ConcentratableEntanglement(n_qubits),
        targets.SquaredConcurrence(n_qubits, half),
        targets.PartialTransposeMoment(n_qubits, 3, half),
        targets.StabilizerPurity(n_qubits),
    ]
    return {
        **{
            f"states.{f.__name__}": partial(f, n_qubits, n_states)
            for f in (states.haar, states.real, states.product)
        },
        "states.mixed, 1% as many": partial(states.mixed, n_qubits, few),
        "states.thermal, 1% as many": partial(
            states.thermal, chain.hamiltonian([1]), np.linspace(0, 2, few)
        ),
        "states.ground_states, 1% as many": partial(
            states.ground_states, chain, np.linspace(0, 2, few)[:, None]
        ),
        **{f"targets.{type(f).__name__}": partial(f, batch) for f in functions},
    }


def command(line: str, **environment: str) -> None:
    arguments = [sys.executable, "-m", "qexpress", *line.split()]
    subprocess.run(arguments, check=True, capture_output=True, env=os.environ | environment)


def _table(make_jobs, *sizes: tuple[int, int]) -> None:
    columns = []
    # The first pass only loads the libraries.
    for size in (sizes[0], *sizes):
        with (
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
            warnings.catch_warnings(action="ignore"),
        ):
            columns.append({name: timed(job)[0] for name, job in make_jobs(*size).items()})
    heading("Job", *(f"{n_states:,} states of {n_qubits} qubits" for n_qubits, n_states in sizes))
    for name in columns[0]:
        row(name, *(duration(column[name]) for column in columns[1:]))


def _wide_gradient() -> tuple[str, str]:
    case = Case(23, 1, 1, 12, 1)
    model = qx.QNNRegressor(
        replicas=1, ancillas=1, depth=case.depth, output="bare", optimizer="adam", max_iter=1
    )
    seconds = timed(model.fit, case.states(), case.labels())[0]
    return duration(seconds), f"{peak_megabytes():.0f} MB"


def _many_states(n_states: int) -> tuple[str, str]:
    batch, model = states.haar(2, n_states, seed=0), qx.QNNRegressor(random_state=0)
    labels = targets.RenyiMoment(2, 2, [0])(batch)
    model.fit(batch[:500], labels[:500])
    return duration(timed(model.fit, batch, labels)[0]), f"{peak_megabytes():.0f} MB"


def main() -> None:
    _table(library_jobs, (2, 300), (3, 20_000))
    _table(data_jobs, (2, 300), (8, 10_000))
    heading("Job", "Time", "Peak memory")
    row("Two gradients on 24 wires, depth 12", *isolated(_wide_gradient))
    for n_states in (10**5, 10**6):
        row(f"Default fit of {n_states:,} two-qubit states", *isolated(_many_states, n_states))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for label in ("with an empty compiler cache", "once compiled"):
            row(
                f"`qexpress reproduce`, {label}",
                duration(timed(command, "reproduce --out .", NUMBA_CACHE_DIR=folder)[0]),
                "",
            )
        command("generate renyi --out data.npz")
        command("generate magnetization --qubits 8 --samples 50 --out wide.npz")
        for label, line in (
            ("A small `qexpress fit`", "data.npz"),
            ("The same by Adam", "data.npz --optimizer adam --max-iter 100"),
            ("A short fit of 8-qubit states", "wide.npz --depth 4 --max-iter 10"),
        ):
            with tempfile.TemporaryDirectory() as cache:
                seconds = timed(command, f"fit {line} --out model.qx", NUMBA_CACHE_DIR=cache)[0]
            row(f"{label}, with an empty compiler cache", duration(seconds), "")
