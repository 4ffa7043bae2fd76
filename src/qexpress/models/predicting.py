"""A fitted model's outputs on a perfect device: exact, and from shots.

Neither this class nor those that export and deploy need scikit-learn. The estimators inherit them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from qexpress.batches.base import Batch
from qexpress.circuits.schedule import Schedule, schedule_of
from qexpress.export.shots import Estimate, shots_needed, softmax_errors
from qexpress.inputs.batches import as_batch
from qexpress.models import estimation
from qexpress.models.fitted import FittedFunction
from qexpress.report.columns import as_columns
from qexpress.support.arguments import check_shots
from qexpress.support.arrays import Real, Seed
from qexpress.support.errors import InputError
from qexpress.support.threads import own_threads
from qexpress.training.prediction import by_length, measure


class PredictingModel(ABC):
    device: str

    @property
    @abstractmethod
    def _result(self) -> FittedFunction: ...

    @abstractmethod
    def _with(self, **changes: Any) -> Self:
        """A copy, in which these fields of `_result` are replaced."""

    @abstractmethod
    def _check_columns(self, states: Any) -> None:
        """Refuse a data frame whose columns are not those of the training states."""

    @own_threads()
    def variance(self, states: Any, *, allow_mixed: bool = False) -> Real:
        """The variance that one shot contributes: an estimate from s shots has this over s.

        It is sum_g Var_g / f_g, where setting g gets the fraction f_g of the shots. Var_g is exact,
        with the covariances between the setting's terms.

        Args:
            states: N vectors, density matrices or matrix product states.
            allow_mixed: As in `predict`.

        Returns:
            (N,), or (N, K) for K outputs. For a classifier they are its votes or its scores.

        Raises:
            InputError: The states are `Shadows`, or do not suit the model.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(output="bare", random_state=0)
            >>> model.fit_target(qx.targets.Observable("Z")).variance([[0.6, 0.8]]).round(4)
            array([0.9216])
        """
        ideal, batch = self._result.measurement, self._checked(states, allow_mixed)
        return _squeezed(self._variance(batch, lambda length: schedule_of(ideal, length)))

    @own_threads()
    def shots_needed(self, precision: float, states: Any = None) -> int:
        """How many shots bring the standard deviation of each output down to `precision`.

        Args:
            precision: The standard deviation that you want, in the outputs' units.
            states: The N states to be measured. By default, the count suffices for any state.

        Returns:
            The shots for one state, over all its circuits.

        Raises:
            InputError: `precision` is not positive, or the states do not suit the model.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.shots_needed(0.03)
            1112
        """
        if states is None:
            return _shots_needed(self._schedule(), precision, None)
        batch = self._checked(states, allow_mixed=False)
        variances = self._variance(batch, self._schedule)
        return max(
            _shots_needed(self._schedule(length), precision, variances[rows].max())
            for length, rows in by_length(batch.lengths)
        )

    def prediction_columns(
        self, states: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> dict[str, list[Any]]:
        """Predictions as named columns of plain values, for a table or a data frame.

        Args:
            states: N states, as in `predict`.
            shots: How many shots to simulate for each state. None gives the exact result.
            seed: For the simulated shots.
            allow_mixed: Take density matrices after training several replicas on pure states.

        Returns:
            A list of N values under each column's name. With `shots`, standard errors are among
            them.

        Raises:
            InputError: The model is not fitted, or the states do not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> list(model.prediction_columns([[0.6, 0.8]], shots=100))
            ['prediction', 'standard_error']
        """
        classes = self._result.classes
        if shots is not None:
            result = self._estimated(states, shots, seed, allow_mixed)
            return as_columns(result.values, result.standard_errors, classes)
        outputs = self._exact(states, allow_mixed)
        return as_columns(
            outputs if classes is None else self._probabilities(outputs), None, classes
        )

    def _checked(self, states: Any, allow_mixed: bool) -> Batch:
        """The states, once they are known to suit the model."""
        measurement = self._result.measurement
        self._check_columns(states)
        batch = as_batch(states)
        measurement.on(int(batch.lengths.min())).on(int(batch.lengths.max()))
        self._result.domain.check(batch, measurement.replicas, allow_mixed)
        return batch

    @own_threads()
    def _exact(self, states: Any, allow_mixed: bool) -> Real:
        """(N,) or (N, K) outputs. For a classifier they are its votes or its scores."""
        batch = self._checked(states, allow_mixed)
        return _squeezed(measure(self._result.measurement, batch, self.device).T)

    def _probabilities(self, outputs: Real) -> Real:
        """Of the classes, from a classifier's `_exact` outputs."""
        return softmax(outputs, axis=1) if self._result.has_scores else outputs.clip(0, 1)

    @own_threads()
    def _estimated(self, states: Any, shots: int, seed: Seed, allow_mixed: bool) -> Estimate:
        ideal, batch = self._result.measurement, self._checked(states, allow_mixed)
        options = check_shots(shots), np.random.default_rng(seed), self.device
        groups = [
            (rows, estimation.simulate(schedule_of(ideal, length), batch.take(rows), *options))
            for length, rows in by_length(batch.lengths)
        ]
        return self._reported(estimation.in_order(groups))

    def _reported(self, estimate: Estimate) -> Estimate:
        """As `predict` or `predict_proba` gives outputs."""
        values, errors = estimate.values, estimate.standard_errors
        if self._result.has_scores:
            values, errors = softmax_errors(values, errors)
        return Estimate(_squeezed(values), _squeezed(errors), estimate.shots, estimate.note)

    def _variance(self, batch: Batch, schedule: Callable[[int], Schedule]) -> Real:
        variances = np.empty((len(batch), len(self._result.measurement.offset)))
        for length, rows in by_length(batch.lengths):
            variances[rows] = estimation.variance(schedule(length), batch.take(rows), self.device)
        return variances

    def _schedule(self, n_qubits: int | None = None) -> Schedule:
        """The settings for a device, by default at the fitted length."""
        deployed = self._result.on_device
        if self._result.calibration and n_qubits not in (None, deployed.n_qubits):
            raise InputError(
                f"This model was calibrated on states of {deployed.n_qubits} qubit(s); received "
                f"{n_qubits}. A calibration holds only for its own circuits."
            )
        return schedule_of(deployed, n_qubits or deployed.n_qubits)


def _shots_needed(schedule: Schedule, precision: float, variance: float | None) -> int:
    spans = np.array([np.ptp(setting.extremes, axis=0) for setting in schedule.settings])
    spans = spans.reshape(-1, len(schedule.offset))
    return shots_needed(precision, spans, schedule.shares, variance)


def _squeezed(outputs: Real) -> Real:
    """One output is a vector."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
