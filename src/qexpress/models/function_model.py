"""A model that predicts and exports, but cannot be fitted. Commands start sooner with it."""

from dataclasses import dataclass, replace
from typing import Any, Self

from qexpress.models.deployment import DeployableModel
from qexpress.models.fitted import FittedFunction, takes_any_length
from qexpress.models.model_file import read_function
from qexpress.support.atomic import PathLike


@dataclass(eq=False)
class FunctionModel(DeployableModel):
    """It loads neither scikit-learn nor, for a small job, Numba."""

    function: FittedFunction
    device: str = "cpu"

    @classmethod
    def read(cls, path: PathLike, device: str = "cpu") -> Self:
        return cls(read_function(path), device)

    @property
    def n_qubits(self) -> int | None:
        """Of the states that it takes. None if they may have any length."""
        measurement = self.function.measurement
        return None if takes_any_length(measurement) else measurement.n_qubits

    @property
    def _result(self) -> FittedFunction:
        return self.function

    def _with(self, **changes: Any) -> Self:
        return replace(self, function=replace(self.function, **changes))

    def _check_columns(self, states: Any) -> None:
        """A function does not know its columns' names."""
