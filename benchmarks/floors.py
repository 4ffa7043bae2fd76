"""The cost of `diagnose` and `floor`, and the same floor by a general convex solver."""

import multiprocessing

import numpy as np
from measuring import duration, heading, isolated, peak_megabytes, row, timed
from solutions import TASKS

import qexpress as qx
from qexpress.hilbert.symmetric import symmetric_power

SOLVER_SECONDS = 300


def noisy_echo(n_qubits: int, n_states: int, noise: float = 0.05):
    states = qx.states.haar(n_qubits, n_states, seed=0)
    labels = qx.targets.LoschmidtEcho.random(n_qubits, seed=0)(states)
    return states, labels + np.random.default_rng(1).normal(scale=noise, size=n_states)


def _labelled(target, n_states: int):
    states = qx.states.haar(target.n_qubits, n_states, seed=0)
    return states, target(states)


LARGE = {
    "20,000 states, Tr rho_A^2": lambda: _labelled(qx.targets.RenyiMoment(4, 2, [0, 1]), 20_000),
    "20,000 states, Tr rho_A^3": lambda: _labelled(qx.targets.RenyiMoment(4, 3, [0, 1]), 20_000),
    "20,000 states, echo": lambda: noisy_echo(4, 20_000, 0),
    "20,000 states, noisy echo": lambda: noisy_echo(4, 20_000),
    "five-qubit echo": lambda: (qx.targets.LoschmidtEcho.random(5, seed=0),),
    "five-qubit Tr rho_A^3": lambda: (qx.targets.RenyiMoment(5, 3, [0]),),
}


def _large_floor(name: str) -> tuple:
    seconds, floor = timed(qx.floor, *LARGE[name](), replicas=2, ancillas=1)
    return duration(seconds), round(peak_megabytes()), floor.lower, floor.upper, floor.expressible


def main() -> None:
    diagnose = qx.diagnose
    heading("`diagnose`", "From the target", "From 1,000 samples", "From 2,000 samples")
    for name, (target, *_) in TASKS.items():
        sources = (target,), _labelled(target, 1000), _labelled(target, 2000)
        row(name, *(duration(timed(diagnose, *source)[0]) for source in sources))
    heading("`floor` on D+A", "Time", "Peak MB", "Lower", "Upper", "Expressible")
    for name in LARGE:
        row(name, *isolated(_large_floor, name))


def _cvxpy_floor(solver: str, n_qubits: int, replicas: int, n_states: int) -> tuple[float, float]:
    """The samples are reduced by QR first, so that the solver's size does not grow with them."""
    import cvxpy as cp

    def solve(states, labels) -> float:
        vectors = symmetric_power(states, replicas)
        size, rhos = vectors.shape[1], vectors[:, :, None] * vectors[:, None].conj()
        features = (rhos.real + rhos.imag).reshape(n_states, -1)
        reduced = np.linalg.qr(np.column_stack([features, labels]), mode="r") / np.sqrt(n_states)
        operator = cp.Variable((size, size), hermitian=True)
        entries = cp.vec(cp.real(operator) + cp.imag(operator), order="C")
        loss = cp.sum_squares(reduced[:, :-1] @ entries - reduced[:, -1])
        problem = cp.Problem(
            cp.Minimize(loss), [operator << np.eye(size), operator >> -np.eye(size)]
        )
        return problem.solve(solver, **({"eps": 1e-7} if solver == "SCS" else {}))

    return timed(solve, *noisy_echo(n_qubits, n_states))


def _within_limit(*arguments) -> tuple[float, float] | None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_cvxpy_floor, arguments).get(SOLVER_SECONDS)
        except multiprocessing.TimeoutError:
            return None


def beside_cvxpy() -> None:
    """Growing sizes, until neither free solver finishes. A solver that is 5x behind drops out."""
    heading("n, m", "Span", "N", "qexpress", "SCS", "Clarabel", "Ratio", "Floors differ by")
    solvers = ["SCS", "CLARABEL"]
    for n_qubits, replicas, n_states in (
        (2, 2, 1000),
        (2, 3, 2000),
        (3, 2, 4000),
        (6, 1, 8000),
        (3, 3, 20_000),
    ):
        data = noisy_echo(n_qubits, n_states)
        seconds, floor = timed(qx.floor, *data, replicas=replicas, ancillas=1)
        results = {
            solver: _within_limit(solver, n_qubits, replicas, n_states) for solver in solvers
        }
        finished = {solver: result for solver, result in results.items() if result}
        cells = [
            duration(finished[s][0])
            if s in finished
            else f"over {SOLVER_SECONDS} s"
            if s in results
            else "-"
            for s in ("SCS", "CLARABEL")
        ]
        best, value = min(finished.values(), default=(np.nan, np.nan))
        comparison = (
            (f"{best / seconds:.0f}x", f"{abs(value - floor.upper):.0e}")
            if finished
            else ("-", "-")
        )
        row(
            f"{n_qubits}, {replicas}",
            qx.span_dimension(n_qubits, replicas),
            n_states,
            duration(seconds),
            *cells,
            *comparison,
        )
        solvers = [solver for solver, result in finished.items() if result[0] < 5 * best]
        if not solvers:
            break
