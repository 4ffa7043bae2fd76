"""Locate the cluster-Ising boundaries by a level crossing, independently of qexpress.

On a ring whose odd-site symmetry is twisted, by flipping the sign of one Z X Z term, the ground
state has prod_even X = -1 in the cluster phase and +1 in the other two. The lowest levels of
those two sectors therefore cross at a boundary, and do so nearly independently of the length.

Run this file to print the table in `qexpress.states.phases`.
"""

from functools import cache

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import eigsh


@cache
def sector(n_sites, even_charge):
    """The three terms in the X basis, where prod_odd X = 1 and prod_even X = `even_charge`."""
    spins = 1 - 2 * (np.arange(2**n_sites)[:, None] >> np.arange(n_sites) & 1).astype(np.int8)
    kept = np.flatnonzero((spins[:, ::2].prod(1) == even_charge) & (spins[:, 1::2].prod(1) == 1))
    spins = spins[kept].astype(float)
    flips = [1 << (k - 1) % n_sites | 1 << (k + 1) % n_sites for k in range(n_sites)]
    columns = np.searchsorted(kept, kept[:, None] ^ flips)
    entries = -spins * ([-1] + [1] * (n_sites - 1))
    starts = np.arange(len(kept) + 1) * n_sites
    cluster = sparse.csr_array((entries.ravel(), columns.ravel(), starts))
    return cluster, -spins.sum(1), -(spins * np.roll(spins, 1, axis=1)).sum(1)


def lowest_level(n_sites, even_charge, h1, h2):
    cluster, field, bonds = sector(n_sites, even_charge)
    hamiltonian = cluster + sparse.diags_array(h1 * field + h2 * bonds)
    start = np.random.default_rng(0).standard_normal(len(field))
    return eigsh(hamiltonian, k=1, which="SA", v0=start, tol=1e-6)[0][0]


def boundaries(n_sites, h1):
    """The lower and upper h2 of the cluster phase, on a ring of a multiple of four sites."""

    @cache
    def splitting(h2):
        return lowest_level(n_sites, -1, h1, h2) - lowest_level(n_sites, 1, h1, h2)

    inside = -0.6 * h1
    return [optimize.brentq(splitting, inside, outside, xtol=1e-4) for outside in (-1.6, 1.1)]


def extrapolated_boundaries(h1, short=12, long=16):
    """The boundaries of the infinite ring, taking the finite-size shift to fall as 1 / n^2."""
    coarse, fine = np.array([boundaries(short, h1), boundaries(long, h1)])
    return (long**2 * fine - short**2 * coarse) / (long**2 - short**2)


if __name__ == "__main__":
    for field in [0, 0.05, 0.1, *np.linspace(0.2, 1.6, 8)]:
        print(f"{field:.2f}", np.round(extrapolated_boundaries(field), 3))
