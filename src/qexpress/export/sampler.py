"""Run a model's settings through any Qiskit V2 sampler: a simulator or a device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from qexpress.circuits.network import Network
from qexpress.export.preparation import check_bound, prepare_vector
from qexpress.export.program import Program
from qexpress.export.qiskit_circuit import prepend_circuit, to_qiskit, write_qiskit
from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.batches import as_many_body
from qexpress.inputs.states import as_states
from qexpress.support.errors import InputError, QexpressError

MAX_JOB_EXECUTIONS = 10**7
"""Circuits times shots. IBM's devices refuse a larger job."""


@dataclass(frozen=True)
class Sampling:
    """A `qiskit.primitives.BaseSamplerV2`, and how circuits are transpiled for it.

    Attributes:
        backend: The device behind the sampler. The circuits are transpiled for it, reproducibly.
        pass_manager: In place of `backend`, for control over the transpilation.
        keeps_qubits: Whether `backend` must give every state the same qubits, as a calibration
            needs. Otherwise each circuit gets those that suit it best.
    """

    sampler: Any
    backend: Any = None
    pass_manager: Any = None
    keeps_qubits: bool = False

    def __post_init__(self) -> None:
        from qiskit.primitives import BaseSamplerV2

        if not isinstance(self.sampler, BaseSamplerV2):
            raise InputError(
                f"sampler must be a Qiskit V2 sampler; received {type(self.sampler).__name__}. "
                "For a backend, pass BackendSamplerV2(backend=backend) and backend=backend."
            )
        if self.backend is not None and self.pass_manager is not None:
            raise InputError("Pass either backend or pass_manager; received both.")

    def counts(
        self, networks: Sequence[Network], preparations: Sequence[Any], shots: Sequence[int]
    ) -> list[list[dict[str, int]]]:
        """For each state, the counts of each network. No job starts until all are transpiled."""
        from qiskit.exceptions import QiskitError

        try:
            circuits = [self._circuits(network, preparations) for network in networks]
            results = [
                list(_sample(self.sampler, *job)) for job in zip(circuits, shots, strict=True)
            ]
        except QiskitError as error:
            remedy = " They were not transpiled; for that, pass the sampler's backend as backend=."
            raise QexpressError(
                f"Qiskit could not run the circuits: {error.message.rstrip('.')}."
                f"{remedy if self.backend is self.pass_manager is None else ''}"
            ) from error
        return [[result[row] for result in results] for row in range(len(preparations))]

    def _circuits(self, network: Network, preparations: Sequence[Any]) -> list[Any]:
        body = to_qiskit(network)
        manager = self.pass_manager if self.backend is None else self._manager(network, body)
        circuits = [prepend_circuit(body, p, network.architecture, "states") for p in preparations]
        # Qiskit would otherwise fork workers, which is unsafe once threads are running.
        return circuits if manager is None else list(manager.run(circuits, num_processes=1))

    def _manager(self, network: Network, body: Any) -> Any:
        from qiskit import QuantumCircuit
        from qiskit.transpiler import generate_preset_pass_manager

        size, architecture = self.backend.num_qubits, network.architecture
        # A simulator may have no fixed size.
        if size is not None and size < architecture.n_wires:
            raise InputError(
                f"backend must have at least the model's {architecture.n_wires} qubits; received "
                f"one with {size}. Use a larger device, or fewer replicas."
            )
        options = {"backend": self.backend, "seed_transpiler": 0}
        manager = generate_preset_pass_manager(**options)
        if not self.keeps_qubits:
            return manager
        # The qubits that suit a typical preparation, which entangles neighbours.
        typical = QuantumCircuit(architecture.n_qubits)
        typical.sx(typical.qubits)
        for qubit in range(1, architecture.n_qubits):
            typical.cz(qubit - 1, qubit)
        typical.barrier()
        layout = manager.run(prepend_circuit(body, typical, architecture)).layout
        qubits = layout and layout.initial_index_layout(filter_ancillas=True)
        return generate_preset_pass_manager(**options, initial_layout=qubits)


def _sample(sampler: Any, circuits: list[Any], shots: int) -> Iterator[dict[str, int]]:
    """Each circuit's counts, from as few jobs as the cap allows."""
    # A circuit's shots stay in one job, since a seeded sampler would repeat its draws in the next.
    size = max(1, MAX_JOB_EXECUTIONS // shots)
    for start in range(0, len(circuits), size):
        for result in sampler.run(circuits[start : start + size], shots=shots).result():
            yield result.data.c.get_counts()


def as_preparations(states: Any) -> list[Any]:
    """A Qiskit circuit for each state, from circuits, vectors or short matrix product states."""
    from qiskit import QuantumCircuit

    circuits = list(states) if isinstance(states, list | tuple) else [states]
    if circuits and all(isinstance(circuit, QuantumCircuit) for circuit in circuits):
        for circuit in circuits:
            check_bound("states", circuit)
        return circuits
    if (batch := as_many_body(states)) is None:
        vectors = as_states(states, name="states")
    elif (dense := batch.dense()) is not None:
        vectors = dense.factors[:, 0]
    else:
        raise InputError(
            "states must be state vectors or circuits; received shadows or long matrix product "
            "states, for which there is no preparation. Pass the circuits that prepare them."
        )
    if vectors.ndim != 2:
        raise InputError(
            "states must be state vectors or circuits, since a circuit prepares a pure state; "
            "received density matrices. Use predict(shots=...) or predict_noisy for those."
        )
    n_qubits = count_qubits(vectors.shape[1])
    return [
        write_qiskit(Program(n_qubits, tuple(prepare_vector(vector).instructions), readout=()))
        for vector in vectors
    ]
