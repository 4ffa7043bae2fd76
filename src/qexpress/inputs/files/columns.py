"""Decide which columns of a table are amplitudes, labels and an index."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.arrays import is_qubit_dimension, name_row
from qexpress.inputs.files import names
from qexpress.inputs.files.contents import Contents, Keys, could_be_labels, counts_rows
from qexpress.inputs.files.numbers import parse_cells, split_printed_array, why_not_a_number
from qexpress.inputs.files.table import Table
from qexpress.inputs.readings import all_readings
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_CHOOSE = "Name the amplitudes' columns with states='FIRST:LAST' (--states FIRST:LAST)."


def table_contents(
    table: Table, states: Sequence[str], labels: Sequence[str], has_parts: bool
) -> Contents:
    """Find the states and the labels; `states` and `labels` name their columns, or are empty.

    `has_parts` is whether the user said that plain columns are real and imaginary parts.
    """
    chosen = names.require(states, table.names, "states", table.source)
    label_columns = names.require(labels, table.names, "labels", table.source)
    free = _without(table.filled_columns(), chosen, label_columns)
    named_labels = [c for c in free if names.is_labels_name(table.names[c])]
    free = _without(free, named_labels)
    free = _without(free, _named_index(table, free))
    free = _without(free, _row_numbers(table, [c for c in free if c not in table.text]))
    amplitudes = chosen or _amplitude_columns(table, free, has_parts)
    spare = _without(free, amplitudes)

    one_left = len(spare) == 1 and not (label_columns or named_labels or spare[0] in table.problems)
    guessed = one_left and could_be_labels(table.labels(spare))
    label_columns = label_columns or named_labels or (spare if guessed else [])
    array, is_plain = _amplitudes(table, amplitudes, keep_order=bool(chosen))
    first_name = table.names[amplitudes[0]]
    title = _stem(first_name) if len(amplitudes) > 1 else first_name
    has_row_names = table.has_header and not first_name.isdecimal()
    read_labels = partial(table.labels if labels else partial(_one_kind, table), label_columns)
    return Contents(
        array,
        read_labels if label_columns else None,
        partial(_keys, table, _without(table.filled_columns(), amplitudes, named_labels)),
        names.kind_of_states(title or "") if array.ndim == 2 else None,
        guessed_labels=f"column {table.names[spare[0]]!r}" if guessed else "",
        states_in="rows" if label_columns or (has_row_names and array.shape[1] > 1) else None,
        may_be_parts=is_plain and not has_row_names,
        unused=tuple(table.names[c] for c in _without(spare, label_columns)),
    )


def table_labels(table: Table, key_names: Collection[str]) -> tuple[NDArray[Any], Keys]:
    """The labels and the keys in a table that holds no states. `key_names` are the states' keys."""
    columns = table.filled_columns()
    if named := [c for c in columns if names.is_labels_name(table.names[c])]:
        return _one_kind(table, named), _keys(table, _without(columns, named))
    if len(table.numbers) == 1 and not table.has_header:  # All labels on one line.
        return np.concatenate([table.labels([c]) for c in columns], axis=None), {}
    free = _without(columns, _named_index(table, columns))
    if not free:
        raise InputError(f"{table.source} has only {names.listed(table.names)}, and no labels.")
    if free == columns and (free[0] in table.text or counts_rows(table.numbers[:, free[0]])):
        free = free[1:] or free
    free = [c for c in free if table.names[c].casefold() not in key_names] or free
    return table.labels(free), _keys(table, _without(columns, free))


def _keys(table: Table, columns: list[int]) -> Keys:
    titles = [name.casefold() if table.has_header else "" for name in table.names]
    return {
        titles[c].replace("unnamed: 0", ""): table.labels([c]).ravel()
        for c in columns
        if (titles[c] or not c) and (c not in table.problems or names.is_index_name(titles[c]))
    }


def _without(columns: Sequence[int], *others: Sequence[int]) -> list[int]:
    excluded = set().union(*others)
    return [column for column in columns if column not in excluded]


def _named_index(table: Table, columns: list[int]) -> list[int]:
    """The columns with a name such as "id", and a first one that pandas left unnamed."""
    return [c for c in columns if names.is_index_name(table.names[c]) or not (c or table.names[c])]


def _row_numbers(table: Table, numeric: list[int]) -> list[int]:
    """The first of these columns, if it numbers the rows; or none."""
    stems = {_stem(table.names[c]) for c in numeric[:2]}
    if len(numeric) < 2 or (table.has_header and len(stems) == 1):
        return []
    first, others = table.numbers[:, numeric[0]], table.numbers[:100, numeric[1:]]
    if len(first) < 3:  # So few amplitudes can be 0, 1 by chance; the width must agree.
        return numeric[:1] if counts_rows(first) and not is_qubit_dimension(len(numeric)) else []
    shuffled = (first == np.abs(first).round()).all() and len(np.unique(first)) == len(first)
    are_amplitudes = len(numeric) > 2 and (others != others.round()).any()
    return numeric[:1] if counts_rows(first) or (shuffled and are_amplitudes) else []


def _stem(name: str) -> str | None:
    """What the numbered columns of one vector share: "a" for a0, Re(a1) and a2_imag."""
    part = names.complex_part(name)
    parts = names.words(part[1] if part else name)
    if part is None and not any(map(str.isdecimal, parts)):
        return None
    return " ".join(word for word in parts if not word.isdecimal())


