"""One full-batch Adam epoch through `fit`, beside one loss and gradient of each peer.

Our time is a whole `fit` divided by its epochs, so it includes the set-up and Adam's update. A
peer's time includes neither, nor its compilation.
"""

from dataclasses import replace

import numpy as np
from cases import BETWEEN, CASES, RICHER, Case
from measuring import duration, fastest, heading, isolated, peak_megabytes, row, timed

# Lightning takes the states one by one, so a few of them give its time for all.
LIGHTNING_STATES = 4


def _our_loss(case: Case) -> float:
    from qexpress.circuits.architecture import Architecture
    from qexpress.circuits.layout import Layout
    from qexpress.circuits.task import classification_task, regression_task
    from qexpress.training.ansatz import Angles
    from qexpress.training.circuit import Circuit, Point
    from qexpress.training.objectives import Loss

    data = case.states(), case.labels()
    task = classification_task(*data)[0] if case.n_classes else regression_task(*data)
    architecture = Architecture(case.n_qubits, case.replicas, case.ancillas)
    layout = Layout(case.n_wires, tuple(case.pairs), tuple(case.readout))
    objective = Loss()(Circuit(architecture, Angles(layout), task.readout), task)
    return objective.with_gradient(Point(case.angles(), task.readout.coefficients))[0]


def ours(case: Case) -> dict:
    import qexpress as qx

    estimator = qx.QNNClassifier if case.n_classes else qx.QNNRegressor
    states, labels = case.states(), case.labels()
    shape = {"replicas": case.replicas, "ancillas": case.ancillas, "depth": case.depth}

    def fit(epochs: int) -> None:
        options = {"output": "bare", "optimizer": "adam", "tol": 0, "random_state": 0}
        assert estimator(**shape, **options, max_iter=epochs).fit(states, labels).n_iter_ == epochs

    first_call = timed(fit, 1)[0]
    epochs = int(np.clip(40 / timed(fit, 10)[0], 60, 10_000))
    seconds = fastest(lambda: fit(epochs)) / epochs
    return {
        "seconds": seconds,
        "first": first_call,
        "memory": peak_megabytes(),
        "loss": _our_loss(case),
    }


def peer(name: str, case: Case) -> dict:
    from peers import PEERS

    gradient, angles = PEERS[name](case), case.angles()
    first_call, (loss, _) = timed(gradient, angles)
    seconds = fastest(lambda: gradient(angles))
    return {
        "seconds": seconds,
        "first": first_call,
        "memory": peak_megabytes(),
        "loss": float(loss),
    }


def _checked_peer(name: str, case: Case) -> dict:
    timed_case = (
        replace(case, n_states=min(case.n_states, LIGHTNING_STATES))
        if name == "Lightning"
        else case
    )
    result = isolated(peer, name, timed_case)
    result["seconds"] *= case.n_states / timed_case.n_states
    result["difference"] = abs(result["loss"] - _our_loss(timed_case))
    assert result["difference"] < 1e-12, f"{name} computes another loss"
    return result


def compare(cases: dict[str, Case], names: list[str]) -> None:
    heading(
        "Case",
        "n, m, a",
        "Depth",
        "N",
        "qexpress",
        *names,
        "Ratio",
        "First call: ours, peer",
        "Peak MB: ours, peer",
        "Loss differs by",
    )
    for label, case in cases.items():
        peers = [_checked_peer(name, case) for name in names]
        our, best = isolated(ours, case), min(peers, key=lambda result: result["seconds"])
        row(
            label,
            f"{case.n_qubits}, {case.replicas}, {case.ancillas}",
            case.depth,
            case.n_states,
            *(duration(result["seconds"]) for result in [our, *peers]),
            f"{best['seconds'] / our['seconds']:.1f}x",
            f"{duration(our['first'])}, {duration(best['first'])}",
            f"{our['memory']:.0f}, {best['memory']:.0f}",
            f"{max(result['difference'] for result in peers):.0e}",
        )


def machine() -> None:
    matrix = np.random.default_rng(0).normal(size=(1500, 1500))
    heading("DGEMM on all cores, GFLOP/s")
    row(2e-9 * len(matrix) ** 3 / fastest(lambda: matrix @ matrix))


def main() -> None:
    compare(CASES, ["JAX", "PennyLane", "TensorCircuit", "Lightning"])


def between() -> None:
    compare(BETWEEN, ["JAX", "PennyLane", "TensorCircuit"])


def richer() -> None:
    compare(RICHER, ["PennyLane"])
