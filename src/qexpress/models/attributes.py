"""An estimator's fitted attributes, which `Model` documents."""

from abc import abstractmethod
from typing import Any

import numpy as np

from qexpress.ansatz.parameters import Parameters
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import NotOneCircuitError
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Table
from qexpress.models.deployment import DeployableModel
from qexpress.models.fitted import HISTORY_FIELDS, Fitted
from qexpress.support.arrays import Real


class DescribedModel(DeployableModel):
    @property
    @abstractmethod
    def _result(self) -> Fitted: ...

    def _set_attributes(self, fitted: Fitted) -> None:
        """They are not properties, since scikit-learn tells a fitted estimator by its `vars`."""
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
        """The wire of each ancilla, and then of each replica's qubits."""
        return self.network_.architecture.placement

    @property
    def readout_(self) -> tuple[int, ...]:
        """The measured wires."""
        return self.network_.layout.readout

    @property
    def table_(self) -> Real:
        """(2**r,) or (K, 2**r) values of the outcomes. After `calibrate`, the device's."""
        values = self._result.on_device.network.outcome_values
        return values[0] if len(values) == 1 else values

    @property
    def scale_(self) -> float | Real:
        """The factor of an affine output: a number, or (K,)."""
        return self._affine_part("scale", 1.0)

    @property
    def shift_(self) -> float | Real:
        """The offset of an affine output: a number, or (K,)."""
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

    def summary(self) -> dict[str, Any]:
        """The main fitted attributes, for a log or a table.

        Returns:
            A dictionary of plain values, named without their underscore. Those that have no meaning
            for this model are None.

        Raises:
            InputError: The model is not fitted.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.summary()["architecture"]
            'S'
        """
        fitted = self._result
        names = (
            "structure", "architecture", "replicas", "ancillas", "placement", "readout", "depth",
            "output", "scale", "shift", "optimizer", "stop_reason", "n_iter", "loss",
            "held_out_loss", "seed",
        )  # fmt: skip
        summary = {name: plain(getattr(self, f"{name}_", None)) for name in names}
        summary["constant_loss"] = fitted.candidates.constant_loss
        if fitted.tuned is not None:
            summary["parameters"] = fitted.tuned.parameters.tolist()
        summary["candidates"] = fitted.candidates.to_dicts()
        return summary if fitted.classes is None else summary | {"classes": fitted.classes.tolist()}


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, str) else np.asarray(value).tolist()
