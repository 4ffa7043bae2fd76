"""The scikit-learn estimators."""

from inspect import cleandoc
from typing import Any, Self, overload

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score

from qexpress.circuits.task import classification_task, regression_task
from qexpress.export.shots import Estimate
from qexpress.inputs.labels import are_classes, as_class_labels
from qexpress.models.base import Model
from qexpress.models.model_file import read_model
from qexpress.models.settings import Settings
from qexpress.support.arguments import check_choice
from qexpress.support.arrays import Index, Real, Seed
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.targets.base import Target
from qexpress.training.journal import Reporter


def _around_parameters(introduction: str, example: str) -> str:
    """An estimator's docstring. `Model` lists the parameters and attributes that they share."""
    return "\n\n".join(map(cleandoc, (introduction, Model.__doc__ or "", example)))


class QNNRegressor(RegressorMixin, Model):  # type: ignore[misc]
    __doc__ = _around_parameters(
        """A quantum neural network that predicts numbers from states, as a scikit-learn estimator.

        Its bare output is Tr[U^† X U (|0><0| (x) rho^(x)m)]: a circuit U acts on the ancillas and m
        replicas of the state, and X is measured on the readout wire.
        """,
        """
        Example:
            >>> import qexpress as qx
            >>> states = qx.states.haar(n_qubits=1, n_states=20, seed=0)
            >>> labels = qx.targets.Observable("Z")(states)
            >>> model = qx.QNNRegressor(random_state=0).fit(states, labels)
            >>> model.predict([[0.6, 0.8]]).round(3)
            array([-0.28])
            >>> model.summary()["replicas"], bool(model.explain().loss < 1e-8)
            (1, True)
        """,
    )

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
        """Choose and train a model, to minimise the mean of (prediction - label)^2.

        Args:
            X: N states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, a list of `MPS`, or
                `Shadows`.
            y: The labels: (N,) numbers, or (N, K) for K outputs.
            sample_weight: (N,) weights of the states. By default they are equal.
            validation: States and labels whose loss goes into `history_`. They steer nothing.
            checkpoint: A file to which the fit's state is saved about once a second.
            resume: Go on from `checkpoint` if it exists, to the result of an unbroken fit.
            progress: Called with a `Progress` about ten times a second.

        Returns:
            This estimator, fitted.

        Raises:
            InputError: The states, the labels or a parameter is not valid.
            TooLargeError: The job is past a stated limit.

        Example:
            >>> import qexpress as qx
            >>> states = qx.states.haar(n_qubits=1, n_states=20, seed=0)
            >>> labels = qx.targets.Observable("Z")(states)
            >>> qx.QNNRegressor(random_state=0).fit(states, labels).loss_ < 1e-12
            True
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
        """Minimise the exact expected error over Haar-random pure states, with no samples.

        Args:
            target: One of `qexpress.targets`, of known degree.
            checkpoint, resume, progress: As in `fit`.

        Returns:
            This estimator, fitted.

        Raises:
            InputError: `target` is no target or has no known degree, or `batch_size` is set.
            TooLargeError: The job is past a stated limit.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.predict([[0.6, 0.8]]).round(3)
            array([-0.28])
        """
        if not isinstance(target, Target):
            raise InputError(
                f"target must come from qexpress.targets; received {type(target).__name__}. "
                "For a matrix or a Pauli sum, pass qexpress.targets.Observable(operator)."
            )
        if self.batch_size is not None:
            raise InputError("fit_target has no samples to batch. Set batch_size=None.")
        return self._fit(target, None, None, checkpoint, resume, progress)

    @overload
    def predict(
        self, X: Any, *, shots: None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Real: ...
    @overload
    def predict(
        self, X: Any, *, shots: int, seed: Seed = None, allow_mixed: bool = False
    ) -> Estimate: ...
    def predict(
        self, X: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Real | Estimate:
        """The model's outputs on a perfect device.

        Args:
            X: N states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, a list of `MPS`, or
                `Shadows`.
            shots: How many shots to simulate for each state. None gives the exact result.
            seed: For the simulated shots.
            allow_mixed: Take density matrices after training several replicas on pure states.

        Returns:
            (N,) outputs, or (N, K) for K of them; with `shots`, an `Estimate` of those.

        Raises:
            InputError: The model is not fitted, or the states do not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.predict([[0.6, 0.8], [1, 0]]).round(3)
            array([-0.28,  1.  ])
        """
        if shots is None:
            return self._exact(X, allow_mixed)
        return self._estimated(X, shots, seed, allow_mixed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class QNNClassifier(ClassifierMixin, Model):  # type: ignore[misc]
    __doc__ = _around_parameters(
        """A quantum neural network that sorts states into classes, as a scikit-learn estimator.

        Classes may be of any type. The model is either one network whose readout bits name the
        class, or a table or a sum of terms that gives each class a score. Its `output` cannot be
        "affine".
        """,
        """
        Example:
            >>> import qexpress as qx
            >>> states = qx.states.haar(n_qubits=1, n_states=20, seed=0)
            >>> sides = ["up" if z > 0 else "down" for z in qx.targets.Observable("Z")(states)]
            >>> model = qx.QNNClassifier(replicas=1, ancillas=0, random_state=0).fit(states, sides)
            >>> model.predict([[1, 0], [0, 1]]).tolist()
            ['up', 'down']
            >>> model.predict_proba([[1, 0]]).shape
            (1, 2)
        """,
    )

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
        """Choose and train a model that tells the classes apart.

        Args:
            X: N states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, a list of `MPS`, or
                `Shadows`.
            y: (N,) classes, such as names or integers; or (N, n_classes) one-hot rows.
            sample_weight: (N,) weights of the states. By default they are equal.
            validation, checkpoint, resume, progress: As in `QNNRegressor.fit`.

        Returns:
            This estimator, fitted.

        Raises:
            InputError: The states, the classes or a parameter is not valid.
            TooLargeError: The job is past a stated limit.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNClassifier(replicas=1, ancillas=0, random_state=0)
            >>> model.fit([[1, 0], [0, 1]], ["up", "down"]).classes_.tolist()
            ['down', 'up']
        """
        task, classes = classification_task(X, y, sample_weight)
        held = None
        if validation is not None:
            held = classification_task(*_pair(validation), classes=classes)[0]
        names = self._column_names(X, validation)
        return self._fit(task, classes, held, checkpoint, resume, progress, names)

    @overload
    def predict_proba(
        self, X: Any, *, shots: None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Real: ...
    @overload
    def predict_proba(
        self, X: Any, *, shots: int, seed: Seed = None, allow_mixed: bool = False
    ) -> Estimate: ...
    def predict_proba(
        self, X: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> Real | Estimate:
        """The probability of each class.

        For one network whose readout bits name the class, it is the distribution of one shot. For a
        table or a sum of terms, it is the calibrated softmax of the classes' scores.

        Args:
            X: N states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, a list of `MPS`, or
                `Shadows`.
            shots: How many shots to simulate for each state. None gives the exact result.
            seed: For the simulated shots.
            allow_mixed: Take density matrices after training several replicas on pure states.

        Returns:
            (N, n_classes) probabilities in the order of `classes_`; with `shots`, an `Estimate`.

        Raises:
            InputError: The model is not fitted, or the states do not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNClassifier(replicas=1, ancillas=0, random_state=0)
            >>> model.fit([[1, 0], [0, 1]], ["up", "down"]).predict_proba([[1, 0]]).round(1)
            array([[0., 1.]])
        """
        if shots is None:
            return self._probabilities(self._exact(X, allow_mixed))
        return self._estimated(X, shots, seed, allow_mixed)

    def predict(
        self, X: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> NDArray[Any]:
        """The class to which `predict_proba` gives the highest probability.

        Args:
            X: N states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, a list of `MPS`, or
                `Shadows`.
            shots: How many shots to simulate for each state. None gives the exact result.
            seed: For the simulated shots.
            allow_mixed: Take density matrices after training several replicas on pure states.

        Returns:
            (N,) entries of `classes_`.

        Raises:
            InputError: The model is not fitted, or the states do not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNClassifier(replicas=1, ancillas=0, random_state=0)
            >>> model.fit([[1, 0], [0, 1]], ["up", "down"]).predict([[0, 1]]).tolist()
            ['down']
        """
        if shots is None:
            outputs = self._exact(X, allow_mixed)
        else:
            outputs = self._estimated(X, shots, seed, allow_mixed).values
        best: Index = outputs.argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the states that `predict` puts in their true class.

        Args:
            X: N states, as in `predict`.
            y: (N,) classes, or (N, n_classes) one-hot rows, as in `fit`.
            sample_weight: (N,) weights of the states. By default they are equal.

        Returns:
            The accuracy, from 0 to 1.

        Raises:
            InputError: The model is not fitted, or the states or the classes do not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNClassifier(replicas=1, ancillas=0, random_state=0)
            >>> model.fit([[1, 0], [0, 1]], ["up", "down"]).score([[1, 0]] * 2, ["up", "down"])
            0.5
        """
        predicted = self.predict(X)
        classes = as_class_labels(y, len(predicted))
        return float(accuracy_score(classes, predicted, sample_weight=sample_weight))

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
    """Read a model that `save` wrote. The file is plain data, and nothing in it is run.

    Args:
        path: The model file.

    Returns:
        The fitted regressor or classifier.

    Raises:
        InputError: The file cannot be read, or holds no valid model.

    Example:
        >>> import qexpress as qx
        >>> from tempfile import TemporaryDirectory
        >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
        >>> with TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.qx")
        ...     qx.load(f"{folder}/model.qx").loss_ == model.loss_
        True
    """
    parameters, fitted, explanation = read_model(path, list(QNNRegressor().get_params()))
    parameters["ansatz"] = fitted.tuned and fitted.tuned.ansatz
    model = (QNNRegressor if fitted.classes is None else QNNClassifier)(**parameters)
    model._keep(fitted, explanation)
    return model
