"""What an export says about itself: its wires, and how bits become predictions."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from qexpress.circuits.network import Network
from qexpress.export.preparation import all_replica_wires

Facts: TypeAlias = Mapping[str, Any] | None
"""What the model adds, such as its classes, as values that JSON can hold."""


def describe(network: Network, facts: Facts = None) -> dict[str, Any]:
    """The facts needed to use an export."""
    architecture = network.architecture
    return {
        "architecture": architecture.name,
        "ancilla_wires": list(architecture.ancilla_wires),
        "replica_wires": [list(wires) for wires in all_replica_wires(architecture)],
        "readout_wires": [int(wire) for wire in network.layout.readout],
        **network.readout.describe(),
        **(facts or {}),
    }


def description_lines(network: Network, facts: Facts = None) -> list[str]:
    """`name: value` lines. JSON escapes all but printable ASCII, so a label cannot end its line."""
    return [f"{name}: {json.dumps(value)}" for name, value in describe(network, facts).items()]


def plain_classes(classes: Iterable[Any]) -> list[int | float | str]:
    values = (each.item() if isinstance(each, np.number | np.bool_) else each for each in classes)
    return [value if isinstance(value, int | float) else str(value) for value in values]
