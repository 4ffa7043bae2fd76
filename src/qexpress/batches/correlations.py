"""Covariances between windows that lie apart on a matrix product state, by transfer matrices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.batches.canonical import CanonicalForm
from qexpress.batches.mps import MPS
from qexpress.support.arrays import Complex, Real

NEGLIGIBLE_CORRELATION = 1e-12
"""On several replicas, a window is no longer carried along once its correlations are below this."""


def distant_covariances(
    states: Sequence[MPS], operators: Mapping[Qubits, Complex], replicas: int
) -> Real:
    """(N, K, K): the sum of Cov(O_i, O_j) over pairs of windows where one ends before the other.

    Args:
        operators: For qubits in rising order, (K, D, D) Hermitian operators on their replicas.
    """
    size = 4 ** max(map(len, operators))
    windows = [_Window(*item, replicas, size) for item in operators.items()]
    one_way = np.array([_sweep(CanonicalForm(state), windows, replicas) for state in states])
    return np.asarray(one_way + one_way.mT)


class _Window:
    """Operators on replicas, as a `core` of weights on products of one-replica operators.

    So no environment of several replicas is needed, which would cost bond**4.
    """

    def __init__(self, qubits: Qubits, operators: Complex, replicas: int, size: int) -> None:
        self.qubits, dimension = qubits, 2 ** len(qubits)
        # Each replica's column and row meet its state's ket and bra.
        order = [axis for r in range(1, replicas + 1) for axis in (replicas + r, r)]
        core = operators.reshape(-1, *[dimension] * 2 * replicas).transpose(0, *order)
        core = core.reshape(-1, *[dimension**2] * replicas)
        basis = core if replicas == 1 else np.eye(size, dimension**2)
        self.core = np.pad(core, [(0, 0)] + [(0, size - dimension**2)] * replicas)
        by_qubit = basis.reshape(-1, *[2] * 2 * len(qubits))
        self._rightwards = _site_tensors(by_qubit, range(len(qubits)))
        self._leftwards = _site_tensors(by_qubit, range(len(qubits))[::-1])

    def from_left(self, form: CanonicalForm, edge: Complex) -> Complex:
        """(r, bond, bond) environments after the window, from the one before it."""
        weights, edges = dict(zip(self.qubits, self._rightwards, strict=True)), edge[None]
        for site in range(self.qubits[0], self.qubits[-1] + 1):
            edges = _transfer(edges, form.tensors[site], weights.get(site))
        return edges

    def from_right(self, form: CanonicalForm) -> Complex:
        """(r, bond, bond): the window and all to its right."""
        weights = dict(zip(self.qubits[::-1], self._leftwards, strict=True))
        edges = np.eye(form.tensors[self.qubits[-1]].shape[2])[None]
        for site in range(self.qubits[-1], self.qubits[0] - 1, -1):
            edges = _transfer(edges, form.tensors[site].T, weights.get(site))
        return edges


def _site_tensors(operators: Complex, order: Sequence[int]) -> list[Complex]:
    """(r, kets..., bras...) as a chain of (left, ket, bra, right) tensors, which ends in r."""
    axes = [axis for qubit in order for axis in (1 + qubit, 1 + len(order) + qubit)]
    rest, tensors = operators.transpose(*axes, 0).reshape(1, -1), []
    for _ in order[1:]:
        tensor, rest = np.linalg.qr(rest.reshape(4 * len(rest), -1))
        tensors.append(tensor.reshape(-1, 2, 2, len(rest)))
    return [*tensors, rest.reshape(len(rest), 2, 2, -1)]


def _transfer(edges: Complex, tensor: Complex, weights: Complex | None = None) -> Complex:
    """Take (..., ket bond, bra bond) environments past a site, and past its operator if any."""
    kets = np.tensordot(edges, tensor, (-2, 0))
    if weights is not None:
        kets = np.tensordot(kets, weights, ((0, 2), (0, 1))).transpose(3, 0, 2, 1)
    return np.tensordot(kets, tensor.conj(), ((-3, -2), (0, 1)))


def _sweep(form: CanonicalForm, windows: list[_Window], replicas: int) -> Real:
    """(K, K), for the earlier window's output k and the later one's output l."""
    starting, ending = defaultdict(list), defaultdict(list)
    for window in windows:
        starting[window.qubits[0]].append(window)
    n_outputs = len(windows[0].core)
    total = np.zeros((n_outputs, n_outputs))
    # For each window passed: its environments less their means, those means, and its core.
    size = n_outputs if replicas == 1 else windows[0].core.shape[1]
    edge, carried = np.ones((1, 1)), np.zeros((0, size, 1, 1))
    means, cores = np.zeros((0, size)), np.zeros((0, *windows[0].core.shape))
    for site, tensor in enumerate(form.tensors):
        for window in starting[site]:
            right = window.from_right(form)
            own = np.tensordot(right, edge, 2)
            connected = np.tensordot(carried, right, ((2, 3), (1, 2)))
            if replicas == 1:
                total += connected.sum(axis=0).real
            elif len(carried):
                apart = means[:, :, None] * own
                total += _on_replicas(cores, apart + connected, window.core)
                total -= _on_replicas(cores, apart, window.core)
            ending[window.qubits[-1]].append((window.from_left(form, edge), own, window.core))
        edge, carried = _transfer(edge, tensor), _transfer(carried, tensor)
        for left, own, core in ending.pop(site, ()):
            carried = np.concatenate([carried, [left - own[:, None, None] * edge]])
            if replicas == 1:  # The covariance is linear in them, so their sum will do.
                carried = carried.sum(axis=0, keepdims=True)
            else:
                means, cores = np.concatenate([means, [own]]), np.concatenate([cores, [core]])
                kept = abs(carried).max(axis=(1, 2, 3)) > NEGLIGIBLE_CORRELATION
                carried, means, cores = carried[kept], means[kept], cores[kept]
    return total


def _on_replicas(cores: Complex, joint: Complex, core: Complex) -> Real:
    """(K, K): the sum over i of <O_i O>, from the (I, r, r) joint expectations on one replica."""
    for _ in range(core.ndim - 1):
        cores = cores.reshape(*cores.shape[:2], joint.shape[1], -1).mT @ joint[:, None]
    return np.asarray(cores.sum(axis=0).reshape(len(core), -1) @ core.reshape(len(core), -1).T).real
