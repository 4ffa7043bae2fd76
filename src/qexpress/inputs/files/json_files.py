"""Read JSON and JSON Lines."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.names import complex_part
from qexpress.inputs.files.variables import Variables
from qexpress.support.errors import InputError

_OBJECT_BYTES_PER_CHARACTER = 3


def read_json(path: Path) -> Variables:
    """The arrays in a document; a list of records gives one array for each field."""
    Budget(path).spend(_OBJECT_BYTES_PER_CHARACTER * path.stat().st_size)
    hook = _ObjectReader(path)
    data = path.read_bytes()
    by_line = path.suffix.lower() != ".json"
    documents = []
    for offset, document in enumerate(data.splitlines() if by_line else [data]):
        try:
            if document.strip():
                documents.append(json.loads(document, object_pairs_hook=hook))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {offset + error.lineno}, column {error.colno}, is not valid JSON: "
                f"{error.msg}. JSON has no comments, single quotes or trailing commas, and a "
                "file with one record a line must be named .jsonl."
            ) from error
    tree = documents[0] if documents and not by_line else documents
    # pandas keeps the row numbers of a filtered frame. Anywhere else, a gap is a lost amplitude.
    columns = tree.values() if isinstance(tree, dict) and len(tree) > 1 else ()
    if hook.n_with_gaps > sum(isinstance(column, _WithGaps) for column in columns):
        raise InputError(
            f"{path} has objects whose numbered keys skip some numbers. "
            "Give every amplitude of a state, zeros too."
        )
    return Variables.from_tree(str(path), tree)


class _WithGaps(list[Any]):
    """The values of an object whose keys are numbers, but not all of a range."""


class _ObjectReader:
    """Turns each JSON object into a complex number, a list or a dictionary."""

    def __init__(self, path: Path) -> None:
        self.n_with_gaps = 0
        self._path = path
        self._parts: dict[tuple[str, ...], list[tuple[int, str] | None]] = {}

    def __call__(self, pairs: list[tuple[str, Any]]) -> Any:
        members = dict(pairs)
        if len(members) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(
                f"{self._path} has the key {repeated!r} twice in one object. Keep one."
            )
        if len(pairs) == 2 and (number := self._number(members)) is not None:
            return number
        if pairs and all(map(str.isdecimal, members)):
            return self._numbered(members)
        if members.keys() - {"index"} == {"columns", "data"}:  # pandas, with orient="split".
            return [
                dict(zip(map(str, members["columns"]), r, strict=True)) for r in members["data"]
            ]
        return members

    def _number(self, members: dict[str, Any]) -> complex | None:
        """The value of {"re": 0.6, "im": 0.8}."""
        keys = tuple(members)
        if keys not in self._parts:
            self._parts[keys] = [complex_part(key) for key in keys]
        first, second = members.values()
        try:
            if self._parts[keys] == [(0, ""), (1, "")]:
                return complex(float(first), float(second))
            if self._parts[keys] == [(1, ""), (0, "")]:
                return complex(float(second), float(first))
        except (TypeError, ValueError):  # Whole arrays of parts are joined later.
            pass
        return None

    def _numbered(self, members: dict[str, Any]) -> list[Any]:
        """The values of {"0": ..., "1": ...}, as pandas writes a column, or of {"00": ...}."""
        keys = sorted(members, key=int)
        bits = len(keys[0])
        values = [members[key] for key in keys]
        if bits > 1 and all(len(key) == bits and not key.strip("01") for key in keys):
            is_complete = len(keys) == 2**bits
        else:
            is_complete = int(keys[0]) <= 1 and int(keys[-1]) - int(keys[0]) == len(keys) - 1
        self.n_with_gaps += not is_complete
        return values if is_complete else _WithGaps(values)
