"""Multiply runs of Pauli rotations and fixed gates into 4x4 blocks, and differentiate them."""

from math import cos, sin
from typing import NamedTuple

import numpy as np

from qexpress.engine.jit import inline, kernel
from qexpress.support.arrays import Complex, Index, Real


class Factors(NamedTuple):
    """The factors of all blocks, in time order.

    Attributes:
        starts: (n_blocks + 1,), where each block's factors begin.
        matrices: (n_factors, 4, 4): a fixed gate, or the Pauli product P of exp(-i angle P / 2).
        angles: For each factor, the number of its angle, or -1 if it is fixed.
    """

    starts: Index
    matrices: Complex
    angles: Index


@inline
def _partner(pauli: Complex) -> int:
    """Row r of a Pauli product has its one entry in column r ^ partner."""
    column = 0
    while pauli[0, column] == 0:
        column += 1
    return column


@inline
def _multiply(left: Complex, right: Complex, out: Complex) -> None:
    for row in range(4):
        for column in range(4):
            value = 0j
            for k in range(4):
                value += left[row, k] * right[k, column]
            out[row, column] = value


@inline
def _turn(pauli: Complex, angle: float, matrix: Complex, out: Complex) -> None:
    """out = exp(-i angle P / 2) matrix."""
    partner, cosine, sine = _partner(pauli), cos(angle / 2), sin(angle / 2)
    for row in range(4):
        factor = -1j * sine * pauli[row, row ^ partner]
        for column in range(4):
            out[row, column] = cosine * matrix[row, column] + factor * matrix[row ^ partner, column]


@inline
def _adjoint(matrix: Complex, out: Complex) -> None:
    for row in range(4):
        for column in range(4):
            out[row, column] = matrix[column, row].conjugate()


@inline
def _copy(matrix: Complex, out: Complex) -> None:
    for entry in range(16):
        out[entry >> 2, entry & 3] = matrix[entry >> 2, entry & 3]


@kernel
def fuse(factors: Factors, angles: Real) -> Complex:
    """(n_blocks, 4, 4): each block's product."""
    blocks = np.zeros((len(factors.starts) - 1, 4, 4), np.complex128)
    before = np.empty((4, 4), np.complex128)
    for block in range(len(blocks)):
        for row in range(4):
            blocks[block, row, row] = 1
        for factor in range(factors.starts[block], factors.starts[block + 1]):
            matrix, number = factors.matrices[factor], factors.angles[factor]
            _copy(blocks[block], before)
            if number < 0:
                _multiply(matrix, before, blocks[block])
            else:
                _turn(matrix, angles[number], before, blocks[block])
    return blocks


@kernel
def angle_slopes(factors: Factors, angles: Real, environments: Complex) -> Real:
    """A loss's slope in each angle, from the (n_blocks, 4, 4) environments K of the blocks.

    Just after a rotation the slope is -Tr(P K) / 2. Just before a factor F, K is F^† K F.
    """
    slopes, room = np.empty(len(angles)), np.empty((3, 4, 4), np.complex128)
    environment, first, second = room[0], room[1], room[2]
    for block in range(len(environments)):
        _copy(environments[block], environment)
        for factor in range(factors.starts[block + 1] - 1, factors.starts[block] - 1, -1):
            matrix, number = factors.matrices[factor], factors.angles[factor]
            if number < 0:
                _multiply(environment, matrix, first)
                _adjoint(first, second)
                _multiply(second, matrix, environment)
                continue
            partner, trace = _partner(matrix), 0j
            for row in range(4):
                trace += matrix[row, row ^ partner] * environment[row ^ partner, row]
            slopes[number] = -trace.real / 2
            _turn(matrix, -angles[number], environment, first)
            _adjoint(first, second)
            _turn(matrix, -angles[number], second, environment)
    return slopes
