"""Default fits at many-body sizes: labels with a structure, phases of matter, and long chains."""

import warnings
from functools import cache

import numpy as np
import trust
from measuring import duration, heading, isolated, peak_megabytes, row, timed
from scipy.stats import unitary_group
from trust import Problem, entropy, ground, labelled

import qexpress as qx
from qexpress import states, targets


def shallow(n_qubits: int, count: int, seed, depth: int) -> np.ndarray:
    """A brick wall of Haar-random gates on |0...0>, drawn afresh for each state."""
    rng, batch = np.random.default_rng(seed), np.eye(1, 2**n_qubits, dtype=complex).repeat(count, 0)
    for layer in range(depth):
        for first in range(layer % 2, n_qubits - 1, 2):
            gates = unitary_group.rvs(4, size=count, random_state=rng)
            batch = (gates[:, None] @ batch.reshape(count, 2**first, 4, -1)).reshape(count, -1)
    return batch


def on_shallow(target, depth: int, n_samples: int, noise: float = 0.0) -> Problem:
    return Problem(labelled(target, shallow, depth=depth), n_samples, noise)


def chain_hamiltonian(n_qubits: int):
    rng, letters = np.random.default_rng(0), [a + b for a in "IXYZ" for b in "IXYZ"][1:]
    strings = [
        "I" * first + pair + "I" * (n_qubits - 2 - first)
        for first in range(n_qubits - 1)
        for pair in letters
    ]
    return targets.Observable(dict(zip(strings, rng.normal(size=len(strings)), strict=True)))


