"""Table readouts: their CNOTs, their variance, and how soon they are learned."""

from contextlib import suppress
from statistics import median

import numpy as np
from compression import random_observable
from measuring import duration, heading, row, timed
from scipy.optimize import minimize
from solutions import fresh_loss

import qexpress as qx

PURITY = qx.targets.RenyiMoment(2, 2, [0])
# The target, and the count to reach.
COUNTS = {
    "magnetization": (qx.targets.Magnetization(3), 0),
    "Tr rho_A^2, 2 qubits": (PURITY, 1),
    "Tr rho_A^2, 3 qubits": (qx.targets.RenyiMoment(3, 2, [0]), 1),
    "Tr rho_A^3": (qx.targets.RenyiMoment(2, 3, [0]), 1),
    "echo": (qx.targets.LoschmidtEcho.random(2, seed=0), 4),
    "random observable, 2 qubits": (random_observable(2), 2),
    "random observable, 3 qubits": (random_observable(3), 14),
}
SHOTS = 10_000


def _table(target, seed: int, **options):
    return qx.QNNRegressor(output="table", random_state=seed, **options).fit_target(target)


def _compressed(model, count: int, seed: int):
    """Stopped at the count, so that the time is that of finding it."""

    def stop(progress):
        if int(progress.label.split()[0]) <= count:
            raise KeyboardInterrupt

    return qx.compress(model, "all-to-all", output="table", seed=seed, progress=stop)


def counts(n_seeds: int = 10) -> None:
    heading("Target", "By", "Goal", "Seeds at the goal", "Median CNOTs", "Slowest", "Worst loss")
    for name, (target, count) in COUNTS.items():
        one_wire = qx.QNNRegressor(output="affine", random_state=0).fit_target(target)
        ways = {
            "fit, all-to-all": lambda seed, t=target: _table(t, seed, layout="all-to-all"),
            "fit, on a line": lambda seed, t=target: _table(t, seed),
            "compress": lambda seed, m=one_wire, c=count: _compressed(m, c, seed),
        }
        for way, build in ways.items():
            times, models = zip(*(timed(build, seed) for seed in range(n_seeds)), strict=True)
            found = [model.n_cnots_ for model in models]
            reached = f"{sum(each <= count for each in found)} of {n_seeds}"
            worst = max(fresh_loss(model, target) for model in models)
            row(name, way, count, reached, median(found), duration(max(times)), worst)


def _by_paulis(target, states) -> float:
    """Qubit-wise commuting strings share a setting, and settings share the shots at their best."""
    from qiskit.quantum_info import SparsePauliOp

    strings, spreads = SparsePauliOp.from_operator(target.symmetric_operator().toarray()), []
    for group in strings.group_commuting(qubit_wise=True):
        images = states @ group.to_matrix().T
        means = np.vecdot(states, images).real
        spreads.append(np.sqrt(np.mean(np.vecdot(images, images).real - means**2)))
    return float(sum(spreads) ** 2)


def variances() -> None:
    heading("Target", "One wire", "Table", "Least", "Textbook", "Its protocol")
    for name, (target, _) in COUNTS.items():
        if name == "Tr rho_A^2, 3 qubits":
            continue
        states, model = qx.states.haar(target.n_qubits, 20_000, seed=0), _table(target, 0)
        one_wire = qx.QNNRegressor(output="affine", random_state=0).fit_target(target)
        floor = qx.floor(states, target(states), replicas=model.replicas_, shots=10**7)
        bell = float(np.mean(1 - PURITY(states) ** 2)) if target.n_qubits == 2 else None
        if model.replicas_ == 1:
            textbook = _by_paulis(target, states), "Pauli measurements"
        elif name == "echo":
            textbook = (
                float(np.mean(1 - target(states) ** 2)),
                "Bell measurement after the evolution",
            )
        else:
            textbook = bell * (1.5**2 if name == "Tr rho_A^3" else 1), "Bell measurement"
        measured = (float(each.variance(states).mean()) for each in (one_wire, model))
        row(name, *measured, 10**7 * floor.lower, *textbook)


def _by_bfgs(states, labels, goal: float, seed: int) -> tuple[float, float, float]:
    """The seconds to compile, the seconds to reach the goal, and the last loss.

    The circuit is the shallowest brick wall that can do it, and the table is trained with it.
    """
    import jax
    import jax.numpy as jnp
    from peers import gates_of

    wires = (0, 2, 1, 0, 2)

    def loss(parameters, columns, labels):
        table, angles = parameters[:16], parameters[16:].reshape(-1, 15)
        unitary = jnp.eye(16, dtype=complex)
        for gate, wire in zip(gates_of(angles), wires, strict=True):
            unitary = jnp.matmul(gate, unitary.reshape(2**wire, 4, -1)).reshape(16, 16)
        amplitudes = unitary @ columns
        chances = amplitudes.real**2 + amplitudes.imag**2
        means = table @ chances
        return jnp.mean((means - labels) ** 2 + (table**2 @ chances - means**2) / SHOTS)

    step = jax.jit(jax.value_and_grad(loss))
    data = jnp.asarray(np.einsum("na,nb->abn", states, states).reshape(16, -1)), jnp.asarray(labels)
    rng, losses = np.random.default_rng(seed), [np.inf]

    def evaluate(parameters):
        value, gradient = step(parameters, *data)
        losses.append(float(value))
        if losses[-1] <= goal:
            raise StopIteration
        return losses[-1], np.asarray(gradient)

    def start():
        return np.concatenate([rng.normal(size=16), 0.3 * rng.normal(size=15 * len(wires))])

    def search():
        with suppress(StopIteration):
            for _ in range(10):
                minimize(evaluate, start(), jac=True, method="BFGS", options={"gtol": 1e-9})

    return timed(evaluate, start())[0], timed(search)[0], min(losses)


def negativity(n_seeds: int = 5) -> None:
    """Each side minimises the expected error at `SHOTS` shots, to within 1% of its floor."""
    states = qx.states.haar(2, 1000, seed=0)
    labels = 2 * (1 - PURITY(states))
    floor = qx.floor(states, labels, replicas=2, shots=SHOTS).lower

    def ours(seed: int, shots: int | None):
        model = qx.QNNRegressor(output="table", replicas=2, shots=shots, random_state=seed)
        return model.fit(states, labels)

    def loss(model) -> float:
        errors = (model.predict(states) - labels) ** 2
        return float(np.mean(errors + model.variance(states) / SHOTS))

    ours(0, SHOTS)
    results = {}
    for name, shots in (("qexpress, exact", None), (f"qexpress, shots={SHOTS}", SHOTS)):
        times, models = zip(*(timed(ours, seed, shots) for seed in range(n_seeds)), strict=True)
        results[name] = median(times), max(map(loss, models))
    peer = np.array([_by_bfgs(states, labels, 1.01 * floor, seed) for seed in range(n_seeds)])
    compiling, searching, _ = np.median(peer, axis=0)
    results["BFGS in JAX, compiled"] = searching, peer[:, 2].max()
    results["BFGS in JAX, with compiling"] = compiling + searching, peer[:, 2].max()
    heading("Squared negativity, 1,000 states", "Median time", "Over ours", "Worst loss / floor")
    for name, (seconds, worst) in results.items():
        row(name, duration(seconds), seconds / results["qexpress, exact"][0], worst / floor)
