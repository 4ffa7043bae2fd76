"""A fitted model's way out: other frameworks, shots, samplers and noise."""

from dataclasses import replace
from typing import Any

import numpy as np

from qexpress.circuits.task import factors_of
from qexpress.export import cirq_circuit, drawing, noise, pennylane_circuit, qasm, qiskit_circuit
from qexpress.export import sampler as sampling
from qexpress.export.shots import Estimate, sample_estimate, shots_needed
from qexpress.export.synthesis import count_cnots
from qexpress.models.base import Model
from qexpress.support.arrays import Real, Seed
from qexpress.support.atomic import PathLike
from qexpress.support.threads import own_threads
from qexpress.training.prediction import measure, predict


class DeployableModel(Model):
    @property
    def n_cnots_(self) -> int:
        """The CNOTs in every export."""
        return count_cnots(self._result.network)

    def to_qasm(self, *, version: int = 2, preparation: Any = None) -> str:
        """OpenQASM text. `q[i]` is wire i, and the mean of (-1)^bit is the bare output."""
        return qasm.to_qasm(self._result.network, version=version, **self._options(preparation))

    def to_qiskit(self, *, preparation: Any = None, measure: bool = True) -> Any:
        """A `QuantumCircuit`, with `preparation` on every replica if it is given."""
        network = self._result.network
        return qiskit_circuit.to_qiskit(network, measure=measure, **self._options(preparation))

    def to_pennylane(self, *, preparation: Any = None, measure: bool = True) -> Any:
        """A QNode that returns the bare output; without `measure`, a quantum function."""
        network = self._result.network
        return pennylane_circuit.to_pennylane(
            network, measure=measure, **self._options(preparation)
        )

    def to_cirq(self, *, preparation: Any = None, measure: bool = True) -> Any:
        """A `cirq.Circuit` in which `LineQubit(i)` is wire i."""
        network = self._result.network
        return cirq_circuit.to_cirq(network, measure=measure, **self._options(preparation))

    def draw(self, path: PathLike | None = None) -> str:
        """The circuit as text. With a path to a .png, .pdf or .svg file, also a picture there."""
        return drawing.draw(self._result.network, path)

    def shots_needed(self, precision: float, states: Any = None) -> int:
        """Shots that bring the standard deviation down to `precision`, for these or any states."""
        probabilities = None if states is None else self._probabilities(states, allow_mixed=False)
        return shots_needed(self._result.network.outcome_values, precision, probabilities)

    def run(
        self,
        states: Any,
        sampler: Any,
        *,
        shots: int,
        backend: Any = None,
        pass_manager: Any = None,
    ) -> Estimate:
        """Estimate the outputs on a Qiskit V2 sampler, for vectors or preparing circuits."""
        network = self._result.network
        options = {"backend": backend, "pass_manager": pass_manager}
        return _squeezed(sampling.run_on_sampler(network, states, sampler, shots=shots, **options))

    def predict_noisy(
        self,
        states: Any,
        noise_model: Any,
        *,
        shots: int | None = None,
        seed: Seed = None,
        allow_mixed: bool = False,
    ) -> Estimate:
        """The outputs under a Qiskit Aer noise model; exact without `shots`."""
        self._checked(states, allow_mixed)
        network = self._result.network
        return _squeezed(noise.evaluate_noisy(network, states, noise_model, shots=shots, seed=seed))

    def prediction_columns(
        self, states: Any, *, shots: int | None = None, seed: Seed = None, allow_mixed: bool = False
    ) -> dict[str, list[Any]]:
        """Predictions as named columns of plain values, for a table or a data frame."""
        result, classes = self._outputs(states, shots, seed, allow_mixed), self._result.classes
        name = "prediction" if classes is None else "probability"
        parts = {name: result if shots is None else result.values}
        if shots is not None:
            parts["standard_error"] = result.standard_errors
        columns = {}
        if classes is not None:
            columns["prediction"] = classes[parts["probability"].argmax(axis=1)].tolist()
        for name, values in parts.items():
            if values.ndim == 1:
                columns[name] = values.tolist()
            else:
                suffixes = range(values.shape[1]) if classes is None else classes
                columns |= {
                    f"{name}_{s}": v for s, v in zip(suffixes, values.T.tolist(), strict=True)
                }
        return columns

    @own_threads()
    def _outputs(self, states: Any, shots: int | None, seed: Seed, allow_mixed: bool) -> Any:
        if shots is not None:
            network = self._result.network
            probabilities = self._probabilities(states, allow_mixed)
            return _squeezed(
                sample_estimate(probabilities, network.outcome_values, shots=shots, seed=seed)
            )
        outputs = measure(
            self._result.measurement, self._checked(states, allow_mixed), self.device
        ).T
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    @own_threads()
    def _probabilities(self, states: Any, allow_mixed: bool) -> Real:
        network, batch = self._result.network, self._checked(states, allow_mixed)
        outcomes = network.with_values(np.eye(2 ** len(network.layout.readout)))
        return predict(outcomes, factors_of(batch), self.device).T

    def _options(self, preparation: Any) -> dict[str, Any]:
        classes = self._result.classes
        return {
            "preparation": preparation,
            "classes": None if classes is None else classes.tolist(),
        }


def _squeezed(estimate: Estimate) -> Estimate:
    """One output is a vector, as it is from `predict`."""
    if estimate.values.shape[1] > 1:
        return estimate
    return replace(
        estimate, values=estimate.values[:, 0], standard_errors=estimate.standard_errors[:, 0]
    )
