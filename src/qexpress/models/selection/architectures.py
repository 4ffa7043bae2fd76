"""The architectures that the settings allow, and the limits on an automatic choice among them."""

from qexpress.circuits.architecture import MAX_WIRES, Architecture
from qexpress.learning.policy import POLICY
from qexpress.models.settings import Settings
from qexpress.support.errors import InputError, TooLargeError
from qexpress.theory.study import Study
from qexpress.training.circuit import require_room


def cost_of(architecture: Architecture) -> tuple[float, ...]:
    return 4.0**architecture.n_wires, architecture.replicas


def has_room(study: Study, architecture: Architecture) -> bool:
    """Whether each outcome of the readout has room for the whole span, as the paper's rule asks."""
    dimension = study.span_bound(architecture.replicas)
    return bool(2 ** (architecture.n_wires - study.readout.n_wires) >= dimension)


def group_by_replicas(
    study: Study, settings: Settings, for_table: bool = False
) -> dict[int, tuple[list[Architecture], str | None]]:
    """For each number of replicas: its architectures within `max_wires`, and any limit on it."""
    options = list_architectures(study, settings, for_table)
    require_room(first := options[0], 1, settings.device)
    most = settings.max_wires or POLICY.max_wires
    if settings.max_wires and first.n_wires > most:
        raise InputError(
            f"max_wires={most} is less than the {first.n_wires} wires that these states and "
            "settings need. Raise it."
        )
    groups: dict[int, tuple[list[Architecture], str | None]] = {}
    for replicas in dict.fromkeys(option.replicas for option in options):
        own = [option for option in options if option.replicas == replicas]
        is_first = replicas == first.replicas
        kept = [o for o in own if o.n_wires <= most or (is_first and not settings.max_wires)]
        limit = None
        if not kept:
            limit = f"needs {own[0].n_wires} wires, and max_wires is {most}"
        elif not is_first:
            limit = study.limit_on(replicas)
        groups[replicas] = kept, limit
    return groups


def list_architectures(
    study: Study, settings: Settings, for_table: bool = False
) -> list[Architecture]:
    """The paper's recipe in order of width: add an ancilla, then replicas.

    A table may read any number of wires, and has use for as many ancillas as inputs.
    """
    n_readout = 1 if for_table else study.readout.n_wires
    if settings.readout is not None and not for_table and len(settings.readout) != n_readout:
        raise InputError(
            f"These labels need {n_readout} readout wires; readout names {len(settings.readout)}."
        )
    fewest = (settings.replicas or 1) * study.n_qubits + (settings.ancillas or 0)
    if fewest > MAX_WIRES:
        raise TooLargeError(
            f"A circuit on {fewest} wires is too large to simulate. Use fewer replicas or ancillas."
        )
    replica_counts = [settings.replicas] if settings.replicas else range(1, study.max_replicas + 1)
    options = [
        Architecture(study.n_qubits, m, a)
        for m in replica_counts
        for a in (
            range(1 + (m * study.n_qubits if for_table else n_readout))
            if settings.ancillas is None
            else [settings.ancillas]
        )
    ]
    return [
        option.placed(settings.placement) for option in _fitting_wires(options, settings, n_readout)
    ]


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
