"""A user's own circuit: its gradient beside three peers, and the six causes of a stalled loss."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pennylane as qml
from ansatz_peers import PEERS
from measuring import duration, fastest, heading, isolated, row, timed

import qexpress as qx

N_LAYERS = 6
NARROW = {4: 200, 6: 200, 8: 100, 10: 100}
WIDE = {12: 32, 14: 16, 16: 8}
"""The number of states, for each number of wires."""


def _problem(n_wires: int, n_states: int) -> tuple:
    def layers(weights):
        qml.StronglyEntanglingLayers(weights, range(n_wires))

    weights = np.random.default_rng(0).normal(size=(N_LAYERS, n_wires, 3))
    magnetization = qml.dot([1 / n_wires] * n_wires, [qml.Z(wire) for wire in range(n_wires)])
    states = qx.states.haar(n_wires, n_states, seed=0)
    return layers, magnetization, weights, states, np.linspace(-1, 1, n_states)


def _ours(layers, observable, weights, states, labels):
    def circuit(weights):
        layers(weights)
        return qml.expval(observable)

    ansatz = qx.Ansatz.from_pennylane(qml.QNode(circuit, qml.device("default.qubit")), weights)
    return lambda weights: ansatz.loss_and_gradient(weights, states, labels)


def _measure(name: str, n_wires: int, n_states: int) -> tuple[float, float, np.ndarray]:
    """The seconds to the first gradient and for each later one, and the gradient.

    Each library has first done a small job, so that its imports are not counted.
    """
    prepare = PEERS.get(name, _ours)
    small, problem = _problem(2, 3), _problem(n_wires, n_states)
    prepare(*small)(small[2])
    setting_up, gradient = timed(prepare, *problem)
    first, (_, slopes) = timed(gradient, problem[2])
    return setting_up + first, fastest(lambda: gradient(problem[2]), 0.5), np.asarray(slopes)


def _gradients(sizes: dict[int, int]) -> None:
    heading(
        "Wires", "States", "qexpress", *PEERS, "Lead", "Largest difference", "Ready", "JAX ready"
    )
    for size in sizes.items():
        ready, own, slopes = isolated(_measure, "qexpress", *size)
        readies, times, others = zip(*(isolated(_measure, n, *size) for n in PEERS), strict=True)
        lead, difference = f"{min(times) / own:.1f}x", float(np.abs(others - slopes).max())
        row(
            *size,
            *map(duration, (own, *times)),
            lead,
            difference,
            *map(duration, (ready, readies[0])),
        )


def main() -> None:
    _gradients(NARROW)


def wide() -> None:
    _gradients(WIDE)


def causes(n_seeds: int = 10) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from stalled import CASES

    warnings.simplefilter("ignore", qx.QexpressWarning)
    heading("Cause", "Named", "Tenfold gain", "Loss, median", "After the advice", "Diagnosis")
    for name, make in CASES.items():
        results = []
        for seed in range(n_seeds):
            case = make(seed)
            seconds, report = timed(qx.diagnose, *case[:2], ansatz=case.before["ansatz"])
            losses = case.loss(case.before, seed), case.loss(case.after, seed)
            results.append((report.cause == name, *losses, seconds))
        named, before, after, seconds = np.array(results).T
        counts = (f"{int(hits.sum())} of {n_seeds}" for hits in (named, before >= 10 * after))
        row(name, *counts, np.median(before), np.median(after), duration(np.median(seconds)))
