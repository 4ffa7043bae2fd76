"""The errors and the warning that qexpress raises on purpose."""

import inspect
import traceback
import warnings
from itertools import takewhile


class QexpressError(Exception):
    """A failure whose message is written for the user; commands print it with no traceback.

    Catch it to handle `InputError`, `TooLargeError` and `UnavailableError` together.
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
    """A job is past a stated limit, and was refused before it took the memory."""


class UnavailableError(QexpressError, RuntimeError):
    """An optional package or a device is missing."""


class QexpressWarning(UserWarning):
    """A result was produced, with a qualification that the user should read.

    To stop at one, call `warnings.simplefilter("error", qexpress.QexpressWarning)`.
    """


def warn(message: str) -> None:
    """Issue a `QexpressWarning` that points at the user's own line."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames)
    inside = takewhile(lambda package: package in ("qexpress", "contextlib"), packages)
    warnings.warn(message, QexpressWarning, stacklevel=len(list(inside)) + 1)
