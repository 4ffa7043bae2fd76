"""Apply a circuit with NumPy alone, which suits jobs too small to be worth loading the engine."""

from collections.abc import Callable

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.qubits import permute_qubits
from qexpress.hilbert.subsystems import leading
from qexpress.support.arrays import Complex

Evolution = Callable[[Layout, Complex, Complex], Complex]
"""U block, for the gates U in a layout's light cone and a (2**width, C) block."""


def apply_gates(layout: Layout, gates: Complex, block: Complex) -> Complex:
    """An `Evolution`. Each gate's wires come to the front, and go back only at the end."""
    tensor, order = block.reshape(*[2] * layout.width, -1), list(range(layout.width))
    for index in layout.light_cone():
        pair = layout.pairs[index]
        moved = [*pair, *(wire for wire in order if wire not in pair)]
        rows = tensor.transpose(*map(order.index, moved), -1).reshape(4, -1)
        tensor, order = (gates[index] @ rows).reshape(tensor.shape), moved
    return tensor.transpose(*np.argsort(order), -1).reshape(block.shape)


def outcome_amplitudes(
    layout: Layout, gates: Complex, block: Complex, evolve: Evolution = apply_gates
) -> Complex:
    """(2**r, the rest, C): (2**n_wires, C) columns after the gates, by the readout's outcome."""
    if layout.n_wires < layout.width:
        block = np.kron(block, [[1], [0]])
    order = leading(layout.readout, layout.width)
    n_outcomes = 2 ** len(layout.readout)
    by_bits = permute_qubits(evolve(layout, gates, block), order, 0).reshape(n_outcomes, -1)
    amplitudes = walsh_hadamard(by_bits.T).T / np.sqrt(n_outcomes)
    return np.asarray(amplitudes.reshape(n_outcomes, -1, block.shape[1]))
