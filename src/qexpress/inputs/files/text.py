"""Read a text table, a block of lines at a time."""

import gzip
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from qexpress.inputs.files.dialect import Dialect, find_dialect
from qexpress.inputs.files.heading import Heading, find_heading
from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.numbers import parse_block, parse_number, why_not_a_number
from qexpress.inputs.files.table import Table
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_BLOCK_CHARACTERS = 2**19
_BLOCK_LINES = 4  # However long they are, the first block must reach past the header.


def read_table(path: Path) -> Table:
    """The table in a text file, which may be gzipped."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as stream:
        blocks = _blocks(stream, Budget(path))
        top = next(blocks, "")
        dialect = find_dialect(top, str(path))
        heading = find_heading(top, dialect, str(path))
        builder = _TableBuilder(path, dialect, heading)
        for block in chain([top.split("\n", heading.first_line)[-1]], blocks):
            builder.add(block)
    return builder.table()


def _blocks(stream: TextIO, budget: Budget) -> Iterator[str]:
    """Pieces of the text that end with a whole row."""
    pieces: list[str] = []
    lines = 0
    while piece := _read_past_quotes(stream):
        budget.spend(len(piece))
        pieces.append(piece)
        lines += piece.count("\n")
        if piece.endswith("\n") and lines >= _BLOCK_LINES:
            yield "".join(pieces)
            pieces, lines = [], 0
    if pieces:
        yield "".join(pieces)


def _read_past_quotes(stream: TextIO) -> str:
    """Read on to a line end that is outside quotes, but not for ever after a stray quote."""
    lines = [stream.read(_BLOCK_CHARACTERS), stream.readline(_BLOCK_CHARACTERS)]
    quotes = sum(line.count('"') for line in lines if '"' in line)
    allowance = _BLOCK_CHARACTERS
    while quotes % 2 and (line := stream.readline(allowance)):
        lines.append(line)
        quotes += line.count('"')
        allowance -= len(line)
    return "".join(lines)


class _TableBuilder:
    """Collects the rows below a heading."""

    def __init__(self, path: Path, dialect: Dialect, heading: Heading) -> None:
        self._path, self._dialect, self._heading = path, dialect, heading
        self._budget = Budget(path)
        self._names = heading.header or [str(column + 1) for column in range(heading.width)]
        self._line = heading.first_line + 1
        self._numbers: list[Complex] = []
        self._text: dict[int, list[str]] = {column: [] for column in heading.text_columns}
        self._problems: dict[int, str] = {}

    def add(self, block: str) -> None:
        dialect, width = self._dialect, self._heading.width
        block = dialect.prepare(block)
        numbers = parse_block(block, dialect.delimiter, dialect.decimal, self._text)
        if numbers is not None and numbers.shape[1] != width:
            numbers = None
        if numbers is None or self._text:
            rows = [self._row(offset, cells) for offset, cells in dialect.rows(block)]
            for column, cells in self._text.items():
                cells.extend(row[column].strip() for _, row in rows)
            if numbers is None or len(numbers) != len(rows):
                numbers = np.array([self._parse(*row) for row in rows], complex).reshape(-1, width)
        self._budget.spend(numbers.nbytes)
        self._numbers.append(numbers if numbers.imag.any() else numbers.real.copy())
        self._line += block.count("\n")

    def table(self) -> Table:
        has_header, numbers = self._heading.header is not None, np.concatenate(self._numbers)
        return Table(str(self._path), self._names, has_header, numbers, self._text, self._problems)

    def _row(self, offset: int, cells: list[str]) -> tuple[int, list[str]]:
        """The line number, and one cell for each column."""
        line, width = self._line + offset, self._heading.width
        if len(cells) == width:
            return line, cells
        if len(cells) < self._heading.filled_width or any(map(str.strip, cells[width:])):
            cut = any(cell.strip() == "..." for cell in cells)
            raise InputError(
                f"{self._path}, line {line}, {why_not_a_number('...')}"
                if cut
                else f"{self._path}, line {line}, must have {self._heading.filled_width} cells "
                f"like the other rows; it has {len(cells)}. Correct it, or remove it if it "
                "is no state, such as a line that gives the size of the table."
            )
        return line, (cells + [""] * width)[:width]

    def _parse(self, line: int, cells: list[str]) -> list[complex]:
        decimal = self._dialect.decimal
        values = []
        for column, cell in enumerate(cells):
            value = 0 if column in self._text else parse_number(cell, decimal)
            if value is None and column not in self._problems:
                self._problems[column] = (
                    f"{self._path}, line {line}, column {self._names[column]!r}, "
                    f"{why_not_a_number(cell, decimal)}"
                )
            values.append(np.nan if value is None else value)
        return values
