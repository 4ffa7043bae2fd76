"""Chains that turn the eigenbasis of operators on one or two wires to the readout, in closed form.

A two-wire operator is a constant plus a.sigma (x) 1 + 1 (x) b.sigma + sum_ij T_ij sigma_i sigma_j.
"""

from collections.abc import Callable

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import CZ, Chain, factor_products
from qexpress.hilbert.hermitian import adjoint, kron
from qexpress.hilbert.paulis import HADAMARD, PAULIS
from qexpress.support.arrays import Complex, Real

_SIGMAS = np.array([PAULIS[name] for name in "IXYZ"])
_PRODUCTS = kron(_SIGMAS[:, None], _SIGMAS).reshape(16, 16)
_YY, _ZZ = _PRODUCTS[10].reshape(4, 4), np.array([1, -1, -1, 1])
# One-qubit gates are real in this Bell basis. On it XX is (1, -1, 1, -1), and ZZ is (1, 1, -1, -1).
_MAGIC = np.array([[1, 1j, 0, 0], [0, 0, 1j, 1], [0, 0, 1j, -1], [1, -1j, 0, 0]]) / np.sqrt(2)


def one_wire(architecture: Architecture, operator: Complex) -> Chain:
    final = HADAMARD @ adjoint(np.linalg.eigh(operator)[1])
    return Chain(architecture, (), np.empty((0, 2, 2, 2), complex), (0,), final[None])


def two_wires(
    architecture: Architecture, operators: Complex, n_links: int, most_missed: float
) -> Chain | None:
    """The chain of 0, 1 or 2 links that best diagonalises any one of (A, 4, 4) operators.

    None if the squared Pauli weights that it misses are past `most_missed`. Two links miss nothing.
    """
    rotations = _LINKS[n_links](operators)
    turned = operators[:, None]
    for link in range(n_links):
        gate = CZ * kron(rotations[:, :, link, 0], rotations[:, :, link, 1])
        turned = gate @ turned @ adjoint(gate)
    axes, missed = _product_axes(turned.reshape(-1, 4, 4))
    if missed[best := int(missed.argmin())] > most_missed:
        return None
    links = rotations.reshape(len(missed), n_links, 2, 2, 2)[best]
    return Chain(architecture, ((0, 1),) * n_links, links, (0, 1), HADAMARD @ _to_z(axes[best]))


def _parts(operators: Complex) -> tuple[Real, Real, Real]:
    """a, b and T of each."""
    weights = (operators.reshape(-1, 16) @ adjoint(_PRODUCTS)).real.reshape(-1, 4, 4) / 4
    return weights[:, 1:, 0], weights[:, 0, 1:], weights[:, 1:, 1:]


def _product_axes(operators: Complex) -> tuple[Real, Real]:
    """The (A, 2, 3) axes along which to measure each wire, and the (A,) squares that they miss."""
    a, b, t = _parts(operators)
    rows = np.stack([np.dstack([a, t]), np.dstack([b, t.mT])], axis=1)
    axes = np.linalg.eigh(rows @ rows.mT)[1][..., -1]
    across = rows - axes[..., None] * (axes[..., None, :] @ rows)
    return axes, np.sum(across**2, axis=(1, 2, 3))


def _to_z(axes: Real) -> Complex:
    """The (..., 2, 2) gates that turn these axes, of any length, to Z."""
    x, y, z = np.moveaxis(axes, -1, 0)
    half, phase = np.arctan2(np.hypot(x, y), z) / 2, np.exp(1j * np.arctan2(y, x))
    cos, sin = np.cos(half), np.sin(half) * phase
    return np.stack([cos, sin.conj(), -sin, cos], axis=-1).reshape(*x.shape, 2, 2)


def _no_link(operators: Complex) -> Complex:
    return np.empty((len(operators), 1, 0, 2, 2, 2), complex)


