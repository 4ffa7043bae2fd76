"""What one shot of a setting gives on a perfect device: its distribution, or its exact moments."""

from collections.abc import Iterator, Sequence

import numpy as np

from qexpress.batches.base import Batch
from qexpress.batches.correlations import distant_covariances
from qexpress.batches.mps_batch import MPSBatch
from qexpress.circuits.blocks import join
from qexpress.circuits.measurement import PurityTerm, Qubits
from qexpress.circuits.recurrent import RecurrentNetwork
from qexpress.circuits.settings import BellSetting, Setting, TableSetting, WholeSetting
from qexpress.circuits.sums import all_bits
from qexpress.circuits.task import factors_of
from qexpress.hilbert.factors import factorise
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.qubits import permute_qubits
from qexpress.hilbert.replicas import subsystem_shift
from qexpress.hilbert.subsystems import complement
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.errors import TooLargeError
from qexpress.training.prediction import (
    CHUNK_ENTRIES,
    outcome_probabilities,
    window_means,
    window_operators,
)
from qexpress.training.recurrent.reading import outcome_chances

MAX_AMPLITUDES = 2**16
"""For each state. A setting whose replicas take more is known only by its moments."""

CHEAP_PURITIES, CHEAP_CHAIN_PURITIES = 256, 8
"""So many are computed to list a Bell measurement's chances, even if its moments take fewer."""

MAX_SWEPT_QUBITS = 3
"""Along a chain, purities of up to this many qubits are carried as operators."""

MAX_PURITY_PAIRS = 10**5


