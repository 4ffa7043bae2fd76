"""The same function in fewer CNOTs."""

import copy
import time
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any, TypeVar

import numpy as np

from qexpress.circuits.measurement import Term
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import MAX_TABLE_WIRES, Table
from qexpress.circuits.recurrent import is_recurrent
from qexpress.circuits.routing import coupled_pairs
from qexpress.circuits.wiring import Wiring
from qexpress.hilbert.span import Span
from qexpress.models.base import Model
from qexpress.models.fitted import Fitted
from qexpress.models.shortening import Job, Shortening, TableShortening, scale_of
from qexpress.support.arguments import check_choice, check_number
from qexpress.support.arrays import Complex, Seed
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.interrupts import Interrupt, deferred_interrupt
from qexpress.support.threads import own_threads
from qexpress.training.journal import Progress, Reporter, TimeIsUp

M = TypeVar("M", bound=Model)

DEFAULT_TOL, FINEST_TOL = 1e-9, 1e-10
MAX_COMPRESSED_SPAN = 256


@own_threads()
def compress(
    model: M,
    coupling: Any = "line",
    *,
    output: str = "auto",
    tol: float | None = None,
    time_limit: float | None = 60.0,
    max_flops: float | None = None,
    seed: Seed = None,
    move_inputs: bool = False,
    inputs: str = "all",
    progress: Reporter | None = None,
) -> M:
    """A fitted model with the same function and the fewest CNOTs found. The readout may move.

    The search ends when a count is proved to be the least, when fresh starts have long found
    nothing, or at either limit. In a sum of terms, each distinct network has an equal share.

    Args:
        model: It is left unchanged.
        coupling: The wires that a CNOT may join: "line", "all-to-all", or a list of pairs.
        output: "auto" keeps the kind of readout. "table" gives each outcome a value of its own,
            which takes fewer CNOTs and shots, and drops the ancillas of a named coupling.
        tol: The most that any output may change, on any input. By default 1e-9 of the scale; less
            than 1e-10 of it is rounding error, and counts as that.
        time_limit: Seconds to search for, or None. Ctrl-C also ends the search, with its best.
        max_flops: The work to search for; 1e11 takes a few seconds. Unlike `time_limit`, it gives
            the same circuit for a `seed` on a fast machine and on a slow one.
        seed: Fixes the search's path.
        move_inputs: Let ancillas and replicas change wires; the result's `placement_` says where.
        inputs: Keep the function on "all" pure states, and all mixed ones for a model trained on
            those; or only on the "span" of the training states.
        progress: Is called with the count so far.

    Returns:
        A copy of the model with the shorter circuits. Its `n_cnots_` is their count.

    Raises:
        InputError: For a coupling that leaves wires apart, or a table for a classifier that votes.
        TooLargeError: For a span of more than 256 dimensions, or a table on more than 12 wires.

    Example:
        >>> import qexpress as qx
        >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.RenyiMoment(2, 2, [0]))
        >>> qx.compress(model, "all-to-all", output="table", seed=0).n_cnots_
        1
    """
    seconds = inf if time_limit is None else check_number("time_limit", time_limit)
    flops = inf if max_flops is None else check_number("max_flops", max_flops)
    tol = None if tol is None else check_number("tol", tol, allow_zero=True)
    wants_table = check_choice("output", output, ("auto", "table")) == "table"
    check_choice("inputs", inputs, ("all", "span"))
    if not isinstance(model, Model):
        raise InputError(f"model must be a fitted estimator; received {type(model).__name__}.")
    fitted, rng = model._result, np.random.default_rng(seed)
    measurement, networks = fitted.measurement, fitted.measurement.networks
    is_table = wants_table or any(isinstance(network.readout, Table) for network in networks)
    _check_request(fitted, coupling, is_table)

    def wiring(n_wires: int) -> Wiring:
        return Wiring(coupled_pairs(coupling, n_wires), move_inputs)

    shorter = {n: n.with_values(n.outcome_values) if is_table else n for n in networks}
    with deferred_interrupt() as interrupt:
        clock = _Clock(seconds, interrupt, progress)
        for index, network in enumerate(networks):
            if network.layout.n_wires == 1:
                continue
            scale, share = scale_of(network), 1 / len(measurement.terms)
            allowed = DEFAULT_TOL * scale if tol is None else max(share * tol, FINEST_TOL * scale)
            basis, is_named = _basis(fitted, network, inputs), isinstance(coupling, str)
            job = Job(network, basis, allowed, wiring, is_named, rng, clock.watch)
            search = TableShortening(job, tol is not None) if is_table else Shortening(job)
            clock.share(len(networks) - index)
            with suppress(TimeIsUp, KeyboardInterrupt):
                search.run(flops / len(networks))
            shorter[network] = search.best()
    terms = tuple(
        replace(term, network=shorter[term.network]) if isinstance(term, Term) else term
        for term in measurement.terms
    )
    result = copy.copy(model)
    result._keep(replace(fitted, measurement=replace(measurement, terms=terms)), model._origin)
    return result


