"""Run the benchmarks: all of them, or those named. Each prints Markdown tables.

python benchmarks/run.py [NAME ...]
"""

import importlib
import sys

SECTIONS = {
    "machine": "epochs.machine",
    "epochs": "epochs.main",
    "between": "epochs.between",
    "richer": "epochs.richer",
    "solutions": "solutions.main",
    "larger": "solutions.larger",
    "phases": "solutions.phases",
    "trust": "trust.main",
    "structures": "structures.main",
    "wide": "structures.wide",
    "many-body": "structures.phases",
    "chains": "structures.scaling",
    "recurrent": "recurrent.main",
    "floors": "floors.main",
    "cvxpy": "floors.beside_cvxpy",
    "ansatz": "ansatz.main",
    "ansatz-wide": "ansatz.wide",
    "causes": "ansatz.causes",
    "compression": "compression.main",
    "tables": "tables.counts",
    "variances": "tables.variances",
    "negativity": "tables.negativity",
    "noise": "devices.under_noise",
    "torino": "devices.on_torino",
    "coverage": "devices.coverage",
    "reading": "reading.main",
    "qasm": "reading.qasm",
    "windows": "windows.main",
    "sweeps": "sweeps.main",
    "everything": "everything.main",
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"Unknown: {', '.join(unknown)}. The benchmarks are: {', '.join(SECTIONS)}.")
    for name in names:
        module, function = SECTIONS[name].split(".")
        print(f"\n## {name}", flush=True)
        getattr(importlib.import_module(module), function)()
