"""Checks of arguments, with messages that name the argument."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any

from qexpress.support.errors import InputError, TooLargeError

MAX_SHOTS = 10**12


def check_integer(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}; received {value!r}.")
    return int(value)


def check_number(name: str, value: Any, *, allow_zero: bool = False) -> float:
    """Return `value` as a float, if it is finite and positive."""
    if not isinstance(value, Real) or not (0 < float(value) < inf or (allow_zero and value == 0)):
        kind = "zero or a positive number" if allow_zero else "a positive number"
        raise InputError(f"{name} must be {kind}; received {value!r}.")
    return float(value)


def check_shots(shots: Any) -> int:
    if check_integer("shots", shots) > MAX_SHOTS:
        raise TooLargeError(
            f"shots must be at most {MAX_SHOTS:.0e}; received {shots}. For exact values, omit it."
        )
    return int(shots)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}; received {value!r}.")
    return value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def check_wires(name: str, value: Any) -> tuple[int, ...]:
    return tuple(check_integer(name, wire, 0) for wire in (value if _is_list(value) else [value]))


def check_windows(name: str, value: Any) -> int | tuple[tuple[int, ...], ...]:
    if not _is_list(value):
        return check_integer(name, value)
    windows = tuple(dict.fromkeys(check_wires(name, window) for window in value))
    if not windows or any(len(set(window)) < max(len(window), 1) for window in windows):
        raise InputError(
            f"{name} must be a width, or a list of tuples of different qubits such as "
            f"[(0, 1), (1, 2)]; received {value!r}."
        )
    return windows
