"""Circuits that are trained on the labels themselves, and judged on a held-out fifth of them."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Affine, MagnifiedVote, Readout
from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.heldout import HeldOut
from qexpress.learning.margin import MODEL_SHARE
from qexpress.learning.policy import POLICY
from qexpress.models.selection.architectures import cost_of, has_room
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.class_teachers import FIRST_MAGNIFICATION, margin_loss
from qexpress.models.selection.constant import CONSTANT
from qexpress.models.selection.grow import grow
from qexpress.models.selection.search import Search
from qexpress.support.tolerances import EXACT_LOSS, ROUNDING_LOSS
from qexpress.training.cost import CALL_OVERHEAD, gradient_flops
from qexpress.training.objectives import Average, Loss
from qexpress.training.prediction import predict
from qexpress.training.run import Run
from qexpress.training.train import train

RIVAL_SHARE = 0.3
"""Of a fit's budget, for each rival of an operator that was learned from all the samples."""
MIN_STEPS = 100


def rivals(
    search: Search, leader: Candidate, families: list[list[Architecture]]
) -> Iterator[Candidate]:
    """Trained circuits on the leader's replicas, and on one or two if it says little."""
    task, settings = search.task, search.settings
    if (
        task is None
        or not families
        or not leader.is_open
        or task.n_distinct < POLICY.min_rival_samples
    ):
        return
    if settings.optimizer in ("lm", "adam") or (settings.depth and settings.names_architecture):
        return
    own = leader.settings.get("replicas", 1)
    wanted = {1, 2} if leader.name == CONSTANT else {own} if task.n_qubits <= 4 else {1, own}
    is_main = task.n_qubits > 4 or leader.held_out.n_samples < task.n_distinct
    for family in families:
        budget = search.budget * (0.8 if is_main else RIVAL_SHARE)
        if family and family[0].replicas in wanted:
            # On few wires an ancilla costs little, and it frees the spectrum.
            roomy = next((each for each in family if has_room(search.study, each)), family[-1])
            architecture = family[0] if task.n_qubits > 4 else roomy
            circuit = search.circuit(architecture, task.readout, architecture.n_wires)
            n_columns = min(circuit.count_columns(task.factors), 2**architecture.n_wires)
            if (
                architecture.replicas == 1
                or MIN_STEPS * gradient_flops(circuit, n_columns) < budget
            ):
                yield trained(search, architecture, budget)


def trained(search: Search, architecture: Architecture, budget: float) -> Candidate:
    task = search.task
    assert task is not None
    (training, held), (readout, loss) = task.split(), direct_loss(search, task)
    device, unit = search.settings.device, float(task.constant_losses.mean())

    def held_out(network: Network) -> HeldOut:
        losses = held.losses(predict(network, held.factors, device))
        return HeldOut.of(task, losses, MODEL_SHARE, held.n_distinct)

    def judge(network: Network) -> float:
        return held_out(network).error

    goal = search.settings.tol or ROUNDING_LOSS * unit
    lesson = balanced(training, loss), loss
    run = grow(search, architecture, readout, lesson, goal, judge, EXACT_LOSS, 0.8 * budget)[0]
    wires = {"replicas": architecture.replicas, "ancillas": architecture.ancillas}
    planned = Candidate(
        f"{architecture.name} {readout.name}, trained on the labels",
        cost_of(architecture),
        Stage.PLANNED,
        with_rival_doubt(task, training, held, held_out(run.network)),
        settings=wires | {"output": readout.name, "depth": run.circuit.depth},
    )

    def finish() -> list[Candidate]:
        final = go_on(search, run, (balanced(task, loss), loss), goal, 0.2 * budget)
        return [replace(planned, stage=Stage.BUILT, built=Built.of(final))]

    return replace(planned, advance=finish)


def with_rival_doubt(task: Task, training: Task, held: Task, measured: HeldOut) -> HeldOut:
    """An error on the held-out fifth of the task, raised by what luck may have taken off it."""
    # A fifth that is easy for a constant is easy for any model, which is no credit to this one.
    means = training.labels @ training.weights - 0.5 * isinstance(task, ClassTask)
    ease = np.mean(held.losses(np.repeat(means[:, None], len(held), 1)) / task.constant_losses)
    measured = measured.plus(measured.error * (1 / np.clip(ease, 0.25, 1) - 1))
    doubt = POLICY.rival_doubt * sqrt(2 / held.n_distinct) * measured.error
    if isinstance(task, ClassTask):
        n_mistakes = measured.loss * held.n_distinct
        doubt = sqrt(n_mistakes + 1) * POLICY.rival_doubt / 2 / (held.n_distinct * measured.unit)
    return replace(measured, error=measured.error + doubt)


def direct_loss(search: Search, task: Task) -> tuple[Readout, Loss]:
    """The readout to start from and the loss, for training on the labels."""
    settings = search.settings
    if isinstance(task, ClassTask) and settings.optimizer != "adam":
        return MagnifiedVote(task.n_classes, FIRST_MAGNIFICATION), margin_loss(0.3 / len(task))
    loss = Loss(batch_size=settings.batch_size)
    if isinstance(task, ClassTask) or settings.output == "bare":
        return task.readout, loss
    readout = Affine.spanning(task.labels, np.sqrt(task.variances))
    return readout, replace(loss, balance=tuple(np.sqrt(task.variance / task.variances)))


def go_on(
    search: Search, run: Run, lesson: tuple[Task | Average, Loss], goal: float, budget: float
) -> Run:
    """Continue a run on another loss, within the iterations that the user allows in all."""
    (data, loss), limit = lesson, search.settings.max_iter
    max_iter = search.iterations(budget, loss(run.circuit, data).flops + CALL_OVERHEAD)
    if limit and (max_iter := limit - len(run.history)) <= 0:
        return run
    optimizer = search.descent(len(data) if isinstance(data, Task) else 1, max_iter)
    rules = search.rules(max_iter, goal, 0.01)
    return train(run.circuit, data, loss, optimizer, rules, after=run, journal=search.journal)


def balanced(task: Task, loss: Loss) -> Task:
    is_even = len(loss.balance) == 1
    return task if is_even else task.relabelled(task.labels * np.array(loss.balance)[:, None])
