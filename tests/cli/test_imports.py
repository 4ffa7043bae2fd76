"""Quick commands load no slow packages, whose imports would take longer than their work."""

import json
import subprocess
import sys

import numpy as np
from export.handmade import chain, model_of, table

SCRIPT = """
import json, sys
from qexpress.cli import app

loaded = {}
for line in sys.argv[1:]:
    assert not app(line.split(), standalone_mode=False)
    loaded[line] = sorted({name.partition(".")[0] for name in sys.modules})
print(json.dumps(loaded))
"""
SLOW = {"numpy", "qiskit", "numba", "sklearn", "matplotlib"}
# In one process, so each command comes after those that may load less.
ALLOWED = {
    "--help": set(),
    "predict network states.npy": {"numpy"},
    "predict network states.npy --shots 100 --variance --json": {"numpy"},
    "predict terms states.npy --out out.csv": {"numpy"},
    "estimate network counts.json": {"numpy"},
    "export network": {"numpy", "qiskit"},
    "export terms --qubits 5 --out terms.qasm": {"numpy", "qiskit"},
    "diagnose data.npz": {"numpy", "qiskit", "numba"},
}


def test_commands_load_only_what_they_need(tmp_path, purity, purity_model):
    purity_model.save(tmp_path / "network")
    model_of(chain(3, table(2))).save(tmp_path / "terms")
    np.save(tmp_path / "states.npy", purity[1])
    np.savez(tmp_path / "data.npz", states=purity[1][:40], labels=purity[2][:40])
    (tmp_path / "counts.json").write_text('[{"0": 3, "1": 1}]')
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *ALLOWED], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    loaded = json.loads(done.stdout.splitlines()[-1])
    assert {line: SLOW.intersection(names) for line, names in loaded.items()} == ALLOWED
