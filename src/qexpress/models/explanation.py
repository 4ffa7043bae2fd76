"""After training: where a model's loss comes from, and what to change."""

from dataclasses import dataclass, field
from typing import Any

from qexpress.report.chain import plot_findings
from qexpress.report.tables import fields_html, fields_text
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError


@dataclass(frozen=True)
class Explanation:
    """`loss` = `noise` + `architecture` + `training`. Parts past the size limits are None.

    Attributes:
        noise: Estimated: what no examined number of replicas explains.
        architecture: The rest of the floor that a deep enough circuit attains.
        training: What this circuit's depth or its optimizer adds to that.
        held_out_gap: How much larger the loss is on new states. It is measured on the validation
            data if there were any, and else by cross-validation. None for classes.
        proved_floor: No circuit on this architecture has a lower training loss.
        terms: For a sum of terms, its leading Pauli strings or purities, with their coefficients.
        shares: For a sum of terms, each qubit's share of the squared coefficients.
    """

    loss: float
    noise: float | None
    architecture: float | None
    training: float | None
    held_out_gap: float | None
    proved_floor: float | None
    obstruction: str | None
    advice: str
    terms: list[list[Any]] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    def plot(self, path: PathLike) -> None:
        """Draw `shares` along the chain, and `terms`, to a .png, .pdf or .svg file."""
        if not self.shares:
            raise InputError(
                "Only a sum of terms has findings to draw. For the loss curves, use model.plot."
            )
        plot_findings(self.terms, self.shares, path)

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _fields(self) -> dict[str, float]:
        cause = f" ({self.obstruction})" if self.obstruction not in (None, "noise") else ""
        parts = {
            "Training loss": self.loss,
            "  noise, estimated": self.noise,
            f"  architecture{cause}": self.architecture,
            "  depth or optimizer": self.training,
            "Gap to held-out data": self.held_out_gap,
            "Proved floor": self.proved_floor,
        }
        known = {name: value for name, value in parts.items() if value is not None}
        return known | {f"Coefficient of {name}": value for name, value in self.terms}

    def __repr__(self) -> str:
        return fields_text(self._fields(), self.advice)

    def _repr_html_(self) -> str:
        return fields_html(self._fields(), self.advice)
