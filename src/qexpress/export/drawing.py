"""Draw the exported circuit, as text and as a picture."""

from typing import Any

from qexpress.circuits.network import Network
from qexpress.export.preparation import all_replica_wires
from qexpress.export.qiskit_circuit import write_qiskit
from qexpress.export.synthesis import synthesize
from qexpress.support.atomic import PathLike, atomic_write, check_figure_path
from qexpress.support.errors import TooLargeError

TEXT_COLUMNS = 100
PICTURE_COLUMNS = 30
MAX_PICTURE_ROWS = 400
INCHES_PER_CELL = 0.55


def draw(network: Network, path: PathLike | None = None) -> str:
    """Return the circuit as text. With a `path` to a .png, .pdf or .svg file, also draw it there.

    Each wire is labelled by its input: `r1_q0` is qubit 0 of replica 1, and `anc0` is ancilla 0.
    """
    circuit = _labelled_circuit(network)
    if path is not None:
        _save_picture(circuit, path)
    drawing = circuit.draw("text", fold=TEXT_COLUMNS, idle_wires=True, reverse_bits=False)
    drawing.encoding = "utf-8"  # Or Qiskit tries that of standard output, and warns.
    return str(drawing)


def _labelled_circuit(network: Network) -> Any:
    from qiskit import QuantumCircuit, QuantumRegister

    architecture = network.architecture
    labels = {wire: f"anc{index}" for index, wire in enumerate(architecture.ancilla_wires)}
    for replica, wires in enumerate(all_replica_wires(architecture)):
        labels |= {wire: f"r{replica}_q{qubit}" for qubit, wire in enumerate(wires)}
    plain = write_qiskit(synthesize(network))
    registers = [QuantumRegister(1, labels[wire]) for wire in sorted(labels)]
    return QuantumCircuit(*registers, *plain.cregs).compose(plain)


def _save_picture(circuit: Any, path: PathLike) -> None:
    from matplotlib.figure import Figure

    file_format = check_figure_path(path)
    # A u3 with its angles is two cells wide, and it fills every other layer.
    cells = 1.5 * circuit.depth() + 2
    rows = (1 + cells // PICTURE_COLUMNS) * (circuit.num_qubits + 2)
    if rows > MAX_PICTURE_ROWS:
        raise TooLargeError(
            f"A picture can have at most {MAX_PICTURE_ROWS} rows of wires; this circuit needs "
            f"about {rows:.0f}. Compress the model first, or omit path to get the text."
        )
    # Qiskit sizes its text by the width of the axes, so spare height lets the width be filled.
    size = (INCHES_PER_CELL * (min(cells, PICTURE_COLUMNS) + 2), 3 * INCHES_PER_CELL * rows)
    figure = Figure(figsize=size)
    axes = figure.add_axes((0, 0, 1, 1))
    circuit.draw("mpl", ax=axes, fold=PICTURE_COLUMNS, idle_wires=True, reverse_bits=False)
    with atomic_write(path) as stream:
        figure.savefig(stream, format=file_format, bbox_inches="tight")
