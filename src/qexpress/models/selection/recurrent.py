"""Recurrent networks as candidates: on request, or where nothing cheaper explains the labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from qexpress.batches.shadows import Shadows
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import Qubits, chain_windows
from qexpress.circuits.readouts import Affine, Bare, Readout, Table
from qexpress.circuits.recurrent import MAX_CELL_WIRES, RECURRENT, Cell
from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.policy import POLICY
from qexpress.models.findings import describe_qubits
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.constant import constant_candidates
from qexpress.models.selection.recurrent_training import RecurrentTraining
from qexpress.models.selection.search import Search
from qexpress.models.settings import Settings
from qexpress.support.errors import InputError
from qexpress.training.recurrent.objective import RecurrentCircuit

WINDOW_WIDTHS = (2, 3)
"""Those that are tried for structure="window", unless `windows` names others."""
QUICK_SHARE = 0.1
"""Of the usual budget, in a fit that trains no other circuit on the labels."""


def requested_recurrent_candidates(search: Search) -> list[Candidate] | None:
    """The whole field of candidates, or None if the layout is not recurrent."""
    settings, task = search.settings, search.task
    if settings.layout != RECURRENT:
        return None
    if task is None:
        raise InputError("layout='recurrent' is trained on samples. Call fit, not fit_target.")
    _check(settings, task)
    least = _least_ancillas(settings, task)
    shapes = [(m, least) for m in ([settings.replicas] if settings.replicas else [1, 2])]
    if settings.ancillas is None and least == 1 and (settings.replicas or 1) == 1:
        shapes.append((1, 2))
    shapes = shapes[:1] + [shape for shape in shapes[1:] if sum(shape) <= MAX_CELL_WIRES]
    windows = _windows(settings, int(task.states.lengths.min()))
    budget, listed = POLICY.requested_recurrent_flops / (len(shapes) * len(windows)), []
    for number, ((replicas, ancillas), window) in enumerate(product(shapes, windows)):
        training = RecurrentTraining(search, _circuit(settings, task, replicas, ancillas, window))
        # The first shape is what was asked for, so it is trained whatever it costs.
        limit = None if number < len(windows) else _limit(settings, training, budget)
        listed.append(replace(_listed(training, budget), limit=limit))
    return [*constant_candidates(search, []), *listed]


def recurrent_rivals(search: Search, leader: Candidate, has_rivals: bool) -> Iterator[Candidate]:
    """One small cell, on a chain whose labels the leader hardly explains.

    Args:
        has_rivals: Whether circuits on the whole state will be trained. A fit without them is
            quick, and must stay so.
    """
    settings, task = search.settings, search.task
    if task is None or leader.held_out.error < POLICY.recurrent_error:
        return
    is_shaped = settings.shapes_circuit or settings.structure or settings.windows or settings.ansatz
    if is_shaped or settings.output or settings.shots or isinstance(task.states, Shadows):
        return
    n_qubits, replicas = int(task.states.lengths.max()), settings.replicas or 1
    ancillas = _least_ancillas(settings, task)
    is_short = n_qubits < POLICY.min_recurrent_qubits
    if is_short or task.n_distinct < POLICY.min_rival_samples or replicas + ancillas > 3:
        return
    if settings.max_wires and settings.max_wires < ancillas + replicas * n_qubits:
        return
    budget = POLICY.recurrent_share * POLICY.budget(n_qubits, len(task))
    training = RecurrentTraining(search, _circuit(settings, task, replicas, ancillas, None))
    is_affordable = has_rivals and training.least_flops <= budget
    if is_affordable or training.sees_a_parity(budget if has_rivals else QUICK_SHARE * budget):
        yield from _listed(training, budget).advance()


def _limit(settings: Settings, training: RecurrentTraining, budget: float) -> str | None:
    if settings.max_wires and training.circuit.architecture.n_wires > settings.max_wires:
        return f"it needs more than max_wires={settings.max_wires}"
    with suppress(InputError):  # These states may have no contraction on so many replicas.
        if training.least_flops <= budget:
            return None
    return "it takes too long, unless replicas and ancillas name it"


def _listed(training: RecurrentTraining, budget: float) -> Candidate:
    circuit = training.circuit
    cell, window = circuit.cell, circuit.window
    name = f"{Architecture(1, cell.replicas, cell.ancillas).name} recurrent"
    settings = {"layout": RECURRENT, "replicas": cell.replicas, "ancillas": cell.ancillas}
    if window:
        name, settings = f"{name}, {describe_qubits(window)}", settings | {"windows": [window]}
    cost = circuit.ansatz.n_parameters * circuit.architecture.n_qubits, cell.replicas
    listed = Candidate(name, cost, settings=settings)

    def plan() -> list[Candidate]:
        trial, held_out = training.try_starts(budget)
        is_open = held_out.error > POLICY.open_share
        planned = replace(listed, stage=Stage.PLANNED, held_out=held_out, is_open=is_open)

        def build() -> list[Candidate]:
            return [replace(planned, stage=Stage.BUILT, built=Built.of(training.finish(trial)))]

        return [replace(planned, advance=build)]

    return replace(listed, advance=plan)


def _circuit(
    settings: Settings, task: Task, replicas: int, ancillas: int, window: Qubits | None
) -> RecurrentCircuit:
    # One gate is any unitary on two wires. On three, the swap test takes five.
    cell = Cell(replicas, ancillas, settings.depth or (1 if replicas + ancillas == 2 else 2))
    readout = _readout(settings, task, ancillas)
    circuit = RecurrentCircuit.reading(cell, readout, int(task.states.lengths.max()), window)
    if not isinstance(task, ClassTask):
        return circuit
    # The outputs are fitted to 0 and 1, and a score is positive past halfway.
    weights = np.eye(task.n_classes)[:, -len(task.labels) :]
    return replace(circuit, scores=np.column_stack([2 * weights, -weights.sum(axis=1)]))


def _readout(settings: Settings, task: Task, ancillas: int) -> Readout:
    n_outputs = len(task.labels)
    if settings.output == "bare":
        return Bare(n_outputs)
    if settings.output == "affine" or (ancillas == 1 and not settings.output):
        return Affine(np.ones(n_outputs), np.zeros(n_outputs))
    return Table(np.tile(np.eye(2**ancillas)[0], (n_outputs, 1)))


def _least_ancillas(settings: Settings, task: Task) -> int:
    """A table on r wires holds 2**r - 1 outputs, and the other readouts take a wire for each."""
    n_outputs = task.n_classes - 1 if isinstance(task, ClassTask) else len(task.labels)
    least = n_outputs if settings.output in ("bare", "affine") else n_outputs.bit_length()
    if settings.ancillas is not None and settings.ancillas < least:
        raise InputError(
            f"A recurrent network keeps its memory in the ancillas, and needs at least {least} for "
            f"these labels; received ancillas={settings.ancillas}."
        )
    return settings.ancillas or least


def _windows(settings: Settings, n_qubits: int) -> list[Qubits | None]:
    """Each is a candidate of its own. None stands for the whole chain."""
    given = settings.windows
    if given is None and settings.structure != "window":
        return [None]
    if given is None:
        widths = sorted({min(width, n_qubits) for width in WINDOW_WIDTHS})
        return [window for width in widths for window in chain_windows(n_qubits, width)]
    windows = chain_windows(n_qubits, given) if isinstance(given, int) else list(given)
    if not windows or max(map(max, windows)) >= n_qubits:
        raise InputError(
            f"windows must lie among the {n_qubits} qubit(s) that every state has; "
            f"received {given!r}."
        )
    return [*windows]


def _check(settings: Settings, task: Task) -> None:
    names = "placement", "readout", "shots", "batch_size"
    unused = [name for name in names if getattr(settings, name) != getattr(Settings(), name)]
    if settings.structure not in (None, "window") and (
        settings.structure != "whole" or settings.windows is not None
    ):
        unused.append(f"structure={settings.structure!r}")
    if isinstance(task, ClassTask) and settings.output == "bare":
        unused.append("output='bare'")
    if unused:
        raise InputError(
            "layout='recurrent' reads all qubits or one window into its ancillas, and is trained "
            f"on the squared error of all samples. Leave out {' and '.join(unused)}."
        )
