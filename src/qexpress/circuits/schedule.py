"""Pack a measurement's terms into few settings, and share the shots among them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from qexpress.circuits.blocks import Placed, Site, blocks_of, read_sites
from qexpress.circuits.measurement import ChainMeasurement, Measurement, PurityTerm, Qubits, Term
from qexpress.circuits.settings import BellSetting, Setting, TableSetting, WholeSetting
from qexpress.circuits.sums import Lookup, Sum, all_bits, check_table_size
from qexpress.support.arrays import Index, Real
from qexpress.support.errors import InputError
from qexpress.support.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each output is its (K,) `offset` plus the mean of every setting."""

    settings: tuple[Setting, ...]
    offset: Real

    @property
    def widths(self) -> list[int]:
        """The bits that each setting measures."""
        return [setting.readout.n_bits for setting in self.settings]

    @cached_property
    def shares(self) -> Real:
        """Each setting's fraction of the shots.

        The variance is least when they are proportional to the standard deviations. Those are
        taken for random bits, since the state is not known before it is measured.
        """
        if len(self.settings) < 2:
            return np.ones(len(self.settings))
        spreads = np.array([setting.spread for setting in self.settings])
        spreads += ROUNDING * spreads.max() or 1.0
        return np.asarray(spreads / spreads.sum())

    def divide(self, shots: int, least: int = 1) -> list[int]:
        """Whole numbers that add up to `shots`: nearest to the shares, and none below `least`."""
        if shots < least * len(self.settings):
            raise InputError(
                f"shots must be at least {least * len(self.settings)}, since they are shared among "
                f"the model's {len(self.settings)} setting(s); received {shots}."
            )
        is_small = np.zeros(len(self.settings), bool)
        while not is_small.all():
            rest = shots - least * is_small.sum()
            ideal = np.where(is_small, least, rest * self.shares / self.shares[~is_small].sum())
            if (ideal >= least).all():
                whole = ideal.astype(int)
                whole[np.argsort(whole - ideal, kind="stable")[: shots - whole.sum()]] += 1
                return list(map(int, whole))
            is_small |= ideal < least
        return [least] * len(self.settings)


@lru_cache(4)
def schedule_of(measurement: Measurement, n_qubits: int) -> Schedule:
    """The settings for states of this length. Which they are does not depend on any values."""
    measurement = measurement.on(n_qubits)
    for network in measurement.networks:
        check_table_size(len(network.layout.readout))
    terms = [term for term in measurement.terms if isinstance(term, Term)]
    if measurement.is_one_network and terms:
        return Schedule((WholeSetting(terms[0]),), measurement.offset)
    settings: list[Setting] = [packing.setting(n_qubits) for packing in _pack(terms)]
    purities: dict[Qubits, Any] = defaultdict(float)
    for term in measurement.terms:
        if isinstance(term, PurityTerm):
            for subset, weights in zip(term.subsets, term.coefficients.T, strict=True):
                purities[tuple(sorted(subset))] += weights
    if purities:
        merged = PurityTerm(tuple(purities), np.column_stack(list(purities.values())))
        settings.append(BellSetting(n_qubits, merged))
    return Schedule(tuple(settings), measurement.offset)


def length_from_widths(measurement: Measurement, widths: Sequence[int]) -> int:
    """The length of chain whose circuits measure this many bits. If none does, the fitted one."""
    fitted = measurement.n_qubits
    if not isinstance(measurement, ChainMeasurement) or not measurement.terms:
        return fitted
    if schedule_of(measurement, fitted).widths == list(widths):
        return fitted
    width = len(measurement.terms[0].qubits)
    # Each further window adds at least one bit.
    lengths = range(width, width + sum(widths))
    place = bisect_left(lengths, sum(widths), key=lambda n: sum(schedule_of(measurement, n).widths))
    found = (n for n in lengths[place:][:1] if schedule_of(measurement, n).widths == list(widths))
    return next(found, fitted)


_Blocks = list[tuple[Placed, list[int]]]


class _Packing:
    """A setting while terms are added to it."""

    def __init__(self, replicas: int) -> None:
        self._replicas = replicas
        self._occupants: dict[Site, Placed] = {}
        self._terms: list[tuple[Term, list[Site], Index]] = []

    def count_shared(self, term: Term, blocks: _Blocks) -> int:
        """How many of the term's blocks it runs already, or -1 if it has no room for the term."""
        # With an ancilla, a term's variance is not that of its operator. So it runs alone.
        first = self._terms[0][0]
        has_ancillas = term.network.architecture.ancillas or first.network.architecture.ancillas
        if term.replicas != self._replicas or has_ancillas:
            return -1
        shared = 0
        for placed, _ in blocks:
            occupant = next(filter(None, map(self._occupants.get, placed.sites)), None)
            if occupant and occupant.outcomes_as(placed) is None:
                return -1
            shared += occupant is not None
        return shared

    def add(self, term: Term, blocks: _Blocks) -> None:
        sites, order = [], np.zeros(1, int)
        last = len(term.network.layout.readout) - 1
        for placed, places in blocks:
            running = self._occupants.get(placed.sites[0], placed)
            self._occupants |= dict.fromkeys(running.sites, running)
            sites += running.read_sites
            outcomes = all_bits(len(places)) @ (1 << last - np.array(places))
            order = (order[:, None] + outcomes[running.outcomes_as(placed)]).ravel()
        self._terms.append((term, sites, order))

    def setting(self, n_qubits: int) -> TableSetting:
        blocks = tuple(dict.fromkeys(self._occupants.values()))
        bits = {site: bit for bit, site in enumerate(read_sites(blocks))}
        parts = tuple(
            Lookup(tuple(bits[site] for site in sites), term.network.outcome_values, order)
            for term, sites, order in self._terms
        )
        terms = tuple(term for term, _, _ in self._terms)
        return TableSetting(n_qubits, self._replicas, blocks, Sum(len(bits), parts), terms)


def _pack(terms: list[Term]) -> list[_Packing]:
    """From left to right, which is best for windows of a chain that share nothing."""
    packings: list[_Packing] = []
    for term in sorted(terms, key=lambda term: (min(term.qubits), -len(term.qubits))):
        blocks = blocks_of(term)
        shared = [packing.count_shared(term, blocks) for packing in packings]
        if max(shared, default=-1) < 0:
            packings.append(_Packing(term.replicas))
            shared.append(0)
        packings[shared.index(max(shared))].add(term, blocks)
    return packings
