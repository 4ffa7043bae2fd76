"""Candidates for a target that states its own structure: no samples, and no dense operator."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.circuits.measurement import ChainMeasurement, Measurement, chain_windows
from qexpress.circuits.schedule import schedule_of
from qexpress.learning.purities import smaller_side
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.search import Search
from qexpress.models.selection.terms import WindowOperator, purity_measurement, window_measurement
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError
from qexpress.support.tolerances import ROUNDING
from qexpress.targets.base import Target


def known_structures(search: Search, target: Target) -> list[Candidate]:
    settings = search.settings
    found = [
        candidate
        for candidate in (*_purities(target), *_local(target, search))
        if settings.replicas in (None, candidate.settings["replicas"])
    ]
    if settings.structure and not (found := [c for c in found if c.name == settings.structure]):
        raise InputError(
            f"{target!r} has no known form with structure={settings.structure!r} and these "
            "replicas. Leave them on 'auto', or fit samples of states and their labels."
        )
    return [_with_shot_noise(each, settings.shots) for each in found] if settings.shots else found


def _with_shot_noise(planned: Candidate, shots: int) -> Candidate:
    """As for random bits. Wide Haar-random states give nearly those, with less variance."""

    def build() -> list[Candidate]:
        (done,) = planned.advance()
        assert done.built is not None
        schedule = schedule_of(done.built.measurement, done.built.measurement.n_qubits)
        loss = sum(setting.spread for setting in schedule.settings) ** 2 / shots
        return [replace(done, held_out=replace(done.held_out, loss=loss))]

    return replace(planned, advance=build)


def _exact(kind: str, size: float, replicas: int, build: Callable[[], Built]) -> Candidate:
    settings = {"structure": kind, "replicas": replicas, "ancillas": 0}
    planned = Candidate(kind, (size, kind != "shared"), Stage.PLANNED, settings=settings)
    return replace(planned, advance=lambda: [replace(planned, stage=Stage.BUILT, built=build())])


def _purities(target: Target) -> Iterator[Candidate]:
    if (terms := target.purity_terms()) is None:
        return
    merged: dict[Qubits, float] = {(): terms[0]}
    for subset, coefficient in terms[1].items():
        side = smaller_side(tuple(sorted(subset)), target.n_qubits)
        merged[side] = merged.get(side, 0.0) + coefficient
    offset, coefficients = np.array([merged.pop(())]), np.array([[*merged.values()]])
    if merged:
        arguments = target.n_qubits, list(merged), coefficients, offset
        size = 2.0 ** min(target.n_qubits - 1, 7)
        yield _exact("invariant", size, 2, lambda: purity_measurement(*arguments))


def _local(target: Target, search: Search) -> Iterator[Candidate]:
    if (terms := target.local_terms()) is None or not terms[1] or target.degree is None:
        return
    (constant, matrices), n_qubits, replicas = terms, target.n_qubits, target.degree
    windows, size = list(matrices), max(matrix.size for matrix in matrices.values())
    if windows == [tuple(range(n_qubits))] and not search.settings.structure:
        return

    def candidate(
        kind: str, unknowns: int, groups: list[tuple[Complex, list[Qubits]]]
    ) -> Candidate:
        is_chain = kind == "shared" and sorted(windows) == chain_windows(n_qubits, len(windows[0]))
        shape = ChainMeasurement if is_chain else Measurement
        empty = shape(kind, n_qubits, (), np.array([constant], float))
        operators = [WindowOperator(matrix, where, np.ones(1)) for matrix, where in groups]
        rng = np.random.default_rng(search.journal.seed)
        return _exact(kind, unknowns, replicas, lambda: window_measurement(empty, operators, rng))

    first, apart = matrices[windows[0]], [(matrices[window], [window]) for window in windows]
    if len(windows) == 1:
        yield candidate("window", size, apart)
    elif all(
        m.shape == first.shape and np.allclose(m, first, ROUNDING, 0) for m in matrices.values()
    ):
        yield candidate("shared", size, [(len(windows) * first, windows)])
    yield candidate("sum", size * len(windows) + 1, apart)
