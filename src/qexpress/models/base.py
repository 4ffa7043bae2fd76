"""What the regressor and the classifier share: parameters, fitting, and the fitted attributes."""

from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from qexpress.ansatz.ansatz import Ansatz
from qexpress.ansatz.parameters import Parameters
from qexpress.batches.base import Batch
from qexpress.batches.dense import DenseBatch
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import NotOneCircuitError
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Table
from qexpress.circuits.recurrent import is_recurrent
from qexpress.circuits.task import Task
from qexpress.engine.devices import engine_for
from qexpress.inputs.batches import as_batch
from qexpress.models.advice import explain, unexamined
from qexpress.models.explanation import Explanation
from qexpress.models.fitted import HISTORY_FIELDS, Fitted
from qexpress.models.fitting import fingerprint, fit, recorded_data, seed_from, study_of
from qexpress.models.model_file import write_model
from qexpress.models.selection.search import Search
from qexpress.models.settings import Settings
from qexpress.models.tuning import explain_tuning
from qexpress.report.curves import plot_history
from qexpress.support.arrays import Index, Real
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError, warn
from qexpress.support.interrupts import deferred_interrupt
from qexpress.support.threads import own_threads
from qexpress.targets.base import Target
from qexpress.theory.data_study import DataStudy
from qexpress.theory.study import Study
from qexpress.training.journal import Checkpoint, Journal, Reporter

MAX_KEPT_BYTES = 2**28


class NotFitted(InputError, NotFittedError):  # type: ignore[misc]
    pass


