"""The reading options reach the commands, and a fit sees the states that the file means."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

import qexpress as qx
from qexpress.cli import main

SMALL = "--out model --replicas 1 --ancillas 0"


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["qexpress", *line.split(), "--json"])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert (stop.value.code == 0) == (status == 0), output.err
        return output.err if status else json.loads(output.out)

    return run


def test_flattened_matrices_in_column_major_order_with_keyed_labels(command, rng):
    vectors = qx.states.haar(1, 12, seed=0)
    y = 2 * (vectors[:, 0].conj() * vectors[:, 1]).imag
    rows = [np.outer(vector, vector.conj()).ravel("F") for vector in vectors]
    pd.DataFrame(rows).to_csv("rho.csv", index_label="id")
    pd.Series(y, name="y").iloc[rng.permutation(12)].to_csv("y.csv", index_label="id")
    np.save("vectors.npy", vectors)

    assert "--kind" in command(f"fit rho.csv --labels y.csv {SMALL}", status=1)
    command(f"fit rho.csv --labels y.csv --kind matrices --matrix-order column-major {SMALL}")
    assert command("predict model vectors.npy")["prediction"] == pytest.approx(y, abs=1e-6)


def test_one_hot_columns_are_classes(command, tmp_path):
    (tmp_path / "a.csv").write_text("a0,a1,label_0,label_1\n1,0,1,0\n0,1,0,1\n0.8,0.6,1,0\n")
    assert command(f"fit a.csv --classify {SMALL}")["classes"] == [0, 1]
    assert command("predict model a.csv")["prediction"] == [0, 1, 0]


def test_estimates_with_negative_eigenvalues_are_projected_on_request(command):
    estimates = [np.diag([1.18, -0.18]), np.diag([0.7, 0.3]), np.diag([0.1, 0.9])]
    np.savez("a.npz", rho=estimates, labels=[1, 0.4, -0.8])
    assert "--project" in command(f"fit a.npz {SMALL}", status=1)
    assert command(f"fit a.npz --project {SMALL}")["loss"] < 1e-12
