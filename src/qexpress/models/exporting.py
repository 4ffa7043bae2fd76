"""A fitted model's circuits, in other frameworks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from qexpress.circuits.measurement import NotOneCircuitError
from qexpress.circuits.network import Network
from qexpress.circuits.settings import WholeSetting
from qexpress.export import cirq_circuit, drawing, pennylane_circuit, qasm, qiskit_circuit
from qexpress.export.description import plain_classes
from qexpress.export.preparation import width_of
from qexpress.export.synthesis import count_cnots
from qexpress.models.predicting import PredictingModel
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Real
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError

if TYPE_CHECKING:
    from cirq import Circuit
    from pennylane import QNode
    from qiskit import QuantumCircuit


class ExportableModel(PredictingModel):
    """`setting` picks one of the circuits that `circuits` lists, for a model that has several."""

    @property
    def n_cnots_(self) -> int:
        """The CNOTs in all of the model's circuits together."""
        return sum(count_cnots(setting.network) for setting in self._schedule().settings)

    @property
    def shot_shares_(self) -> Real:
        """(n_settings,): the fraction of a state's shots that each of `circuits` should get."""
        return self._schedule().shares

    def circuits(self, preparation: Any = None) -> "list[QuantumCircuit]":
        """The Qiskit circuits that measure one state, one for each setting.

        Run each for its `metadata["share"]` of the shots, and pass the counts to `estimate`. The
        metadata also says how to turn the bits into a prediction without this library.

        Args:
            preparation: A state vector, or a Qiskit circuit on the qubits of one state. It is
                added on every replica, and it sets the length for a shared model.

        Returns:
            `QuantumCircuit`s of u3 and cx gates, each checked by simulation. A model that is a
            constant may have none.

        Raises:
            InputError: The preparation does not suit the model.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Magnetization(2))
            >>> [circuit.metadata["share"] for circuit in model.circuits([1, 0, 0, 0])]
            [1.0]
        """
        n_settings = len(self._schedule(width_of(preparation)).settings)
        return [self.to_qiskit(preparation=preparation, setting=k) for k in range(n_settings)]

    def for_length(self, n_qubits: int) -> Self:
        """A copy of a shared or recurrent model, whose exports are for chains of this length.

        Args:
            n_qubits: The length of the chain.

        Returns:
            The copy. This model does not change.

        Raises:
            InputError: The model cannot take this length, or was calibrated at another.

        Example:
            >>> import qexpress as qx
            >>> states = qx.states.haar(3, 20, seed=0)
            >>> model = qx.QNNRegressor(structure="shared", windows=1, replicas=1, random_state=0)
            >>> model = model.fit(states, qx.targets.Magnetization(3)(states))
            >>> model.for_length(8).to_qiskit().num_qubits
            8
        """
        self._schedule(n_qubits := check_integer("n_qubits", n_qubits))
        return self._with(measurement=self._result.measurement.on(n_qubits))

    def to_qasm(
        self, *, version: int = 2, preparation: Any = None, setting: int | None = None
    ) -> str:
        """The circuit in OpenQASM.

        Args:
            version: 2 or 3.
            preparation: A (2**n,) state vector or a Qiskit circuit, to add on every replica.
            setting: Which of `circuits` to take, for a model that has several.

        Returns:
            The text. `q[i]` is wire i, and the comments say how bits become predictions.

        Raises:
            InputError: The model has several circuits and `setting` names none of them, or the
                preparation does not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> "OPENQASM 2.0;" in model.to_qasm()
            True
        """
        network, facts = self._one_circuit(setting, preparation)
        return qasm.to_qasm(network, version=version, preparation=preparation, facts=facts)

    def to_qiskit(
        self, *, preparation: Any = None, measure: bool = True, setting: int | None = None
    ) -> "QuantumCircuit":
        """The circuit in Qiskit.

        Args:
            preparation: A (2**n,) state vector or a Qiskit circuit, to add on every replica.
            measure: Whether to end by measuring readout wire k into bit k of the register `c`.
            setting: Which of `circuits` to take, for a model that has several.

        Returns:
            A `QuantumCircuit` in which qubit i is wire i. Its `metadata` says how to read the bits.

        Raises:
            InputError: The model has several circuits and `setting` names none of them, or the
                preparation does not suit it.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.to_qiskit(preparation=[0.6, 0.8]).num_qubits
            1
        """
        return self._export(qiskit_circuit.to_qiskit, preparation, measure, setting)

    def to_pennylane(
        self, *, preparation: Any = None, measure: bool = True, setting: int | None = None
    ) -> "QNode | Callable[..., None]":
        """The circuit in PennyLane.

        Args:
            preparation: A (2**n,) state vector, a quantum function or a QNode, to add on every
                replica. A function's arguments become the export's.
            measure: False gives a quantum function that only applies the gates.
            setting: Which of `circuits` to take, for a model that has several.

        Returns:
            A QNode on `default.qubit`. It gives the bare output; or for a classifier or a table,
            the probability of each outcome.

        Raises:
            InputError: The model has several circuits and `setting` names none of them, or the
                preparation does not suit it.
            UnavailableError: PennyLane is not installed.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> round(float(model.to_pennylane(preparation=[0.6, 0.8])()), 3)
            -0.28
        """
        return self._export(pennylane_circuit.to_pennylane, preparation, measure, setting)

    def to_cirq(
        self, *, preparation: Any = None, measure: bool = True, setting: int | None = None
    ) -> "Circuit":
        """The circuit in Cirq.

        Args:
            preparation: A (2**n,) state vector or a Cirq circuit, to add on every replica.
            measure: Whether to end by measuring the readout wires.
            setting: Which of `circuits` to take, for a model that has several.

        Returns:
            A `cirq.Circuit` in which `LineQubit(i)` is wire i.

        Raises:
            InputError: The model has several circuits and `setting` names none of them, or the
                preparation does not suit it.
            UnavailableError: Cirq is not installed.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> model.to_cirq().all_qubits()
            frozenset({cirq.LineQubit(0)})
        """
        return self._export(cirq_circuit.to_cirq, preparation, measure, setting)

    def draw(self, path: PathLike | None = None, *, setting: int | None = None) -> str:
        """Draw the circuit, as in `print(model.draw())`.

        Args:
            path: A .png, .pdf or .svg file, if you want a picture too.
            setting: Which of `circuits` to take, for a model that has several.

        Returns:
            The drawing as text.

        Raises:
            InputError: The model has several circuits and `setting` names none of them, or the path
                has another suffix.

        Example:
            >>> import qexpress as qx
            >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
            >>> "r0_q0" in model.draw()  # Qubit 0 of replica 0.
            True
        """
        return drawing.draw(self._one_circuit(setting)[0], path)

    def _export(self, write: Any, preparation: Any, measure: bool, setting: int | None) -> Any:
        network, facts = self._one_circuit(setting, preparation)
        return write(network, preparation=preparation, measure=measure, facts=facts)

    def _one_circuit(
        self, setting: int | None, preparation: Any = None
    ) -> tuple[Network, dict[str, Any]]:
        """A setting's network, and what its export must say besides."""
        fitted, schedule = self._result, self._schedule(width_of(preparation))
        if (count := len(schedule.settings)) != 1 and setting is None:
            raise NotOneCircuitError(
                f"This model takes {count} circuits, not one. Run those that model.circuits() "
                "gives, and pass their counts to model.estimate; or export each with setting=k."
            )
        if (number := check_integer("setting", 0 if setting is None else setting, 0)) >= count:
            raise InputError(f"setting must be below the model's {count}; received {number}.")
        chosen, share = schedule.settings[number], float(schedule.shares[number])
        facts: dict[str, Any] = {"setting": number, "n_settings": count, "share": share}
        if not isinstance(chosen, WholeSetting):
            facts["offset"] = schedule.offset.tolist()
        if fitted.classes is not None:
            facts["classes"] = plain_classes(fitted.classes)
            kind = "output k" if fitted.measurement.is_vote else "entry k of the outputs' softmax"
            facts["probability"] = f"that of classes[k] is {kind}"
        if fitted.calibration:
            facts["calibration_errors"] = fitted.calibration.errors.tolist()
        return chosen.network, facts
