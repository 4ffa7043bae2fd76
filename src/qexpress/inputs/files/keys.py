"""Pair the rows of a file of labels with their states, by the key that both files have."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from qexpress.inputs.files import names
from qexpress.inputs.files.contents import Keys, counts_rows
from qexpress.support.errors import InputError

_REMEDY = "To pair the rows by position, remove the key from one file."


def label_rows(ours: Keys, theirs: Keys, source: str) -> tuple[str, list[int]]:
    """The key's name, and the row of each state's label. With no key, both are empty."""
    own, other = _key(ours, theirs), _key(theirs, ours)
    if own is None or other is None:
        return "", []
    states, labels = (list(map(_plain, keys.tolist())) for keys in (ours[own], theirs[other]))
    if own == "file" and set(states) != set(labels):  # Paths may start from any folder.
        states, labels = ([_plain(Path(str(p)).name) for p in paths] for paths in (states, labels))
    if not (own == other and names.is_index_name(own)) and any(map(counts_rows, (states, labels))):
        if states == labels or set(states) != set(labels):
            return "", []
        if "" in (own, other):
            raise InputError(
                f"{source} and the states number their rows in different orders. To join the rows "
                f"by those numbers, name that column 'id' in both files. {_REMEDY}"
            )
    for role, keys, rest in (("states", states, set(labels)), ("labels", labels, set(states))):
        for key, count in Counter(keys).items():
            if count > 1 or key not in rest:
                fault = f"{count} times among" if count > 1 else "only among"
                raise InputError(
                    f"{source} must have one row for each state, by the key {own or other!r}; "
                    f"{key!r} occurs {fault} the {role}. {_REMEDY}"
                )
    rows = {key: row for row, key in enumerate(labels)}
    return own or other or "index", [rows[key] for key in states]


def _key(columns: Keys, others: Keys) -> str | None:
    """A column named like a key, or else one whose values tell the rows apart."""
    keys = [
        name
        for name, values in columns.items()
        if names.is_index_name(name)
        or (len(set(values)) == len(values) and (name in ("", *others) or values.dtype.kind == "U"))
    ]
    return max(keys, key=lambda n: (n != "" and n in others, names.is_index_name(n)), default=None)


def _plain(key: Any) -> Any:
    """One form for 7, 7.0, "007" and "7.qasm"."""
    if isinstance(key, str):
        key = re.sub(r"(?i)\.qasm$", "", key).replace("\\", "/")
        return int(key) if key.isdecimal() else key
    return int(key.real) if key.real % 1 == 0 else key.real
