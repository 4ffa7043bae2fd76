"""Seeded states with no symmetry, for the input tests."""

import numpy as np


def unit_vectors(n_states, dimension, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, n_states, dimension))
    vectors = parts[0] + 1j * parts[1]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def density_matrices(n_states, dimension, seed=0):
    factors = unit_vectors(n_states, 2 * dimension, seed).reshape(n_states, dimension, 2)
    return factors @ factors.conj().mT
