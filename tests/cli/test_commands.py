import contextlib
import csv
import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import qexpress as qx


def test_from_data_to_a_circuit(command, tmp_path):
    command("generate observable --operator ZI=2,XY --samples 100 --out data.npz")
    command("generate observable --operator ZI=2,XY --samples 5 --seed 1 --out new.npz")
    assert "Floor at 500 copies" in command("diagnose data.npz --shots 500").out
    output = command("diagnose data.npz --json --plot floors.png")
    assert json.loads(output.out)["recommended"] == "S"
    assert "100 pure complex states of 2 qubits" in output.err
    summary = json.loads(
        command("fit data.npz --out model --validation new.npz --plot loss.svg --json").out
    )
    assert (summary["architecture"], summary["scale"]) == ("S", pytest.approx(5**0.5))

    new = np.load("new.npz")
    assert json.loads(command("predict model new.npz --json").out)["prediction"] == pytest.approx(
        new["labels"]
    )
    command("predict model new.npz --shots 10000 --out out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    for row, label in zip(rows, new["labels"], strict=True):
        assert abs(float(row["prediction"]) - label) < 4 * float(row["standard_error"])

    text = command("export model --compress --time-limit 1e9 --save small --draw circuit.png").out
    circuit = qasm2.loads(text, strict=True).remove_final_measurements(inplace=False)
    final = Statevector(new["states"][0]).reverse_qargs().evolve(circuit)
    zero, one = final.probabilities(list(qx.load("small").readout_))
    assert summary["scale"] * (zero - one) == pytest.approx(new["labels"][0])
    assert circuit.count_ops()["cx"] == 1
    names = {
        "data.npz",
        "new.npz",
        "floors.png",
        "model",
        "loss.svg",
        "out.csv",
        "small",
        "circuit.png",
    }
    assert {path.name for path in tmp_path.iterdir()} == names


@pytest.mark.parametrize(
    "arguments",
    [
        "magnetization --ensemble ground --family xxz",
        "echo --ensemble real",
        "renyi --order 3 --subsystem 1",
        "variance --operator ZX --ensemble thermal",
        "purity --ensemble mixed --rank 2",
        "fidelity --ensemble product",
        "overlap --qubits 1",
        "meyer-wallach",
        "concentratable",
        "concurrence",
        "partial-transpose --order 3",
        "stabilizer-purity --noise 0.1",
        "phases --qubits 4",
    ],
)
def test_every_kind_of_data_is_generated_and_diagnosed(command, arguments):
    command(f"generate {arguments} --samples 12 --out data.npz")
    assert len(qx.read_dataset("data.npz").labels) == 12
    assert re.search("Use |No candidate beats", command("diagnose data.npz").out)


def test_text_labels_select_the_classifier_and_stay_text(command, tmp_path):
    (tmp_path / "data.csv").write_text("a0,a1,label\n" + "1,0,=SUM(A1)\n0,1,plain\n" * 5)
    assert json.loads(command("fit data.csv --out model --json").out)["classes"] == [
        "=SUM(A1)",
        "plain",
    ]
    command("predict model data.csv --out out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("0,'=SUM(A1),")
    assert "OPENQASM 3" in command("export model --format qasm3").out


def test_options_reach_the_estimator(command):
    command("generate renyi --samples 50 --out data.npz")
    sizes = "--replicas 1 --ancillas 1 --depth 2 --layout 0-2,2-1 --placement 2,0,1 --readout 1"
    command(f"fit data.npz --out model {sizes} --batch-size 16 --max-iter 3 --tol 0 --output bare")
    model = qx.load("model")
    assert (model.network_.layout.pairs, model.placement_) == (((0, 2), (2, 1)) * 2, (2, 0, 1))
    assert (model.optimizer_, model.n_iter_, model.readout_) == ("adam", 3, (1,))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nan.npz --out model", "states[2]"),
        ("fit long.npz --out model", "--normalize"),
        ("fit odd.npz --out model", "power of two"),
        ("fit short.npz --out model", "but there are 6 states"),
        ("fit bare.npy --out model", "--labels"),
        ("fit missing.npz --out model", "does not exist"),
        ("fit data.npz --out model --replicas 25", "of memory"),
        ("fit data.npz --out model --depth deep", "depth must be an integer"),
        ("fit data.npz --out model --plot loss.doc", "suffix"),
        ("fit data.npz --out nowhere/model", "folder that does not exist"),
        ("fit data.npz --out data.npz", "would replace"),
        ("predict model data.npz", "damaged"),
        ("export data.npz", "not a qexpress model file"),
        ("generate observable --out data.npz", "--operator"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, tmp_path, line, message):
    states, labels, row = qx.states.haar(2, 6, seed=0), np.zeros(6), np.arange(6)[:, None] == 2
    np.savez("data.npz", states=states, labels=labels)
    np.savez("nan.npz", states=np.where(row, np.nan, states), labels=labels)
    np.savez("long.npz", states=states * (1 + row), labels=labels)
    np.savez("odd.npz", states=np.eye(3)[[0, 1, 2] * 2], labels=labels)
    np.savez("short.npz", states=states, labels=labels[:5])
    np.save("bare.npy", states)
    (tmp_path / "model").write_text("an earlier result")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    output = command(line, status=1)
    assert output.out == ""
    assert output.err.splitlines()[-1].startswith("Error: ")
    assert message in output.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_shows_progress_and_later_runs_do_not_compile(command):
    command("generate renyi --samples 200 --out data.npz")
    command("fit data.npz --out model")
    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "qexpress", "fit", "data.npz", "--out", "model"]
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1", "TERM": "xterm"}
    with subprocess.Popen(
        arguments, env=environment, stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        log = process.stdout.read()
    os.close(screen)
    assert b"D+A, depth" in shown
    assert b"data loaded" in log
    assert b"data saved" not in log
