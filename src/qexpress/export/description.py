"""What an export says about itself: its wires, and how bits become predictions."""

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Vote
from qexpress.export.preparation import all_replica_wires
from qexpress.support.arrays import Index
from qexpress.support.errors import InputError

Classes: TypeAlias = Sequence[Any] | Index | None


def describe(network: Network, classes: Classes = None) -> dict[str, Any]:
    """The facts needed to use an export, as values that JSON can hold."""
    architecture = network.architecture
    facts: dict[str, Any] = {
        "architecture": architecture.name,
        "ancilla_wires": list(architecture.ancilla_wires),
        "replica_wires": [list(wires) for wires in all_replica_wires(architecture)],
        "readout_wires": [int(wire) for wire in network.layout.readout],
        **network.readout.describe(),
    }
    n_outputs = len(network.outcome_values)
    if classes is not None and len(classes) != n_outputs:
        raise InputError(
            f"classes must have one label for each of the model's {n_outputs} classes; "
            f"received {len(classes)}."
        )
    if classes is not None or isinstance(network.readout, Vote):
        facts["classes"] = list(map(_plain, range(n_outputs) if classes is None else classes))
    return facts


def description_lines(network: Network, classes: Classes = None) -> list[str]:
    """`name: value` lines. JSON escapes all but printable ASCII, so a label cannot end its line."""
    return [f"{name}: {json.dumps(value)}" for name, value in describe(network, classes).items()]


def _plain(label: Any) -> int | float | str:
    value = label.item() if isinstance(label, np.number | np.bool_) else label
    return value if isinstance(value, int | float) else str(value)
