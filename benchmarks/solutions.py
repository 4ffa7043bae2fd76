"""How soon a whole fit, with its automatic choices, reaches its answer."""

import os
import time
import warnings
from dataclasses import dataclass
from itertools import product
from statistics import median

import numpy as np
from cases import Case
from measuring import duration, heading, isolated, row, timed
from scipy.optimize import minimize
from sklearn.svm import SVC

import qexpress as qx

N_STATES = 500
N_STARTS = 20
PEER_GOAL = 1e-10
# The limit for each start of L-BFGS. Adam has at most 10 s.
PEER_SECONDS = float(os.environ.get("PEER_SECONDS", "120"))
# The target, replicas, ancillas, and the depths that the peer is given, the likeliest first.
TASKS = {
    "magnetization": (qx.targets.Magnetization(3), 1, 1, (12, 24)),
    "echo": (qx.targets.LoschmidtEcho.random(2, seed=0), 2, 1, (32, 16)),
    "Tr rho_A^2": (qx.targets.RenyiMoment(2, 2, [0]), 2, 1, (6, 12)),
    "Tr rho_A^3": (qx.targets.RenyiMoment(2, 3, [0]), 3, 0, (56,)),
}


@dataclass(frozen=True)
class TargetCase(Case):
    task: str = ""

    def labels(self) -> np.ndarray:
        return TASKS[self.task][0](self.states())


def fresh_loss(model, target) -> float:
    states = qx.states.haar(target.n_qubits, 1000, seed=10**6)
    return float(np.mean((model.predict(states) - target(states)) ** 2))