def _amplitude_columns(table: Table, free: list[int], has_parts: bool) -> list[int]:
    printed = [c for c in free if c in table.text and split_printed_array(table.text[c][0])]
    if len(printed) > 1:
        printed = [c for c in printed if names.is_states_name(table.names[c])] or printed
    numeric = printed or [c for c in free if c not in table.text]
    if len(printed) > 1 or not numeric:
        first_row = [cells[0] for _, cells in sorted(table.text.items())]
        raise InputError(
            f"{table.source} must have columns of amplitudes, or one column of arrays. Its "
            f"columns are {names.listed(table.names)}, and the text in its first row is "
            f"{names.listed(cell[:40] for cell in first_row) or 'none'}. {_CHOOSE} For "
            "matrices from Mathematica, export Flatten /@ N[matrices]."
        )
    if table.has_header and (family := _numbered_family(table, numeric, has_parts)):
        return family
    if is_qubit_dimension(len(numeric) - 1):
        # One column too many. The values show whether it is the last or the first.
        fits = [c for c in (numeric[:-1], numeric[1:]) if _holds_states(table.numbers[:1000, c])]
        if len(fits) == 1:
            return fits[0]
    return numeric


def _holds_states(rows: Complex) -> bool:
    return any(reading.fit for reading in all_readings(rows) if reading.states_in == "rows")


def _numbered_family(table: Table, numeric: list[int], has_parts: bool) -> list[int]:
    """The columns named like a0, a1, ..., or as real and imaginary parts; or none."""
    parts = [c for c in numeric if names.complex_part(table.names[c])]
    families = defaultdict(list)
    for column in parts or numeric:
        families[_stem(table.names[column])].append(column)
    families.pop(None, None)
    numbered = {stem: family for stem, family in families.items() if len(family) > 1}
    if parts and all(len(family) <= 2 for family in numbered.values()):
        return parts  # Re(alpha), Im(alpha), Re(beta), Im(beta).
    if len(numbered) > 1 and not has_parts:
        known = [family for stem, family in numbered.items() if names.is_states_name(stem or "")]
        if len(known) == 1 and "y" not in numbered:
            return known[0]
        raise InputError(
            f"{table.source} has several sets of numbered columns: "
            f"{names.listed(table.names[family[0]] for family in numbered.values())}. {_CHOOSE} "
            "If they are real and imaginary parts, pass complex_parts (--complex-parts)."
        )
    return sorted(column for family in numbered.values() for column in family)


def _one_kind(table: Table, columns: list[int]) -> NDArray[Any]:
    """Labels from label_1 and label_2, but not from both `target` and `class`."""
    if len({tuple(names.words(table.names[c])[:1]) for c in columns}) > 1:
        raise InputError(
            f"{table.source} has several columns that could be the labels: "
            f"{names.listed(table.names[c] for c in columns)}. Choose with {names.LABELS_OPTION}."
        )
    return table.labels(columns)


def _amplitudes(table: Table, columns: list[int], keep_order: bool) -> tuple[Complex, bool]:
    """The array of states, and whether it is just the columns' plain real numbers."""
    if len(columns) == 1 and split_printed_array(table.text.get(columns[0], [""])[0]):
        return _printed_arrays(table, columns[0]), False
    if not table.has_header:
        values = table.values(columns)
        return values, not values.imag.any()
    stems = {_stem(table.names[c]) for c in columns}
    if not keep_order and len(stems) == 1 and None not in stems:
        # Programs that sort columns put a10 before a2.
        columns = sorted(columns, key=lambda c: names.natural_order(table.names[c]))
    has_parts = any(names.complex_part(table.names[c]) for c in columns)
    values = _join_parts(table, columns) if has_parts else table.values(columns)
    return values, not (has_parts or values.imag.any())


def _join_parts(table: Table, columns: list[int]) -> Complex:
    """Pair each Re column with the Im column of the same name; repeated names pair in order."""
    pairs: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for column in columns:
        part, rest = names.complex_part(table.names[column]) or (0, table.names[column])
        pairs[rest][part].append(column)
    for real, imaginary in pairs.values():
        if len(real) != len(imaginary):
            raise InputError(
                f"{table.source} must have a real and an imaginary column for each amplitude; "
                f"{table.names[(real + imaginary)[0]]!r} has no partner. {_CHOOSE}"
            )
    values = table.values([c for real, _ in pairs.values() for c in real]).astype(complex)
    values += 1j * table.values([c for _, imaginary in pairs.values() for c in imaginary])
    return values


def _printed_arrays(table: Table, column: int) -> Complex:
    name = f"{table.source}: {table.names[column] if table.has_header else 'states'}"
    arrays = []
    for row, cell in enumerate(table.text[column]):
        if "..." in cell:
            raise InputError(f"{name_row(name, row)} {why_not_a_number(cell)}")
        arrays.append(np.array(split_printed_array(cell) or [], object))
        if arrays[row].shape != arrays[0].shape:
            raise InputError(
                f"{name_row(name, row)} must be an array of shape {arrays[0].shape} like the "
                f"first; received shape {arrays[row].shape}. Correct or remove that row."
            )
    return parse_cells(np.array(arrays), name)