def _one_link(operators: Complex) -> Complex:
    """(A, 64, 1, 2, 2, 2): every pair of the axes along which the CZ may have to act.

    One CZ measures operators with a singular triple (u, s, v) of T that is normal to a and b. Its
    first axis is then T (v x b) + s (u x a). Where that vanishes, it is a, or a singular vector, or
    the bisector of the two axes between which the other wire chooses.
    """
    a, b, t = _parts(operators)
    left, values, right = np.linalg.svd(t)
    vectors, own = np.stack([left.mT, right], axis=1), np.stack([a, b], axis=1)[:, :, None]
    crossed, matrices = np.cross(vectors, own), np.stack([t.mT, t], axis=1)
    general = crossed[:, ::-1] @ matrices + values[:, None, :, None] * crossed
    chosen = own + np.array([[1], [-1]]) * (vectors[:, ::-1, :1] @ matrices)
    chosen /= np.linalg.norm(chosen, axis=-1, keepdims=True).clip(np.finfo(float).tiny)
    gates = _to_z(np.concatenate([general, vectors, own, chosen.sum(2, keepdims=True)], axis=2))
    pairs = np.stack(np.broadcast_arrays(gates[:, 0, :, None], gates[:, 1, None]), axis=3)
    return pairs.reshape(len(operators), -1, 1, 2, 2, 2)


def _two_links(operators: Complex) -> Complex:
    """(A, 1, 2, 2, 2, 2), from the Cartan decomposition of the gate U that diagonalises each.

    U needs two CNOTs if the trace of U YY U^T YY is real (Shende, Markov and Bullock, 2004), which
    a ZZ phase on the outcomes arranges. It is then exp(i (x XX + z ZZ)) between one-qubit gates.
    """
    gates = adjoint(np.linalg.eigh(operators)[1]).astype(complex)
    gates /= np.linalg.det(gates)[:, None, None] ** 0.25
    diagonals = np.diagonal(gates @ _YY @ gates.mT @ _YY, axis1=1, axis2=2)
    angles = np.arctan2(-diagonals.sum(axis=1).imag, (diagonals @ _ZZ).real) / 2
    gates = adjoint(_MAGIC) @ (np.exp(1j * angles[:, None] * _ZZ)[..., None] * gates) @ _MAGIC
    squares = gates.mT @ gates
    # Its real and imaginary parts commute, so a generic mixture has their eigenvectors.
    vectors = np.linalg.eigh(squares.real + np.e * squares.imag)[1]
    phases = np.diagonal(vectors.mT @ squares @ vectors, axis1=1, axis2=2)
    partners = np.abs(phases[:, :1] * phases[:, 1:] - 1).argmin(axis=1)
    order = np.array([[0, 2, 3, 1], [0, 1, 3, 2], [0, 1, 2, 3]])[partners]
    vectors = np.take_along_axis(vectors, order[:, None], axis=2)
    vectors[:, :, 0] *= np.sign(np.linalg.det(vectors))[:, None]
    plus, minus = np.angle(np.take_along_axis(phases, order, axis=1)[:, :2]).T / 2
    turns = np.stack([plus - minus, plus + minus], axis=1)[..., None, None] / 2
    middle = np.cos(turns) * PAULIS["I"] + 1j * np.sin(turns) * PAULIS["X"]
    product = kron(PAULIS["I"], HADAMARD) @ _MAGIC @ vectors.mT @ adjoint(_MAGIC)
    return np.stack([factor_products(product), middle], axis=1)[:, None]


_LINKS: list[Callable[[Complex], Complex]] = [_no_link, _one_link, _two_links]


def complete_chain(architecture: Architecture) -> Chain:
    """An informationally complete measurement, from one ancilla and one CZ for each input.

    A Bell measurement of a qubit and an ancilla along (1, 1, 1) is the qubit's tetrahedral one.
    """
    ancillas, inputs = architecture.ancilla_wires, architecture.placement[architecture.ancillas :]
    link = np.stack([PAULIS["I"], adjoint(_to_z(np.ones(3)))])
    pairs = tuple(zip(inputs, ancillas, strict=False))
    finals = np.tile(PAULIS["I"], (architecture.n_wires, 1, 1))
    wires = tuple(range(architecture.n_wires))
    return Chain(architecture, pairs, np.tile(link, (len(pairs), 1, 1, 1)), wires, finals)
