"""The objective behind `Ansatz.loss_and_gradient`, kept between the calls of a user's loop."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from qexpress.ansatz.observed import ObservedCircuit
from qexpress.circuits.parametrised import ParametrisedCircuit
from qexpress.circuits.task import Task, factors_of, regression_task
from qexpress.engine.routes import CompiledRoute
from qexpress.hilbert.span import Span
from qexpress.inputs.batches import as_batch
from qexpress.inputs.labels import as_labels
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError
from qexpress.support.threads import MIN_FLOPS_PER_THREAD, own_threads
from qexpress.training.circuit import Point
from qexpress.training.cost import prefers_span
from qexpress.training.objectives import Loss, SpanObjective, StateObjective


def check_one_output(task: Task) -> None:
    if len(task.labels) > 1:
        raise InputError(
            "An ansatz measures one observable, so it takes one number or one of two classes for "
            f"each state; these labels need {len(task.labels)} outputs."
        )


class _Prepared:
    """An objective on copies of the data, since the user's arrays may change."""

    def __init__(self, circuit: ObservedCircuit, task: Task, data: tuple[Complex, Real]) -> None:
        self._data, factors = data, task.factors
        # Measuring the data's own span would cost more than a minibatch's gradient.
        span = Span(factors.shape[2], circuit.architecture.replicas, not task.is_mixed)
        is_span = prefers_span(circuit, factors, span.dimension, is_quadratic=True)
        self.objective = (SpanObjective if is_span else StateObjective)(circuit, Loss(), task)
        route = self.objective.compilable
        self.route = None if route is None else CompiledRoute(route)

    def holds(self, states: Complex, labels: Real) -> bool:
        return np.array_equal(self._data[1], labels) and np.array_equal(self._data[0], states)


class LossInLoops:
    """A copy or a pickle starts empty."""

    def __init__(self) -> None:
        self._circuits: dict[int, ObservedCircuit] = {}
        self._idle: list[_Prepared] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def __call__(
        self, source: ParametrisedCircuit, parameters: Real, states: Any, labels: Any
    ) -> tuple[float, Real]:
        states = _as_array(states)
        if type(labels) is not np.ndarray:
            labels = as_labels(labels, len(states) if states.ndim > 1 else 1)
        # An engine serves one call at a time, so a thread takes it off the list while it works.
        try:
            prepared: _Prepared | None = self._idle.pop()
        except IndexError:
            prepared = None
        if prepared is None or not prepared.holds(states, labels):
            prepared = self._prepare(source, states, labels)
        objective = prepared.objective
        point = Point(parameters, objective.circuit.readout.coefficients)
        with own_threads() if objective.flops >= 2 * MIN_FLOPS_PER_THREAD else nullcontext():
            result = objective.with_gradient(point, prepared.route)
        self._idle.append(prepared)
        return result

    @own_threads()
    def _prepare(self, source: ParametrisedCircuit, states: Complex, labels: Real) -> _Prepared:
        task = regression_task(*(data := (states.copy(), labels.copy())))
        check_one_output(task)
        if task.n_qubits not in self._circuits:
            self._circuits[task.n_qubits] = ObservedCircuit.running(source, task.n_qubits)
        return _Prepared(self._circuits[task.n_qubits], task, data)


def _as_array(states: Any) -> Complex:
    """Vectors or density matrices, which can be compared with those of the last call."""
    if type(states) is np.ndarray and states.dtype != object:
        return states
    factors = factors_of(as_batch(states))
    return factors[:, 0] if factors.shape[1] == 1 else factors.mT @ factors.conj()
