"""The same function in fewer CNOTs."""

import copy
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any, TypeVar

import numpy as np
from scipy.sparse.csgraph import shortest_path

from qexpress.circuits.chain import Chain
from qexpress.circuits.layout import Layout, Pair
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import check_pairs
from qexpress.circuits.readouts import Affine, Bare
from qexpress.circuits.wiring import Wiring
from qexpress.export.synthesis import HADAMARD, synthesize
from qexpress.hilbert.span import Span
from qexpress.models.base import Model
from qexpress.support.arguments import check_choice, check_number
from qexpress.support.arrays import Index, Seed
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.interrupts import deferred_interrupt
from qexpress.support.threads import own_threads
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cnot_search import CnotSearch, Goal
from qexpress.training.journal import Progress, Reporter, TimeIsUp
from qexpress.training.matching import Eigenbasis, Matching, Residuals
from qexpress.training.prediction import output_operators, string_operators
from qexpress.training.run import Run

M = TypeVar("M", bound=Model)

DEFAULT_TOL, FINEST_TOL = 1e-9, 1e-10
MAX_COMPRESSED_SPAN = 256
_SWAP = np.eye(4, dtype=complex)[[0, 2, 1, 3]]


@own_threads()
def compress(
    model: M,
    coupling: Any = "line",
    *,
    tol: float | None = None,
    time_limit: float = 60.0,
    seed: Seed = None,
    move_inputs: bool = False,
    inputs: str = "all",
    progress: Reporter | None = None,
) -> M:
    """A fitted model with the same function and the fewest CNOTs found. The readout wire may move.

    Args:
        coupling: The wires that a CNOT may join: "line", "all-to-all", or a list of pairs.
        tol: The most that any output may change, on any input. By default 1e-9 of the scale; less
            than 1e-10 of it is rounding error, and counts as that.
        time_limit: Seconds to search for. Ctrl-C also ends the search, with its best so far.
        move_inputs: Let ancillas and replicas change wires; the result's `placement_` says where.
        inputs: Keep the function on "all" pure states, and all mixed ones for a model trained on
            those; or only on the "span" of the training states.
    """
    deadline = time.monotonic() + check_number("time_limit", time_limit)
    if not isinstance(model, Model):
        raise InputError(f"model must be a fitted estimator; received {type(model).__name__}.")
    fitted = model._result
    network, span = fitted.network, fitted.domain.span
    assert span is not None
    if check_choice("inputs", inputs, ("all", "span")) == "all":
        span = Span(span.state_dimension, span.replicas, span.symmetric)
    pairs = _coupled_pairs(coupling, network.layout.n_wires)
    scale = float(np.abs(model.scale_).max()) or 1.0
    allowed = DEFAULT_TOL
    if tol is not None:
        allowed = max(check_number("tol", tol, allow_zero=True) / scale, FINEST_TOL)
    result = copy.copy(model)
    if network.layout.n_wires > 1:
        goal = _goal(network, span, allowed, Wiring(pairs, move_inputs))
        began, chain = time.monotonic(), _as_chain(_routed(network, pairs))

        def watch(loss: float) -> None:
            interrupt.check()
            if (now := time.monotonic()) > deadline:
                raise TimeIsUp
            if progress is not None and search.best is not None:
                seconds = int(now - began), round(deadline - began)
                progress(Progress(f"{len(search.best)} CNOTs", *seconds, loss))

        search = CnotSearch(goal, np.random.default_rng(seed), watch, _as_chain)
        with suppress(TimeIsUp, KeyboardInterrupt), deferred_interrupt() as interrupt:
            search.improve(chain, np.inf)
        chain = chain if search.best is None else search.best
        shorter = replace(
            network, architecture=chain.architecture, layout=chain.layout, gates=chain.gates()
        )
        result._keep(replace(fitted, measurement=Measurement.whole(shorter)), model._origin)
    return result


def _coupled_pairs(coupling: Any, n_wires: int) -> tuple[Pair, ...]:
    if isinstance(coupling, str):
        is_line = check_choice("coupling", coupling, ("line", "all-to-all")) == "line"
        return tuple(pairwise(range(n_wires)) if is_line else combinations(range(n_wires), 2))
    pairs = Layout(n_wires, check_pairs("coupling", coupling), (0,)).pairs
    if np.isinf(_routes(pairs, n_wires)[0]).any():
        raise InputError(
            f"coupling must connect all the model's {n_wires} wires; received {coupling!r}."
        )
    return tuple(sorted({(min(pair), max(pair)) for pair in pairs}))


