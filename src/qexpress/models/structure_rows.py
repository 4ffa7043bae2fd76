"""The part of a diagnosis on sums of terms: the best candidate of each structure, and its floor."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qexpress.circuits.task import ClassTask
from qexpress.models.selection.candidate import Stage
from qexpress.models.selection.steps import Selection
from qexpress.support.errors import TooLargeError
from qexpress.support.tolerances import VERDICT_LOSS
from qexpress.theory.structure_floors import StructureFloor, floor_of


@dataclass(frozen=True, eq=False)
class StructureRow:
    """One structure, at the width and the replicas that predict held-out samples best.

    Attributes:
        held_out: The cross-validated loss; for classes, the share of mistakes.
        floor: None for classes, past the size limit, and if a subset of the samples ruled it out.
    """

    name: str
    held_out: float
    floor: StructureFloor | None

    def to_dict(self) -> dict[str, Any]:
        fields = "lower", "upper", "expressible"
        floor = self.floor and {name: getattr(self.floor, name) for name in fields}
        return {"structure": self.name, "held_out": self.held_out, "floor": floor}


def structure_rows(selection: Selection) -> tuple[StructureRow, ...]:
    """Of the structures that the selection had to examine."""
    if (family := selection.structured) is None:
        return ()
    structures = {structure.name: structure for structure in family.structures}
    examined = [c for c in selection.candidates if c.name in structures and c.stage > Stage.LISTED]
    rows: dict[str, StructureRow] = {}
    for candidate in sorted(examined, key=lambda each: each.held_out.error):
        structure, floor = structures[candidate.name], None
        if structure.kind not in rows:
            if candidate.stage > Stage.LEARNED and not isinstance(family.task, ClassTask):
                with suppress(TooLargeError):
                    floor = floor_of(structure, family.task, VERDICT_LOSS)
            rows[structure.kind] = StructureRow(candidate.name, candidate.held_out.loss, floor)
    return tuple(rows.values())
