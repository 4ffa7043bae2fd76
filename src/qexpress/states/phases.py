"""Ground states of the cluster-Ising chain, labelled by the phase of the infinite chain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qexpress.inputs.arrays import name_row
from qexpress.states.ensembles import require_states
from qexpress.states.equilibrium import ground_states
from qexpress.states.families import as_couplings, cluster_ising
from qexpress.support.arguments import check_integer, check_number
from qexpress.support.arrays import Complex, Real, Seed
from qexpress.support.errors import InputError

PHASES = np.array(["antiferromagnet", "cluster", "paramagnet"])
"""In order of rising h2."""

MAX_FIELD = 1.6
MAX_MARGIN = 0.25
"""A wider margin would leave almost no antiferromagnet."""

# The X X term is quartic in Jordan-Wigner fermions, so these have no closed form, except for
# (0, -1), (0, 1) and (1, 0). The rest are level crossings of twisted rings of 12 and 16 sites,
# extrapolated to infinite length by tests/states/twisted_ring.py.
_H1 = [0.0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, MAX_FIELD]
_LOWER_H2 = [-1.0, -1.002, -1.003, -1.007, -1.025, -1.053, -1.091, -1.138, -1.193, -1.256, -1.325]
_UPPER_H2 = [1.0, 0.913, 0.843, 0.723, 0.516, 0.332, 0.161, 0.0, -0.154, -0.301, -0.444]


class PhaseData(NamedTuple):
    """Labelled ground states, as `cluster_ising_data` returns them.

    Attributes:
        states: (N, 2**n) vectors.
        labels: (N,) names of their phases.
        couplings: (N, 2) values of (h1, h2).

    Example:
        >>> cluster_ising_data(3, 2, seed=0).labels.tolist()
        ['cluster', 'antiferromagnet']
    """

    states: Complex
    labels: NDArray[np.str_]
    couplings: Real


def cluster_ising_phase(couplings: ArrayLike) -> NDArray[np.str_]:
    """The infinite chain's phase at each row (h1, h2), for |h1| <= 1.6.

    The boundaries are numerical, and good to about 0.01 in h2.

    Args:
        couplings: (N, 2) values of (h1, h2).

    Returns:
        (N,) names: "antiferromagnet", "cluster" or "paramagnet".

    Raises:
        InputError: The shape is wrong, or some |h1| is above 1.6.

    Example:
        >>> cluster_ising_phase([[0.1, 0.0], [1.5, 1.0]]).tolist()
        ['cluster', 'paramagnet']
    """
    rows = as_couplings(couplings, 2)
    row = int(abs(rows[:, 0]).argmax())
    if abs(rows[row, 0]) > MAX_FIELD:
        raise InputError(
            f"{name_row('couplings', row)} must have |h1| <= {MAX_FIELD}, where the phase "
            f"boundaries are tabulated; received h1 = {rows[row, 0]:g}."
        )
    return np.asarray(PHASES[(_heights(rows) > 0).sum(axis=0)])


def cluster_ising_data(
    n_qubits: int, n_states: int, *, margin: float = 0.0, periodic: bool = False, seed: Seed = None
) -> PhaseData:
    """Ground states of `cluster_ising` at uniform h1 in (0, 1.6) and h2 in (-1.6, 1.6).

    Args:
        n_qubits: n, the length of the chain, at least 3.
        n_states: N, how many states to draw.
        margin: Draw no h2 closer than this to a boundary; at most 0.25.
        periodic: Whether the chain closes into a ring.
        seed: An integer or a NumPy generator. None gives a fresh draw.

    Returns:
        `.states`, (N, 2**n) vectors; `.labels`, (N,) names of the infinite chain's phases;
        `.couplings`, (N, 2).

    Raises:
        InputError: The chain is too short, or the margin too wide.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> states, labels, couplings = cluster_ising_data(3, 2, seed=0)
        >>> states.shape, couplings.shape
        ((2, 8), (2, 2))
    """
    family = cluster_ising(n_qubits, periodic=periodic)
    require_states(check_integer("n_states", n_states), 2**family.n_qubits)
    couplings = draw_couplings(n_states, margin, seed)
    return PhaseData(ground_states(family, couplings), cluster_ising_phase(couplings), couplings)


def draw_couplings(n_states: int, margin: float, seed: Seed) -> Real:
    """(N, 2) uniform couplings (h1, h2), at least `margin` from the phase boundaries."""
    n_states = check_integer("n_states", n_states)
    if check_number("margin", margin, allow_zero=True) > MAX_MARGIN:
        raise InputError(f"margin must be at most {MAX_MARGIN}; received {margin!r}.")
    generator, couplings = np.random.default_rng(seed), np.empty((0, 2))
    while len(couplings) < n_states:
        drawn = generator.uniform([0, -MAX_FIELD], MAX_FIELD, (n_states - len(couplings), 2))
        couplings = np.vstack([couplings, drawn[abs(_heights(drawn)).min(axis=0) >= margin]])
    return couplings


def _heights(couplings: Real) -> Real:
    """(2, N): how far each h2 is above the lower boundary and the upper one."""
    h1, h2 = couplings.T
    return np.array([h2 - np.interp(abs(h1), _H1, edge) for edge in (_LOWER_H2, _UPPER_H2)])
