"""Ground states of long cluster-Ising chains, by TeNPy's density-matrix renormalisation group."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qexpress.batches.mps import MPS
from qexpress.inputs.mps_objects import as_mps
from qexpress.states.phases import cluster_ising_phase, draw_couplings
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Real, Seed
from qexpress.support.extras import import_extra
from qexpress.support.threads import own_threads

MAX_SWEEPS = 8
ENERGY_TOLERANCE = 1e-5
"""Relative change in one sweep. Local expectations are then good to far less than a phase needs."""


class MPSPhaseData(NamedTuple):
    """Labelled ground states of a long chain, as `cluster_ising_mps` returns them.

    Attributes:
        states: A list of N `MPS`.
        labels: (N,) names of their phases.
        couplings: (N, 2) values of (h1, h2).

    Example:
        >>> cluster_ising_mps(4, 1, max_bond=2, seed=0).labels.tolist()
        ['cluster']
    """

    states: list[MPS]
    labels: NDArray[np.str_]
    couplings: Real


def cluster_ising_mps(
    n_qubits: int, n_states: int, *, margin: float = 0.0, max_bond: int = 16, seed: Seed = None
) -> MPSPhaseData:
    """`cluster_ising_data` for long open chains, as matrix product states. It needs TeNPy.

    One seed gives both functions the same couplings. Where several states lie close to the
    lowest, as the edge states of the cluster phase do, DMRG may end in any of them.

    Args:
        n_qubits: The length of the chain, at least 4.
        n_states: N.
        margin: Draw no h2 closer than this to a boundary; at most 0.25.
        max_bond: The largest bond dimension.
        seed: For the couplings. DMRG itself draws nothing.

    Returns:
        `.states`, a list of N `MPS`; `.labels`, (N,) names of phases; `.couplings`, (N, 2).

    Raises:
        InputError: The chain is too short, the margin too wide, or a count not positive.
        UnavailableError: TeNPy is not installed.

    Example:
        >>> cluster_ising_mps(4, 1, max_bond=2, seed=0).states
        [MPS(n_qubits=4, max_bond=2)]
    """
    n_qubits, max_bond = check_integer("n_qubits", n_qubits, 4), check_integer("max_bond", max_bond)
    couplings = draw_couplings(n_states, margin, seed)
    states = [_ground_state(n_qubits, h1, h2, max_bond) for h1, h2 in couplings]
    return MPSPhaseData(states, cluster_ising_phase(couplings), couplings)


@own_threads()
def _ground_state(n_qubits: int, h1: float, h2: float, max_bond: int) -> MPS:
    tenpy = import_extra("tenpy", "tenpy")
    lattice = tenpy.Chain(n_qubits, tenpy.SpinHalfSite(conserve=None), bc="open", bc_MPS="finite")
    terms = tenpy.CouplingModel(lattice)
    terms.add_multi_coupling(-1.0, [("Sigmaz", 0, 0), ("Sigmax", 1, 0), ("Sigmaz", 2, 0)])
    terms.add_onsite(-h1, 0, "Sigmax")
    terms.add_coupling(-h2, 0, "Sigmax", 0, "Sigmax", 1)

    # Start from the better product state, all + or alternating. A random one leaves domain walls.
    signs = (-1.0 if h2 < -h1 / 2 else 1.0) ** np.arange(n_qubits)
    sites = [np.array([1, sign]) / np.sqrt(2) for sign in signs]
    psi = tenpy.MPS.from_lat_product_state(lattice, np.array(sites)[:, None])
    options = {
        "mixer": True,  # Two sites at a time cannot otherwise feel a term on three.
        "mixer_params": {"amplitude": 1e-3, "disable_after": 2},
        "trunc_params": {"chi_max": max_bond, "svd_min": 1e-6},
        "lanczos_params": {"N_max": 6},
        "max_E_err": ENERGY_TOLERANCE,
        "max_S_err": 1e-2,
        "max_sweeps": MAX_SWEEPS,
        "max_trunc_err": 1.0,  # The caller chose the bond dimension.
        "norm_tol": 1e-2,  # The state is brought to canonical form at the end in any case.
        "combine": True,
        "diag_method": "lanczos",
    }
    tenpy.TwoSiteDMRGEngine(psi, tenpy.MPOModel(lattice, terms.calc_H_MPO()), options).run()
    return as_mps(psi)
