"""Read any observable H at a circuit's output, in place of strings of X."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qexpress.engine.devices import Engine
from qexpress.engine.jit import kernel, shared_methods
from qexpress.engine.kernels import hermitian_parts
from qexpress.support.arrays import Complex, Index, Real


@kernel
def _apply(matrix: tuple[Index, Index, Complex], block: Complex, out: Complex) -> None:
    """out = H block, for H in compressed rows."""
    starts, columns, values = matrix
    for row in range(len(block)):
        for k in range(block.shape[1]):
            out[row, k] = 0
        for entry in range(starts[row], starts[row + 1]):
            value, source = values[entry], np.uintp(columns[entry])
            for k in range(block.shape[1]):
                out[row, k] += value * block[source, k]


@kernel
def _column_products(left: Complex, right: Complex) -> Real:
    """(1, C): Re <left_c | right_c>."""
    sums = np.zeros((1, left.shape[1]))
    for row in range(len(left)):
        for k in range(left.shape[1]):
            a, b = left[row, k], right[row, k]
            sums[0, k] += a.real * b.real + a.imag * b.imag
    return sums


@kernel
def _scale_columns(block: Complex, factors: Real) -> None:
    for row in range(len(block)):
        for k in range(block.shape[1]):
            block[row, k] = complex(
                factors[k] * block[row, k].real, factors[k] * block[row, k].imag
            )


@kernel
def _adjoint(block: Complex) -> Complex:
    result = np.empty((block.shape[1], len(block)), np.complex128)
    for row in range(len(block)):
        for k in range(block.shape[1]):
            result[k, row] = block[row, k].conjugate()
    return result


@shared_methods
class ObservableEngine(NamedTuple):
    """An `Engine` with one string, which is H. It wraps an engine of any device.

    Attributes:
        matrix: H in compressed rows: their starts, and the entries' columns and values.
        room: Flat, for H V.
        n_columns: (1,), that of the latest block.
    """

    inner: Engine
    matrix: tuple[Index, Index, Complex]
    room: Complex
    n_columns: Index

    def load(self, block: Complex) -> Complex:
        loaded: Complex = self.inner.load(block)
        return loaded

    def forward(self, gates: Complex, block: Complex) -> None:
        self.inner.forward(gates, block)
        state = self.inner.state()
        self.n_columns[0] = state.shape[1]
        _apply(self.matrix, state, self.image())

    def state(self) -> Complex:
        return self.inner.state()

    def image(self) -> Complex:
        """H V."""
        n_rows = len(self.matrix[0]) - 1
        return self.room[: n_rows * self.n_columns[0]].reshape(n_rows, -1)

    def expectations(self) -> Real:
        return _column_products(self.state(), self.image())

    def operators(self) -> Complex:
        product = np.dot(_adjoint(self.state()), self.image())
        return hermitian_parts(product.reshape(1, -1).view(np.float64))

    def backward_from_expectations(self, slopes: Real) -> Complex:
        _scale_columns(self.image(), slopes[0])
        return self.backward(self.image())

    def backward_from_operators(self, slopes: Complex) -> Complex:
        return self.backward(np.dot(self.image(), slopes[0]))

    def backward(self, costate: Complex) -> Complex:
        return self.inner.backward(costate)


def observing(engine: Engine, observable: sparse.csr_array, n_columns: int) -> ObservableEngine:
    """The engine, reading this observable on up to `n_columns` columns."""
    # One type of index, so that kernels are compiled once.
    starts, columns = (np.asarray(each, int) for each in (observable.indptr, observable.indices))
    room = np.empty(observable.shape[0] * n_columns, complex)
    return ObservableEngine(engine, (starts, columns, observable.data), room, np.zeros(1, int))
