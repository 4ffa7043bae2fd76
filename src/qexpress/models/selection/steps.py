"""Every fit has three steps.

1. Learn the operator in each candidate space, with its cross-validated error.
2. Choose the least error, and among near ties the cheapest measurement.
3. Build the shallowest circuit that keeps that error.

The steps are taken lazily. A candidate counts as perfect until it is learned, and only the one that
would be chosen is advanced. So an exact fit ends the search, and a circuit that falls short of its
operator hands the choice to the next candidate.
"""

from qexpress.models.selection.architectures import group_by_replicas
from qexpress.models.selection.candidate import Candidate, Stage, choose
from qexpress.models.selection.constant import constant_candidates
from qexpress.models.selection.direct import rivals
from qexpress.models.selection.given import given_circuit_candidates
from qexpress.models.selection.search import Search
from qexpress.models.selection.tables import TableCandidates, wants_table
from qexpress.models.selection.whole import WholeStateCandidates


class Selection:
    """The candidates of one fit.

    Attributes:
        whole: By number of replicas, those on the whole state.
    """

    def __init__(self, search: Search) -> None:
        self._search = search
        self.whole: dict[int, WholeStateCandidates | TableCandidates] = {}
        if (given := given_circuit_candidates(search)) is not None:
            self.candidates = given
            return
        kind = TableCandidates if wants_table(search) else WholeStateCandidates
        groups = group_by_replicas(search.study, search.settings, kind is TableCandidates)
        self.whole = {m: kind(search, m, *group) for m, group in groups.items()}
        self.candidates = [
            *constant_candidates(search, next(iter(groups.values()))[0]),
            *(family.listed() for family in self.whole.values()),
        ]

    def recommend(self) -> Candidate:
        """Steps 1 and 2, which need no circuit."""
        return self._settle(Stage.PLANNED)

    def build(self) -> Candidate:
        """All three. Where the samples leave the operator open, trained circuits compete too."""
        families = [family.architectures for family in self.whole.values()]
        for rival in rivals(self._search, self.recommend(), families):
            self.candidates.append(rival)
            if rival.held_out.is_exact:
                break
        return self._settle(Stage.BUILT)

    def _settle(self, stage: Stage) -> Candidate:
        while (leader := choose(self.candidates)).stage < stage:
            place = self.candidates.index(leader)
            self.candidates[place : place + 1] = (advanced := leader.advance())
            if advanced[0].built is not None and advanced[0].built.keeps_error:
                return advanced[0]
        return leader
