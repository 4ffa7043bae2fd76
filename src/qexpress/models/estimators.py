"""The scikit-learn estimators."""

from typing import Any, Self

from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from qexpress.circuits.task import classification_task, regression_task
from qexpress.inputs.labels import are_classes
from qexpress.models.base import Model
from qexpress.models.deployment import DeployableModel
from qexpress.models.model_file import read_model
from qexpress.models.settings import Settings
from qexpress.support.arguments import check_choice
from qexpress.support.arrays import Seed
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.targets.base import Target
from qexpress.training.journal import Reporter


class QNNRegressor(RegressorMixin, DeployableModel):  # type: ignore[misc]
    __doc__ = Model.__doc__

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        progress: Reporter | None = None,
    ) -> Self:
        """Minimise the mean squared error.

        Args:
            X: The states: (N, 2**n) vectors or (N, 2**n, 2**n) density matrices.
            y: The labels: (N,) numbers, or (N, K) for K readout wires.
            validation: States and labels whose loss goes into `history_`. They steer nothing.
            checkpoint: A file to which the fit's state is saved about once a second.
            resume: Go on from `checkpoint` if it exists, to the result of an unbroken fit.
            progress: Called with a `Progress` about ten times a second.
        """
        task = regression_task(X, y, sample_weight)
        held = None if validation is None else regression_task(*_pair(validation))
        names = self._column_names(X, validation)
        return self._fit(task, None, held, checkpoint, resume, progress, names)

    def fit_target(
        self,
        target: Target,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        progress: Reporter | None = None,
    ) -> Self:
        """Minimise the exact expected error over Haar-random pure states, with no samples."""
        if not isinstance(target, Target):
            raise InputError(
                f"target must come from qexpress.targets; received {type(target).__name__}. "
                "For a matrix or a Pauli sum, pass qexpress.targets.Observable(operator)."
            )
        if self.batch_size is not None:
            raise InputError("fit_target has no samples to batch. Set batch_size=None.")
        return self._fit(target, None, None, checkpoint, resume, progress)

    def predict(
        self, X: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Any:
        """The (N,) or (N, K) outputs; with `shots`, an `Estimate` of them.

        Args:
            allow_mixed: Take density matrices after training several replicas on pure states.
        """
        return self._outputs(X, shots, seed, allow_mixed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class QNNClassifier(ClassifierMixin, DeployableModel):  # type: ignore[misc]
    """Classes of any type, read from ceil(log2(n_classes)) wires.

    Its parameters are those of `QNNRegressor`. Its loss is the mean squared error of the class
    probabilities, which are those of the readout's outcomes; so its output is always bare.
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        progress: Reporter | None = None,
    ) -> Self:
        """As `QNNRegressor.fit`, with one class for each state."""
        task, classes = classification_task(X, y, sample_weight)
        held = None
        if validation is not None:
            held = classification_task(*_pair(validation), classes=classes)[0]
        names = self._column_names(X, validation)
        return self._fit(task, classes, held, checkpoint, resume, progress, names)

    def predict_proba(
        self, X: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Any:
        """(N, n_classes): each class's chance in one shot; with `shots`, an `Estimate`."""
        outputs = self._outputs(X, shots, seed, allow_mixed)
        if shots is not None:
            return outputs
        return outputs.clip(0, 1) if self._result.measurement.is_vote else softmax(outputs, axis=1)

    def predict(
        self, X: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Any:
        """The most likely class; with `shots`, the most frequent one."""
        outputs = self._outputs(X, shots, seed, allow_mixed)
        return self.classes_[(outputs if shots is None else outputs.values).argmax(axis=1)]

    def _settings(self) -> Settings:
        check_choice("A classifier's output", self.output, ("auto", "bare", "table"))
        return super()._settings()


def estimator_for(labels: Any, classify: bool | None) -> type[QNNRegressor | QNNClassifier]:
    """The classifier on request, and by default for labels that are not numbers."""
    return QNNClassifier if are_classes(labels, classify) else QNNRegressor


def _pair(validation: Any) -> tuple[Any, Any]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("validation must be a pair (states, labels).")
    return validation[0], validation[1]


def load(path: PathLike) -> QNNRegressor | QNNClassifier:
    """Read a model that `save` wrote."""
    parameters, fitted, explanation = read_model(path, list(QNNRegressor().get_params()))
    parameters["ansatz"] = fitted.tuned and fitted.tuned.ansatz
    model = (QNNRegressor if fitted.classes is None else QNNClassifier)(**parameters)
    model._keep(fitted, explanation)
    return model
