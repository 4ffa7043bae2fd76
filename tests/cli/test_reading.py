"""The reading options reach the commands, and a fit sees the states that the file means."""

import json

import numpy as np
import pandas as pd
import pytest

import qexpress as qx

SMALL = "--out model --replicas 1 --ancillas 0"


@pytest.fixture
def run(command):
    """A command's result as JSON; or what it said, if it is to fail."""

    def as_json(line, status=0):
        output = command(f"{line} --json", status)
        return output.err if status else json.loads(output.out)

    return as_json


def test_flattened_matrices_in_column_major_order_with_keyed_labels(run, rng):
    vectors = qx.states.haar(1, 12, seed=0)
    y = 2 * (vectors[:, 0].conj() * vectors[:, 1]).imag
    rows = [np.outer(vector, vector.conj()).ravel("F") for vector in vectors]
    pd.DataFrame(rows).to_csv("rho.csv", index_label="id")
    pd.Series(y, name="y").iloc[rng.permutation(12)].to_csv("y.csv", index_label="id")
    np.save("vectors.npy", vectors)

    assert "--kind" in run(f"fit rho.csv --labels y.csv {SMALL}", status=1)
    run(f"fit rho.csv --labels y.csv --kind matrices --matrix-order column-major {SMALL}")
    assert run("predict model vectors.npy")["prediction"] == pytest.approx(y, abs=1e-6)


def test_one_hot_columns_are_classes(run, tmp_path):
    (tmp_path / "a.csv").write_text("a0,a1,label_0,label_1\n1,0,1,0\n0,1,0,1\n0.8,0.6,1,0\n")
    assert run(f"fit a.csv --classify {SMALL}")["classes"] == [0, 1]
    assert run("predict model a.csv")["prediction"] == [0, 1, 0]


def test_estimates_with_negative_eigenvalues_are_projected_on_request(run):
    estimates = [np.diag([1.18, -0.18]), np.diag([0.7, 0.3]), np.diag([0.1, 0.9])]
    np.savez("a.npz", rho=estimates, labels=[1, 0.4, -0.8])
    assert "--project" in run(f"fit a.npz {SMALL}", status=1)
    assert run(f"fit a.npz --project {SMALL}")["loss"] < 1e-12
