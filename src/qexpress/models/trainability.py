"""How an ansatz trains, by experiment: runs from several starts, its Jacobian and its gradients."""

from dataclasses import dataclass, replace

import numpy as np

from qexpress.ansatz.ansatz import Ansatz
from qexpress.ansatz.observed import ObservedCircuit
from qexpress.ansatz.residuals import SampleResiduals
from qexpress.ansatz.starts import ANYWHERE, random_start, start_at
from qexpress.circuits.parametrised import Angle, ParametrisedCircuit, Rotation
from qexpress.circuits.task import Task
from qexpress.models.selection.given import descend
from qexpress.models.selection.search import Search
from qexpress.models.settings import Settings
from qexpress.support.arrays import Real
from qexpress.support.tolerances import VERDICT_LOSS
from qexpress.theory.data_study import DataStudy
from qexpress.theory.problem import QUICK
from qexpress.training.cost import gradient_flops
from qexpress.training.run import Run
from qexpress.training.train import NEAR_IDENTITY

SPREADS = (NEAR_IDENTITY, ANYWHERE, ANYWHERE, ANYWHERE, NEAR_IDENTITY, ANYWHERE, ANYWHERE, ANYWHERE)
MIN_STARTS = 3
N_DRAWS = 24
MIN_SAMPLES, MAX_SAMPLES = 32, 2000
MAX_GRADIENT_FLOPS = 3e9
"""Past this, the experiments take fewer samples."""
RANK_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Trainability:
    """All of it is estimated, on `n_samples` of the samples.

    Attributes:
        best: The run with the least loss.
        small_losses, random_losses: Where runs ended that started at small angles, and at any.
        singular_values: Of the outputs' Jacobian at random parameters, descending.
        doubled_rank: Its rank for the circuit twice in a row, each time with its own parameters.
        gradient_variances: Of the loss's slope in each parameter, over random parameters.
        loss_variance: Of the loss over them.
        output_variance: Of the observable's expectation over them, averaged over the samples.
        output_size: The mean square that the labels ask of that expectation.
    """

    n_samples: int
    best: Run
    small_losses: list[float]
    random_losses: list[float]
    singular_values: Real
    doubled_rank: int
    gradient_variances: Real
    loss_variance: float
    output_variance: float
    output_size: float

    @property
    def rank(self) -> int:
        return _rank(self.singular_values)


def examine_training(ansatz: Ansatz, whole: Task, output: str) -> Trainability:
    circuit = ObservedCircuit.running(ansatz, whole.n_qubits, output)
    affordable = MAX_GRADIENT_FLOPS / gradient_flops(
        circuit, circuit.count_columns(whole.factors[:1])
    )
    task = whole.at_most(int(np.clip(affordable, MIN_SAMPLES, MAX_SAMPLES)))
    search = Search(DataStudy(task, QUICK), Settings(tol=VERDICT_LOSS * task.variance))
    runs, budget = {NEAR_IDENTITY: list[Run](), ANYWHERE: list[Run]()}, search.budget
    for count, spread in enumerate(SPREADS):
        if count < MIN_STARTS or search.journal.spent < budget:
            runs[spread].append(descend(search, circuit, task, random_start(circuit, task, spread)))
    every = [*runs[NEAR_IDENTITY], *runs[ANYWHERE]]
    if (own := ansatz.start) is not None:
        every.append(descend(search, circuit, task, start_at(circuit, task, lambda _: own)))
    rng, samples = np.random.default_rng(0), SampleResiduals(circuit, task)
    draws = [random_start(circuit, task, ANYWHERE)(rng) for _ in range(N_DRAWS)]
    losses, gradients = zip(*map(samples.with_gradient, draws), strict=True)
    outputs = np.array([samples.expectations(draw.parameters) for draw in draws])
    # An affine output has any size, so there the measure is a circuit that scrambles nothing.
    wanted = task.labels[0]
    if output != "bare":
        wanted = samples.expectations(circuit.ansatz.start(NEAR_IDENTITY, rng))
    size = max(np.mean((wanted - ansatz.constant) ** 2), VERDICT_LOSS * ansatz.norm**2)
    return Trainability(
        n_samples=len(task),
        best=min(every, key=lambda run: run.loss),
        small_losses=[run.loss for run in runs[NEAR_IDENTITY]],
        random_losses=[run.loss for run in runs[ANYWHERE]],
        singular_values=_singular_values(ansatz, task, rng),
        doubled_rank=_rank(_singular_values(_doubled(ansatz), task, rng)),
        gradient_variances=np.var(gradients, axis=0, ddof=1)[: ansatz.n_parameters],
        loss_variance=float(np.var(losses, ddof=1)),
        output_variance=float(outputs.var(axis=0, ddof=1).mean()),
        output_size=float(size),
    )


def _singular_values(source: ParametrisedCircuit, task: Task, rng: np.random.Generator) -> Real:
    circuit = ObservedCircuit.running(source, task.n_qubits)
    jacobian = SampleResiduals(circuit, task).derivatives(circuit.ansatz.start(ANYWHERE, rng))
    return np.asarray(np.linalg.svdvals(jacobian * np.sqrt(task.weights)) / source.norm)


def _rank(values: Real) -> int:
    return int(np.sum(values > RANK_TOLERANCE * max(values[0], 1e-3)))


def _doubled(ansatz: Ansatz) -> ParametrisedCircuit:
    count, again = ansatz.n_parameters, list(ansatz.gates)
    for place, gate in enumerate(again):
        if isinstance(gate, Rotation):
            terms = tuple((count + k, weight) for k, weight in gate.angle.terms)
            again[place] = replace(gate, angle=Angle(terms, gate.angle.offset))
    inputs = ansatz.replicas, ansatz.ancillas, ansatz.placement
    return ParametrisedCircuit((*ansatz.gates, *again), ansatz.observable, 2 * count, *inputs)
