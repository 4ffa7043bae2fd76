"""The part of a diagnosis on the paper's networks: the floors of each architecture."""

from dataclasses import dataclass
from typing import Any

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.readouts import Vote
from qexpress.models.advice import remedy
from qexpress.models.selection.search import Search
from qexpress.models.selection.steps import Selection
from qexpress.models.selection.whole import WholeStateCandidates
from qexpress.theory.data_study import DataStudy
from qexpress.theory.dimensions import rule_holds
from qexpress.theory.floors import OUTPUTS, Floor, find_floor
from qexpress.theory.landscape import ANY_WIDTH
from qexpress.theory.study import USUAL_REPLICAS, Study


@dataclass(frozen=True, eq=False)
class Row:
    """One architecture. Past the size limits it is not examined, and has no floors.

    Attributes:
        span: The dimension d0 of the inputs' span.
        floors: By output, "bare", "affine" and "table".
        held_out: By output: the cross-validated loss; for classes, the share of mistakes.
        helstrom: For two classes, the best single-shot success on these samples, and the held-out
            success of such a measurement.
    """

    architecture: Architecture
    span: int | None
    floors: dict[str, Floor]
    held_out: dict[str, float]
    remedy: str
    helstrom: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        architecture, helstrom = self.architecture, self.helstrom
        fields = (
            "lower",
            "upper",
            "expressible",
            "obstruction",
            "obstruction_is_proved",
            "scale",
            "domain",
        )
        return {
            "architecture": architecture.name,
            "replicas": architecture.replicas,
            "ancillas": architecture.ancillas,
            "wires": architecture.n_wires,
            "examined": bool(self.floors),
            "span": self.span,
            "rule_holds": self.span and rule_holds(self.span, architecture.n_wires),
            "floors": {
                output: {name: getattr(floor, name) for name in fields}
                | {"held_out": self.held_out.get(output)}
                for output, floor in self.floors.items()
            },
            "remedy": self.remedy,
            "helstrom": helstrom and {"bound": helstrom[0], "held_out": helstrom[1]},
        }


def architecture_rows(search: Search, selection: Selection, replicas: int) -> tuple[Row, ...]:
    """On at least this many replicas, and on more while they could help."""
    study, most = search.study, max(USUAL_REPLICAS, replicas)
    while (
        most < study.max_replicas
        and study.is_worth_examining(most + 1)
        and not study.error(most).is_exact
    ):
        most += 1
    families = {m: WholeStateCandidates(search, m, [], None) for m in range(1, most + 1)}
    families |= {m: f for m, f in selection.whole.items() if isinstance(f, WholeStateCandidates)}
    return tuple(_row(study, each, families[each.replicas]) for each in _architectures(study, most))


def unexamined_rows(study: Study) -> tuple[Row, ...]:
    return tuple(Row(each, None, {}, {}, "") for each in _architectures(study, USUAL_REPLICAS))


def _architectures(study: Study, most: int) -> list[Architecture]:
    n_readout = study.readout.n_wires
    return [
        Architecture(study.n_qubits, replicas, ancillas)
        for replicas in range(1, most + 1)
        for ancillas in range(max(0, n_readout - replicas * study.n_qubits), n_readout + 1)
    ]


def _row(study: Study, architecture: Architecture, family: WholeStateCandidates) -> Row:
    replicas, is_vote = architecture.replicas, isinstance(study.readout, Vote)
    if not study.is_worth_examining(replicas):
        return Row(architecture, None, {}, {}, "")
    outputs = ("bare",) if is_vote else (*OUTPUTS, "table")
    floors = {output: find_floor(study, architecture, output) for output in outputs}
    held_out, helstrom = {}, None
    if isinstance(study, DataStudy):
        error = study.error(replicas)
        for output, floor in floors.items():
            if error.is_exact and not is_vote:
                held_out[output] = error.loss + floor.upper
            elif output == "table":
                free = study.landscape(replicas).best(ANY_WIDTH, output)
                held_out[output] = error.loss + max(floor.upper - free.loss, 0.0)
            elif plan := family.plan(architecture, output):
                held_out[output] = plan.held_out.loss
            elif is_vote or output == "affine":
                held_out[output] = error.loss
        helstrom = study.helstrom(replicas) if len(study.readout.values) == 2 and is_vote else None
    span = study.span(replicas).dimension
    return Row(architecture, span, floors, held_out, remedy(floors["bare"], study), helstrom)