def can_list(setting: Setting, states: Batch) -> bool:
    """Whether `chances` are within reach."""
    if setting.table is None:
        return False
    dense = states.take(slice(1)).dense()
    if isinstance(setting, BellSetting):
        cheap = CHEAP_CHAIN_PURITIES if dense is None else CHEAP_PURITIES
        return bool(setting.table.shape[1] <= max(cheap, len(setting.term.subsets) ** 2 // 2))
    if _is_one_term(setting):
        return True
    entries = 4 ** len(_qubits(setting))
    if dense is not None:
        entries = min(entries, dense.factors.size)
    return bool(entries**setting.replicas <= MAX_AMPLITUDES)


def chances(setting: Setting, states: Batch, device: str = "cpu") -> Iterator[Real]:
    """The probability of each column of `setting.table`, for a few states at a time."""
    assert setting.table is not None
    whole = isinstance(setting, WholeSetting | BellSetting)
    step = max(1, CHUNK_ENTRIES // max(setting.table.size, 1 if whole else MAX_AMPLITUDES // 16))
    for chunk in (states.take(slice(start, start + step)) for start in range(0, len(states), step)):
        if isinstance(setting, BellSetting):
            yield walsh_hadamard(chunk.purities(setting.closure or ())) / setting.table.shape[1]
        elif isinstance(setting, TableSetting) and _is_recurrent(setting):
            columns = setting.readout.parts[0].columns_of(all_bits(setting.readout.n_bits))
            yield outcome_chances(setting.terms[0], chunk)[:, columns]
        elif isinstance(setting, WholeSetting):
            yield outcome_probabilities(setting.network, factors_of(chunk), device)
        else:
            qubits = _qubits(setting)
            network = join(setting.blocks, qubits, setting.replicas, setting.readout)
            yield outcome_probabilities(network, _reduced_factors(chunk, qubits))


def _is_one_term(setting: Setting) -> bool:
    return len(setting.readout.parts) == 1


def _is_recurrent(setting: TableSetting) -> bool:
    return _is_one_term(setting) and isinstance(setting.terms[0].network, RecurrentNetwork)


def _qubits(setting: Setting) -> list[int]:
    return sorted({qubit for placed in setting.blocks for row, qubit in placed.sites if row >= 0})


def _reduced_factors(states: Batch, qubits: list[int]) -> Complex:
    """(N, rank, 2**len(qubits)), of the least rank that is at hand."""
    dense = states.dense()
    if dense is None or dense.factors[0].size > 4 ** len(qubits):
        return factorise(states.reduced([qubits])[:, 0])
    order = [*complement(qubits, states.n_qubits), *qubits]
    return permute_qubits(dense.factors, order, 2).reshape(len(states), -1, 2 ** len(qubits))


def variances(setting: Setting, states: Batch, device: str = "cpu") -> Real:
    """(N, K), of one shot."""
    is_cheaper = setting.replicas == 1 or isinstance(setting, BellSetting) or _is_one_term(setting)
    if (table := setting.table) is not None and is_cheaper and can_list(setting, states):
        centred = (table - table.mean(axis=1, keepdims=True)).T
        chunks = chances(setting, states, device)
        result = np.vstack([chunk @ centred**2 - (chunk @ centred) ** 2 for chunk in chunks])
    else:
        result = moments(setting, states)[1].diagonal(0, 1, 2)
    return np.asarray(np.maximum(result, 0))


def moments(setting: Setting, states: Batch) -> tuple[Real, Real]:
    """The (N, K) mean and the (N, K, K) covariance of one shot, as sums over pairs of terms."""
    if isinstance(setting, BellSetting):
        return _bell_moments(setting.term, states)
    assert isinstance(setting, TableSetting)
    replicas, operators = setting.replicas, dict[Qubits, Complex]()
    for window, given in window_operators(setting.terms).items():
        rising = tuple(sorted(window))
        operators[rising] = operators.get(rising, 0) + _embedded(given, window, rising, replicas)
    windows = list(operators)
    means = window_means(list(operators.items()), states, replicas)
    # With no mean over all states, an operator's square loses no digits to that of its mean.
    centres = np.array([each.trace(0, 1, 2).real / each.shape[1] for each in operators.values()])
    for window, centre in zip(windows, centres, strict=True):
        operators[window] -= centre[:, None, None] * np.eye(operators[window].shape[1])
    swept, covariance = _sweep_if_chains(states, operators, replicas, means.shape[2])
    for chunk in _in_chunks(_near_pairs(windows, swept), windows, replicas, means.shape[2]):
        products = []
        for pair in chunk:
            union = tuple(sorted({qubit for each in pair for qubit in windows[each]}))
            a, b = (_embedded(operators[windows[i]], windows[i], union, replicas) for i in pair)
            products.append((union, (a[:, None] @ b).reshape(-1, *a.shape[1:])))
        joint = window_means(products, states, replicas).reshape(len(chunk), *covariance.shape)
        first, second = (means[side] - centres[side, None] for side in chunk.T)
        joint -= first[..., None] * second[..., None, :]
        one_way = np.tensordot(_pair_weights(chunk), joint, 1)
        covariance += one_way + one_way.mT
    return means.sum(axis=0), covariance


def _bell_moments(term: PurityTerm, states: Batch) -> tuple[Real, Real]:
    """Since each s_j squares to 1, <s_A s_B> is the purity of the qubits in only one of them."""
    subsets, weights = term.subsets, term.coefficients.T
    swaps = {
        subset: np.multiply.outer(weight, subsystem_shift(size, range(size), 2).toarray())
        for subset, weight in zip(subsets, weights, strict=True)
        if (size := len(subset)) <= MAX_SWEPT_QUBITS
    }
    swept, covariance = _sweep_if_chains(states, swaps, 2, weights.shape[1])
    pairs = _near_pairs(subsets, swept)
    if len(pairs) > MAX_PURITY_PAIRS:
        raise TooLargeError(
            f"The variance of this model takes the purities of {len(pairs):,} pairs of subsets, "
            f"and the limit is {MAX_PURITY_PAIRS:,}. Run its circuits: their counts give the error."
        )
    numbers: dict[Qubits, int] = {subset: number for number, subset in enumerate(subsets)}
    differences = (tuple(sorted(set(subsets[a]) ^ set(subsets[b]))) for a, b in pairs)
    columns = [numbers.setdefault(each, len(numbers)) for each in differences]
    purities, (first, second) = states.purities(numbers), pairs.T
    for row, total in zip(purities, covariance, strict=True):
        connected = (row[columns] - row[first] * row[second]) * _pair_weights(pairs)
        one_way = weights[first].T * connected @ weights[second]
        total += one_way + one_way.T
    return purities[:, : len(subsets)] @ weights, covariance


def _sweep_if_chains(
    states: Batch, operators: dict[Qubits, Complex], replicas: int, n_outputs: int
) -> tuple[set[Qubits], Real]:
    """On long chains, these windows and the covariances of those that lie apart. Else none."""
    if isinstance(states, MPSBatch) and not states.has_arrays and operators:
        return set(operators), distant_covariances(states.states, operators, replicas)
    return set(), np.zeros((len(states), n_outputs, n_outputs))


def _near_pairs(windows: Sequence[Qubits], swept: set[Qubits]) -> Index:
    """(P, 2) pairs i <= j of windows, without those that a sweep has counted."""
    firsts, lasts = np.array([(window[0], window[-1]) for window in windows]).T
    is_swept = np.array([window in swept for window in windows])
    is_done = (lasts[:, None] < firsts) & is_swept[:, None] & is_swept
    return np.argwhere(np.triu(~(is_done | is_done.T)))


def _pair_weights(pairs: Index) -> Real:
    """Each pair is counted both ways round, so a window with itself gets a half."""
    return np.where(pairs[:, 0] == pairs[:, 1], 0.5, 1.0)


def _in_chunks(pairs: Index, windows: list[Qubits], replicas: int, n_outputs: int) -> list[Index]:
    widest = max(len({*windows[a], *windows[b]}) for a, b in pairs)
    step = max(1, CHUNK_ENTRIES // (n_outputs**2 * 4 ** (widest * replicas)))
    return np.split(pairs, range(step, len(pairs), step))


def _embedded(operators: Complex, window: Qubits, union: Qubits, replicas: int) -> Complex:
    """(K, D, D) operators on the replicas of `window`, as operators on those of `union`."""
    others = [qubit for qubit in union if qubit not in window]
    sites = [(r, qubit) for part in (window, others) for r in range(replicas) for qubit in part]
    order = [sites.index((r, qubit)) for r in range(replicas) for qubit in union]
    padded = np.kron(operators, np.eye(2 ** (replicas * len(others))))
    return permute_qubits(permute_qubits(padded, order, 1), order, 2)
