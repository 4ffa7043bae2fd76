from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import twin
from export.handmade import model_of
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error, pauli_error
from qiskit_aer.noise import amplitude_damping_error as damping_error
from qiskit_aer.primitives import SamplerV2
from twin import NETWORKS

from qexpress.circuits.architecture import Architecture
from qexpress.support.errors import InputError, QexpressError, QexpressWarning, TooLargeError

STATES = np.array([twin.random_vector(2, seed) for seed in range(3)])
ONE_GATE = twin.network(Architecture(2, 1, 0), [(0, 1)], [1])
LINE = [[wire, wire + 1] for wire in range(4)]


pytestmark = pytest.mark.filterwarnings("ignore:.*device's bias")


def run_on_sampler(network, *arguments, **options):
    return with_columns(model_of(network).run(*arguments, **options))


def evaluate_noisy(network, *arguments, **options):
    return with_columns(model_of(network).predict_noisy(*arguments, **options))


def with_columns(estimate):
    values, errors = (a.reshape(len(a), -1) for a in (estimate.values, estimate.standard_errors))
    return replace(estimate, values=values, standard_errors=errors)


def noise_on(*gates, error):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(error, gates)
    return model


def assert_covers(estimate, expected):
    assert estimate.values.shape == expected.shape
    assert (np.abs(estimate.values - expected) < 4 * estimate.standard_errors).all()


@pytest.mark.parametrize("name", ["several readouts", "classifier"])
@pytest.mark.parametrize("sampler", [SamplerV2, StatevectorSampler])
def test_ideal_samplers_cover_the_exact_outputs(name, sampler):
    estimate = run_on_sampler(NETWORKS[name], STATES, sampler(seed=0), shots=4000)
    assert_covers(estimate, twin.outputs(NETWORKS[name], STATES))
    assert estimate.shots == 4000


def test_circuits_can_stand_for_the_states():
    circuit = QuantumCircuit(2)
    circuit.x(0)
    network = NETWORKS["several readouts"]
    for states in (circuit, [circuit]):
        estimate = run_on_sampler(network, states, SamplerV2(seed=0), shots=4000)
        assert_covers(estimate, twin.outputs(network, np.eye(4)[[2]]))


@pytest.mark.filterwarnings("ignore:.*no QubitProperties")
@pytest.mark.parametrize("route", ["backend", "pass_manager"])
def test_a_fake_device_is_routed_and_read_in_the_right_order(route):
    backend = GenericBackendV2(5, coupling_map=LINE, seed=0, noise_info=False)
    manager = generate_preset_pass_manager(1, backend, seed_transpiler=1)
    sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": 0})
    network, option = NETWORKS["classifier"], backend if route == "backend" else manager
    estimate = run_on_sampler(network, STATES, sampler, shots=4000, **{route: option})
    assert_covers(estimate, twin.outputs(network, STATES))


def test_a_backend_of_no_fixed_size_is_used():
    backend = BasicSimulator()
    assert backend.num_qubits is None
    sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": 0})
    estimate = run_on_sampler(ONE_GATE, STATES, sampler, shots=1000, backend=backend)
    assert_covers(estimate, twin.outputs(ONE_GATE, STATES))


def test_a_samplers_refusal_of_untranspiled_circuits_names_the_remedy():
    circuit, inner = QuantumCircuit(2), QuantumCircuit(2, name="mine")
    inner.h(0)
    circuit.append(inner.to_gate(), [0, 1])
    with pytest.raises(QexpressError, match=r"mine.*backend="):
        run_on_sampler(ONE_GATE, circuit, SamplerV2(), shots=10)


@pytest.mark.parametrize(
    ("shots", "sizes"), [(3_333_333, [3]), (5_000_000, [2, 1]), (10**7 + 1, [1, 1, 1])]
)
def test_jobs_stay_within_ten_million_executions(shots, sizes):
    jobs = []

    class Thrifty(SamplerV2):
        def run(self, pubs, *, shots):
            jobs.append((len(pubs), shots))
            return super().run(pubs, shots=4000)

    estimate = run_on_sampler(ONE_GATE, STATES, Thrifty(seed=0), shots=shots)
    assert jobs == [(size, shots) for size in sizes]
    assert_covers(estimate, twin.outputs(ONE_GATE, STATES))


def test_the_sampler_refuses_what_it_cannot_run():
    small = GenericBackendV2(2, seed=0)
    for states, sampler, options, message in [
        (STATES, small, {}, "V2 sampler"),
        (STATES, SamplerV2(), {"backend": small}, "at least the model's 5 qubits"),
        (STATES, SamplerV2(), {"backend": small, "pass_manager": object()}, "received both"),
        (np.eye(4)[None] / 4, SamplerV2(), {}, "density matrices"),
        ([QuantumCircuit(3)], SamplerV2(), {}, "states must have the 2 qubit"),
    ]:
        with pytest.raises(InputError, match=message):
            run_on_sampler(NETWORKS["classifier"], states, sampler, shots=10, **options)


@pytest.mark.parametrize("name", ["one wire", "several readouts", "classifier", "idle wires"])
def test_no_noise_gives_the_exact_outputs_of_pure_and_mixed_states(name):
    network = NETWORKS[name]
    pure = np.array([twin.random_vector(network.architecture.n_qubits, seed) for seed in range(2)])
    mixed = np.einsum("mk,ki,kj->mij", [[0.7, 0.3], [0.1, 0.9]], pure, pure.conj())
    for states in (pure, mixed):
        estimate = evaluate_noisy(network, states, NoiseModel())
        assert_allclose(estimate.values, twin.outputs(network, states), rtol=0, atol=1e-10)
        assert estimate.shots is None
        assert not estimate.standard_errors.any()