def _routes(pairs: tuple[Pair, ...], n_wires: int) -> tuple[Index, Index]:
    """Distances between wires, and each wire's predecessor on the way from another."""
    graph = np.zeros((n_wires + 1, n_wires + 1))
    graph[tuple(np.reshape(pairs, (-1, 2)).astype(int).T)] = 1
    distances, before = shortest_path(
        graph[:-1, :-1].copy(), directed=False, return_predecessors=True
    )
    return distances, before


def _routed(network: Network, coupling: tuple[Pair, ...]) -> Network:
    """With each gate's second wire swapped next to its first, and back."""
    _, before = _routes(coupling, network.layout.n_wires)
    pairs, gates = [], []
    for (a, b), gate in zip(network.layout.pairs, network.gates, strict=True):
        path = [b]
        while before[a, path[-1]] != a:
            path.append(int(before[a, path[-1]]))
        swaps = list(pairwise(path))
        pairs += [*swaps, (a, path[-1]), *reversed(swaps)]
        gates += [*[_SWAP] * len(swaps), gate, *[_SWAP] * len(swaps)]
    return replace(
        network,
        layout=replace(network.layout, pairs=tuple(pairs), ties=()),
        gates=np.reshape(gates, (-1, 4, 4)),
    )


def _as_chain(network: Network) -> Chain:
    """The exported circuit, with each CNOT as a CZ between Hadamards."""
    from qiskit.circuit.library import U3Gate

    pending, pairs, rotations = [np.eye(2, dtype=complex)] * network.layout.n_wires, [], []
    for name, wires, angles in synthesize(network).instructions:
        if name == "u3":
            pending[wires[0]] = U3Gate(*angles).to_matrix() @ pending[wires[0]]
        else:
            control, target = wires
            pairs.append((control, target))
            rotations.append([pending[control], HADAMARD @ pending[target]])
            pending[control], pending[target] = np.eye(2, dtype=complex), HADAMARD
    readout = network.layout.readout
    finals = np.array([HADAMARD @ pending[wire] for wire in readout])
    return Chain(
        network.architecture,
        tuple(pairs),
        np.array(rotations, complex).reshape(-1, 2, 2, 2),
        readout,
        finals,
    )


def _goal(network: Network, span: Span, allowed: float, wiring: Wiring) -> Goal:
    """To measure the network's own operators on the span, to within `allowed` in norm."""
    if span.dimension > MAX_COMPRESSED_SPAN:
        raise TooLargeError(
            f"compress keeps the function on a span of at most {MAX_COMPRESSED_SPAN} dimensions, "
            f"and this one has {span.dimension:,}. Pass inputs='span' (--inputs span) to keep it "
            "only on the span of the training states, or export the model as it is."
        )
    basis, residual = span.basis(), (allowed / 4) ** 2
    if isinstance(network.readout, Affine):
        network = replace(network, readout=Bare(network.readout.n_wires))
    wanted = output_operators(network, basis)

    def fits(other: Network) -> bool:
        error = output_operators(other, basis) - wanted
        return bool(np.abs(np.linalg.eigvalsh(error)).max() <= allowed)

    strings, circuit = string_operators(network, basis), Circuit.of(network)
    eigenbasis, point = (
        Eigenbasis.of(strings, basis, allowed / 2),
        Point(network.gates, network.readout.coefficients),
    )
    if len(strings) > 1 and Matching(circuit, eigenbasis).loss(point) > residual:
        # Moving one operator's eigenvalue onto its edge has made it incompatible with the others.
        eigenbasis = Eigenbasis.of(strings, basis, -np.inf)
    n_conditions = eigenbasis.count_conditions(network.layout.width)
    return _MatchingGoal(network.readout, wiring, residual, n_conditions, 0, eigenbasis, fits)


@dataclass(frozen=True, eq=False)
class _MatchingGoal(Goal):
    eigenbasis: Eigenbasis
    is_close: Callable[[Network], bool]

    def objective(self, circuit: Circuit) -> Residuals:
        return Matching(circuit, self.eigenbasis)

    def fits(self, objective: Residuals, run: Run) -> bool:
        is_near = run.loss <= 16 * objective.n_residuals * self.residual
        return is_near and self.is_close(objective.circuit.network(run.point))
