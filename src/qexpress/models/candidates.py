"""The architectures that an automatic choice may take, and the choice that floors support."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from qexpress.circuits.architecture import Architecture
from qexpress.models.settings import Settings
from qexpress.support.errors import InputError, TooLargeError
from qexpress.theory.heldout import HeldOut
from qexpress.theory.study import Study

DEFAULT_MAX_WIRES = 10
MAX_WIRES = 62


@dataclass(frozen=True, eq=False)
class Choice:
    architecture: Architecture
    output: str
    held_out: HeldOut


def list_candidates(study: Study, settings: Settings) -> list[Architecture]:
    """The paper's recipe in order of width: add an ancilla, then replicas."""
    n_readout = study.n_readout
    if settings.readout is not None and len(settings.readout) != n_readout:
        raise InputError(
            f"These labels need {n_readout} readout wires; readout names {len(settings.readout)}."
        )
    fewest = (settings.replicas or 1) * study.n_qubits + (settings.ancillas or 0)
    if fewest > MAX_WIRES:
        raise TooLargeError(
            f"A circuit on {fewest} wires is too large to simulate. Use fewer replicas or ancillas."
        )
    replica_counts = [settings.replicas] if settings.replicas else range(1, study.max_replicas + 1)
    ancilla_counts = range(n_readout + 1) if settings.ancillas is None else [settings.ancillas]
    options = [Architecture(study.n_qubits, m, a) for m in replica_counts for a in ancilla_counts]
    options = _fitting_wires(options, settings, n_readout)
    if settings.max_wires is None:
        first = options[0]
        options = [
            o for o in options if o.n_wires <= DEFAULT_MAX_WIRES or o.replicas == first.replicas
        ]
    elif options[0].n_wires > settings.max_wires:
        raise InputError(
            f"max_wires={settings.max_wires} is less than the {options[0].n_wires} wires that "
            "these states and settings need. Raise it."
        )
    else:
        options = [option for option in options if option.n_wires <= settings.max_wires]
    return [_placed(option, settings) for option in options]


def _fitting_wires(
    options: list[Architecture], settings: Settings, n_readout: int
) -> list[Architecture]:
    """Those that have every wire that the settings name, narrowest first."""
    named = [n_readout - 1, *(settings.readout or ())]
    exact = None if isinstance(settings.placement, str) else len(settings.placement)
    if not isinstance(settings.layout, str):
        named += [wire for pair in settings.layout for wire in pair]
    wide = [o for o in options if o.n_wires > max(named) and exact in (None, o.n_wires)]
    if not wide:
        raise InputError(
            f"The labels, readout, layout and placement need {exact or max(named) + 1} wires, but "
            f"the replicas and ancillas give {sorted({option.n_wires for option in options})}. "
            "Wires count from 0; change one or the other."
        )
    if not isinstance(settings.layout, str):
        # A list of pairs was written for one width; on more wires it would leave inputs out.
        wide = [o for o in wide if o.n_wires == max(named) + 1] or wide
    return sorted(wide, key=lambda option: (option.n_wires, option.replicas))


def _placed(architecture: Architecture, settings: Settings) -> Architecture:
    if isinstance(settings.placement, str):
        return architecture.interleaved() if settings.placement == "interleaved" else architecture
    return replace(architecture, placement=settings.placement)


def is_redundant(study: Study, architecture: Architecture, others: list[Architecture]) -> bool:
    """Whether fewer ancillas already leave each readout outcome room for the whole span."""
    fewer = [
        o
        for o in others
        if o.replicas == architecture.replicas and o.ancillas < architecture.ancillas
    ]
    needed = study.table.shape[1] * study.span(architecture.replicas).dimension if fewer else 0
    return any(2**other.n_wires >= needed for other in fewer)


def examine(study: Study, candidates: Iterable[Architecture], output: str | None) -> list[Choice]:
    """Each candidate's held-out error at its floor, up to the first that is exact."""
    choices = []
    for architecture in candidates:
        chosen = output or study.choose_output(architecture)
        held_out = study.held_out(architecture.replicas, architecture.n_wires, chosen)
        choices.append(Choice(architecture, chosen, held_out))
        if held_out.is_exact:
            break
    return choices


def best_choice(choices: list[Choice]) -> Choice:
    """The fewest wires that reach the best held-out error."""
    best = min((choice.held_out for choice in choices), key=lambda held_out: held_out.loss)
    adequate = [choice for choice in choices if not best.beats(choice.held_out)]
    return min(adequate, key=lambda choice: choice.architecture.n_wires)
