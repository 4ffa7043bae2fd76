"""The errors and the warning that qexpress raises on purpose."""

import inspect
import traceback
import warnings
from itertools import takewhile


class QexpressError(Exception):
    """A failure whose message is written for the user; commands print it with no traceback.

    Catch it to handle `InputError`, `TooLargeError` and `UnavailableError` together.

    Example:
        >>> import qexpress as qx
        >>> try:
        ...     qx.read_dataset("absent.csv")
        ... except qx.QexpressError as error:
        ...     print(error)
        absent.csv does not exist.
    """


class InputError(QexpressError, ValueError):
    """An argument or a file is not what is required.

    Its message names the cause. It is also a `ValueError`.

    Example:
        >>> import qexpress as qx
        >>> try:
        ...     qx.span_dimension(n_qubits=0)
        ... except qx.InputError as error:
        ...     print("n_qubits" in str(error))
        True
    """


class TooLargeError(InputError):
    """A job is past a stated limit, and was refused before it took the memory.

    Example:
        >>> import qexpress as qx
        >>> try:
        ...     qx.states.haar(n_qubits=50, n_states=1)
        ... except qx.TooLargeError:
        ...     print("refused")
        refused
    """


class UnavailableError(QexpressError, RuntimeError):
    """An optional package or a device is missing. The message says what to install."""


class QexpressWarning(UserWarning):
    """A result was produced, with a qualification that the user should read.

    Example:
        To stop at the first one:

        >>> import qexpress as qx
        >>> with warnings.catch_warnings(action="error", category=qx.QexpressWarning):
        ...     qx.targets.Purity(1)([[[1.1, 0], [0, -0.1]]])  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        QexpressWarning: states: 1 of 1 density matrices have negative eigenvalues
    """


def warn(message: str) -> None:
    """Issue a `QexpressWarning` that points at the user's own line."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames)
    inside = takewhile(lambda package: package in ("qexpress", "contextlib"), packages)
    warnings.warn(message, QexpressWarning, stacklevel=len(list(inside)) + 1)
