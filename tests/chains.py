"""Matrix product states with no symmetry, and their amplitudes by the definition."""

from functools import reduce

import numpy as np

import qexpress as qx


def random_mps(n_qubits, bond=4, seed=0, real=False):
    """Uneven bonds, in no canonical form and far from norm 1."""
    rng = np.random.default_rng(seed)
    bonds = [1, *rng.integers(2, bond + 1, n_qubits - 1), 1]
    shapes = [(bonds[site], 2, bonds[site + 1]) for site in range(n_qubits)]
    return qx.MPS(rng.normal(size=s) + (0 if real else 1j * rng.normal(size=s)) for s in shapes)


def regauged(state, seed=0):
    rng, tensors = np.random.default_rng(seed), list(state.tensors)
    for site in range(1, len(tensors)):
        gauge = rng.normal(size=(len(tensors[site]), 2 * len(tensors[site]))).view(complex)
        tensors[site - 1] = tensors[site - 1] @ gauge
        tensors[site] = np.tensordot(np.linalg.inv(gauge), tensors[site], 1)
    return qx.MPS(1.7j * tensor for tensor in tensors)


def vectors(states):
    rows = [reduce(lambda a, b: np.tensordot(a, b, 1), s.tensors).ravel() for s in states]
    return np.array([row / np.linalg.norm(row) for row in rows], complex)


def close(actual, expected, tolerance=1e-12):
    return np.shape(actual) == np.shape(expected) and np.allclose(actual, expected, 0, tolerance)


def tenpy_state(site, n_qubits=6, seed=0):
    """Random two-site unitaries that respect whatever the site conserves."""
    import tenpy
    from tenpy.linalg.np_conserved import expm

    start = (["up", "down", "up"] * n_qubits)[:n_qubits]
    psi = tenpy.MPS.from_product_state(
        [site] * n_qubits, start, dtype=complex, unit_cell_width=n_qubits
    )
    rng = np.random.default_rng(seed)
    for first in [*range(n_qubits - 1)] * 2:
        hop = tenpy.networks.site.kron(site.Sp, site.Sm) * complex(*rng.normal(size=2))
        gate = expm(1j * (hop + hop.conj().itranspose().iset_leg_labels(hop.get_leg_labels())))
        psi.apply_local_op(first, gate.split_legs(), unitary=True)
    return psi


def tenpy_strings(psi):
    """Pauli strings that show the order of the qubits and each sign, and TeNPy's values."""
    zs = {
        "I" * k + "Z" + "I" * (psi.L - k - 1): 2 * z
        for k, z in enumerate(psi.expectation_value("Sz"))
    }
    # S+ S- = (XX + YY + i YX - i XY) / 4, and XY = -YX where the total spin is conserved.
    hop = psi.expectation_value_term([("Sp", 0), ("Sm", 2)])
    return zs | {"YIX".ljust(psi.L, "I"): 2 * hop.imag, "XIX".ljust(psi.L, "I"): 2 * hop.real}
