"""An estimator's parameters, checked once. None stands for "auto"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.patterns import PATTERNS, Pattern, check_pairs
from qexpress.engine.devices import DEVICES
from qexpress.support.arguments import check_choice, check_integer, check_number
from qexpress.support.errors import InputError
from qexpress.theory.floors import OUTPUTS

OPTIMIZERS = ("adam", "lbfgs", "lm")
PLACEMENTS = ("side-by-side", "interleaved")


@dataclass(frozen=True)
class Settings:
    replicas: int | None = None
    ancillas: int | None = None
    depth: int | None = None
    layout: Pattern = "brickwall"
    placement: str | tuple[int, ...] = "side-by-side"
    readout: tuple[int, ...] | None = None
    output: str | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    max_wires: int | None = None
    time_limit: float | None = None
    device: str = "cpu"

    @property
    def names_architecture(self) -> bool:
        return self.replicas is not None and self.ancillas is not None

    @classmethod
    def checked(cls, parameters: Mapping[str, Any]) -> "Settings":
        given = {
            name: _CHECKS[name](name, value)
            for name, value in parameters.items()
            if name in _CHECKS
            and value is not None
            and not (isinstance(value, str) and value == "auto")
        }
        if "learning_rate" in given or "batch_size" in given:
            given.setdefault("optimizer", "adam")
        if "batch_size" in given and given["optimizer"] != "adam":
            raise InputError(
                f"batch_size needs optimizer='adam'; {given['optimizer']!r} takes the full batch. "
                "Set batch_size=None, or change the optimizer."
            )
        return cls(**given)


def _wires(name: str, value: Any) -> tuple[int, ...]:
    items = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
    return tuple(check_integer(name, wire, 0) for wire in items)


_CHECKS: dict[str, Any] = {
    "replicas": check_integer,
    "ancillas": lambda name, value: check_integer(name, value, 0),
    "depth": check_integer,
    "layout": lambda name, value: (
        check_choice(name, value, PATTERNS) if isinstance(value, str) else check_pairs(name, value)
    ),
    "placement": lambda name, value: (
        check_choice(name, value, PLACEMENTS) if isinstance(value, str) else _wires(name, value)
    ),
    "readout": _wires,
    "output": lambda name, value: check_choice(name, value, ("auto", *OUTPUTS)),
    "optimizer": lambda name, value: check_choice(name, value, ("auto", *OPTIMIZERS)),
    "learning_rate": check_number,
    "batch_size": check_integer,
    "max_iter": check_integer,
    "tol": lambda name, value: check_number(name, value, allow_zero=True),
    "max_wires": check_integer,
    "time_limit": check_number,
    "device": lambda name, value: check_choice(name, value, DEVICES),
}
