"""How a text table separates its cells and marks its decimals."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from qexpress.inputs.files.numbers import parse_number, split_printed_array
from qexpress.support.errors import InputError

_Row = TypeVar("_Row")
_SAMPLE_ROWS = 40
_SAMPLE_COLUMNS = 40
_COMMENT = re.compile(r"^ *(?:#(?!N/A|[A-Z/0]+[!?])|%|```).*", re.MULTILINE)  # Not #DIV/0!
_SPACED_COMMENT = re.compile(r"^ *(?:[#%]+(?:[ \t]|$)|```).*", re.MULTILINE)
_DIGITS_COMMA_DIGITS = re.compile(r"-?\d+(,\d+([eE][+-]?\d+)?)?")


@dataclass(frozen=True)
class Dialect:
    """A `delimiter` of " " stands for any run of blanks."""

    delimiter: str
    decimal: str = "."
    comment: re.Pattern[str] = _COMMENT

    def prepare(self, text: str) -> str:
        """Blank the comments, and close up any number whose spaces would split it."""
        if any(mark in text for mark in "#%`"):
            text = self.comment.sub("", text)
        if self.delimiter == " ":
            closed = text.replace("\t", " ").replace(" + ", "+").replace(" - ", "-")
            return closed.replace(" I", "I") if len(closed) < len(text) else closed
        return text

    def rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """The offset of each row's first line in prepared text, and its cells. Skips empty rows."""
        lines = text.split("\n")
        reader = csv.reader(
            (f"{line.strip() if self.delimiter == ' ' else line}\n" for line in lines),
            delimiter=self.delimiter,
            skipinitialspace=True,
        )
        offset = 0
        for cells in reader:
            if any(map(str.strip, cells)):
                yield offset, cells
            offset = reader.line_num

    def comments(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """The comment lines of unprepared text, as `rows` would give them without their marks."""
        for offset, line in enumerate(text.split("\n")):
            if self.comment.match(line):
                yield from ((offset, cells) for _, cells in self.rows(line.lstrip("#% ")))


def find_dialect(text: str, source: str, comment: re.Pattern[str] = _COMMENT) -> Dialect:
    """The dialect in which most of the first lines' digits are part of numbers."""
    samples = {delimiter: _sample(text, Dialect(delimiter, ".", comment)) for delimiter in "\t;|, "}
    delimiter = max(samples, key=lambda delimiter: _score(samples[delimiter], delimiter))
    rows = samples[delimiter]
    if comment is _COMMENT and not (rows and _holds_numbers(rows[-1][0])) and comment.search(text):
        return find_dialect(text, source, _SPACED_COMMENT)  # Rows start with text, such as #1.
    if delimiter == "," and _is_one_column(rows, source):
        return Dialect(";", ",", comment)
    cells = [cell for row in rows for cell in row]
    by_point, by_comma = (sum(parse_number(c, mark) is not None for c in cells) for mark in ".,")
    return Dialect(delimiter, "," if by_comma > by_point else ".", comment)


def spread(rows: Sequence[_Row], count: int) -> Sequence[_Row]:
    """About `count` rows, evenly spaced: the first rows are often basis states, all 0 and 1."""
    return rows[:: max(1, len(rows) // count)]


def _sample(text: str, dialect: Dialect) -> list[list[str]]:
    try:
        rows = [cells[:_SAMPLE_COLUMNS] for _, cells in dialect.rows(dialect.prepare(text))]
    except csv.Error:  # A cell too long for any number: this is not the delimiter.
        return []
    return list(spread(rows, _SAMPLE_ROWS))


def _score(rows: list[list[str]], delimiter: str) -> tuple[float, float]:
    """The digits in numbers on an average row; then the count of numbers, or else of columns."""
    by_row = [list(filter(_holds_numbers, row)) for row in rows]
    numbers = [cell for row in by_row for cell in row]
    digits = sum(sum(map(str.isdigit, cell)) for cell in numbers) / max(len(rows), 1)
    if delimiter != " ":
        return digits, len(numbers) or min(map(len, rows), default=0)
    # Blanks also occur inside cells, as in "phase 2", so they must win clearly.
    are_names = all(len(row) < 2 for row in by_row) and not any(_holds_numbers(r[0]) for r in rows)
    return 0 if are_names else 0.6 * digits, 0


def _holds_numbers(cell: str) -> bool:
    is_number = any(parse_number(cell, mark) is not None for mark in ".,")
    return (is_number and not cell.endswith(",")) or bool(split_printed_array(cell))


def _is_one_column(rows: list[list[str]], source: str) -> bool:
    """Whether lines such as 0,25 are one column of decimals rather than two of integers."""
    lines = [",".join(row).strip() for row in rows]
    header, *body = lines if not _DIGITS_COMMA_DIGITS.fullmatch(lines[0]) else ["", *lines]
    if "," in header or not all(map(_DIGITS_COMMA_DIGITS.fullmatch, body)):
        return False
    if header or any(re.search(r"^[^,]*$|^-0,|,0\d", line) for line in body):
        return True
    if all(re.fullmatch("-?[01],[01]", line) for line in body):  # Basis states, or one-hot rows.
        return False
    raise InputError(
        f"{source} has lines such as {body[-1]!r}, which may be one number with a decimal comma "
        "or two whole numbers. Add a first line that names each column."
    )
