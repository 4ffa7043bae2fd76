"""Time `read_dataset` on four-qubit states in the common text styles, and on QASM files.

Run as `python benchmarks/reading.py [N_STATES] [STYLE ...]`. Times are CPU seconds of one process.
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import duration, heading, row

from qexpress.inputs.dataset import read_dataset

DIMENSION = 16
DISTINCT_STATES = 1000
# The files, their qubits and their layers.
QASM_FOLDERS = [(500, 4, 3), (200, 8, 6), (40, 12, 8), (6, 16, 8)]

Row = Callable[[int, list[complex]], str]


def _spaced(value: complex, unit: str) -> str:
    return f"{value.real!r} {'-' if value.imag < 0 else '+'} {abs(value.imag)!r}{unit}"


def _parts(state: list[complex], delimiter: str) -> str:
    return delimiter.join(f"{value.real!r}{delimiter}{value.imag!r}" for value in state)


AMPLITUDES = ",".join(map(str, range(DIMENSION)))
PARTS = ",".join(f"re{k},im{k}" for k in range(DIMENSION))
STYLES: dict[str, tuple[str, Row]] = {
    "savetxt": ("", lambda _, s: " ".join(f" ({z.real:.18e}{z.imag:+.18e}j)" for z in s)),
    "pandas": (f",{AMPLITUDES},label", lambda k, s: f"{k},{','.join(map(repr, s))},{s[0].real!r}"),
    "pandas-classes": (
        f",{AMPLITUDES},label",
        lambda k, s: f"{k},{','.join(map(repr, s))},{'odd' if k % 2 else 'even'}",
    ),
    "matlab": ("", lambda _, s: ",".join(f"{z.real:.15g}{z.imag:+.15g}i" for z in s)),
    "julia": ("", lambda _, s: "\t".join(_spaced(z, "im") for z in s)),
    "mathematica": (
        "",
        lambda _, s: ",".join(f'"{_spaced(z, "*I")}"' for z in s).replace("e", "*^"),
    ),
    "re-im": (PARTS, lambda _, s: _parts(s, ",")),
    "spreadsheet": (PARTS.replace(",", ";"), lambda _, s: _parts(s, ";").replace(".", ",")),
}


def measure(style: str, n_states: int, folder: Path) -> tuple[float, float, float, float]:
    """The file's megabytes, the CPU seconds, the peak megabytes and the largest error."""
    states = np.random.default_rng(0).normal(size=(DISTINCT_STATES, 2 * DIMENSION)).view(complex)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    header, write_row = STYLES[style]
    block = "".join(f"{write_row(k, state)}\n" for k, state in enumerate(states.tolist()))
    path = folder / "states.txt"
    with path.open("w") as stream:
        stream.write(f"{header}\n" if header else "")
        stream.writelines([block] * (n_states // DISTINCT_STATES))

    start = time.process_time()
    loaded = read_dataset(path).states
    seconds = time.process_time() - start
    error = np.abs(loaded.reshape(-1, *states.shape) - states).max()

    tracemalloc.start()  # In a second run, since tracing slows it.
    read_dataset(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return path.stat().st_size / 1e6, seconds, peak / 1e6, error


def main(n_states: int = 100_000, styles: tuple[str, ...] = ()) -> None:
    print(f"{n_states:,} states of 4 qubits")
    print(f"{'style':<16}{'file MB':>9}{'CPU s':>8}{'peak MB':>9}{'error':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for style in styles or STYLES:
            size, seconds, peak, error = measure(style, n_states, Path(folder))
            print(f"{style:<16}{size:>9.0f}{seconds:>8.2f}{peak:>9.0f}{error:>9.0e}", flush=True)


def _write_circuits(folder: Path, n_files: int, n_qubits: int, n_layers: int) -> int:
    """Layers of RY, RZ and a chain of CX. Returns the number of gates in a file."""
    angles = np.random.default_rng(0).uniform(-3, 3, (n_files, n_layers, n_qubits, 2))
    for index, layers in enumerate(angles.tolist()):
        gates = []
        for layer in layers:
            for qubit, (y, z) in enumerate(layer):
                gates += [f"ry({y}) q[{qubit}];", f"rz({z}) q[{qubit}];"]
            gates += [f"cx q[{qubit}],q[{qubit + 1}];" for qubit in range(n_qubits - 1)]
        header = ["OPENQASM 2.0;", 'include "qelib1.inc";', f"qreg q[{n_qubits}];"]
        (folder / f"{index:05}.qasm").write_text("\n".join(header + gates))
    return len(gates)


def _with_aer(folder: Path) -> list:
    """Parse every file, and simulate them all in one job, with no transpiling."""
    from qiskit import qasm2
    from qiskit_aer import AerSimulator

    circuits = [qasm2.load(file) for file in sorted(folder.iterdir())]
    for circuit in circuits:
        circuit.save_statevector()
    result = AerSimulator(method="statevector").run(circuits, shots=1).result()
    return [result.get_statevector(index) for index in range(len(circuits))]


def qasm() -> None:
    """A folder of OpenQASM 2 files, beside Qiskit with Aer, in CPU seconds."""

    def cpu_time(work: Callable, folder: Path) -> tuple[float, object]:
        work(folder)  # The first call imports.
        start = time.process_time()
        result = work(folder)
        return time.process_time() - start, result

    heading("Files", "Qubits", "Gates", "qexpress", "Qiskit with Aer", "Share of its time")
    for n_files, n_qubits, n_layers in QASM_FOLDERS:
        with tempfile.TemporaryDirectory() as name:
            n_gates = _write_circuits(Path(name), n_files, n_qubits, n_layers)
            ours, dataset = cpu_time(read_dataset, Path(name))
            theirs, vectors = cpu_time(_with_aer, Path(name))
        expected = [vector.reverse_qargs().data for vector in vectors]
        assert np.abs(dataset.states - expected).max() < 1e-12, "Aer prepares other states"
        row(n_files, n_qubits, n_gates, duration(ours), duration(theirs), f"{ours / theirs:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), styles=tuple(sys.argv[2:]))