@pytest.mark.parametrize("gate", ["cx", "cz", "ecr"])
def test_each_entangler_takes_its_error_and_the_input_takes_none(gate):
    states = np.array([twin.random_vector(2, seed) for seed in range(70)])
    estimate = evaluate_noisy(ONE_GATE, states, noise_on(gate, error=depolarizing_error(0.1, 2)))
    assert_allclose(estimate.values, 0.9**3 * twin.outputs(ONE_GATE, states), atol=1e-10)


@pytest.mark.parametrize(
    ("gates", "applied"),
    [
        ("u1 u2 u3", 1),
        ("u", 1),
        ("id sx x", 2),
        ("rz sx x", 5),
        ("rz ry", 3),
        ("rx", 1),
        ("rx ry", 3),
        ("r", 2),
        ("p sx", 5),
    ],
)
def test_errors_on_the_usual_one_qubit_gates_apply(gates, applied):
    network, states = NETWORKS["one wire"], twin.random_vector(1, seed=0)[None]
    model = noise_on(*gates.split(), error=depolarizing_error(0.1, 1))
    expected = 0.9**applied * twin.outputs(network, states)
    assert_allclose(evaluate_noisy(network, states, model).values, expected, atol=1e-10)


@pytest.mark.parametrize("gate", ["cx", "cz", "ecr"])
def test_an_error_listed_for_the_other_direction_applies(gate):
    model = NoiseModel()
    model.add_quantum_error(depolarizing_error(0.1, 2), gate, [1, 0])
    expected = 0.9**3 * twin.outputs(ONE_GATE, STATES)
    assert_allclose(evaluate_noisy(ONE_GATE, STATES, model).values, expected, atol=1e-10)


def test_errors_at_the_measurement_apply_wire_by_wire():
    network = twin.network(Architecture(2, 1, 0), [(0, 1)], [1, 0])
    model = noise_on("measure", error=pauli_error([("X", 0.1), ("I", 0.9)]))
    model.add_all_qubit_readout_error(ReadoutError([[0.95, 0.05], [0.05, 0.95]]))
    model.add_readout_error(ReadoutError([[1, 0], [0.2, 0.8]]), [1], warnings=False)
    expected = 0.8 * twin.outputs(network, STATES) * [0.8, 0.9] + [0.2, 0]
    assert_allclose(evaluate_noisy(network, STATES, model).values, expected, atol=1e-10)


def test_exact_noise_agrees_with_aers_own_shots():
    model = noise_on("u3", "measure", error=damping_error(0.1))
    model.add_all_qubit_quantum_error(depolarizing_error(0.05, 2), "cx")
    model.add_readout_error(ReadoutError([[0.9, 0.1], [0.3, 0.7]]), [4])
    network, zero = NETWORKS["several readouts"], np.eye(4)[:1]
    sampler = SamplerV2(seed=0, options={"backend_options": {"noise_model": model}})
    exact = evaluate_noisy(network, zero, model).values
    assert_covers(run_on_sampler(network, zero, sampler, shots=20_000), exact)
    assert_covers(evaluate_noisy(network, zero, model, shots=20_000, seed=0), exact)


@pytest.mark.filterwarnings("error::qexpress.support.errors.QexpressWarning")
def test_a_devices_noise_applies_on_its_pairs_and_warns_of_others():
    backend = GenericBackendV2(5, ["ecr", "rz", "sx", "x"], coupling_map=LINE, seed=0)
    model, network = NoiseModel.from_backend(backend), NETWORKS["brick wall"]
    change = np.abs(evaluate_noisy(network, STATES, model).values - twin.outputs(network, STATES))
    assert 1e-3 < change.max() < 0.1
    with pytest.warns(QexpressWarning, match=r"no error for ecr on \[0, 3\]"):
        evaluate_noisy(NETWORKS["compressed"], STATES, model)


def test_noise_that_would_be_skipped_is_refused():
    joint = NoiseModel()
    joint.add_readout_error(ReadoutError(np.full((4, 4), 0.25)), [0, 1])
    partly = noise_on("h", error=depolarizing_error(0.1, 1))
    partly.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
    for model, message in [
        (partly, r"\['h'\], which would never apply"),
        (noise_on("swap", error=depolarizing_error(0.1, 2)), "never apply"),
        (noise_on("my_label", error=depolarizing_error(0.1, 1)), "never apply"),
        (joint, "single qubits"),
        (None, "noise_model must be"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_noisy(ONE_GATE, STATES, model)


def test_a_density_matrix_past_the_memory_is_refused():
    with pytest.raises(TooLargeError, match="24 wires"):
        evaluate_noisy(twin.network(Architecture(2, 12, 0), [], [0]), STATES, NoiseModel())


def test_run_checks_the_columns_of_a_data_frame():
    model = model_of(ONE_GATE)
    model.feature_names_in_ = np.array(list("abcd"), object)
    with pytest.raises(InputError, match="feature names"):
        model.run(pd.DataFrame(np.eye(4), columns=list("abdc")), SamplerV2(), shots=10)
