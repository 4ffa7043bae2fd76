"""Output under cp1252, which Windows gives to a pipe or a file."""

import io
import sys

import numpy as np
import pytest

import qexpress as qx
from qexpress.cli import main


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("line", "expected"), [("export model --format text", "┤"), ("predict model states.npy", "ψ")]
)
def test_results_are_utf_8(tmp_path, monkeypatch, line, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "argv", ["qexpress", *line.split()])
    np.save("states.npy", states := np.eye(2)[[0, 1, 0]])
    model = qx.QNNClassifier(replicas=1, ancillas=1, depth=1, random_state=0)
    model.fit(states, ["ψ", "φ", "ψ"]).save("model")
    assert "┤" in model.draw()
    with pytest.raises(SystemExit, match="0"):
        main()
    sys.stdout.flush()
    assert expected in output.getvalue().decode("utf-8")
