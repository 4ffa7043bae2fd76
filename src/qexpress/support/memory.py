"""Refuse a job that cannot fit before it takes the memory."""

from functools import cache
from math import log10

import psutil

from qexpress.support.errors import TooLargeError

USABLE_FRACTION = 0.8


@cache
def memory_limit() -> int:
    """Bytes that one job may take."""
    return int(USABLE_FRACTION * psutil.virtual_memory().total)


def require_memory(n_bytes: int, job: str, remedy: str) -> None:
    """Raise `TooLargeError`, naming the job and the remedy, if it needs more than the limit."""
    if n_bytes > memory_limit():
        raise TooLargeError(
            f"{job} needs about {_gigabytes(n_bytes)} of memory, and the limit on this machine "
            f"is {_gigabytes(memory_limit())}. {remedy}"
        )


def _gigabytes(n_bytes: int) -> str:
    # Sizes are exponential in the qubits, and can be past what a float holds.
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes < 10**18 else f"1e{log10(n_bytes) - 9:.0f} GB"
