"""A user's own function of a state."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from qexpress.inputs.labels import as_labels
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError
from qexpress.targets.base import Target


class Function(Target):
    """Any real function of a state. Its degree is None, and it has no operator.

    Args:
        function: Takes one state, a read-only (d,) vector or (d, d) density matrix as the target
            was given it, and returns a real number.
        n_qubits: n, the qubits of one state.
        batched: Whether it takes all N states at once instead, and returns N numbers.
        accepts_mixed: Whether it may be given density matrices. A formula for vectors often runs on
            a matrix and gives nonsense, so this must be asked for.

    Raises:
        InputError: `function` is not callable; or, on a call, it gives no real number for a state.

    Example:
        >>> Function(lambda psi: abs(psi[0]), n_qubits=1)([[0.6, 0.8]]).round(6)
        array([0.6])
    """

    degree = None
    _mixed_remedy = "If the function takes density matrices, make it with accepts_mixed=True."

    def __init__(
        self,
        function: Callable[[Complex], Any],
        n_qubits: int,
        *,
        batched: bool = False,
        accepts_mixed: bool = False,
    ) -> None:
        if not callable(function):
            raise InputError(f"function must be callable on a state; received {function!r}.")
        self.function, self.batched, self.accepts_mixed = function, batched, accepts_mixed
        self.n_qubits = check_integer("n_qubits", n_qubits)

    def _labels(self, states: Complex) -> Real:
        frozen = states.view()
        frozen.flags.writeable = False
        if self.batched:
            values = _as_numbers(self.function(frozen), (len(states),), f"{len(states)} states")
        else:
            outputs = enumerate(map(self.function, frozen))
            values = np.array([_as_numbers(output, (), f"row {row}") for row, output in outputs])
        return as_labels(values, len(states), name="function(states)").copy()

    def _operator(self) -> NoReturn:
        raise TypeError("A target of unknown degree has no operator.")

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Function({name}, n_qubits={self.n_qubits})"


def _as_numbers(output: Any, shape: tuple[int, ...], given: str) -> Complex:
    values = np.asarray(output)
    if values.shape != shape or values.dtype.kind not in "biufc":
        raise InputError(
            f"function must return one number for each state; for {given} it returned "
            f"{type(output).__name__} of shape {values.shape}. Return a number, or with "
            "batched=True an array of shape (N,)."
        )
    return values
