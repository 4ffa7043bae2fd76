"""What a cell leaves in its memory after reading some states, and the derivatives of that.

A cell is a (D, D) unitary on the memory, of dimension A, and the m copies of a site, of dimension
d = 2**m. The memory starts in state 0. Each kind of state has the contraction that costs it least.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.hilbert.factors import tensor_power
from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.support.arrays import Complex


class Contraction(ABC):
    """Of a few states, whose intermediate results fit in memory together."""

    @abstractmethod
    def memory(self, cell: Complex) -> Complex:
        """(N, A, A): the memory's density matrix rho after the last site."""

    @abstractmethod
    def environments(self, cell: Complex, observables: Complex) -> Complex:
        """(K, N, D, D) matrices G, with d Tr(M rho) = 2 Re sum(G dU) for (K, A, A) Hermitian M."""


def _by_site(n_sites: int, n_copies: int) -> list[int]:
    """The order that puts the copies of each site together."""
    return [copy * n_sites + site for site in range(n_sites) for copy in range(n_copies)]


class OnVectors(Contraction):
    """Pushes (N, rank, 2**n) factors through the cells.

    The axes are the sites already read, the memory, the sites to come, and the samples. A cell
    hands the memory on to the right of its site, so no amplitude is ever moved.
    """

    def __init__(self, factors: Complex, replicas: int) -> None:
        self._n_sites, self._site = count_qubits(factors.shape[2]), 2**replicas
        power = permute_qubits(
            tensor_power(factors, replicas), _by_site(self._n_sites, replicas), 2
        )
        self._columns = np.ascontiguousarray(power.transpose(1, 2, 0))

    def _passing(self, cell: Complex) -> Complex:
        return cell.reshape(-1, self._site, len(cell)).swapaxes(0, 1).reshape(cell.shape)

    def _states(self, cell: Complex) -> Iterator[Complex]:
        """What enters each cell, and then what leaves the last, as (done, A, N)."""
        rank, _, n_states = self._columns.shape
        passing, state = self._passing(cell), self._columns.reshape(rank, self._site, -1)
        for site in range(self._n_sites):
            state = state.reshape(rank * self._site**site, len(cell) if site else self._site, -1)
            yield state
            state = passing[:, : state.shape[1]] @ state
        yield state.reshape(-1, len(cell) // self._site, n_states)

    def memory(self, cell: Complex) -> Complex:
        for state in self._states(cell):
            final = state
        rows = np.ascontiguousarray(final.transpose(2, 1, 0))
        return np.asarray(rows @ rows.conj().mT)

    def environments(self, cell: Complex, observables: Complex) -> Complex:
        *states, final = self._states(cell)
        size, n_states, passing = len(cell), final.shape[2], self._passing(cell)
        total = np.zeros((len(observables), n_states, size, size), complex)
        bras = (observables[:, None] @ final).conj()
        for state in reversed(states):
            bras = bras.reshape(len(observables), len(state), size, -1)
            total[..., : state.shape[1]] += _by_sample(bras, n_states) @ (
                _by_sample(state, n_states).mT
            )
            bras = passing.T @ bras
        by_site = total.reshape(*total.shape[:2], self._site, -1, size)
        return by_site.swapaxes(2, 3).reshape(total.shape)


def _by_sample(state: Complex, n_states: int) -> Complex:
    """(..., done, D, to come * N) as (..., N, D, the rest)."""
    split = state.reshape(*state.shape[:-1], -1, n_states).swapaxes(-1, -4)
    return split.reshape(*split.shape[:-2], -1)


class _OnDensities(Contraction):
    """Carries the memory's density matrix along, with B open indices of what is still to come."""

    def __init__(self, n_states: int, replicas: int, is_read: Sequence[bool], end: Complex) -> None:
        self._n_states, self._site, self._is_read, self._end = n_states, 2**replicas, is_read, end

    @abstractmethod
    def _opened(self, carried: Complex | None, site: int) -> Complex:
        """From (N, B, M) to (N, B', d * d * M): with the site's ket and bra. It is linear."""

    @abstractmethod
    def _closed(self, slopes: Complex, site: int) -> Complex:
        """The transpose of `_opened`."""

    def _channels(self, cell: Complex) -> list[Complex]:
        """For each site, (d * d * M, A * A). M is A * A, but 1 while the memory is in state 0."""
        kraus, size = self._kraus(cell), len(cell) // self._site
        reading = np.einsum("xoas,yobt->stabxy", kraus, kraus.conj())
        skipping = np.multiply.outer(np.eye(self._site), np.eye(size**2)).reshape(reading.shape)
        channels = [reading if is_read else skipping for is_read in self._is_read]
        channels[0] = channels[0][:, :, 0, 0]
        return [channel.reshape(-1, size**2) for channel in channels]

    def _kraus(self, cell: Complex) -> Complex:
        size = len(cell) // self._site
        return cell.reshape(size, self._site, size, self._site)

    def memory(self, cell: Complex) -> Complex:
        carried, size = None, len(cell) // self._site
        for site, channel in enumerate(self._channels(cell)):
            carried = _times(self._opened(carried, site), channel)
        assert carried is not None
        return np.asarray(self._end @ carried).reshape(-1, size, size)

    def environments(self, cell: Complex, observables: Complex) -> Complex:
        channels, kraus = self._channels(cell), self._kraus(cell)
        opened = [self._opened(None, 0)]
        for site in range(1, len(channels)):
            opened.append(self._opened(_times(opened[-1], channels[site - 1]), site))
        n_entries = observables[0].size
        total = np.zeros(
            (len(observables), self._n_states, self._site**2, *[n_entries] * 2), complex
        )
        for own, observable in zip(total, observables, strict=True):
            slopes = np.tile(np.outer(self._end, observable.T), (self._n_states, 1, 1))
            for site in reversed(range(len(channels))):
                if self._is_read[site]:
                    part = (opened[site].mT @ slopes).reshape(*own.shape[:2], -1, n_entries)
                    own[:, :, : part.shape[2]] += part
                if site:
                    slopes = self._closed(_times(slopes, channels[site].T), site)
        # The bra's share of the derivative is the conjugate of the ket's.
        split = total.reshape(-1, self._site, self._site, *[len(kraus)] * 4)
        kets = np.tensordot(split, kraus.conj(), ((6, 4, 2), (0, 2, 3)))
        return kets.transpose(0, 3, 4, 2, 1).reshape(*total.shape[:2], *cell.shape)


def _times(stack: Complex, matrix: Complex) -> Complex:
    """One product, where `@` would take one for each state."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(len(stack), -1, matrix.shape[1])


class OnMatrices(_OnDensities):
    """Takes the (N, d**w, d**w) density matrices of the replicas of a window of w sites."""

    def __init__(self, matrices: Complex, replicas: int) -> None:
        n_sites = count_qubits(matrices.shape[1]) // replicas
        super().__init__(len(matrices), replicas, [True] * n_sites, np.ones(1))
        # The site that is read next has the last axes, beside the memory's.
        order = np.reshape(_by_site(n_sites, 2 * replicas), (n_sites, -1))[::-1].ravel().tolist()
        self._entries = np.ascontiguousarray(
            permute_qubits(matrices.reshape(len(matrices), -1), order, 1)
        )

    def _opened(self, carried: Complex | None, site: int) -> Complex:
        if carried is None:
            return self._entries.reshape(self._n_states, -1, self._site**2)
        return carried.reshape(self._n_states, -1, self._site**2 * carried.shape[2])

    def _closed(self, slopes: Complex, site: int) -> Complex:
        return slopes.reshape(self._n_states, -1, slopes.shape[2] // self._site**2)


class OnChains(_OnDensities):
    """Takes each state's right-orthonormal tensors, and qubits in rising order.

    B has a bond for the ket of each replica, and then for each bra.
    """

    def __init__(self, chains: Sequence[Sequence[Complex]], qubits: Qubits, replicas: int) -> None:
        self._replicas, sites = replicas, range(qubits[-1] + 1)
        self._tensors = [_padded([tensors[site] for tensors in chains]) for site in sites]
        end = np.eye(self._tensors[-1].shape[3] ** replicas).ravel()
        super().__init__(len(chains), replicas, np.isin(sites, qubits).tolist(), end)

    def _legs(self, site: int) -> list[Complex]:
        ket = self._tensors[site].reshape(*self._tensors[site].shape[:2], -1)
        return [leg for leg, _ in product((ket, ket.conj()), range(self._replicas))]

    def _order(self) -> list[int]:
        """From (N, M, physical, bond, physical, bond...) to (N, bonds, physicals, M)."""
        last = 2 + 4 * self._replicas
        return [0, *range(3, last, 2), *range(2, last, 2), 1]

    def _opened(self, carried: Complex | None, site: int) -> Complex:
        opened = np.ones((self._n_states, 1, 1)) if carried is None else carried
        size, bond = opened.shape[2], self._tensors[site].shape[3]
        for leg in self._legs(site):
            opened = opened.reshape(*leg.shape[:2], -1).mT @ leg
        split = opened.reshape(self._n_states, size, *[2, bond] * 2 * self._replicas)
        return split.transpose(self._order()).reshape(self._n_states, -1, self._site**2 * size)

    def _closed(self, slopes: Complex, site: int) -> Complex:
        size, n_legs = slopes.shape[2] // self._site**2, 2 * self._replicas
        shape = self._n_states, *[self._tensors[site].shape[3]] * n_legs, *[2] * n_legs, size
        slopes = slopes.reshape(shape).transpose(np.argsort(self._order()))
        for leg in reversed(self._legs(site)):
            slopes = leg @ slopes.reshape(self._n_states, -1, leg.shape[2]).mT
        return slopes.reshape(self._n_states, -1, size)


def _padded(tensors: list[Complex]) -> Complex:
    """(N, left, 2, right), with zeros where a state's bond is smaller."""
    stack = np.zeros((len(tensors), *np.max([tensor.shape for tensor in tensors], axis=0)), complex)
    for row, tensor in zip(stack, tensors, strict=True):
        row[: len(tensor), :, : tensor.shape[2]] = tensor
    return stack
