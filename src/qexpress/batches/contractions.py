"""Reduced matrices, purities and Pauli strings of one matrix product state in canonical form."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.batches.canonical import CanonicalForm
from qexpress.batches.dense import CACHED_AMPLITUDES, schmidt_purities
from qexpress.hilbert.paulis import PAULIS
from qexpress.support.arrays import Complex, Real

SITES_PER_STACK = 64
"""Sites are padded to one bond dimension this many at a time, so one wide bond costs little."""


def packed_windows(form: CanonicalForm, width: int) -> Real:
    """(n - width + 1, D, D): Re rho + Im rho, for each run of `width` neighbours.

    That sum determines a Hermitian matrix, in half of the memory and half of the arithmetic.
    """
    n_windows, size = len(form.tensors) - width + 1, 2**width
    packed = np.empty((n_windows, size, size))
    for first in range(0, n_windows, SITES_PER_STACK):
        count = min(SITES_PER_STACK, n_windows - first)
        sites = form.tensors[first : first + count + width - 1]
        bond = max(max(tensor.shape[::2]) for tensor in sites)
        tensors = _stack(sites, (bond, 2, bond)).reshape(-1, bond, 2 * bond)
        roots = _stack(form.roots[first : first + count], (bond, bond))
        step = max(1, CACHED_AMPLITUDES // (2 * size * bond**2))
        for start in range(0, count, step):
            blocks = roots[start : start + step]
            n_blocks = len(blocks)
            for site in range(start, start + width):
                blocks = blocks.reshape(n_blocks, -1, bond) @ tensors[site : site + n_blocks]
            by_window = blocks.reshape(n_blocks, bond, size, bond).swapaxes(1, 2)
            rows = np.ascontiguousarray(by_window).reshape(n_blocks, size, -1)
            turned = rows * (1 + 1j) if rows.dtype.kind == "c" else rows
            out = packed[first + start : first + start + n_blocks]
            np.matmul(rows.view(float), turned.view(float).mT, out=out)
    packed /= np.trace(packed, axis1=1, axis2=2)[:, None, None]
    return packed


def cut_purities(form: CanonicalForm) -> Real:
    """(n,): the purity of the sites on the left of each site."""
    purities = []
    for first in range(0, len(form.roots), SITES_PER_STACK):
        roots = form.roots[first : first + SITES_PER_STACK]
        bond = max(root.shape[1] for root in roots)
        purities.append(schmidt_purities(_stack(roots, (bond, bond))))
    return np.concatenate(purities)


def unpack(packed: Real, out: Complex) -> None:
    """Write the Hermitian matrices whose real and imaginary parts add up to `packed`."""
    half = packed / 2
    np.add(half, half.mT, out=out.real)
    np.subtract(half, half.mT, out=out.imag)


def _stack(arrays: Sequence[Complex], shape: tuple[int, ...]) -> Complex:
    """The arrays as one, each padded with zeros to `shape`."""
    stack = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for slot, array in zip(stack, arrays, strict=True):
        slot[: len(array), ..., : array.shape[-1]] = array
    return stack


def subset_factors(form: CanonicalForm, subsets: Sequence[Qubits]) -> Iterator[tuple[int, Complex]]:
    """Each subset's position in the list, and a matrix M with rho_A = M M^dagger.

    Subsets that begin alike share their work, so all pairs of qubits take quadratic time.
    """
    # For the first few qubits of the last subset: the next site, and the block up to it.
    reached: dict[Qubits, tuple[int, Complex]] = {}
    for position in sorted(range(len(subsets)), key=subsets.__getitem__):
        subset = subsets[position]
        reached = {start: at for start, at in reached.items() if subset[: len(start)] == start}
        start = max((known for known in reached if len(known) < len(subset)), key=len, default=())
        site, block = reached[start] if start else (subset[0], form.roots[subset[0]][None])
        for count in range(len(start), len(subset)):
            for skipped in range(site, subset[count]):
                block = _trace_site(block, form.tensors[skipped])
            if count:
                reached[subset[:count]] = subset[count], block
            grown = np.tensordot(block, form.tensors[subset[count]], 1).swapaxes(1, 2)
            site, block = subset[count] + 1, grown.reshape(-1, *grown.shape[2:])
        yield position, block.reshape(len(block), -1)


def _trace_site(block: Complex, tensor: Complex) -> Complex:
    """Add a site to the traced axis of a (kept, traced, bond) block, and keep that axis short."""
    n_kept, bond = len(block), tensor.shape[2]
    grown = np.tensordot(block, tensor, 1).reshape(n_kept, -1, bond)
    if grown.shape[1] <= n_kept * bond:
        return grown
    shortened = np.asarray(np.linalg.qr(grown.swapaxes(0, 1).reshape(-1, n_kept * bond), mode="r"))
    return shortened.reshape(-1, n_kept, bond).swapaxes(0, 1)


def swap_expectation(form: CanonicalForm, subset: Qubits) -> float:
    """Tr rho_A^2 for a subset of any size, by passing along two replicas of the chain."""
    root, inside = form.roots[subset[0]], set(subset)
    edge = np.multiply.outer(*[root.T @ root.conj()] * 2)
    for site in range(subset[0], subset[-1] + 1):
        # Within A, each replica's ket meets the other's bra.
        order = (0, 3, 2, 1) if site in inside else (0, 1, 2, 3)
        edge, tensor = edge.transpose(order), form.tensors[site]
        for _ in range(2):
            edge = np.tensordot(np.tensordot(edge, tensor, (0, 0)), tensor.conj(), ((0, 3), (0, 1)))
        edge = edge.transpose(order)
    return float(np.einsum("aabb->", edge).real)


def string_expectation(form: CanonicalForm, letters: Mapping[int, str]) -> float:
    """<P>, for the Pauli string with these letters on these qubits."""
    root = form.roots[min(letters)]
    edge = root.conj().T @ root
    for site in range(min(letters), max(letters) + 1):
        tensor = form.tensors[site]
        image = PAULIS[letters[site]] @ tensor if site in letters else tensor
        image = (edge @ image.reshape(len(edge), -1)).reshape(2 * len(edge), -1)
        edge = tensor.reshape(image.shape).conj().T @ image
    return float(np.trace(edge).real)
