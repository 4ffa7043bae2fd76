"""The arithmetic of one gate on four amplitudes, which every device compiles for itself.

An amplitude is any type that behaves as a complex number.
"""

from typing import Any

N_SUMS = 10
UPPER_TRIANGLE = ((0, 0), (0, 1), (0, 2), (0, 3), (1, 2), (1, 1), (2, 2), (3, 3), (1, 3), (2, 3))
"""Which entry of the environment each running sum of `accumulate` belongs to.

The last five follow from the first five and the environment's partial traces.
"""


def first_amplitude(quad: int, stride_a: int, stride_b: int) -> int:
    """The index that has 0 at the gate's two bits, and the bits of `quad` elsewhere."""
    index = quad + (quad & -min(stride_a, stride_b))
    return index + (index & -max(stride_a, stride_b))


def row_times(gates: Any, gate: int, row: int, v: Any) -> Any:
    """Entry `row` of gates[gate] @ v, as two short chains of multiply-adds that can overlap."""
    first = gates[gate, row, 0] * v[0] + gates[gate, row, 1] * v[1]
    second = gates[gate, row, 2] * v[2] + gates[gate, row, 3] * v[3]
    return first + second


def accumulate(sums: Any, v: Any, w: Any) -> Any:
    """Add v w^† - w v^† to its running sums. The diagonal ones hold only v w^†."""
    return (
        sums[0] + v[0] * w[0].conjugate(),
        sums[1] + v[0] * w[1].conjugate() - w[0] * v[1].conjugate(),
        sums[2] + v[0] * w[2].conjugate() - w[0] * v[2].conjugate(),
        sums[3] + v[0] * w[3].conjugate() - w[0] * v[3].conjugate(),
        sums[4] + v[1] * w[2].conjugate() - w[1] * v[2].conjugate(),
        sums[5] + v[1] * w[1].conjugate(),
        sums[6] + v[2] * w[2].conjugate(),
        sums[7] + v[3] * w[3].conjugate(),
        sums[8] + v[1] * w[3].conjugate() - w[1] * v[3].conjugate(),
        sums[9] + v[2] * w[3].conjugate() - w[2] * v[3].conjugate(),
    )
