import numpy as np
import pytest
from scipy.stats import unitary_group

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import Chain, max_cnots
from qexpress.export.synthesis import count_cnots
from qexpress.hilbert.hermitian import random_hermitian, with_spectrum
from qexpress.hilbert.paulis import pauli_matrix
from qexpress.hilbert.span import Span
from qexpress.training.cnot_search import chain_circuit
from qexpress.training.diagonalise import diagonalising_network
from qexpress.training.eigenproblem import Diagonalising, Eigenproblem, free_table
from qexpress.training.prediction import output_operators


def diagonalised(operators, n_qubits, replicas=1, seed=0, **options):
    """The network, after a check of its mean and of its second moment."""
    basis = Span(2**n_qubits, replicas, symmetric=True).basis()
    architecture, rng = Architecture(n_qubits, replicas, 0), np.random.default_rng(seed)
    operators = np.array(operators, complex)
    network = diagonalising_network(operators, architecture, rng, basis=basis, **options)
    squared = network.with_values(network.outcome_values**2)
    assert np.allclose(output_operators(network, basis), operators, rtol=0, atol=1e-11)
    assert np.allclose(output_operators(squared, basis), operators @ operators, rtol=0, atol=1e-10)
    assert max_cnots(network) == count_cnots(network)
    return network


@pytest.mark.parametrize(("n_qubits", "most"), [(1, 0), (2, 2), (3, 15), (4, 75)])
def test_a_generic_operator_is_measured_in_its_eigenbasis(n_qubits, most):
    operator = random_hermitian(2**n_qubits, np.random.default_rng(1))
    assert max_cnots(diagonalised([operator], n_qubits, max_flops=1e8)) <= most


@pytest.mark.parametrize("n_links", [0, 1, 2])
def test_two_wires_take_as_many_cnots_as_made_the_operator(n_links):
    for seed in range(20):
        rng, gate = np.random.default_rng(seed), np.eye(4)
        for link in range(n_links + 1):
            local = np.kron(*unitary_group.rvs(2, 2, random_state=rng))
            gate = local @ (np.diag([1, 1, 1, -1]) if link else np.eye(4)) @ gate
        operator = with_spectrum(gate, rng.normal(size=4))
        assert max_cnots(diagonalised([operator], 2)) == n_links


@pytest.mark.parametrize(
    ("terms", "n_cnots", "wires"),
    [
        ({"XX": 1, "YY": 1, "ZZ": 1}, 1, (0, 1)),
        ({"XX": 1, "YY": 1}, 1, (0, 1)),
        ({"ZZ": 1, "XI": 0.4}, 1, None),
        ({"ZZ": 1, "XI": 0.4, "IX": 0.4}, 2, None),
        ({"IY": 2, "II": 5}, 0, (1,)),
        ({"ZIX": 1, "ZII": 0.3}, 0, (0, 2)),
        ({"II": 3}, 0, None),
    ],
)
def test_pauli_sums_are_read_on_the_wires_that_matter(terms, n_cnots, wires):
    operator = sum(weight * pauli_matrix(string) for string, weight in terms.items())
    network = diagonalised([operator], len(next(iter(terms))))
    assert max_cnots(network) == n_cnots
    assert wires in (None, network.layout.readout)


def test_the_purity_is_a_bell_measurement():
    target = qx.targets.RenyiMoment(2, 2, [0])
    network = diagonalised([target.symmetric_operator().toarray()], 2, replicas=2)
    assert max_cnots(network) == 1
    assert network.layout.readout in [(0, 2), (1, 3)]


def test_the_singlet_of_two_replicas_takes_whatever_value_is_cheapest():
    basis = Span(2, 2, symmetric=True).basis()
    operator = (
        basis.conj().T @ (pauli_matrix("YY") + pauli_matrix("YI") + pauli_matrix("IY")) @ basis
    )
    assert max_cnots(diagonalised([operator], 1, replicas=2)) == 0


def test_outputs_of_very_different_sizes_share_a_circuit_on_a_line():
    rng = np.random.default_rng(2)
    vectors, line = unitary_group.rvs(8, random_state=rng), ((0, 1), (1, 2))
    spectra = [np.repeat([0, 1.0], 4), 1e-6 * np.tile([0, 1, 2, 5], 2)]
    operators = [with_spectrum(vectors, values) for values in spectra]
    network = diagonalised(operators, 3, coupling=line, max_flops=1e8)
    assert np.allclose(output_operators(network, np.eye(8))[1], operators[1], rtol=0, atol=1e-17)
    assert {tuple(sorted(pair)) for pair in network.layout.pairs} <= set(line)


def test_a_tolerance_buys_fewer_cnots_and_bounds_the_error():
    rng, architecture = np.random.default_rng(3), Architecture(3, 1, 0)
    operator, states = random_hermitian(8, rng)[None], qx.states.product(3, 50, seed=0)[:5]
    options = {"mean_state": states.T @ states.conj() / 5, "tolerance": 0.01, "max_flops": 2e9}
    network = diagonalising_network(operator, architecture, rng, **options)
    errors = np.einsum(
        "ni,ij,nj->n", states.conj(), (output_operators(network, np.eye(8)) - operator)[0], states
    )
    assert np.mean(errors.real**2) <= 0.01
    assert max_cnots(network) < 13


def test_a_judge_decides_in_place_of_the_bound():
    rng = np.random.default_rng(4)
    operator = random_hermitian(8, rng)[None]
    options = {"tolerance": 1.0, "judge": lambda network: 2.0 * (max_cnots(network) < 2)}
    network = diagonalising_network(operator, Architecture(3, 1, 0), rng, **options)
    assert max_cnots(network) == 2


@pytest.mark.parametrize("readout", [(0, 1, 2), (2, 0)])
def test_the_gradient_and_the_jacobian_agree_with_differences(readout):
    rng = np.random.default_rng(5)
    operators = np.array([random_hermitian(4, rng), random_hermitian(4, rng)])
    chain = Chain.random(Architecture(2, 1, 1), ((0, 1), (2, 1), (0, 2)), readout, rng)
    problem = Eigenproblem(operators, np.eye(4, dtype=complex), None, 0.0)
    objective = Diagonalising(chain_circuit(chain, free_table(2, len(readout))), problem)
    point = objective.point(chain.gates())
    gradient = objective.with_gradient(point)[1]
    step = 1e-6 * rng.normal(size=len(gradient))
    ahead, behind = (objective.loss(objective.moved(point, sign * step)) for sign in (1, -1))
    assert gradient @ step == pytest.approx((ahead - behind) / 2, rel=1e-6)
    residuals = objective.residuals(point)
    assert np.allclose(2 * objective.jacobian(point) @ residuals, gradient)
