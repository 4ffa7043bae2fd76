"""A built-in layout of general two-qubit gates, written in Pauli rotations."""

from collections.abc import Iterator

from qexpress.circuits.layout import Layout
from qexpress.circuits.parametrised import Angle, Gate, Rotation

_TURNS = [((place,), letter) for place in (0, 1) for letter in "XYZ"]
_GENERAL_GATE = [*_TURNS, *(((0, 1), 2 * letter) for letter in "XYZ"), *_TURNS]
"""Cartan's decomposition, whose 15 angles reach every two-qubit gate."""


def layout_gates(layout: Layout) -> Iterator[Gate]:
    """Gates that share their weights share their angles."""
    steps = _GENERAL_GATE if layout.n_wires > 1 else _TURNS[:3]
    for pair, tie in zip(layout.pairs, layout.ties, strict=True):
        for number, (places, letters) in enumerate(steps, start=tie * len(steps)):
            yield Rotation(tuple(pair[place] for place in places), letters, Angle(((number, 1.0),)))
