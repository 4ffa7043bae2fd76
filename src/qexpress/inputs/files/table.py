"""A table of numbers and text, whatever file it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.files.numbers import parse_cells, parse_number
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError


@dataclass(frozen=True)
class Table:
    """Columns are known by position. Without a header they are named "1", "2" and so on."""

    source: str
    names: list[str]
    has_header: bool
    numbers: Complex  # (rows, columns); real if no cell is complex, and 0 in the text columns.
    text: dict[int, list[str]]
    problems: dict[int, str] = field(default_factory=dict)  # A column's first unreadable cell.

    @classmethod
    def from_columns(cls, source: str, columns: Mapping[str, NDArray[Any]]) -> Self:
        """The table of named vectors of one length."""
        values = [numbers_or_text(column, f"{source}: {name}") for name, column in columns.items()]
        text = {c: column.tolist() for c, column in enumerate(values) if column.dtype.kind == "U"}
        numbers = [
            np.zeros(len(column)) if c in text else column for c, column in enumerate(values)
        ]
        return cls(source, list(columns), True, np.column_stack(numbers), text)

    def filled_columns(self) -> list[int]:
        """All columns but the empty ones, such as spare delimiters leave."""
        empty = {c for c, cells in self.text.items() if not any(cells)}
        return [c for c in range(len(self.names)) if c not in empty]

    def values(self, columns: Sequence[int]) -> Complex:
        """The (rows, len(columns)) numbers. An unreadable cell matters only once it is needed."""
        for column in columns:
            if column in self.problems:
                raise InputError(self.problems[column])
        values = self.numbers.take(columns, axis=1)
        for position, column in enumerate(columns):
            if column in self.text:
                name = f"{self.source}: column {self.names[column]!r}"
                values = values.astype(complex, copy=False)
                values[:, position] = parse_cells(np.array(self.text[column], object), name)
        return values

    def labels(self, columns: Sequence[int]) -> NDArray[Any]:
        """Class names from one column of text, or else numbers."""
        if len(columns) == 1 and columns[0] in self.text:
            return np.array(self.text[columns[0]])
        return self.values(columns)


def numbers_or_text(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Read strings as numbers if most of them are; one that is not is then an error."""
    if array.dtype.kind not in "OSUT":
        return array
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    cells = ["" if cell is None else str(cell).strip() for cell in array.ravel().tolist()]
    sample = cells[:: max(1, len(cells) // 100)]
    if 2 * sum(cell != "I" and parse_number(cell) is not None for cell in sample) > len(sample):
        return parse_cells(np.array(cells, object).reshape(array.shape), name)
    return np.array(cells, str).reshape(array.shape)
