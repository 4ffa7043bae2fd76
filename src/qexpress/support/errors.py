"""The errors and the warning that qexpress raises on purpose."""


class QexpressError(Exception):
    """A failure whose message is written for the user; commands print it with no traceback."""


class InputError(QexpressError, ValueError):
    """An argument or a file is not what is required."""


class TooLargeError(InputError):
    """A job is past a stated limit, and was refused before it took the memory."""


class UnavailableError(QexpressError, RuntimeError):
    """An optional package or a device is missing."""


class QexpressWarning(UserWarning):
    """A result was produced, with a qualification that the user should read."""
