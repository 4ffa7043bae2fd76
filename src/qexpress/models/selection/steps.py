"""Every fit has three steps.

1. Learn the operator in each candidate space, with its cross-validated error.
2. Choose the least error, and among near ties the cheapest measurement.
3. Build the shallowest circuit that keeps that error.

The steps are taken lazily. A candidate counts as perfect until it is learned, and only the one that
would be chosen is advanced. So an exact fit ends the search, and a circuit that falls short of its
operator hands the choice to the next candidate.
"""

from dataclasses import replace
from math import inf

from qexpress.batches.dense import DenseBatch
from qexpress.circuits.task import ClassTask
from qexpress.learning.policy import POLICY
from qexpress.models.selection.architectures import group_by_replicas
from qexpress.models.selection.candidate import Candidate, Stage, best_of_built, choose
from qexpress.models.selection.constant import constant_candidates
from qexpress.models.selection.direct import rivals
from qexpress.models.selection.given import given_circuit_candidates
from qexpress.models.selection.known import known_structures
from qexpress.models.selection.recurrent import recurrent_rivals, requested_recurrent_candidates
from qexpress.models.selection.search import Search
from qexpress.models.selection.structured import StructuredCandidates
from qexpress.models.selection.tables import TableCandidates, wants_table
from qexpress.models.selection.whole import WholeStateCandidates
from qexpress.support.errors import InputError
from qexpress.theory.study import MAX_FLOOR_SPAN, TargetStudy


class Selection:
    """The candidates of one fit.

    Attributes:
        whole: By number of replicas, those on the whole state.
        structured: Those with a structure, if they are learned from samples.
    """

    def __init__(self, search: Search) -> None:
        self._search = search
        self.whole: dict[int, WholeStateCandidates | TableCandidates] = {}
        self.structured: StructuredCandidates | None = None
        if given := given_circuit_candidates(search) or requested_recurrent_candidates(search):
            self.candidates = given
            return
        structured = self._structured_candidates() if _allows_structure(search) else []
        self.candidates = self._whole_state_candidates(has_others=bool(structured)) + structured

    def _structured_candidates(self) -> list[Candidate]:
        search = self._search
        if search.task is None:
            assert isinstance(search.study, TargetStudy)
            return known_structures(search, search.study.target)
        self.structured = StructuredCandidates(search, search.task)
        return self.structured.listed()

    def _whole_state_candidates(self, has_others: bool) -> list[Candidate]:
        search = self._search
        if has_others and (limit := _limit_on_whole_state(search)):
            return [*constant_candidates(search, []), Candidate("whole state", (inf,), limit=limit)]
        kind = TableCandidates if wants_table(search) else WholeStateCandidates
        groups = group_by_replicas(search.study, search.settings, kind is TableCandidates)
        self.whole = {m: kind(search, m, *group) for m, group in groups.items()}
        listed = [family.listed() for family in self.whole.values()]
        if has_others and not isinstance(search.task, ClassTask):
            listed = [
                replace(each, is_papers=not each.limit and _is_papers(search, replicas))
                for replicas, each in zip(self.whole, listed, strict=True)
            ]
        return [*constant_candidates(search, next(iter(groups.values()))[0]), *listed]

    def recommend(self) -> Candidate:
        """Steps 1 and 2, which need no circuit."""
        return self._settle(Stage.PLANNED)

    def build(self) -> Candidate:
        """All three. Where the samples leave the operator open, trained circuits compete too."""
        families = [family.architectures for family in self.whole.values()]
        search, leader = self._search, self.recommend()
        with search.journal.aside():
            self.candidates += recurrent_rivals(search, leader, bool(families) and leader.is_open)
        for rival in rivals(search, self.recommend(), families):
            self.candidates.append(rival)
            if rival.held_out.is_exact:
                break
        return best_of_built(self._settle(Stage.BUILT), self.candidates)

    def _settle(self, stage: Stage) -> Candidate:
        while (leader := choose(self.candidates)).stage < stage:
            place = self.candidates.index(leader)
            advanced = [replace(each, is_papers=leader.is_papers) for each in leader.advance()]
            self.candidates[place : place + 1] = advanced
            if advanced[0].built is not None and advanced[0].built.keeps_error:
                return advanced[0]
        return leader


def _allows_structure(search: Search) -> bool:
    """Not if the settings ask for one network on the whole state."""
    settings, study = search.settings, search.study
    is_asked = settings.structure not in (None, "whole") or settings.windows is not None
    is_papers = settings.output in ("bare", "affine")
    if is_asked and (is_papers or settings.structure == "whole"):
        raise InputError(
            "structure and windows describe a sum of terms, each with a table. They do not go with "
            "structure='whole', output='bare' or output='affine'."
        )
    if search.task is None:
        n_qubits, is_dense = study.n_qubits, True
    else:
        states = search.task.states
        n_qubits, is_dense = int(states.lengths.max()), isinstance(states, DenseBatch)
    is_one_table = settings.output == "table" and is_dense and n_qubits <= 5
    if is_asked or is_papers or is_one_table or settings.shapes_circuit or settings.structure:
        return is_asked
    return not (settings.shots and is_dense and _has_small_exact_fit(search))


def _is_papers(search: Search, replicas: int) -> bool:
    study = search.study
    return study.n_qubits <= 8 and study.span_bound(replicas) <= POLICY.paper_span


def _has_small_exact_fit(search: Search) -> bool:
    """Then a table reaches the shot floor, and a structure could win only by using more copies."""
    if isinstance(search.task, ClassTask):
        return False
    study, given = search.study.without_shots, search.settings.replicas
    counts = [given] if given else range(1, POLICY.max_replicas)
    return any(_is_papers(search, m) and study.error(m).is_exact for m in counts)


def _limit_on_whole_state(search: Search) -> str | None:
    if search.settings.structure or search.settings.windows is not None:
        return "the settings name a structure"
    if search.task is None:
        is_wide = 2**search.study.n_qubits > MAX_FLOOR_SPAN
        return f"its span is past {MAX_FLOOR_SPAN:,} dimensions" if is_wide else None
    if not search.task.states.has_arrays:
        return "it needs the states as arrays"
    return None
