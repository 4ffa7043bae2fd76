"""Run a network through any Qiskit V2 sampler: a simulator or a device."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qexpress.circuits.network import Network
from qexpress.export.preparation import as_inputs, check_bound, prepare_vector
from qexpress.export.program import Program
from qexpress.export.qiskit_circuit import prepend_circuit, to_qiskit, write_qiskit
from qexpress.export.shots import Estimate, check_shots, estimate_from_counts
from qexpress.support.errors import InputError, QexpressError

MAX_JOB_EXECUTIONS = 10**7
"""Circuits times shots. IBM's devices refuse a larger job."""


def run_on_sampler(
    network: Network,
    states: Any,
    sampler: Any,
    *,
    shots: int,
    backend: Any = None,
    pass_manager: Any = None,
) -> Estimate:
    """Prepare each state on every replica, run the network, and estimate the outputs.

    Args:
        states: (N, 2**n) state vectors, or one or more Qiskit circuits that prepare the states.
        sampler: A `qiskit.primitives.BaseSamplerV2`.
        backend: The device behind the sampler. The circuits are transpiled for it, reproducibly.
        pass_manager: In place of `backend`, for control over the transpilation.
    """
    from qiskit.exceptions import QiskitError
    from qiskit.primitives import BaseSamplerV2
    from qiskit.transpiler import generate_preset_pass_manager

    shots = check_shots(shots)
    if not isinstance(sampler, BaseSamplerV2):
        raise InputError(
            f"sampler must be a Qiskit V2 sampler; received {type(sampler).__name__}. "
            "For a backend, pass BackendSamplerV2(backend=backend) and backend=backend."
        )
    if backend is not None:
        if pass_manager is not None:
            raise InputError("Pass either backend or pass_manager; received both.")
        # A simulator may have no fixed size.
        if backend.num_qubits is not None and backend.num_qubits < network.layout.n_wires:
            raise InputError(
                f"backend must have at least the model's {network.layout.n_wires} qubits; received "
                f"one with {backend.num_qubits}. Use a larger device, or fewer replicas."
            )
        pass_manager = generate_preset_pass_manager(backend=backend, seed_transpiler=0)

    body = to_qiskit(network)
    circuits = [
        prepend_circuit(body, preparation, network.architecture, "states")
        for preparation in _preparations(states, network.architecture.n_qubits)
    ]
    try:
        if pass_manager is not None:
            # Qiskit would otherwise fork workers, which is unsafe once threads are running.
            circuits = pass_manager.run(circuits, num_processes=1)
        results = list(_sample(sampler, circuits, shots))
    except QiskitError as error:
        remedy = " They were not transpiled; for that, pass the sampler's backend as backend=."
        raise QexpressError(
            f"Qiskit could not run the circuits: {error.message.rstrip('.')}."
            f"{remedy if pass_manager is None else ''}"
        ) from error

    counts = np.zeros((len(circuits), 2 ** len(network.layout.readout)), int)
    for row, result in zip(counts, results, strict=True):
        for bits, count in result.items():
            row[int(bits[::-1], 2)] = count  # Qiskit writes bit 0 last.
    return estimate_from_counts(counts, network.outcome_values)


def _sample(sampler: Any, circuits: list[Any], shots: int) -> Iterator[dict[str, int]]:
    """Each circuit's counts, from as few jobs as the cap allows."""
    # A circuit's shots stay in one job, since a seeded sampler would repeat its draws in the next.
    size = max(1, MAX_JOB_EXECUTIONS // shots)
    for start in range(0, len(circuits), size):
        for result in sampler.run(circuits[start : start + size], shots=shots).result():
            yield result.data.c.get_counts()


def _preparations(states: Any, n_qubits: int) -> list[Any]:
    """A Qiskit circuit for each state."""
    from qiskit import QuantumCircuit

    circuits = list(states) if isinstance(states, list | tuple) else [states]
    if circuits and all(isinstance(circuit, QuantumCircuit) for circuit in circuits):
        for circuit in circuits:
            check_bound("states", circuit)
        return circuits
    vectors = as_inputs(states, n_qubits)
    if vectors.ndim != 2:
        raise InputError(
            "states must be state vectors or circuits, since a circuit prepares a pure state; "
            "received density matrices. Use predict(shots=...) or predict_noisy for those."
        )
    return [
        write_qiskit(Program(n_qubits, tuple(prepare_vector(vector).instructions), readout=()))
        for vector in vectors
    ]
