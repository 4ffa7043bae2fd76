from itertools import combinations, permutations

import numpy as np
import pytest
from chains import close, random_mps, regauged, vectors

import qexpress as qx
from qexpress.batches import contractions
from qexpress.inputs.batches import as_batch
from qexpress.support.errors import TooLargeError

STATES = [random_mps(14, seed=0), random_mps(14, seed=1, real=True)]
DENSE = as_batch(vectors(STATES))


def runs(n_qubits, width):
    return [tuple(range(first, first + width)) for first in range(n_qubits - width + 1)]


def cat(n_qubits, phase):
    middle = np.einsum("as,sb->asb", np.eye(2), np.eye(2))
    return qx.MPS([np.eye(2), *[middle] * (n_qubits - 2), np.diag([1, phase])])


@pytest.mark.parametrize(
    "windows",
    [
        *(runs(14, width) for width in range(1, 7)),
        list(permutations(range(14), 2)),
        [(13, 11, 12), (0, 5, 13), (0, 5, 9), (0, 6, 7), (9, 0, 5), (3, 1, 4), (0, 5, 9)],
    ],
)
def test_windows_match_the_vectors(monkeypatch, windows):
    monkeypatch.setattr(contractions, "SITES_PER_STACK", 4)
    assert close(as_batch(STATES).reduced(windows), DENSE.reduced(windows))


def test_purities_match_the_vectors():
    subsets = [(), *runs(14, 1), *runs(14, 3), *runs(14, 7), *runs(14, 12), *runs(14, 14)]
    subsets += [*combinations(range(0, 14, 3), 2), (0, 2, 4, 6, 8, 13), (9, 1, 5), (3, 4, 6)]
    assert close(as_batch(STATES).purities(subsets), DENSE.purities(subsets))


def test_states_of_different_lengths():
    states = [random_mps(n_qubits) for n_qubits in (2, 3, 13)]
    batch, each = as_batch(states), [as_batch(vectors([state])) for state in states]
    assert close(batch.reduced([(1, 0)], 2), np.vstack([b.reduced([(1, 0)], 2) for b in each]))
    assert close(batch.purities([(0, 1)]), np.vstack([b.purities([(0, 1)]) for b in each]))
    assert batch.dense() is None
    assert batch.take(slice(1, 2)).dense().n_qubits == 3
    with pytest.raises(qx.InputError, match=r"states\[1\] has 3"):
        _ = batch.n_qubits
    with pytest.raises(qx.InputError, match="from 0 to 1"):
        batch.reduced([(2,)])


def test_a_long_chain_in_any_gauge_and_norm():
    state = random_mps(1000)
    other = qx.MPS(1e150 * tensor for tensor in regauged(state).tensors)
    batch = as_batch([state, other])
    assert close(*batch.reduced(runs(1000, 3)), 1e-10)
    assert close(*batch.purities([range(500), range(100, 140)]), 1e-10)
    assert batch.labels_of_repeats().tolist() == [0, 0]


def test_one_sweep_serves_every_width_and_part(monkeypatch):
    calls, sweep = [], contractions.packed_windows
    monkeypatch.setattr(contractions, "packed_windows", lambda *a: calls.append(1) or sweep(*a))
    batch = as_batch(STATES)
    for width in range(1, 5):
        for row in range(2):
            batch.take(slice(row, row + 1)).reduced(runs(14, width))
    assert len(calls) == 2


def test_repeats_are_told_from_near_states_and_from_locally_equal_ones():
    state = random_mps(200)
    tensors = list(state.tensors)
    tensors[77] = tensors[77] + 1e-7 * tensors[77][:, ::-1]
    states = [state, qx.MPS(tensors), regauged(state), cat(200, 1), cat(200, -1), cat(200, 1)]
    assert as_batch(states).labels_of_repeats().tolist() == [0, 1, 0, 2, 3, 2]


def test_contents_follow_the_tensors():
    def digest(states):
        return b"".join(part.tobytes() for part in as_batch(states).contents())

    assert digest(STATES) == digest([qx.MPS(s.tensors) for s in STATES]) != digest(STATES[::-1])


def test_a_costly_subset_is_refused():
    batch = as_batch(qx.MPS([np.ones((2, 200)), *[np.ones((200, 2, 200))] * 58, np.ones((200, 2))]))
    with pytest.raises(TooLargeError, match="reaches an end"):
        batch.purities([range(0, 60, 2)])
    with pytest.raises(TooLargeError, match="reduced state of 10"):
        batch.reduced([range(0, 20, 2)])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "list of tensors"),
        ([(1, 3, 2), (2, 3, 1)], "not a qubit"),
        ([(1, 2, 2), (3, 2, 1)], "sites 0 and 1"),
        ([(2, 2, 2)] * 3, "periodic or infinite"),
        ([(1, 2, 2), (2, 2), (2, 2, 1)], "Site 1"),
    ],
)
def test_bad_shapes_are_refused(shapes, message):
    with pytest.raises(qx.InputError, match=message):
        qx.MPS(map(np.ones, shapes))


def test_bad_values_are_refused():
    with pytest.raises(qx.InputError, match=r"Site 1 .* NaN"):
        qx.MPS([[[1], [0]], [[np.nan, 1]]])
    with pytest.raises(qx.InputError, match="norm zero"):
        as_batch(qx.MPS([[[1, 0], [1, 0]], [[0, 0], [1, 1]]])).reduced([(0,)])


@pytest.mark.parametrize(
    ("lengths", "expected"), [([12, 12], True), ([13, 13], False), ([3, 4], False)]
)
def test_only_short_chains_of_one_length_have_arrays(lengths, expected):
    batch = as_batch([qx.MPS([[[[1], [0]]]] * length) for length in lengths])
    assert batch.has_arrays is expected
    assert (batch.dense() is not None) is expected
