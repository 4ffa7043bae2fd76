"""Candidates for a circuit that the user brings."""

from qexpress.models.selection.candidate import Candidate
from qexpress.models.selection.search import Search


def given_circuit_candidates(search: Search) -> list[Candidate] | None:
    """The whole field of candidates, or None if the settings name no such circuit."""
    return None
