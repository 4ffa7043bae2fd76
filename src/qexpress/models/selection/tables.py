"""One network on the whole state, with a value for each outcome of its readout wires."""

from qexpress.models.selection.search import Search
from qexpress.models.selection.whole import WholeStateCandidates


def wants_table(search: Search) -> bool:
    return False


class TableCandidates(WholeStateCandidates):
    pass
