"""Simulate random Pauli measurements."""

from math import prod
from typing import Any

import numpy as np

from qexpress.batches.canonical import CanonicalForm
from qexpress.batches.dense import DenseBatch
from qexpress.batches.mps_batch import MPSBatch
from qexpress.batches.shadows import Shadows
from qexpress.inputs.batches import as_batch
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Complex, Index, Seed
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory
from qexpress.support.threads import own_threads

BRAS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.eye(2) * 2**0.5]) / 2**0.5
"""(recipe, bit, 2): the eigenvectors of X, Y and Z as bras, that of +1 first."""

AMPLITUDES_AT_ONCE = 2**16


@own_threads()
def shadows(states: Any, n_snapshots: int, *, seed: Seed = None) -> Shadows:
    """Measure copies of each state, each qubit in a random one of the bases X, Y and Z.

    The outcomes follow the Born rule exactly.

    Args:
        states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, or N matrix product states
            of n qubits each.
        n_snapshots: How many copies of each.
        seed: An integer or a NumPy generator, for the bases and the outcomes.

    Returns:
        `Shadows` of shape (N, n_snapshots, n).

    Raises:
        InputError: The states differ in length, or are shadows already.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> record = shadows([[0, 1]], 100, seed=0)
        >>> set(record.bits[record.recipes == 2].tolist())
        {1}
    """
    batch, rng = as_batch(states), np.random.default_rng(seed)
    shape = (len(batch), check_integer("n_snapshots", n_snapshots), batch.n_qubits)
    require_memory(8 * prod(shape), f"Shadows of shape {shape}", "Draw fewer snapshots.")
    recipes = rng.integers(3, size=shape, dtype=np.int8)
    if isinstance(batch, MPSBatch):
        forms = map(CanonicalForm, batch.states)
        bits = [_measure_chain(*each, rng) for each in zip(forms, recipes, strict=True)]
    elif isinstance(batch, DenseBatch):
        bits = [_measure_factors(*each, rng) for each in zip(batch.factors, recipes, strict=True)]
    else:
        raise InputError("states are measurement records already, and cannot be measured again.")
    return Shadows(bits, recipes)


def _measure_chain(form: CanonicalForm, recipes: Index, rng: np.random.Generator) -> Index:
    bits, rest = np.empty_like(recipes), np.ones((len(recipes), 1))
    for site, tensor in enumerate(form.tensors):
        amplitudes = rest @ tensor.reshape(len(tensor), -1)
        bits[:, site], rest = _measure_first(amplitudes, recipes[:, site], rng)
    return bits


def _measure_factors(factors: Complex, recipes: Index, rng: np.random.Generator) -> Index:
    weights = np.vecdot(factors, factors).real
    bits, step = np.empty_like(recipes), max(1, AMPLITUDES_AT_ONCE // factors.shape[1])
    for start in range(0, len(recipes), step):
        bases, outcomes = recipes[start : start + step], bits[start : start + step]
        rest = factors[rng.choice(len(factors), len(bases), p=weights / weights.sum())]
        for site in range(recipes.shape[1]):
            outcomes[:, site], rest = _measure_first(rest, bases[:, site], rng)
    return bits


def _measure_first(
    amplitudes: Complex, recipes: Index, rng: np.random.Generator
) -> tuple[Index, Complex]:
    """Measure the most significant qubit of each row: the bits, and the states that are left."""
    rows = np.arange(len(recipes))
    branches = BRAS[recipes] @ amplitudes.reshape(len(rows), 2, -1)
    weights = np.vecdot(branches, branches).real
    bits = (rng.random(len(rows)) * weights.sum(axis=1) >= weights[:, 0]).astype(np.intp)
    return bits, branches[rows, bits] / np.sqrt(weights[rows, bits, None])
