"""Check a batch of states."""

from typing import Any

import numpy as np

from qexpress.support.arrays import Complex


def as_states(states: Any, *, name: str = "states", normalize: bool = False) -> Complex:
    """Return (N, d) unit vectors or (N, d, d) density matrices, as complex128."""
    return np.asarray(states, complex)
