"""The recurrent network: what it learns, how far that carries, and what it costs a default fit."""

import warnings
from functools import reduce
from unittest.mock import patch

import numpy as np
from measuring import duration, heading, row, timed

import qexpress as qx

N_SAMPLES = 200
PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def random_spin(seed: int) -> np.ndarray:
    axis = np.random.default_rng(seed).normal(size=3)
    return np.tensordot(axis / np.linalg.norm(axis), PAULIS, 1)


def ordered_chain(spin: np.ndarray, seed: int) -> tuple[qx.MPS, float]:
    """60 entangled sites whose string is far from zero, and that string."""
    rng, axes = np.random.default_rng(seed), np.linalg.eigh(spin)[1].T
    tensors = 0.05 * rng.normal(size=(60, 4, 2, 8)).view(complex)
    tensors[:, 0, :, 0] += axes[rng.integers(2, size=60)]
    state, edges = (
        qx.MPS([tensors[0, :1], *tensors[1:-1], tensors[-1, ..., :1]]),
        np.ones((2, 1, 1)),
    )
    for tensor in state.tensors:
        edges = np.einsum("kab,asc,kst,btd->kcd", edges, tensor.conj(), [spin, np.eye(2)], tensor)
    return state, (edges[0] / edges[1]).item().real


def fitted(label, n_qubits: int, seed: int, noise: float = 0.0, **options):
    """The seconds, the model, and its error on new states over the labels' variance."""
    states, new = np.split(qx.states.haar(n_qubits, 2 * N_SAMPLES, seed=seed), 2)
    labels = label(states)
    labels = labels + noise * labels.std() * np.random.default_rng(seed).normal(size=N_SAMPLES)
    seconds, model = timed(qx.QNNRegressor(random_state=seed, **options).fit, states, labels)
    return seconds, model, np.mean((model.predict(new) - label(new)) ** 2) / label(new).var()


def string(n_qubits: int, seed: int, **options) -> tuple[float, float, float]:
    spin = random_spin(seed)
    whole = reduce(np.kron, [spin] * n_qubits)
    label = lambda states: np.vecdot(states, states @ whole.T).real  # noqa: E731
    seconds, model, error = fitted(label, n_qubits, seed, **options)
    chains, truth = zip(*(ordered_chain(spin, each) for each in range(5)), strict=True)
    return seconds, error, np.abs(model.predict(chains) - truth).max()


def purity(seed: int) -> tuple[float, float]:
    target = qx.targets.RenyiMoment(6, 2, [0, 1, 2])
    return fitted(target, 6, seed, layout="recurrent", windows=[(0, 1, 2)])[::2]


CASES = {
    "string, 7 qubits": lambda seed: string(7, seed, layout="recurrent"),
    "string, 7 qubits, default fit": lambda seed: string(7, seed),
    "string, 7 qubits, 10% noise": lambda seed: string(7, seed, noise=0.1),
    "string, 9 qubits": lambda seed: string(9, seed, layout="recurrent"),
    "purity of 3 sites of 6": purity,
}


def main(n_seeds: int = 4) -> None:
    warnings.simplefilter("ignore")
    print(f"\nThe worst of {n_seeds} seeds, from {N_SAMPLES} Haar-random states.")
    heading("Label", "Fit", "Error on new states", "Largest error on 60 qubits")
    for name, case in CASES.items():
        seconds, *errors = np.max([case(seed) for seed in range(n_seeds)], axis=0).tolist()
        row(name, duration(seconds), *[*errors, ""][:2])
    heading("Default fit on pure noise", "Without the recurrent candidate", "With it")
    for n_qubits, n_samples in (5, 60), (7, 200):
        states = qx.states.haar(n_qubits, n_samples, seed=0)
        data = states, np.random.default_rng(0).normal(size=n_samples)
        with patch("qexpress.models.selection.steps.recurrent_rivals", return_value=[]):
            without = timed(qx.QNNRegressor(random_state=0).fit, *data)[0]
        seconds = timed(qx.QNNRegressor(random_state=0).fit, *data)[0]
        row(f"{n_qubits} qubits, {n_samples} samples", duration(without), duration(seconds))