class Model(BaseEstimator):  # type: ignore[misc]
    """Every option left on "auto" or None is chosen from the data.

    The attributes exist after `fit`. Those that describe one network raise an `InputError` for a
    model that has several.

    Args:
        replicas: Copies of the input state.
        ancillas: Extra wires in state 0.
        depth: Rows of gates; for a list of pairs, its repeats; for "convolutional", rows a level.
        layout: "brickwall", "ring", "all-to-all", "convolutional", or a list of wire pairs.
            With "recurrent", one shared cell reads the sites in turn into the ancillas.
        placement: "side-by-side" or "interleaved" replicas, or the wire of each input qubit.
        readout: The wire, or wires, on which X is measured. By default, those in the middle.
        output: "bare" is that expectation; "affine" is `scale_` times it, plus `shift_`;
            "table" gives each outcome of the readout wires a value of its own.
        structure: "whole", "window", "shared", "sum" or "invariant": the kind of operator.
        windows: Their width along the chain, or a list of qubit tuples.
        shots: How many each state will get. The loss is then the expected error of the estimate.
        ansatz: An `Ansatz` to train in place of a layout. Its output is bare unless you ask for
            "affine", and `parameters_` are in its framework's order and shape.
        optimizer: "adam", "lbfgs" or "lm". Setting `learning_rate` or `batch_size` selects Adam.
        learning_rate: Adam's, 0.01 by default. It falls to zero over the last 30% of the epochs.
        batch_size: Adam's. None is the full batch.
        max_iter: The most iterations of one run; for Adam, epochs.
        tol: Stop when the loss is this close to its floor; by default, at rounding error. Zero
            never stops early.
        max_wires: The most wires that an automatic choice may take. By default 10, or one replica
            with its ancillas if that is more.
        time_limit: Seconds of training after which the best model so far is kept.
        device: "cpu" or "cuda".
        random_state: The seed. The one that was used is kept as `seed_`.

    Attributes:
        structure_: The kind of operator that was learned, as in `structure`.
        windows_: The width or the qubits of its windows, if it has any.
        architecture_: The replicas and ancillas by name, such as "D+A".
        replicas_: Copies of the input state.
        ancillas_: Extra wires; in a sum of terms, the most that one takes.
        depth_: Rows of gates.
        placement_: The wire of each ancilla, and then of each replica's qubits.
        readout_: The measured wires.
        output_: How their bits become a prediction, such as "bare", "affine" or "table".
        scale_: The factor of an affine output: a number, or (K,). A table has none.
        shift_: Its offset, likewise.
        table_: The value of each outcome of the r readout wires: (2**r,), or (K, 2**r) for K
            outputs or classes.
        network_: The gates, their layout and their readout.
        parameters_: Those of the `ansatz`, if one was given.
        n_cnots_: The CNOTs in all of the model's circuits together.
        shot_shares_: (n_settings,) fractions of a state's shots, one for each of `circuits`.
        calibration_error_: The estimated RMS error that `calibrate` left, or None without it.
        loss_: The loss achieved on the training data.
        held_out_loss_: The estimated error on new states, or None if it is not known.
        candidates_: The models that the fit compared. Print it for a table.
        history_: (n_iter_,) records with the field "train_loss", and "validation_loss" if there
            were validation data.
        n_iter_: The iterations that led to the model.
        optimizer_: The method that trained it.
        stop_reason_: "converged", "stalled", "max_iter", "time_limit" or "interrupted".
        seed_: The seed that was used. Pass it as `random_state` to repeat the fit.
        n_features_in_: 2**n, for training states of n qubits.
        feature_names_in_: The columns' names, if the states came as a data frame.
        classes_: The sorted classes, for a classifier only.
    """

    def __init__(
        self,
        *,
        replicas: int | str = "auto",
        ancillas: int | str = "auto",
        depth: int | str = "auto",
        layout: Any = "brickwall",
        placement: Any = "side-by-side",
        readout: Any = None,
        output: str = "auto",
        structure: str = "auto",
        windows: Any = "auto",
        shots: int | None = None,
        ansatz: Ansatz | None = None,
        optimizer: str = "auto",
        learning_rate: float | None = None,
        batch_size: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        max_wires: int | None = None,
        time_limit: float | None = None,
        device: str = "cpu",
        random_state: Any = None,
    ) -> None:
        self.replicas = replicas
        self.ancillas = ancillas
        self.depth = depth
        self.layout = layout
        self.placement = placement
        self.readout = readout
        self.output = output
        self.structure = structure
        self.windows = windows
        self.shots = shots
        self.ansatz = ansatz
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.max_wires = max_wires
        self.time_limit = time_limit
        self.device = device
        self.random_state = random_state

    @own_threads()
    def _fit(
        self,
        source: Task | Target,
        classes: Index | None = None,
        validation: Task | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        progress: Reporter | None = None,
        feature_names: list[str] | None = None,
    ) -> Self:
        settings, saved = self._settings(), None
        engine_for(settings.device)
        if checkpoint is not None:
            digest = fingerprint(settings, self._given_seed, source, validation)
            saved = Checkpoint(Path(checkpoint), digest, resume)
        study, seed = study_of(source, settings.shots), seed_from(self.random_state)
        data = recorded_data(study, validation)
        with deferred_interrupt() as interrupt:
            journal = Journal(seed, settings.time_limit, saved, progress, data, interrupt)
            fitted, warnings = fit(Search(study, settings, journal), validation)
            fitted = replace(fitted, classes=classes, feature_names=feature_names)
            self._keep(fitted, _origin_of(study, fitted))
        for warning in warnings:
            warn(warning)
        return self

    def _column_names(self, states: Any, validation: tuple[Any, Any] | None) -> list[str] | None:
        """A data frame's, once the validation states are known to have the same."""
        blank = type(self)()  # So that a fit which fails leaves this model as it was.
        _check_columns(blank, states, reset=True)
        if validation is not None:
            _check_columns(blank, validation[0])
        return list(blank.feature_names_in_) if hasattr(blank, "feature_names_in_") else None

    def _settings(self) -> Settings:
        return Settings.checked(vars(self))

    @property
    def _given_seed(self) -> int | None:
        return int(self.random_state) if isinstance(self.random_state, Integral) else None

    def _keep(self, fitted: Fitted, origin: Study | Explanation) -> None:
        """`origin` is what was fitted, until `explain` has reduced it to its numbers."""
        self._fitted, self._origin = fitted, origin
        measurement = fitted.measurement
        self.structure_, self.windows_ = measurement.structure, measurement.windows
        self.depth_, self.replicas_ = fitted.depth, measurement.replicas
        self.ancillas_ = max(
            (each.architecture.ancillas for each in measurement.networks), default=0
        )
        self.architecture_ = Architecture(1, self.replicas_, self.ancillas_).name
        self.output_ = fitted.network.readout.name if measurement.is_one_network else "table"
        if fitted.tuned is not None:
            self.output_ = fitted.tuned.output
        self.held_out_loss_, self.candidates_ = fitted.held_out, fitted.candidates
        self.loss_, self.n_iter_ = fitted.loss, len(fitted.history)
        fields = [(name, float) for name in HISTORY_FIELDS[: fitted.history.shape[1]]]
        self.history_ = np.ascontiguousarray(fitted.history).view(fields)[:, 0]
        self.optimizer_, self.seed_ = fitted.optimizer, fitted.seed
        self.stop_reason_ = str(fitted.stop)
        self.n_features_in_ = 2**measurement.n_qubits
        if fitted.feature_names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(fitted.feature_names, object)
        if fitted.classes is not None:
            self.classes_ = fitted.classes

    @property
    def _result(self) -> Fitted:
        if "_fitted" not in vars(self):
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    @property
    def network_(self) -> Network:
        """The gates, their layout and their readout, if the model is one network."""
        return self._result.network

    @property
    def parameters_(self) -> Parameters:
        """Those of the `ansatz`, in the order and shape that its framework takes."""
        if (tuned := self._result.tuned) is None:
            raise NotOneCircuitError("Only a fit with an ansatz has parameters_. See network_.")
        return tuned.ansatz.form.shaped(tuned.parameters.copy())

    @property
    def placement_(self) -> tuple[int, ...]:
        return self.network_.architecture.placement

    @property
    def readout_(self) -> tuple[int, ...]:
        return self.network_.layout.readout

    @property
    def table_(self) -> Real:
        """(2**r,) values of the readout's outcomes, or (K, 2**r) for K outputs or classes."""
        values = self.network_.outcome_values
        return values[0] if len(values) == 1 else values

    @property
    def scale_(self) -> float | Real:
        return self._affine_part("scale", 1.0)

    @property
    def shift_(self) -> float | Real:
        return self._affine_part("shift", 0.0)

    def _affine_part(self, name: str, of_vote: float) -> float | Real:
        if (tuned := self._result.tuned) is not None:
            return float(getattr(tuned, name))
        readout = self.network_.readout
        if isinstance(readout, Table):
            raise NotOneCircuitError(
                f"A table has no {name}_: each outcome has its own value, in table_. Run the "
                "circuits that model.circuits() gives, and pass their counts to model.estimate."
            )
        values: Real = getattr(readout, name, np.full(len(readout.values), of_vote))
        return float(values[0]) if len(values) == 1 else values

    def _checked(self, states: Any, allow_mixed: bool) -> Batch:
        """The states, once they are known to suit the model."""
        fitted = self._result
        _check_columns(self, states)
        batch = as_batch(states)
        fitted.measurement.on(int(batch.lengths.min())).on(int(batch.lengths.max()))
        fitted.domain.check(batch, self.replicas_, allow_mixed)
        return batch

    @own_threads()
    def explain(self) -> Explanation:
        """Split the loss into noise, floor and the rest, and say what to change.

        Returns:
            An `Explanation`, which prints as a table. Its `loss` is `noise` + `architecture` +
            `training`, and parts past the size limits are None. It also has `proved_floor`,
            `held_out_gap`, `obstruction` and `advice`.

        Raises:
            InputError: The model is not fitted.
        """
        fitted = self._result
        if not isinstance(self._origin, Explanation) and fitted.tuned is not None:
            self._origin = explain_tuning(self._origin, fitted)
        elif not isinstance(self._origin, Explanation):
            self._origin = explain(self._origin, fitted, self._settings())
        return self._origin

    def summary(self) -> dict[str, Any]:
        """The main fitted attributes, for a log or a table.

        Returns:
            A dictionary of plain values, named without their underscore. Those that have no meaning
            for this model are None.

        Raises:
            InputError: The model is not fitted.
        """
        fitted = self._result
        names = (
            "structure", "architecture", "replicas", "ancillas", "placement", "readout", "depth",
            "output", "scale", "shift", "optimizer", "stop_reason", "n_iter", "loss",
            "held_out_loss", "seed",
        )  # fmt: skip
        summary = {name: _plain(getattr(self, f"{name}_", None)) for name in names}
        summary["constant_loss"] = fitted.candidates.constant_loss
        if fitted.tuned is not None:
            summary["parameters"] = fitted.tuned.parameters.tolist()
        summary["candidates"] = fitted.candidates.to_dicts()
        return summary if fitted.classes is None else summary | {"classes": fitted.classes.tolist()}

    def plot(self, path: PathLike) -> None:
        """Draw the loss curves above the proved floor.

        Args:
            path: A .png, .pdf or .svg file.

        Raises:
            InputError: The model is not fitted, or the path has another suffix.
        """
        explanation, title = self.explain(), f"{self.architecture_}, depth {self.depth_}"
        if explanation.shares:
            explanation.plot(path)
        else:
            plot_history(self.history_, title, explanation.proved_floor, path)

    def save(self, path: PathLike) -> None:
        """Write the model, whole or not at all, as plain data that `qexpress.load` reads.

        Args:
            path: The file to write. One that exists is replaced. The example of `load` shows both.

        Raises:
            InputError: The model is not fitted.
        """
        parameters = self.get_params() | {"random_state": self._given_seed, "ansatz": None}
        plain = {name: _plain(value) for name, value in parameters.items()}
        write_model(path, plain, self._result, self.explain())

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the explanation, and not the training data."""
        if "_fitted" in vars(self):
            self.explain()
        return dict(super().__getstate__())


def _check_columns(model: Model, states: Any, reset: bool = False) -> None:
    """scikit-learn's check of `feature_names_in_`, which `reset` sets instead."""
    try:
        validate_data(model, states, reset=reset, skip_check_array=True, ensure_2d=False)
    except (TypeError, ValueError) as error:
        raise InputError(str(error).strip()) from error


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str) else np.asarray(value).tolist()


def _origin_of(study: Study, fitted: Fitted) -> Study | Explanation:
    """What `explain` will need. States are copied, since their owner may change them."""
    if not isinstance(study, DataStudy):
        return study
    if is_recurrent(fitted.measurement) or not (fitted.measurement.is_one_network or fitted.tuned):
        return unexamined(fitted)
    if study.task.factors.nbytes > MAX_KEPT_BYTES:
        return explain_tuning(None, fitted) if fitted.tuned else unexamined(fitted)
    copy = DataStudy(
        replace(study.task, states=DenseBatch(study.task.factors.copy())), study.effort
    )
    copy.errors = {} if study.shots else study.errors
    return copy
