"""Checks of scalar arguments, with messages that name the argument."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any

from qexpress.support.errors import InputError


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


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}; received {value!r}.")
    return value
