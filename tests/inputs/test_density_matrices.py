from functools import reduce
from itertools import product

import cirq
import numpy as np
import pandas as pd
import pytest
from inputs.samples import density_matrices, unit_vectors
from numpy.testing import assert_allclose
from scipy.io import savemat

import qexpress as qx
from qexpress.hilbert.factors import factorise
from qexpress.inputs.states import as_states, nearest_states


def outer(vectors):
    return vectors[:, :, None] * vectors[:, None].conj()


def flat(matrices):
    return matrices.reshape(len(matrices), -1)


def blocks(rows):
    return np.hstack([rows.real, rows.imag])


PACKINGS = {
    "flattened": flat,
    "flattened in columns": lambda matrices: flat(matrices).T,
    "flattened in pairs": lambda matrices: flat(matrices).view(float),
    "flattened in blocks": lambda matrices: blocks(flat(matrices)),
    "stacked": np.vstack,
    "stacked in blocks": lambda matrices: blocks(np.vstack(matrices)),
    "side by side": np.hstack,
}


@pytest.fixture
def read(tmp_path):
    def read(array, **options):
        np.savetxt(tmp_path / "data.txt", array)
        return qx.read_dataset(tmp_path / "data.txt", **options)

    return read


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize(("count", "dimension"), [(1, 2), (3, 2), (4, 2), (1, 4), (8, 4)])
def test_matrices_in_a_table_are_found_and_never_rescaled(read, packing, count, dimension):
    matrices = density_matrices(count, dimension)
    array = PACKINGS[packing](matrices)
    assert_allclose(read(array).states, matrices)
    assert_allclose(read(array, normalize=True).states, matrices)
    with pytest.raises(qx.InputError, match=r"seems to hold .*density matrices") as refusal:
        as_states(array)
    assert "normalize" not in str(refusal.value)


@pytest.mark.parametrize("packing", ["flattened", "flattened in blocks"])
def test_flattened_pure_matrices_could_also_be_vectors(read, packing):
    matrices = outer(unit_vectors(3, 2))
    array = PACKINGS[packing](matrices)
    with pytest.raises(qx.InputError, match=r"vectors.*or flattened density matrices.*--kind"):
        read(array)
    assert_allclose(read(array, kind="vectors").states, array)
    assert_allclose(read(array, kind="matrices").states, matrices)
    assert read(array, n_qubits=1).summary().startswith("3 pure complex states of 1 qubit;")


def test_a_name_says_which(tmp_path):
    matrices = outer(unit_vectors(3, 2))
    for name, expected in (("rho", matrices), ("psi", flat(matrices))):
        np.savez(tmp_path / "a.npz", **{name: flat(matrices)})
        pd.DataFrame(flat(matrices)).add_prefix(name).to_csv(tmp_path / "a.csv")
        pd.DataFrame({name: flat(matrices).tolist()}).to_csv(tmp_path / "b.csv")
        for path in tmp_path.iterdir():
            assert_allclose(qx.read_dataset(path).states, expected)


def test_the_order_of_the_entries_is_stated_and_can_be_chosen(read):
    matrices, labels = density_matrices(3, 2), [0.8, -0.4, 0.1]
    array = np.column_stack([[matrix.ravel("F") for matrix in matrices], labels])
    assert "assumed in row-major order" in read(array).summary()
    data = read(array, matrix_order="column-major")
    assert_allclose(data.states, matrices)
    assert_allclose(data.labels, labels)


def test_one_matrix_and_grids_of_them_from_matlab(tmp_path):
    path, rho = tmp_path / "a.mat", density_matrices(1, 4)
    savemat(path, {"M": rho[0]})
    assert_allclose(qx.read_dataset(path).states, rho)
    savemat(path, {"rho": 3 * rho[0]})
    assert_allclose(qx.read_dataset(path, normalize=True).states, rho)
    for grid in ((3, 5), (3, 2), (2, 4)):
        savemat(path, {"rho": np.tile(np.diag([0.75, 0.25]), (*grid, 1, 1))})
        with pytest.raises(qx.InputError, match="extra axis"):
            qx.read_dataset(path)


def with_total(states):
    return np.concatenate([states, states.sum(axis=0, keepdims=True).round(4)])


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (with_total(unit_vectors(5, 4)), "total of the others"),
        (with_total(density_matrices(5, 2)), "total of the others"),
        (np.abs(unit_vectors(5, 8)) ** 2, "probabilities"),
        (unit_vectors(8, 4).T, "vectors in columns"),
        (unit_vectors(1, 4).view(float).reshape(4, 2), "Re and Im"),
        (np.abs(unit_vectors(12, 4)).reshape(3, 4, 4), "Hermitian"),
    ],
)
def test_normalize_is_not_advised_where_it_would_give_wrong_states(states, message):
    with pytest.raises(qx.InputError, match=message) as refusal:
        as_states(states)
    assert "normalize" not in str(refusal.value)


@pytest.mark.filterwarnings("error")
def test_linear_inversion_from_few_shots(tmp_path, rng):
    letters = [np.eye(2), *map(cirq.unitary, (cirq.X, cirq.Y, cirq.Z))]
    paulis = np.array([reduce(np.kron, word) for word in product(letters, repeat=3)])
    true = outer(unit_vectors(40, 8))
    chances = (1 + np.einsum("pij,nji->np", paulis, true).real) / 2
    means = rng.binomial(100, chances.clip(0, 1)) / 50 - 1
    estimates = np.einsum("np,pij->nij", means, paulis) / 8
    with pytest.raises(qx.InputError, match=r"nearest_states.*--project"):
        as_states(estimates)

    states = nearest_states(estimates)
    assert np.linalg.eigvalsh(states).min() > -1e-14
    # The true states are in the convex set that is projected on, so they can only come nearer.
    after, before = (np.linalg.norm(x - true, axis=(1, 2)) for x in (states, estimates))
    assert (after < before).all()
    np.save(tmp_path / "a.npy", estimates)
    assert_allclose(qx.read_dataset(tmp_path / "a.npy", project=True).states, states)


@pytest.mark.parametrize("dimension", [2, 4, 8, 64])
@pytest.mark.parametrize(
    "rounded",
    [
        lambda vectors: outer(vectors).astype(np.complex64),
        lambda vectors: outer(vectors.astype(np.complex64)),
        lambda vectors: outer(vectors).astype(np.complex64).astype(complex),
        lambda vectors: outer(vectors).round(8),
    ],
)
def test_pure_matrices_in_single_precision_have_rank_one(rounded, dimension):
    vectors = unit_vectors(500, dimension)
    states = as_states(rounded(vectors))
    assert factorise(states).shape == (500, 1, dimension)
    assert_allclose(states, outer(vectors), atol=2e-7)


def test_cirq_s_density_matrices_of_a_noiseless_circuit_have_rank_one():
    circuit = cirq.testing.random_circuit(4, 60, 1, random_state=0)
    assert factorise(as_states(cirq.DensityMatrixSimulator().simulate(circuit))).shape[1] == 1


@pytest.mark.parametrize(("noise", "dtype"), [(1e-9, complex), (1e-4, np.complex64)])
def test_noise_that_the_precision_resolves_is_kept(noise, dtype):
    noisy = (1 - noise) * outer(unit_vectors(5, 4)) + noise * np.eye(4) / 4
    lowest = np.linalg.eigvalsh(as_states(noisy.astype(dtype)))[:, 0]
    assert_allclose(lowest, noise / 4, rtol=0.01)
