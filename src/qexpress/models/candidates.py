"""What a fit tried, and why it chose what it did, as a table."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from qexpress.models.selection.candidate import Candidate, Stage
from qexpress.models.selection.constant import CONSTANT
from qexpress.report.tables import html_table, text_table

_HEADER = ("Candidate", "Held-out loss", "CNOTs, at most", "Fate")


class CandidateRow(NamedTuple):
    """One candidate.

    Attributes:
        name: Its structure or architecture, and its output if that was chosen.
        held_out_loss: The mean squared error, or the share of wrong classes. None if not learned.
        max_cnots: Three for each of its two-qubit gates. None if no circuit was built.
        fate: "chosen", or why not.
    """

    name: str
    held_out_loss: float | None
    max_cnots: int | None
    fate: str


class Candidates(tuple[CandidateRow, ...]):
    """The rows, which print as a table."""

    @classmethod
    def of(cls, candidates: Iterable[Candidate], chosen: Candidate | None) -> "Candidates":
        return cls(_row(candidate, chosen) for candidate in candidates)

    @property
    def constant_loss(self) -> float | None:
        """The held-out loss of the mean label, or of the majority class."""
        return next((row.held_out_loss for row in self if row.name == CONSTANT), None)

    @property
    def limits(self) -> list[str]:
        """A phrase for each candidate that a limit kept out."""
        rows = (row for row in self if row.name != CONSTANT and row.fate.startswith("kept out"))
        return [f"{row.name} ({row.fate.removeprefix('kept out: ')})" for row in rows]

    def to_dicts(self) -> list[dict[str, Any]]:
        return [row._asdict() for row in self]

    def __repr__(self) -> str:
        return text_table(_HEADER, self)

    def _repr_html_(self) -> str:
        return html_table(_HEADER, self)


def _row(candidate: Candidate, chosen: Candidate | None) -> CandidateRow:
    is_known = candidate.stage > Stage.LISTED and candidate.is_judged
    n_cnots = None if candidate.built is None else candidate.built.max_cnots
    loss = candidate.held_out.expected_loss if is_known else None
    return CandidateRow(candidate.name, loss, n_cnots, _fate(candidate, chosen))


def _fate(candidate: Candidate, chosen: Candidate | None) -> str:
    if candidate is chosen:
        return "chosen"
    if candidate.limit is not None:
        return f"kept out: {candidate.limit}"
    if chosen is None:
        return "the fit was cut short"
    if candidate.stage == Stage.LISTED:
        return "not needed: a cheaper one is exact"
    if candidate.built is not None and not candidate.built.keeps_error:
        return "its circuit fell short of its operator"
    if chosen.held_out.beats(candidate.held_out):
        is_lucky = candidate.held_out.loss < chosen.held_out.loss
        return "not clearly better" if is_lucky else "larger error"
    return "a near tie, and costs more"
