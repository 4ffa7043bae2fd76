"""One full-batch Adam epoch through `fit`, beside one loss and gradient of each peer.

Our time is a whole `fit` divided by its epochs, so it includes the set-up and Adam's update. A
peer's time includes neither, nor its compilation. To run fewer peers, name them, as in
PEERS="PennyLane,Reduced JAX".
"""

import os
from dataclasses import replace
from operator import itemgetter

import numpy as np
from cases import BETWEEN, CASES, RICHER, Case
from measuring import duration, fastest, heading, isolated, peak_megabytes, row, timed

# These take the states one by one, so a few of them give the time for all.
ONE_BY_ONE, FEW_STATES = ("Lightning", "Qulacs"), 4
REDUCED = "Reduced JAX"
CHOSEN = os.environ.get("PEERS")
# To the fastest peer that pushes every state, and to the fastest of all, for each case run.
RATIOS: dict[str, list[float]] = {"Ratio": [], "Ratio with reduction": []}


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
    epochs = int(np.clip(20 / timed(fit, 10)[0], 60, 10_000))
    # A short fit is mostly set-up, so it says little of how many epochs take a second.
    while epochs < 10_000 and (seconds := timed(fit, epochs)[0]) < 0.9:
        epochs = min(int(1.1 * epochs / seconds), 10_000)
    seconds = fastest(lambda: fit(epochs), seconds=1) / epochs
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
    # These compile nothing, so one long call gives their time.
    is_settled = name in ONE_BY_ONE and first_call > 2
    seconds = timed(gradient, angles)[0] if is_settled else fastest(lambda: gradient(angles), 1)
    return {
        "seconds": seconds,
        "first": first_call,
        "memory": peak_megabytes(),
        "loss": float(loss),
    }


def _checked_peer(name: str, case: Case) -> dict | None:
    """None where the reduction would push no fewer states."""
    if name == REDUCED and case.span >= case.n_states * case.rank**case.replicas:
        return None
    count = min(case.n_states, FEW_STATES) if name in ONE_BY_ONE else case.n_states
    timed_case = replace(case, n_states=count)
    result = isolated(peer, name, timed_case)
    result["seconds"] *= case.n_states / count
    result["difference"] = abs(result["loss"] - _our_loss(timed_case))
    assert result["difference"] < 1e-12, f"{name} computes another loss"
    return result


def compare(cases: dict[str, Case], names: list[str]) -> None:
    names = [name for name in [*names, REDUCED] if not CHOSEN or name in CHOSEN.split(",")]
    heading(
        "Case",
        "n, m, a",
        "Depth",
        "N",
        "qexpress",
        *names,
        *RATIOS,
        "First call: ours, peer",
        "Peak MB: ours, peer",
        "Loss differs by",
    )
    for label, case in cases.items():
        results = {name: _checked_peer(name, case) for name in names}
        peers = {name: result for name, result in results.items() if result}
        our, seconds = isolated(ours, case), itemgetter("seconds")
        best = min((peers[name] for name in peers if name != REDUCED), key=seconds)
        rivals = best, min(peers.values(), key=seconds)
        for ratios, rival in zip(RATIOS.values(), rivals, strict=True):
            ratios.append(rival["seconds"] / our["seconds"])
        row(
            label,
            f"{case.n_qubits}, {case.replicas}, {case.ancillas}",
            case.depth,
            case.n_states,
            *(duration(each["seconds"]) if each else "-" for each in [our, *results.values()]),
            *(f"{ratios[-1]:.1f}x" for ratios in RATIOS.values()),
            f"{duration(our['first'])}, {duration(best['first'])}",
            f"{our['memory']:.0f}, {best['memory']:.0f}",
            f"{max(result['difference'] for result in peers.values()):.0e}",
        )
    heading("Over this run so far", "Cases", "Median", "Least", "Most")
    for name, ratios in RATIOS.items():
        row(name, len(ratios), *(f"{pick(ratios):.1f}x" for pick in (np.median, min, max)))


def machine() -> None:
    matrix = np.random.default_rng(0).normal(size=(1500, 1500))
    heading("DGEMM on all cores, GFLOP/s")
    row(2e-9 * len(matrix) ** 3 / fastest(lambda: matrix @ matrix))


def main() -> None:
    compare(CASES, ["JAX", "PennyLane", "TensorCircuit", "Lightning", "Qulacs"])


def between() -> None:
    compare(BETWEEN, ["JAX", "PennyLane", "TensorCircuit", "Qulacs"])


def richer() -> None:
    compare(RICHER, ["PennyLane"])
