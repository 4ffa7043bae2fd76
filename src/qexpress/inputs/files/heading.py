"""Tell a table's titles and header from its first row of data."""

import re
from collections import Counter
from dataclasses import dataclass

from qexpress.inputs.files.dialect import Dialect, spread
from qexpress.inputs.files.names import complex_part, is_index_name, is_labels_name
from qexpress.inputs.files.numbers import is_missing, parse_number, split_printed_array
from qexpress.support.errors import InputError

_SAMPLE_CELLS = 4000
# A row of values that cannot be read, such as 1/Sqrt[2], must be refused and not skipped.
_ARITHMETIC = re.compile(r"(?![eij])(?=.*\d)(?:[\d\s.,+\-*/^()\[\]eEijI]|Sqrt|im)+")


@dataclass(frozen=True)
class Heading:
    """What the top of a table says about the rest."""

    first_line: int  # The offset of the first line of data.
    header: list[str] | None
    width: int
    filled_width: int  # Without the empty cells that trailing delimiters leave.
    text_columns: frozenset[int]


def find_heading(text: str, dialect: Dialect, source: str) -> Heading:
    """Describe a table from its first lines."""
    rows = list(dialect.rows(dialect.prepare(text)))
    if not rows:
        raise InputError(f"{source} has no rows of data.")
    # Titles are at the top, so the lower half shows what a row of data is like.
    lower = [cells for _, cells in rows[len(rows) // 2 :]]
    width = Counter(map(len, reversed(lower))).most_common(1)[0][0]
    lower = [cells for cells in lower if len(cells) == width]
    body = list(spread(lower, max(3, _SAMPLE_CELLS // width)))
    numeric, arrays = _classify_columns(body, dialect)

    values = numeric + arrays
    start = next(
        (row for row, (_, cells) in enumerate(rows) if _is_data(cells, values, dialect)), len(rows)
    )
    # A first row whose only value is damaged must be refused, and not pass for a row of units.
    while 1 < start < len(rows) and _has_key_of_data(rows[start - 1][1], body, values):
        start -= 1
    if start + 1 < len(rows) and _counts_the_basis(rows[start][1], body, numeric, dialect, source):
        start += 1
    if start == len(rows):
        raise InputError(f"{source} has no rows of data.")
    first_line = rows[start][0]
    filled_width = max(map(_filled_width, body))
    # np.savetxt writes its header as a comment.
    comments = [row for row in dialect.comments(text) if row[0] < first_line]
    above = [cells for _, cells in comments[-1:] + rows[:start][-2:]]
    headers = filter(None, (_as_header(cells, width, filled_width) for cells in reversed(above)))
    header = max(headers, key=_information, default=None)
    return Heading(first_line, header, width, filled_width, frozenset(range(width)) - set(numeric))


def _classify_columns(body: list[list[str]], dialect: Dialect) -> tuple[list[int], list[int]]:
    """The columns that hold mostly numbers, and those that hold printed arrays."""
    numeric, arrays = [], []
    for column, cells in enumerate(zip(*body, strict=True)):
        present = [cell for cell in cells if not is_missing(cell)]
        # A bare I is the imaginary unit to Mathematica, but also a class beside X, Y and Z.
        numbers = sum(cell != "I" and _looks_numeric(cell, dialect) for cell in present)
        if present and split_printed_array(present[-1]) is not None:
            arrays.append(column)
        elif any(map(str.strip, cells)) and 2 * numbers >= len(present) - present.count("I"):
            numeric.append(column)
    return numeric, arrays


def _looks_numeric(cell: str, dialect: Dialect) -> bool:
    return bool(_ARITHMETIC.fullmatch(cell)) or parse_number(cell, dialect.decimal) is not None


def _is_data(cells: list[str], value_columns: list[int], dialect: Dialect) -> bool:
    """Whether a row is data, even damaged data, rather than a title or a header."""
    filled = [cell for cell in cells if cell.strip()]
    if not value_columns:  # A list of class names.
        has_key = len(filled) == 2 and is_index_name(filled[0])
        return not has_key and not any(map(is_labels_name, filled))
    values = [cells[column] for column in value_columns if column < len(cells)]
    count = sum(
        _looks_numeric(cell, dialect) or is_missing(cell) or split_printed_array(cell) is not None
        for cell in values
        if cell.strip()
    )
    return 2 * count >= len(value_columns) or all(
        parse_number(cell, dialect.decimal) is not None for cell in filled
    )


def _has_key_of_data(cells: list[str], body: list[list[str]], value_columns: list[int]) -> bool:
    """Whether a text cell differs from all those below it only by a number, as s1 does from s2."""
    if len(cells) != len(body[0]):
        return False
    columns = (
        each for c, each in enumerate(zip(cells, *body, strict=True)) if c not in value_columns
    )
    forms = ({re.sub(r"\d+", "0", cell.strip()) for cell in column} for column in columns)
    return any(len(form) == 1 and "0" in form.pop() for form in forms)


def _counts_the_basis(
    cells: list[str], body: list[list[str]], numeric: list[int], dialect: Dialect, source: str
) -> bool:
    """Whether a row of numbers is a header: 0, 1, 2, 3 as pandas writes, or 00, 01, 10, 11."""
    in_numeric = [cells[column].strip() for column in numeric if column < len(cells)]
    names = [cell for cell in in_numeric if parse_number(cell, dialect.decimal) is not None]
    bits = len(names).bit_length() - 1
    padded = sorted(name.zfill(bits) for name in names)  # A spreadsheet drops the leading zeros.
    if bits > 1 and padded == [f"{value:0{bits}b}" for value in range(len(names))]:
        return True
    values = {parse_number(name, dialect.decimal) for name in names}
    if not names or values not in (set(range(len(names))), set(range(1, len(names) + 1))):
        return False
    if len(names) < len(in_numeric) or any(map(is_labels_name, cells)):
        return True
    whole = [
        row[column].strip().lstrip("-").isdecimal()
        for row in body
        if row is not cells
        for column in numeric
    ]
    if len(names) > 2:
        return not all(whole)
    if names == ["0", "1"] and len(cells) == 2 and not any(whole):
        raise InputError(
            f"{source} starts with the cells 0 and 1, which may be a header or the state |1>. "
            "Delete them if they are a header; otherwise write them as 0.0 and 1.0."
        )
    return False


def _filled_width(cells: list[str]) -> int:
    return max(column + 1 for column, cell in enumerate(cells) if cell.strip())


def _information(header: list[str]) -> tuple[int, int]:
    """Ranks the row of names above a row of units or of group titles."""
    known = sum(is_labels_name(name) or complex_part(name) is not None for name in header)
    return known, len(set(header))


def _as_header(cells: list[str], width: int, filled_width: int) -> list[str] | None:
    """One name for each column, or None for a title."""
    names = [cell.strip() for cell in cells[: _filled_width(cells)]]
    if len(names) == filled_width - 1 > 1:  # R and pandas can leave out the cell above the index.
        names.insert(0, "")
    if not filled_width <= len(names) <= width or 2 * names.count("") > len(names):
        return None
    return names + [""] * (width - len(names))
