"""What an export says about itself: its wires, and how bits become predictions."""

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from qexpress.circuits.network import Network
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
        "scale": network.scale.tolist(),
        "shift": network.shift.tolist(),
        "output": "output k = scale[k] * mean((-1)^bit) + shift[k], on readout_wires[k]",
    }
    if classes is not None and len(classes) != network.n_classes:
        raise InputError(
            f"classes must have one label for each of the model's {network.n_classes} classes; "
            f"received {len(classes)}."
        )
    if network.n_classes:
        facts["output"] = (
            f"a shot votes for classes[b mod {network.n_classes}], where b is the readout bits "
            "as a binary number, first wire most significant"
        )
        facts["classes"] = list(
            map(_plain, range(network.n_classes) if classes is None else classes)
        )
    return facts


def description_lines(network: Network, classes: Classes = None) -> list[str]:
    """`name: value` lines. JSON escapes all but printable ASCII, so a label cannot end its line."""
    return [f"{name}: {json.dumps(value)}" for name, value in describe(network, classes).items()]


def _plain(label: Any) -> int | float | str:
    value = label.item() if isinstance(label, np.number | np.bool_) else label
    return value if isinstance(value, int | float) else str(value)
