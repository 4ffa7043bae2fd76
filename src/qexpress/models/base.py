"""What the regressor and the classifier share: their parameters, fitting and saving."""

from copy import copy
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from qexpress.ansatz.ansatz import Ansatz
from qexpress.batches.dense import DenseBatch
from qexpress.circuits.recurrent import is_recurrent
from qexpress.circuits.task import Task
from qexpress.engine.devices import engine_for
from qexpress.models.advice import explain, unexamined
from qexpress.models.attributes import DescribedModel, plain
from qexpress.models.explanation import Explanation
from qexpress.models.fitted import Fitted
from qexpress.models.fitting import fingerprint, fit, recorded_data, seed_from, study_of
from qexpress.models.model_file import write_model
from qexpress.models.selection.search import Search
from qexpress.models.settings import Settings
from qexpress.models.tuning import explain_tuning
from qexpress.report.curves import plot_history
from qexpress.support.arrays import Index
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
    """Both this library's error and scikit-learn's."""


class Model(DescribedModel, BaseEstimator):  # type: ignore[misc]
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
        blank._check_columns(states, reset=True)
        if validation is not None:
            blank._check_columns(validation[0])
        return list(blank.feature_names_in_) if hasattr(blank, "feature_names_in_") else None

    def _check_columns(self, states: Any, reset: bool = False) -> None:
        """scikit-learn's check of `feature_names_in_`, which `reset` sets instead."""
        try:
            validate_data(self, states, reset=reset, skip_check_array=True, ensure_2d=False)
        except (TypeError, ValueError) as error:
            raise InputError(str(error).strip()) from error

    def _settings(self) -> Settings:
        return Settings.checked(vars(self))

    @property
    def _given_seed(self) -> int | None:
        return int(self.random_state) if isinstance(self.random_state, Integral) else None

    def _keep(self, fitted: Fitted, origin: Study | Explanation) -> None:
        """`origin` is what was fitted, until `explain` has reduced it to its numbers."""
        self._fitted, self._origin = fitted, origin
        self._set_attributes(fitted)

    def _with(self, **changes: Any) -> Self:
        model = copy(self)
        model._keep(replace(self._result, **changes), self.explain())
        return model

    @property
    def _result(self) -> Fitted:
        if "_fitted" not in vars(self):
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    @own_threads()
    def explain(self) -> Explanation:
        """Split the loss into noise, floor and the rest, and say what to change.

        Returns:
            An `Explanation`, which prints as a table. Its `loss` is `noise` + `architecture` +
            `training`, and parts past the size limits are None. It also has `proved_floor`,
            `held_out_gap`, `obstruction` and `advice`.

        Raises:
            InputError: The model is not fitted.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.explain().advice
            'Nothing to change: the fit is exact on all pure states.'
        """
        fitted = self._result
        if not isinstance(self._origin, Explanation) and fitted.tuned is not None:
            self._origin = explain_tuning(self._origin, fitted)
        elif not isinstance(self._origin, Explanation):
            self._origin = explain(self._origin, fitted, self._settings())
        return self._origin

    def plot(self, path: PathLike) -> None:
        """Draw the loss curves above the proved floor.

        Args:
            path: A .png, .pdf or .svg file.

        Raises:
            InputError: The model is not fitted, or the path has another suffix.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.plot("loss.png")  # doctest: +SKIP
        """
        explanation, title = self.explain(), f"{self.architecture_}, depth {self.depth_}"
        if explanation.shares:
            explanation.plot(path)
        else:
            plot_history(self.history_, title, explanation.proved_floor, path)

    def save(self, path: PathLike) -> None:
        """Write the model, whole or not at all, as plain data that `qexpress.load` reads.

        Args:
            path: The file to write. One that exists is replaced.

        Raises:
            InputError: The model is not fitted.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> from tempfile import TemporaryDirectory
            >>> with TemporaryDirectory() as folder:
            ...     model.save(f"{folder}/model.qx")
        """
        parameters = self.get_params() | {"random_state": self._given_seed, "ansatz": None}
        parameters = {name: plain(value) for name, value in parameters.items()}
        write_model(path, parameters, self._result, self.explain())

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the explanation, and not the training data."""
        if "_fitted" in vars(self):
            self.explain()
        return dict(super().__getstate__())


def _origin_of(study: Study, fitted: Fitted) -> Study | Explanation:
    """What `explain` will need. States are copied, since their owner may change them."""
    if not isinstance(study, DataStudy):
        return study
    if is_recurrent(fitted.measurement) or not (fitted.measurement.is_one_network or fitted.tuned):
        return unexamined(fitted)
    if study.task.factors.nbytes > MAX_KEPT_BYTES:
        return explain_tuning(None, fitted) if fitted.tuned else unexamined(fitted)
    task = replace(study.task, states=DenseBatch(study.task.factors.copy()))
    kept = DataStudy(task, study.effort)
    kept.errors = {} if study.shots else study.errors
    return kept
