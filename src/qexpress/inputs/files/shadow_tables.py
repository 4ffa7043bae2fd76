"""Read records of Pauli measurements from text tables: a file a state, and a row a snapshot."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qexpress.batches.shadows import Shadows
from qexpress.inputs.files import limits
from qexpress.inputs.files.contents import counts_rows
from qexpress.inputs.files.names import natural_order
from qexpress.inputs.files.numbers import parse_number
from qexpress.support.arrays import Index
from qexpress.support.errors import InputError

_DELIMITER = re.compile(r"[,;|\t]")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|```")  # Not a spreadsheet's #DIV/0!
_LETTERS = re.compile("[XYZ]+")
_BASIS_NAME = re.compile(r"(RECIPES?|BAS[IE]S|PAULIS?)(\b|[_\d]).*")
_OUTCOME_NAME = re.compile(r"(BITS?|BITSTRING|OUTCOMES?|RESULTS?)(\b|[_\d]).*")
_LAYOUT = (
    "Each row must be a snapshot, with a basis and an outcome for each qubit, such as "
    "'X 1 Z -1' or 'XZ,01'. Bases written as 0, 1 and 2 need columns named recipe0, bit0 and so on."
)
_RECIPES = {"X": 0, "Y": 1, "Z": 2}


def read_shadow_tables(files: Sequence[Path], budget: limits.Budget) -> Shadows:
    """Outcomes are bits, or +1 and -1, in the same way in every file."""
    records = []
    for file in files:
        limits.check_file(file, limits.MAX_JSON_BYTES)
        budget.spend(file.stat().st_size)
        records.append(_read_record(file))
        if records[-1].shape != records[0].shape:
            ours, first = (
                "{1:,} snapshots of {2} qubits".format(*r.shape) for r in (records[-1], records[0])
            )
            raise InputError(f"{file} must have {first}, like {files[0]}; it has {ours}.")
    outcomes, recipes = np.stack(records, axis=1)
    has_zero, has_minus = ((outcomes == value).any(axis=(1, 2)) for value in (0, -1))
    if has_zero.any() and has_minus.any():
        raise InputError(
            f"{files[has_zero.argmax()]} has the outcome 0, and {files[has_minus.argmax()]} has "
            "-1. Write every outcome as a bit, 0 or 1, or every one as +1 or -1."
        )
    if not (has_zero.any() or has_minus.any()):
        raise InputError(
            f"Every outcome in {files[0].parent} is 1, which may be the bit 1 or the value +1. "
            "Save bits and recipes in an .npz file instead."
        )
    return Shadows(outcomes == (-1 if has_minus.any() else 1), recipes)


def _read_record(file: Path) -> Index:
    """(2, snapshots, n): the outcomes as they are written, and the recipes."""
    rows = _rows(file)
    start, header = _heading([cells for _, cells in rows])
    body = [row for row in rows[start:] if not _COMMENT.match(row[1][0])]
    if not body:
        raise InputError(f"{file} holds no measurements, so its folder is no data set. {_LAYOUT}")
    lines, width = [line for line, _ in body], len(body[0][1])
    for line, cells in body:
        if len(cells) != width:
            raise InputError(
                f"{file}, line {line}, has {len(cells)} cells, and line {lines[0]} has {width}. "
                + _LAYOUT
            )
    table = np.array([cells for _, cells in body])
    bases, outcomes = _columns(table, header)
    if bases.shape[1] == outcomes.shape[1] == 1 and _is_word(bases[0, 0]):
        for line, basis, bits in zip(lines, bases[:, 0], outcomes[:, 0], strict=True):
            if len(bits) < len(basis) and bits.isdecimal() and _LETTERS.fullmatch(basis):
                raise InputError(
                    f"{file}, line {line}, has {len(basis)} bases and {len(bits)} outcomes. If a "
                    "spreadsheet dropped the leading zeros, save that column as text."
                )
        bases, outcomes = _characters(bases), _characters(outcomes)
    if bases.shape != outcomes.shape:
        raise InputError(
            f"{file}, line {lines[0]}, has {bases.shape[1]} bases and {outcomes.shape[1]} "
            f"outcomes. {_LAYOUT}"
        )
    recipes = _decode(bases, (0, 1, 2), _RECIPES, "a basis: X, Y or Z", file, lines)
    values = _decode(outcomes, (-1, 0, 1), {}, "an outcome: 0 or 1, or +1 or -1", file, lines)
    return np.stack([values, recipes])


def _rows(file: Path) -> list[tuple[int, list[str]]]:
    """Each line's number and its cells, in capitals."""
    text = limits.read_text(file).upper().replace('"', "").replace("\N{MINUS SIGN}", "-")
    rows = (
        list(map(str.strip, _DELIMITER.split(line.rstrip(",;|\t "))))
        if _DELIMITER.search(line.strip())
        else line.split()
        for line in text.split("\n")
    )
    return [(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]


def _heading(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The position of the first snapshot, and the names of the columns if they have any."""
    for position, cells in enumerate(rows):
        if _is_header(cells):
            return position + 1, [name.lstrip("# ") for name in cells if name != "#"]
        if _is_snapshot(cells):
            # A damaged snapshot at the top must be refused, and not pass for a title.
            while position and _resembles(rows[position - 1], cells):
                position -= 1
            return position, []
    return len(rows), []


def _is_snapshot(cells: list[str]) -> bool:
    """Whether a row has letters and mostly measurements, unlike a title or a header."""
    letters = sum(_LETTERS.fullmatch(cell) is not None for cell in cells)
    is_mostly_data = 2 * (letters + _count_numbers(cells)) > len(cells) - cells.count("")
    return bool(letters) and is_mostly_data and not _COMMENT.match(cells[0])


def _resembles(cells: list[str], snapshot: list[str]) -> bool:
    named = [cell for cell in cells if cell]
    is_pandas_header = named == [str(column) for column in range(len(named))]
    return len(cells) == len(snapshot) and _count_numbers(cells) > 0 and not is_pandas_header


def _count_numbers(cells: list[str]) -> int:
    return sum(parse_number(cell) is not None for cell in cells)


def _is_header(cells: list[str]) -> bool:
    names = [cell.lstrip("# ") for cell in cells]
    return all(any(map(name.fullmatch, names)) for name in (_BASIS_NAME, _OUTCOME_NAME))


def _columns(table: NDArray[np.str_], header: list[str]) -> tuple[NDArray[np.str_], ...]:
    """The columns of the bases, and those of the outcomes."""
    if header:
        # R leaves out the name of its row numbers.
        unnamed = [""] * (len(header) < table.shape[1] and _is_numbered(table))
        titles = (unnamed + header)[: table.shape[1]]
        columns = sorted(range(len(titles)), key=lambda column: natural_order(titles[column]))
        return tuple(
            table[:, [column for column in columns if pattern.fullmatch(titles[column])]]
            for pattern in (_BASIS_NAME, _OUTCOME_NAME)
        )
    table = table[:, (table != "").any(axis=0)]
    if _is_numbered(table):
        table = table[:, table.shape[1] % 2 :]  # Rows that are numbered have an odd count of cells.
    are_bases = np.array([_LETTERS.fullmatch(cell) is not None for cell in table[0]])
    return table[:, are_bases], table[:, ~are_bases]


def _is_numbered(table: NDArray[np.str_]) -> bool:
    return counts_rows([parse_number(cell) for cell in table[:, 0]])


def _is_word(cell: str) -> bool:
    return len(cell) > 1 and cell.isalnum()


def _characters(column: NDArray[np.str_]) -> NDArray[np.str_]:
    """A word a row as a character a cell. Shorter words end in empty cells."""
    return np.array(column[:, 0].tolist()).view("U1").reshape(len(column), -1)


def _decode(
    cells: NDArray[np.str_],
    allowed: tuple[int, ...],
    named: dict[str, int],
    expected: str,
    file: Path,
    lines: list[int],
) -> Index:
    values = np.empty(cells.shape, np.int8)
    for text in dict.fromkeys(cells.ravel().tolist()):
        value = named.get(text, parse_number(text))
        if value not in allowed:
            row, qubit = np.argwhere(cells == text)[0]
            raise InputError(
                f"{file}, line {lines[row]}, has {repr(text) if text else 'nothing'} for qubit "
                f"{qubit}, and must have {expected}."
            )
        values[cells == text] = allowed[allowed.index(value)]
    return values