def peer_solution(case: TargetCase, optimizer: str, limit: float) -> tuple[float, float]:
    """Seconds to `PEER_GOAL` and the loss reached, for the middle of `N_STARTS` starts."""
    import jax
    from jax.example_libraries.optimizers import adam
    from peers import pennylane_jax

    gradient, shape = pennylane_jax(case), case.angles().shape
    gradient(case.angles())

    def attempt(seed: int) -> tuple[float, float]:
        angles, least = np.random.default_rng(seed).normal(scale=0.3, size=shape), np.inf
        start = time.perf_counter()

        def evaluate(flat):
            nonlocal least
            loss, slope = gradient(flat.reshape(shape))
            least = min(least, float(loss))
            if least <= PEER_GOAL or time.perf_counter() - start > limit:
                raise TimeoutError
            return float(loss), np.asarray(slope).ravel()

        try:
            if optimizer == "L-BFGS":
                options = {"ftol": 0, "gtol": 0, "maxcor": 50, "maxiter": 10**6, "maxfun": 10**6}
                minimize(evaluate, angles.ravel(), jac=True, method="L-BFGS-B", options=options)
            else:
                begin, update, read = adam(0.01)
                state, update = begin(angles.ravel()), jax.jit(update)
                for step in range(10**7):
                    state = update(step, evaluate(read(state))[1], state)
        except TimeoutError:
            pass
        return time.perf_counter() - start, least

    results = []
    for seed in range(N_STARTS):
        results.append(attempt(seed))
        if sum(loss > PEER_GOAL for _, loss in results) > N_STARTS // 2:
            break  # The middle start misses the goal, whatever the rest do.
    return sorted(results, key=_rank)[(len(results) - 1) // 2]


def _rank(result: tuple[float, float]) -> tuple[float, float]:
    return max(result[1], PEER_GOAL), result[0]


def main() -> None:
    heading(
        "Task",
        "Seeds at 1e-20",
        "Worst held-out loss",
        "Median time",
        "Peer's best",
        "Its time",
        "Its loss",
        "Ratio",
        "With no options",
    )
    for name, (target, replicas, ancillas, depths) in TASKS.items():
        times, losses = [], []
        for seed in range(N_STARTS):
            states = qx.states.haar(target.n_qubits, N_STATES, seed=seed)
            model = qx.QNNRegressor(replicas=replicas, ancillas=ancillas, random_state=seed)
            times.append(timed(model.fit, states, target(states))[0])
            losses.append(fresh_loss(model, target))
        automatic = qx.QNNRegressor(random_state=0)
        automatic_time = timed(automatic.fit, states, target(states))[0]
        peers, limit = {}, PEER_SECONDS
        for optimizer, depth in product(("L-BFGS", "Adam"), depths):
            case = TargetCase(target.n_qubits, replicas, ancillas, depth, N_STATES, task=name)
            own = limit if optimizer == "L-BFGS" else min(limit, 10)
            result = isolated(peer_solution, case, optimizer, own)
            peers[f"{optimizer}, depth {depth}"] = result
            # A start that takes longer than the best median so far cannot improve on it.
            limit = min(limit, result[0]) if result[1] <= PEER_GOAL else limit
        best = min(peers, key=lambda label: _rank(peers[label]))
        seconds, loss = peers[best]
        row(
            name,
            f"{sum(loss <= 1e-20 for loss in losses)} of {N_STARTS}",
            max(losses),
            duration(median(times)),
            best,
            duration(seconds),
            loss,
            f"{'over ' * (loss > PEER_GOAL)}{seconds / median(times):.0f}x",
            f"{automatic.architecture_}, scale {automatic.scale_:.3g}, {duration(automatic_time)}",
        )


def larger() -> None:
    tasks = {
        "echo, 3 qubits": (qx.targets.LoschmidtEcho.random(3, seed=0), 3000),
        "Tr rho_A^2, 3 qubits": (qx.targets.RenyiMoment(3, 2, [0]), 3000),
        "magnetization, 5 qubits": (qx.targets.Magnetization(5), 2500),
        "stabilizer purity, 1 qubit": (qx.targets.StabilizerPurity(1), 1000),
        "half-cut Tr rho_A^2, 4 qubits": (qx.targets.RenyiMoment(4, 2, [0, 1]), 0),
    }
    heading("Task", "Samples", "Architecture", "Depth", "Time", "Held-out loss")
    for name, (target, n_states) in tasks.items():
        # No samples stands for `fit_target`.
        for count in dict.fromkeys((n_states, 0)):
            model = qx.QNNRegressor(random_state=0, time_limit=300)
            with warnings.catch_warnings(action="ignore"):
                if count:
                    states = qx.states.haar(target.n_qubits, count, seed=0)
                    seconds = timed(model.fit, states, target(states))[0]
                else:
                    seconds = timed(model.fit_target, target)[0]
            row(
                name,
                count or "none",
                model.architecture_,
                model.depth_,
                duration(seconds),
                fresh_loss(model, target),
            )


def phases() -> None:
    """Three phases of cluster-Ising ground states, beside a fidelity-kernel SVM."""
    heading(
        "Qubits",
        "Layout",
        "Training states",
        "Time",
        "Held-out accuracy",
        "SVM time",
        "SVM accuracy",
    )
    for n_qubits, layout, count in ((8, "brickwall", 700), (12, "convolutional", 500)):
        data = qx.states.cluster_ising_data(n_qubits, count + 500, seed=0)
        states, fresh = np.split(data.states, [count])
        labels, truth = np.split(data.labels, [count])
        model = qx.QNNClassifier(layout=layout, random_state=0)
        seconds = timed(model.fit, states, labels)[0]
        machine = SVC(kernel="precomputed", C=100)
        start = time.perf_counter()
        machine.fit(abs(states.conj() @ states.T) ** 2, labels)
        machine_seconds = time.perf_counter() - start
        accuracy = machine.score(abs(fresh.conj() @ states.T) ** 2, truth)
        row(
            n_qubits,
            layout,
            count,
            duration(seconds),
            f"{model.score(fresh, truth):.1%}",
            duration(machine_seconds),
            f"{accuracy:.1%}",
        )