def _check_request(fitted: Fitted, coupling: Any, is_table: bool) -> None:
    measurement = fitted.measurement
    if is_recurrent(measurement):
        raise InputError(
            "compress would untie the gates of a recurrent network, which then reads only one "
            "length. Export the model as it is, or fit it with a smaller depth."
        )
    if is_table and measurement.is_vote:
        raise InputError(
            "This classifier's shots are votes, and a table holds scores, which must be calibrated "
            "on the training states. Fit it again with output='table'."
        )
    if not (measurement.is_one_network or isinstance(coupling, str)):
        raise InputError(
            "This model is a sum of terms, each on wires of its own, so coupling must be 'line' or "
            f"'all-to-all'; received {coupling!r}."
        )
    widest = max((network.layout.n_wires for network in measurement.networks), default=1)
    coupled_pairs(coupling, widest)
    if is_table and widest > MAX_TABLE_WIRES:
        raise TooLargeError(
            f"A table on {widest} wires is past the limit of {MAX_TABLE_WIRES}. Export the model "
            "as it is."
        )


def _basis(fitted: Fitted, network: Network, inputs: str) -> Complex:
    """A window's states are mixed, so a term keeps its function on the whole space."""
    architecture, span = network.architecture, fitted.domain.span
    if span is None or inputs == "all":
        is_symmetric = span is not None and span.symmetric
        span = Span(2**architecture.n_qubits, architecture.replicas, is_symmetric)
    if span.dimension > MAX_COMPRESSED_SPAN:
        raise TooLargeError(
            f"compress keeps the function on a span of at most {MAX_COMPRESSED_SPAN} dimensions, "
            f"and this one has {span.dimension:,}. Pass inputs='span' (--inputs span) to keep it "
            "only on the span of the training states, or export the model as it is."
        )
    return span.basis()


class _Clock:
    """Reports the searches, and ends each when its share of the time is over, or on Ctrl-C."""

    def __init__(self, seconds: float, interrupt: Interrupt, report: Reporter | None) -> None:
        self._began, self._seconds = time.monotonic(), seconds
        self._interrupt, self._report, self._due = interrupt, report, seconds

    def share(self, n_searches: int) -> None:
        """Start the first of this many."""
        elapsed = time.monotonic() - self._began
        self._due = elapsed + (self._seconds - elapsed) / n_searches

    def watch(self, n_cnots: int, loss: float) -> None:
        if (elapsed := time.monotonic() - self._began) > self._due:
            raise TimeIsUp
        total = round(self._seconds) if self._seconds < inf else int(elapsed) + 1
        try:
            self._interrupt.check()
            if self._report is not None:
                self._report(Progress(f"{n_cnots} CNOTs", int(elapsed), total, loss))
        except KeyboardInterrupt:
            self._seconds = 0.0
            raise
