"""An estimator's parameters, checked once. None stands for "auto"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qexpress.ansatz.ansatz import Ansatz, check_ansatz
from qexpress.circuits.architecture import PLACEMENTS
from qexpress.circuits.measurement import STRUCTURES
from qexpress.circuits.patterns import PATTERNS, Pattern, check_pairs
from qexpress.circuits.recurrent import RECURRENT
from qexpress.engine.devices import DEVICES
from qexpress.support.arguments import (
    check_choice,
    check_integer,
    check_number,
    check_shots,
    check_windows,
    check_wires,
)
from qexpress.support.errors import InputError
from qexpress.theory.floors import OUTPUTS

OPTIMIZERS = ("adam", "lbfgs", "lm")
_OF_BUILT_IN_CIRCUITS = ("depth", "layout", "readout", "structure", "windows", "shots")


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
    structure: str | None = None
    windows: int | tuple[tuple[int, ...], ...] | None = None
    shots: int | None = None
    ansatz: Ansatz | None = None

    def __repr__(self) -> str:
        """It names a sweep's stored runs, so the settings after `device` show only if given."""
        names = list(vars(self))
        optional = names[names.index("device") + 1 :]
        shown = {n: v for n, v in vars(self).items() if n not in optional or v is not None}
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    @property
    def shapes_circuit(self) -> bool:
        """Whether any option describes one circuit on the whole state."""
        names = "ancillas", "depth", "layout", "placement", "readout", "optimizer"
        return any(getattr(self, name) != getattr(Settings(), name) for name in names)

    @property
    def names_architecture(self) -> bool:
        return self.replicas is not None and self.ancillas is not None

    @property
    def wired_ansatz(self) -> Ansatz:
        """The ansatz, with the replicas, ancillas and placement that are given here."""
        assert self.ansatz is not None
        placement = None if self.placement == "side-by-side" else self.placement
        return self.ansatz.with_inputs(
            replicas=self.replicas, ancillas=self.ancillas, placement=placement
        )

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
        settings = cls(**given)
        if settings.ansatz is not None:
            settings._check_beside_ansatz()
        return settings

    def _check_beside_ansatz(self) -> None:
        names = [n for n in _OF_BUILT_IN_CIRCUITS if getattr(self, n) != getattr(Settings(), n)]
        if names := names + ["output='table'"] * (self.output == "table"):
            raise InputError(
                f"An ansatz has its own gates and observable. Leave out {' and '.join(names)}."
            )


_CHECKS: dict[str, Any] = {
    "replicas": check_integer,
    "ancillas": lambda name, value: check_integer(name, value, 0),
    "depth": check_integer,
    "layout": lambda name, value: (
        check_choice(name, value, (*PATTERNS, RECURRENT))
        if isinstance(value, str)
        else check_pairs(name, value)
    ),
    "placement": lambda name, value: (
        check_choice(name, value, PLACEMENTS)
        if isinstance(value, str)
        else check_wires(name, value)
    ),
    "readout": check_wires,
    "output": lambda name, value: check_choice(name, value, ("auto", *OUTPUTS, "table")),
    "optimizer": lambda name, value: check_choice(name, value, ("auto", *OPTIMIZERS)),
    "learning_rate": check_number,
    "batch_size": check_integer,
    "max_iter": check_integer,
    "tol": lambda name, value: check_number(name, value, allow_zero=True),
    "max_wires": check_integer,
    "time_limit": check_number,
    "device": lambda name, value: check_choice(name, value, DEVICES),
    "structure": lambda name, value: check_choice(name, value, ("auto", *STRUCTURES)),
    "windows": check_windows,
    "ansatz": lambda name, value: check_ansatz(value),
    "shots": lambda name, value: check_shots(value),
}