def half_cut(n_qubits: int):
    return targets.RenyiMoment(n_qubits, 2, range(n_qubits // 2))


EXACT = {
    "magnetization, 8 qubits": on_shallow(targets.Magnetization(8), 2, 300),
    "purity of qubit 3 of 8": on_shallow(targets.RenyiMoment(8, 2, [3]), 2, 300),
    "energy of a random chain of 8": on_shallow(chain_hamiltonian(8), 2, 300),
    "half-cut Tr rho_A^2, 4 qubits": Problem(labelled(half_cut(4)), 200),
    "half-cut Tr rho_A^2, 6 qubits": on_shallow(half_cut(6), 3, 500),
    "half-cut Tr rho_A^2, 10 qubits": on_shallow(half_cut(10), 4, 1000),
    "half-cut von Neumann entropy, 6 qubits": on_shallow(entropy(6, 3), 3, 500),
    "concentratable entanglement, 4 qubits": on_shallow(
        targets.ConcentratableEntanglement(4), 4, 200
    ),
    "concentratable entanglement, 8 qubits": on_shallow(
        targets.ConcentratableEntanglement(8), 4, 400
    ),
}

# The first two were known while the selection was designed.
WIDE = {
    "h1, cluster-Ising chain of 6": Problem(ground(states.cluster_ising(6), 0, 1.5, 2), 100, 0.1),
    "half-cut Tr rho_A^2, Ising chain of 8": Problem(
        ground(states.ising(8), 0.2, 2, target=half_cut(8)), 20, 0.02
    ),
    "anisotropy, XXZ chain of 6": Problem(ground(states.xxz(6), -0.8, 2), 30, 0.05),
    "Meyer-Wallach, 7 qubits": on_shallow(targets.MeyerWallach(7), 2, 60, 0.2),
    "energy of a random chain of 6": on_shallow(chain_hamiltonian(6), 3, 200, 0.1),
    "X3 Y4 Z5, 9 qubits": on_shallow(targets.Observable("IIIXYZIII"), 2, 150, 0.3),
    "entropy of qubits 0 and 1, 10 qubits": on_shallow(entropy(10, 2), 3, 80, 0.05),
    "magnetization, 12 qubits": on_shallow(targets.Magnetization(12), 2, 40, 0.1),
}


def _warm_up() -> None:
    warnings.simplefilter("ignore")
    for problem in (EXACT["energy of a random chain of 8"], WIDE["X3 Y4 Z5, 9 qubits"]):
        qx.QNNRegressor().fit(*problem.sample(0)[:2])


def main() -> None:
    _warm_up()
    heading("Task", "Samples", "Structure", "Error", "CNOTs", "Time")
    for name, problem in EXACT.items():
        batch, labels, new, clean, _ = problem.sample(0)
        seconds, model = timed(qx.QNNRegressor(random_state=0).fit, batch, labels)
        error = float(np.mean((model.predict(new) - clean) ** 2) / clean.var())
        row(name, problem.n_samples, model.structure_, error, model.n_cnots_, duration(seconds))
    heading("Task", "Shots", "Structure", "Expected squared error, median of 5", "CNOTs")
    field, results = ground(states.ising(10), 0.2, 2), []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        (batch, labels), (new, clean) = field(40, rng), field(60, rng)
        model = qx.QNNRegressor(shots=10_000, random_state=seed).fit(batch, labels)
        expected = np.mean((model.predict(new) - clean) ** 2 + model.variance(new) / 10_000)
        results.append((float(expected), model.structure_, model.n_cnots_))
    expected, structure, n_cnots = sorted(results)[2]
    row("Ising field, 10 qubits, 40 samples", "10,000", structure, expected, n_cnots)


def wide() -> None:
    _warm_up()
    trust.compare(WIDE)


@cache
def _ground_states(n_qubits: int, count: int):
    make = states.cluster_ising_data if n_qubits <= 12 else states.cluster_ising_mps
    data = make(n_qubits, count, seed=0)
    return data.states, data.labels


def phases() -> None:
    """The three phases of the cluster-Ising chain. DMRG takes most of this section's time."""
    warnings.simplefilter("ignore")
    (short, short_phases), (long, long_phases) = _ground_states(12, 700), _ground_states(64, 150)
    records = states.shadows(long, 1000, seed=0)
    cases = {
        "400 states of 12 qubits": (
            short[:400],
            short_phases[:400],
            short[400:],
            short_phases[400:],
        ),
        "60 DMRG states of 64 qubits": (long[:60], long_phases[:60], long[60:], long_phases[60:]),
        "1,000 snapshots of each": (records[:60], long_phases[:60], records[60:], long_phases[60:]),
        "100 states of 12, tested at 64": (
            short[:100],
            short_phases[:100],
            long[60:],
            long_phases[60:],
        ),
        "400 states of 12, tested at 64": (
            short[:400],
            short_phases[:400],
            long[60:],
            long_phases[60:],
        ),
    }
    qx.QNNClassifier().fit(short[:30], short_phases[:30])
    heading("Trained on", "Chosen", "Accuracy on new states", "CNOTs", "Time")
    for name, (batch, labels, new, truth) in cases.items():
        seconds, model = timed(qx.QNNClassifier(random_state=0).fit, batch, labels)
        chosen = next(each.name for each in model.candidates_ if each.fate == "chosen")
        row(name, chosen, f"{model.score(new, truth):.1%}", model.n_cnots_, duration(seconds))


def _long_fit(n_qubits: int, count: int, noise: float) -> tuple:
    rng, bonds = np.random.default_rng(0), [1, *[16] * (n_qubits - 1), 1]
    shapes = [(bonds[site], 2, bonds[site + 1]) for site in range(n_qubits)]
    batch = [qx.MPS([rng.normal(size=shape) for shape in shapes]) for _ in range(count)]
    labels = targets.Magnetization(n_qubits)(batch)
    labels += noise * labels.std() * rng.normal(size=count)
    _warm_up()
    seconds, model = timed(qx.QNNRegressor(random_state=0).fit, batch, labels)
    return model.structure_, duration(seconds), round(peak_megabytes())


def scaling() -> None:
    """Random matrix product states of bond 16. With noise, every candidate has to be tried."""
    heading("Qubits", "Samples", "Noise", "Structure", "Time", "Peak MB")
    for n_qubits, count, noise in (
        (250, 100, 0.1),
        (500, 100, 0.1),
        (1000, 50, 0.1),
        (1000, 100, 0.1),
        (1000, 100, 0),
    ):
        row(n_qubits, count, f"{noise:.0%}", *isolated(_long_fit, n_qubits, count, noise))
