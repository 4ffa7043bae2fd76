"""A fitted model's outputs on a device or under its noise, and its calibration for one."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from qexpress.circuits.measurement import Measurement
from qexpress.circuits.schedule import Schedule, schedule_of
from qexpress.export.counts import Record, length_of, read_counts
from qexpress.export.noise import check_noise_model
from qexpress.export.preparation import width_of
from qexpress.export.sampler import Sampling, as_preparations
from qexpress.export.shots import Estimate
from qexpress.inputs.labels import as_class_labels, as_labels
from qexpress.models import calibration, estimation
from qexpress.models.exporting import ExportableModel
from qexpress.models.fitted import Calibration
from qexpress.support.arguments import check_shots
from qexpress.support.arrays import Index, Real, Seed
from qexpress.support.errors import InputError, warn
from qexpress.support.threads import own_threads
from qexpress.training.prediction import by_length

BIAS_NOTE = (
    "The standard errors cover shot noise only, and leave out a device's bias. Calibrate the model "
    "on the device to remove most of the bias, and to include the rest."
)


class DeployableModel(ExportableModel):
    @property
    def calibration_error_(self) -> float | Real | None:
        """The estimated RMS error that `calibrate` left in each output, or None without it."""
        if (found := self._result.calibration) is None:
            return None
        return float(found.errors[0]) if len(found.errors) == 1 else found.errors

    def estimate(self, counts: Any) -> Estimate:
        """The outputs, from the counts of the circuits that `circuits` gave.

        Args:
            counts: A list of Qiskit count dictionaries, one for each circuit and in their order.
                They may have any numbers of shots. For N states, a list of N such lists.

        Returns:
            An `Estimate` with one row for each state: of `predict`, or of `predict_proba`.

        Raises:
            InputError: The number of dictionaries, or the width of their bit strings, is wrong.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(output="bare", random_state=0)
            >>> model.fit_target(qx.targets.Observable("Z")).estimate([{"0": 75, "1": 25}]).values
            array([0.5])
        """
        records, groups = read_counts(counts), []
        lengths = np.array([length_of(self._result.on_device, row) for row in records])
        for length, rows in by_length(lengths):
            own = [records[row] for row in np.arange(len(records))[rows]]
            groups.append((rows, estimation.from_records(self._schedule(length), own)))
        return self._from_device(groups)

    def run(
        self,
        states: Any,
        sampler: Any,
        *,
        shots: int,
        backend: Any = None,
        pass_manager: Any = None,
    ) -> Estimate:
        """Estimate the outputs on a Qiskit V2 sampler.

        Args:
            states: (N, 2**n) vectors, or N Qiskit circuits that prepare the states.
            sampler: Such as Qiskit's `StatevectorSampler`, or a device's `SamplerV2`.
            shots: For each state. They are shared among the settings.
            backend: The device behind the sampler, for which the circuits are transpiled.
            pass_manager: In place of `backend`, for control over the transpilation.

        Returns:
            An `Estimate` with one row for each state: of `predict`, or of `predict_proba`.

        Raises:
            InputError: The states do not suit the model, or the shots are too few for its circuits.

        Example:
            >>> import qexpress as qx
            >>> from qiskit.primitives import StatevectorSampler
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.run([[1, 0]], StatevectorSampler(seed=0), shots=10).values.round(3)
            array([1.])
        """
        is_calibrated, shots = bool(self._result.calibration), check_shots(shots)
        sampling = Sampling(sampler, backend, pass_manager, keeps_qubits=is_calibrated)
        preparations, lengths = self._preparations(states)
        schedules = [(self._schedule(length), rows) for length, rows in by_length(lengths)]
        # Shots that are too few for any length are refused before the first job is sent.
        jobs = [(schedule, rows, schedule.divide(shots)) for schedule, rows in schedules]
        groups = []
        for schedule, rows, divided in jobs:
            own = [preparations[row] for row in np.arange(len(lengths))[rows]]
            records = _sample(sampling, schedule, own, divided)
            groups.append((rows, estimation.from_records(schedule, records)))
        if not is_calibrated and (backend is not None or pass_manager is not None):
            warn(BIAS_NOTE)
        return self._from_device(groups)

    @own_threads()
    def predict_noisy(
        self,
        states: Any,
        noise_model: Any,
        *,
        shots: int | None = None,
        seed: Seed = None,
        allow_mixed: bool = False,
    ) -> Estimate:
        """The outputs under a Qiskit Aer noise model.

        Args:
            states: (N, 2**n) vectors or (N, 2**n, 2**n) density matrices.
            noise_model: An Aer `NoiseModel`.
            shots: How many shots to simulate for each state. None gives the exact result.
            seed: For the simulated shots.
            allow_mixed: Take density matrices after training several replicas on pure states.

        Returns:
            An `Estimate` with one row for each state: of `predict`, or of `predict_proba`.

        Raises:
            InputError: The states do not suit the model, or `noise_model` is not one.
            UnavailableError: Qiskit Aer is not installed.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> from qiskit_aer.noise import NoiseModel
            >>> noise = NoiseModel()
            >>> noise.add_all_qubit_readout_error([[0.9, 0.1], [0.1, 0.9]])
            >>> model.predict_noisy([[1, 0]], noise).values.round(3)
            array([0.8])
        """
        batch, rng, groups = self._checked(states, allow_mixed), np.random.default_rng(seed), []
        check_noise_model(noise_model)
        for length, rows in by_length(batch.lengths):
            schedule, own = self._schedule(length), batch.take(rows)
            if shots is None:
                groups.append((rows, estimation.noisy_means(schedule, own, noise_model)))
            else:
                divided = schedule.divide(check_shots(shots))
                records = estimation.noisy_records(schedule, own, noise_model, divided, rng)
                groups.append((rows, estimation.from_records(schedule, records)))
        return self._from_device(groups)

    def calibrate(
        self,
        states: Any,
        labels: Any,
        sampler: Any = None,
        *,
        backend: Any = None,
        pass_manager: Any = None,
        noise_model: Any = None,
        counts: Any = None,
        shots: int | None = None,
        seed: Seed = 0,
    ) -> Self:
        """A new model whose outcome values are refitted on a device. This one does not change.

        The values t minimise |labels - F t|^2 + penalty |t - t_ideal|^2, where F holds the
        frequencies that the device gave. Cross-validation sets the penalty, and keeps the ideal
        values unless the refit is clearly better. A classifier's values are fitted to its own ideal
        votes or scores on these states, so that its probabilities keep their meaning.

        `run`, `estimate`, `predict_noisy` and the exports then use the new values, and their errors
        include `calibration_error_`. `predict` and `variance` still describe a perfect device.

        Args:
            states: At least 8, and about 40, like those to be measured and prepared in that way.
            labels: Their (N,) or (N, K) true values, or their classes.
            sampler, backend, pass_manager: The device, as in `run`.
            noise_model: In place of `sampler`, an Aer noise model, as in `predict_noisy`.
            counts: In place of either, what the device recorded: for each state, the list of
                counts that `estimate` takes.
            shots: For each state. With `noise_model`, None uses exact probabilities.
            seed: For the shots under `noise_model`.

        Returns:
            The calibrated copy.

        Raises:
            InputError: There are too few states, or not exactly one source of measurements.

        Example:
            >>> import qexpress as qx
            >>> from qiskit_aer.noise import NoiseModel
            >>> target, states = qx.targets.Observable("Z"), qx.states.haar(1, 10, seed=0)
            >>> model, noise = qx.QNNRegressor(random_state=0).fit_target(target), NoiseModel()
            >>> noise.add_all_qubit_readout_error([[0.9, 0.1], [0.1, 0.9]])
            >>> model = model.calibrate(states, target(states), noise_model=noise)
            >>> model.predict_noisy([[1, 0]], noise).values.round(3)
            array([1.])
        """
        ideal = self._result.measurement
        if sum(source is not None for source in (sampler, noise_model, counts)) != 1:
            raise InputError("calibrate takes exactly one of sampler, noise_model and counts.")
        if sampler is None and (backend is not None or pass_manager is not None):
            raise InputError("backend and pass_manager need a sampler; received none.")
        if sampler is None:
            batch = self._checked(states, allow_mixed=True)
            lengths = batch.lengths
        else:
            sampling = Sampling(sampler, backend, pass_manager, keeps_qubits=True)
            preparations, lengths = self._preparations(states)
        calibration.check_enough(len(lengths))
        if len(by_length(lengths)) > 1:
            raise InputError("Calibration states must have one length, since it sets the circuits.")
        targets = self._calibration_targets(states, labels, len(lengths))
        free = calibration.with_free_values(ideal.on(int(lengths[0])))
        schedule = schedule_of(free, free.n_qubits)

        if noise_model is not None:
            check_noise_model(noise_model)
        if counts is not None:
            if len(records := read_counts(counts)) != len(targets):
                raise InputError(
                    f"counts must have a list of dictionaries for each of the {len(targets)} "
                    f"states; received {len(records)} such list(s)."
                )
            for row in records:
                length_of(free, row)
        elif sampler is None and shots is None:
            frequencies = estimation.noisy_frequencies(schedule, batch, noise_model)
            return self._calibrated(*calibration.from_probabilities(free, frequencies, targets))
        elif sampler is None:
            divided, rng = schedule.divide(check_shots(shots), 2), np.random.default_rng(seed)
            records = estimation.noisy_records(schedule, batch, noise_model, divided, rng)
        else:
            divided = schedule.divide(check_shots(shots), 2)
            records = _sample(sampling, schedule, preparations, divided)
        return self._calibrated(*calibration.from_records(free, records, targets))

    def _from_device(self, groups: list[tuple[Index | slice, Estimate]]) -> Estimate:
        """The estimates for each length as one, with what is known of the device's bias."""
        estimate = estimation.in_order(groups)
        if (found := self._result.calibration) is None:
            return self._reported(replace(estimate, note=BIAS_NOTE))
        values, errors = estimate.values, np.hypot(estimate.standard_errors, found.errors)
        if self._result.measurement.is_vote:
            values = np.maximum(values, 0)
            values = values / values.sum(axis=1, keepdims=True)
        return self._reported(replace(estimate, values=values, standard_errors=errors))

    def _preparations(self, states: Any) -> tuple[list[Any], Index]:
        """A Qiskit circuit for each state, and their widths."""
        self._check_columns(states)
        preparations = as_preparations(states)
        return preparations, np.array([width_of(circuit) for circuit in preparations])

    def _calibration_targets(self, states: Any, labels: Any, n_states: int) -> Real:
        """(N, K): what the device should give."""
        fitted = self._result
        if fitted.classes is not None:
            given = as_class_labels(labels, n_states)
            if len(unknown := given[~np.isin(given, fitted.classes)]):
                raise InputError(f"The class {unknown.tolist()[0]!r} is not among the model's.")
            return self._exact(states, allow_mixed=True)
        targets = as_labels(labels, n_states).reshape(n_states, -1)
        if targets.shape[1] != len(fitted.measurement.offset):
            raise InputError(
                f"labels must have a column for each of the model's "
                f"{len(fitted.measurement.offset)} output(s); received {targets.shape[1]}."
            )
        return targets

    def _calibrated(self, refitted: Measurement, errors: Real) -> Self:
        return self._with(calibration=Calibration(self._result.measurement, refitted, errors))


def _sample(
    sampling: Sampling, schedule: Schedule, preparations: list[Any], shots: list[int]
) -> list[list[Record]]:
    networks = [setting.network for setting in schedule.settings]
    return read_counts(sampling.counts(networks, preparations, shots))
