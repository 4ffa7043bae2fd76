"""From exported files to predictions, for a model with several settings."""

import json
from pathlib import Path

import chains
import numpy as np
import pytest
import twin
from export.handmade import MEASUREMENTS, chain, model_of, pauli, table, vectors
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.recurrent import Cell, RecurrentMeasurement, RecurrentNetwork

MODEL = model_of(chain(3, table(2)))


@pytest.fixture
def run(command):
    MODEL.save("model")
    return command


def counts_of(path, state, flip=0.0):
    """The nearest whole counts, if the first bit flips with this chance."""
    text = Path(path).read_text()
    wires = json.loads(text.split("// readout_wires: ")[1].splitlines()[0])
    circuit = qasm2.loads(text).remove_final_measurements(inplace=False)
    chances = Statevector(state).reverse_qargs().evolve(circuit).probabilities(wires)
    chances = (1 - flip) * chances + flip * chances[np.arange(len(chances)) ^ 1]
    return {f"{b:0{len(wires)}b}": round(1e7 * chance) for b, chance in enumerate(chances)}


def test_export_estimate_and_predict_on_another_length(run):
    assert "--out" in run("export model", status=1).err
    assert "50.0% of the shots" in run("export model --qubits 5 --out c.qasm").err
    states, files = vectors(5), sorted(Path().glob("c-*.qasm"))
    Path("counts.json").write_text(json.dumps([[counts_of(f, s) for f in files] for s in states]))
    output = run("estimate model counts.json --json")
    assert json.loads(output.out)["prediction"] == pytest.approx(MODEL.predict(states), abs=1e-5)
    assert "bias" in output.err
    np.save("states.npy", states)
    columns = json.loads(run("predict model states.npy --shots 1000 --variance --json").out)
    assert columns["variance"] == pytest.approx(MODEL.variance(states))
    assert columns["standard_error"] == pytest.approx(np.sqrt(MODEL.variance(states) / 1000), 0.2)
    assert len(json.loads(run("export model --json").out)["circuits"]) == 2


def test_calibrate_from_files(run):
    states = qx.states.haar(3, 20, seed=0)
    np.savez("data.npz", states=states, labels=MODEL.predict(states))
    run("export model --out c.qasm")
    counts = [[counts_of(f"c-{k}.qasm", state, 0.1) for k in range(2)] for state in states]
    Path("counts.json").write_text(json.dumps(counts))
    result = json.loads(run("calibrate model data.npz counts.json --out better --json").out)
    assert result["calibration_error"] < 1e-2
    before, after = (
        json.loads(run(f"estimate {name} counts.json --json").out)["prediction"]
        for name in ("model", "better")
    )
    assert after == pytest.approx(MODEL.predict(states), abs=1e-2)
    assert before != pytest.approx(MODEL.predict(states), abs=3e-2)


def test_matrix_product_states_of_another_length(run):
    from tenpy import SpinHalfSite
    from tenpy.tools import hdf5_io

    state = chains.tenpy_state(SpinHalfSite(conserve=None), n_qubits=14)
    hdf5_io.save({"psi": state}, "chain.h5")
    columns = json.loads(run("predict model chain.h5 --shots 100000 --variance --json").out)
    assert columns["variance"] == pytest.approx(MODEL.variance([state]))
    assert abs(columns["prediction"] - MODEL.predict([state])) < 4 * columns["standard_error"][0]


def test_a_recurrent_model_predicts_on_another_length(run):
    cell = Cell(replicas=1, ancillas=1, depth=1)
    rolled = twin.network(Architecture(1, 1, 1), cell.layout(1).pairs, [0])
    rolled.gates[-1] = twin.one_wire_gate(np.random.default_rng(0))
    model_of(RecurrentMeasurement.whole(RecurrentNetwork.unrolled(rolled, cell, 2))).save("cell")
    np.save("states.npy", states := vectors(3))
    expected = twin.outputs(RecurrentNetwork.unrolled(rolled, cell, 3), states)[:, 0]
    columns = json.loads(run("predict cell states.npy --json").out)
    assert columns["prediction"] == pytest.approx(expected)


def test_compress_to_a_table(run, purity_model):
    purity_model.save("purity")
    limits = "--max-flops 1e10 --time-limit 1e9"
    text = run(f"export purity --compress --output table --coupling all-to-all {limits}").out
    assert text.count("\ncx ") == 1
    assert "// table: " in text


def test_shadows_and_a_constant(run):
    model_of(chain(3, pauli("Z"))).save("magnet")
    np.savez(
        "shadows.npz", bits=np.zeros((2, 3, 6), int), recipes=np.tile([[0], [1], [2]], (2, 1, 6))
    )
    assert json.loads(run("predict magnet shadows.npz --json").out)["prediction"] == pytest.approx(
        [3.3, 3.3]
    )
    assert "Shadows" in run("predict magnet shadows.npz --shots 10", status=1).err
    model_of(MEASUREMENTS["constant"][0]).save("constant")
    assert "no circuit" in run("export constant").err


@pytest.mark.parametrize(
    ("text", "message"),
    [("[{", "JSON"), ('{"00": 1, "00": 2}', "twice"), ('[{"0": 5}]', "2 circuit"), ("", "empty")],
)
def test_bad_counts_files(run, text, message):
    Path("counts.json").write_text(text)
    assert message in run("estimate model counts.json", status=1).err
