"""One fit, from checked data and settings to its result."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
from scipy.special import softmax

from qexpress.batches.dense import DenseBatch
from qexpress.batches.shadows import Shadows
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.readouts import Table
from qexpress.circuits.recurrent import is_recurrent
from qexpress.circuits.schedule import schedule_of
from qexpress.circuits.task import ClassTask, Task, regression_task
from qexpress.models.candidates import Candidates
from qexpress.models.domain import Domain
from qexpress.models.estimation import variance
from qexpress.models.fitted import Fitted
from qexpress.models.selection.candidate import Built, Candidate
from qexpress.models.selection.constant import CONSTANT
from qexpress.models.selection.search import Search
from qexpress.models.selection.steps import Selection
from qexpress.models.settings import Settings
from qexpress.models.tuning import with_tuning
from qexpress.states import haar
from qexpress.support.arguments import check_integer
from qexpress.support.errors import InputError
from qexpress.support.tolerances import EXACT_LOSS
from qexpress.targets.base import Target
from qexpress.theory.data_study import DataStudy
from qexpress.theory.problem import QUICK
from qexpress.theory.study import Study, TargetStudy
from qexpress.training.journal import TimeIsUp
from qexpress.training.objectives import Average
from qexpress.training.prediction import by_length, measure
from qexpress.training.run import Stop

MIN_SAMPLES_TO_JUDGE = 4
N_TYPICAL_STATES = 1000


def fit(search: Search, validation: Task | None) -> tuple[Fitted, list[str]]:
    """The result, and warnings of it. Ctrl-C and the time limit keep the best circuit so far."""
    selection, chosen = Selection(search), None
    try:
        chosen = selection.build()
        built = chosen.built
    except (KeyboardInterrupt, TimeIsUp) as reason:
        run = search.journal.best(
            Stop.TIME_LIMIT if isinstance(reason, TimeIsUp) else Stop.INTERRUPTED
        )
        if run is None:
            raise
        built = Built.of(run)
    assert built is not None
    fitted = _fitted(search, built, chosen, Candidates.of(selection.candidates, chosen), validation)
    warnings = (
        _shortfall(search, fitted, built),
        _no_gain(search, fitted, chosen),
        _out_of_range(search),
    )
    if built.run is not None and not isinstance(built.run.circuit.readout, Table):
        fitted = _with_own_shot_noise(search, fitted, chosen)
    return with_tuning(fitted, search, built.run), list(filter(None, warnings))


def study_of(source: Task | Target, shots: int | None = None) -> Study:
    return (
        DataStudy(source, QUICK, shots)
        if isinstance(source, Task)
        else TargetStudy(source, QUICK, shots)
    )


def recorded_data(study: Study, validation: Task | None) -> Callable[[int], list[Task | Average]]:
    """For each number of replicas, the data whose losses go into the history."""
    if not isinstance(study, DataStudy):
        return lambda replicas: [study.landscape(replicas).problem]
    task = study.task
    if validation is not None and (
        len(validation.labels) != len(task.labels)
        or (isinstance(task.states, DenseBatch) and validation.n_qubits != task.n_qubits)
    ):
        raise InputError("validation must have as many qubits and outputs as the training data.")
    return lambda _: [study.task, *filter(None, [validation])]


def fingerprint(settings: Settings, seed: int | None, *sources: Task | Target | None) -> str:
    """Of all that a resumed fit must share with the one that it continues."""
    contents = [_contents(source) for source in sources]
    return str(joblib.hash((repr(replace(settings, time_limit=None)), seed, contents)))


def _contents(source: Task | Target | None) -> Any:
    if isinstance(source, Task):
        return [*source.states.contents()], source.labels, source.weights, type(source).__name__
    if source is None:
        return None
    return source.purity_terms() or source.local_terms() or source.symmetric_operator()


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return check_integer("random_state", random_state, 0)


def _fitted(
    search: Search,
    built: Built,
    chosen: Candidate | None,
    candidates: Candidates,
    validation: Task | None,
) -> Fitted:
    measurement, run, task = built.measurement, built.run, search.task

    def squared_error(data: Task) -> float:
        outputs = measure(measurement, data.states, search.settings.device)
        if isinstance(data, ClassTask) and not measurement.is_vote:
            outputs = softmax(outputs, axis=0)
        error = float(Task.losses(data, outputs[-len(data.labels) :]).mean())
        return error + _shot_noise(search, measurement, data)

    if run is not None:
        history = np.array(run.history)
        loss = run.best[0] if chosen is None else float(history[-1, 0])
    else:
        losses = [squared_error(data) for data in (task, validation) if data is not None]
        history = np.array([losses or [chosen.held_out.loss if chosen else 0.0]])
        loss = float(history[0, 0])
    held_out = None
    if chosen and chosen.is_judged and chosen.held_out.n_samples >= MIN_SAMPLES_TO_JUDGE:
        held_out = chosen.held_out.expected_loss
    elif validation is not None:
        held_out = float(validation.losses(measure(measurement, validation.states)).mean())
    return Fitted(
        measurement=measurement,
        domain=_domain(search, measurement),
        depth=run.circuit.depth
        if run
        else max((len(n.layout.pairs) for n in measurement.networks), default=0),
        loss=loss,
        history=history,
        held_out=held_out,
        optimizer=run.optimizer if run else "none",
        stop=(run and run.stop) or Stop.CONVERGED,
        seed=search.journal.seed,
        candidates=candidates,
    )


def _with_own_shot_noise(search: Search, fitted: Fitted, chosen: Candidate | None) -> Fitted:
    """A circuit without a table is trained on expectations, and its shots vary more."""
    if not search.settings.shots:
        return fitted
    if (task := search.task) is None:
        states = haar(search.study.n_qubits, N_TYPICAL_STATES, seed=0)
        noise = _shot_noise(
            search, fitted.measurement, regression_task(states, np.zeros(len(states)))
        )
        return replace(fitted, loss=fitted.loss + noise, held_out=fitted.loss + noise)
    noise, held_out = _shot_noise(search, fitted.measurement, task), fitted.held_out
    if held_out is not None:
        held_out += noise - (chosen.held_out.shot_noise if chosen and chosen.is_judged else 0.0)
    return replace(fitted, loss=fitted.loss + noise, held_out=held_out)


def _shot_noise(search: Search, measurement: Measurement, data: Task) -> float:
    """What the settings' shots add to a regressor's loss. Shadows do not tell it."""
    shots, device = search.settings.shots, search.settings.device
    if not shots or isinstance(data, ClassTask) or isinstance(data.states, Shadows):
        return 0.0
    total = 0.0
    for length, rows in by_length(data.states.lengths):
        variances = variance(schedule_of(measurement, length), data.states.take(rows), device)
        total += float(data.weights[rows] @ variances.mean(axis=1))
    return total / shots


def _domain(search: Search, measurement: Measurement) -> Domain:
    task = search.task
    if measurement.is_one_network and not is_recurrent(measurement):
        span = search.study.span(measurement.replicas)
        return Domain(span, span.symmetric, bool(task and task.is_real))
    # Windows are mixed anyway, and purities cannot tell real states from complex ones.
    is_invariant = measurement.structure == "invariant"
    if task is None or not isinstance(task.states, DenseBatch):
        return Domain(None, is_invariant and (task is None or task.states.is_pure), False)
    is_pure = not task.is_mixed and (is_invariant or task.n_qubits in map(len, measurement.windows))
    return Domain(None, is_pure, task.is_real and not is_invariant and bool(measurement.terms))


def _shortfall(search: Search, fitted: Fitted, built: Built) -> str | None:
    """Why the loss is above what was aimed at, if it is."""
    loss, floor, settings = fitted.loss, built.reachable, search.settings
    if fitted.stop == Stop.INTERRUPTED:
        return f"Training was interrupted. The best model so far has a loss of {loss:.3g}."
    if fitted.stop == Stop.TIME_LIMIT:
        return f"Training reached its time limit, at a loss of {loss:.3g}."
    if built.run is None:
        return None
    # Adam is not expected to reach rounding error.
    variance = search.study.variance
    slack = (settings.tol or 0.0) + variance * (1e-3 if fitted.optimizer == "adam" else EXACT_LOSS)
    cause = "ran out of iterations" if fitted.stop == Stop.MAX_ITER else "stalled"
    facts = f"Training {cause} at a loss of {loss:.3g} at depth {fitted.depth}"
    if floor is None:
        is_cut = fitted.stop == Stop.MAX_ITER and settings.max_iter and fitted.optimizer != "adam"
        is_short = is_cut or (
            settings.depth and not built.keeps_error and fitted.optimizer != "adam"
        )
        return f"{facts}. Raise depth or max_iter." if is_short and settings.tol != 0 else None
    if settings.tol == 0 or loss <= 1.02 * floor + slack:
        return None
    return (
        f"{facts}, but {fitted.network.architecture.name} can reach "
        f"{floor if floor > EXACT_LOSS * variance else 0:.3g}. Raise depth or max_iter."
    )


def _no_gain(search: Search, fitted: Fitted, chosen: Candidate | None) -> str | None:
    if chosen is None or chosen.held_out.is_exact:
        return None
    measurement = fitted.measurement
    is_flat = measurement.is_one_network and not np.ptp(fitted.network.outcome_values, 1).any()
    if chosen.name != CONSTANT and not is_flat:
        return None
    constant = "the majority class" if isinstance(search.task, ClassTask) else "a constant"
    limits = fitted.candidates.limits
    return (
        f"No candidate did better on held-out states than {constant}, "
        "so the model is that. More samples may help; candidates_ shows what was tried."
        + (f" Limits kept out: {'; '.join(limits)}." if limits else "")
    )


def _out_of_range(search: Search) -> str | None:
    task = search.task
    if task is None or isinstance(task, ClassTask) or search.settings.output != "bare":
        return None
    if search.settings.ansatz is not None:
        return None
    if (largest := float(np.abs(task.labels).max())) <= 1 + 1e-9:
        return None
    return (
        f"The labels reach {largest:.3g} in size, and a bare output stays between -1 and 1, so no "
        "circuit can fit them. Use output='affine', or leave it on 'auto'."
    )
