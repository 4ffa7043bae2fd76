import numpy as np
import pandas as pd
import pytest
import quimb.tensor as qtn
import tenpy
from chains import close, random_mps, tenpy_state, tenpy_strings
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Pauli, Statevector
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from sklearn.model_selection import train_test_split

import qexpress as qx
from qexpress.batches.dense import DenseBatch
from qexpress.hilbert.paulis import PAULIS
from qexpress.inputs.batches import as_batch
from qexpress.inputs.wide_circuits import circuit_mps
from qexpress.support.errors import TooLargeError
from qexpress.targets import Observable


def shallow(n_qubits):
    rng, circuit = np.random.default_rng(0), QuantumCircuit(n_qubits)
    for first in range(2):
        for qubit in range(n_qubits):
            circuit.u(*rng.normal(size=3), qubit)
        for qubit in range(first, n_qubits - 1, 2):
            circuit.cx(qubit, qubit + 1)
    circuit.cx(4, 0)
    return circuit


def test_arrays_and_narrow_circuits_stay_dense():
    pure = qx.states.haar(2, 2, seed=0)
    matrices = pure[:, :, None] * pure[:, None].conj()
    for states, is_pure in [(pure.tolist(), True), (matrices, False), (iter([shallow(5)]), True)]:
        batch = as_batch(states)
        assert (type(batch), batch.is_pure) == (DenseBatch, is_pure)


def test_lists_split_and_columns_are_read():
    states = [random_mps(n_qubits) for n_qubits in range(2, 6)]
    train, _, lengths, _ = train_test_split(states, range(2, 6), random_state=0)
    for given in (train, np.array(train), pd.Series(train)):
        assert as_batch(given).lengths.tolist() == lengths
    with pytest.raises(qx.InputError, match=r"states\[1\] must be a matrix product state"):
        as_batch([states[0], np.ones(4)])


def quimb_state(rng, n_sites=5, dimension=2, cyclic=False):
    shapes = [(3, 3, 2 * dimension)] * n_sites
    if not cyclic:
        shapes[0] = shapes[-1] = (3, 2 * dimension)
    return qtn.MatrixProductState([rng.normal(size=shape).view(complex) for shape in shapes])


def test_quimb(rng):
    psi = quimb_state(rng, 20)
    psi.gate_(rng.normal(size=(2, 2)), 3, contract=True)  # This reorders the tensor's axes.
    image = psi.gate(PAULIS["Y"], 2, contract=True).gate(PAULIS["Z"], 4, contract=True)
    assert close(Observable("IIYIZ" + 15 * "I")(psi), [(psi.H @ image / (psi.H @ psi)).real])


@pytest.mark.parametrize(
    "site", [*map(tenpy.SpinHalfSite, [None, "Sz", "parity"]), tenpy.SpinSite(0.5, None)], ids=repr
)
def test_tenpy(site):
    psi = tenpy_state(site)
    psi.convert_form(["A", "A", "C", "B", "G", "B"])
    for string, expected in tenpy_strings(psi).items():
        assert abs(expected) > 1e-3
        assert close(Observable(string)(psi), [expected])


def test_aer():
    circuit = shallow(40)
    circuit.save_expectation_value(Pauli("XZY"), [0, 1, 4], label="value")
    circuit.save_matrix_product_state()
    result = AerSimulator(method="matrix_product_state").run(circuit).result()
    saved, target = result.data(0), Observable("YZIIX" + 35 * "I")
    assert abs(saved["value"]) > 1e-3
    for given in (
        result,
        saved,
        saved["matrix_product_state"],
        [saved["matrix_product_state"]],
        circuit,
    ):
        assert close(target(given), [saved["value"]], 1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_circuits_on_a_chain_match_qiskit(seed):
    circuit = QuantumCircuit(6)
    circuit.initialize(qx.states.haar(2, 1, seed=seed)[0], [3, 1])
    circuit.compose(random_circuit(6, 5, max_operands=3, seed=seed), inplace=True)
    expected = Statevector(circuit).reverse_qargs().data
    circuit.measure_all()
    vector = as_batch(circuit_mps(circuit, "circuit")).dense().factors[0, 0]
    assert close(vector * np.vdot(vector, expected), expected)


def test_a_transpiled_circuit_keeps_its_authors_qubits():
    target, line = Observable("YZIIX" + 25 * "I"), CouplingMap.from_line(40)
    placed = transpile(
        shallow(30), coupling_map=line, initial_layout=list(range(35, 5, -1)), seed_transpiler=0
    )
    assert close(target(placed), target(shallow(30)), 1e-8)


def test_a_wide_circuit_falls_back_to_a_vector_for_a_global_target():
    state = Statevector(shallow(17))
    assert close(qx.targets.Fidelity(state)([shallow(17)]), [1.0])


def test_unusable_circuits_are_refused():
    deep = QuantumCircuit(30)
    for qubit in range(9):
        deep.h(qubit)
        deep.cx(qubit, 17 - qubit)
    with pytest.raises(TooLargeError, match="too entangled"):
        as_batch(deep)
    reset = shallow(30)
    reset.reset(3)
    with pytest.raises(qx.InputError, match="'reset' in mid-circuit"):
        as_batch(reset)


def test_rings_infinite_chains_and_other_sites_are_refused(rng):
    def product(site, bc):
        return tenpy.MPS.from_product_state([site] * 2, ["up"] * 2, bc, unit_cell_width=2)

    for state, message in [
        (quimb_state(rng, cyclic=True), "periodic"),
        (quimb_state(rng, dimension=3), "not a qubit"),
        (product(tenpy.SpinHalfSite(), "infinite"), "bc='infinite'"),
        (product(tenpy.SpinSite(1), "finite"), "not a qubit"),
    ]:
        with pytest.raises(qx.InputError, match=rf"states\[0\]: .*{message}"):
            as_batch(state)
