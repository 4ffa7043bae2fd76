"""Read JSON and JSON Lines."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.names import part_fields
from qexpress.inputs.files.variables import Variables
from qexpress.support.errors import InputError

_OBJECT_BYTES_PER_CHARACTER = 3


def read_json(path: Path) -> Variables:
    """The arrays in a document; a list of records gives one array for each field."""
    Budget(path).spend(_OBJECT_BYTES_PER_CHARACTER * path.stat().st_size)
    with_gaps: list[Any] = []
    hook = partial(_read_object, path, with_gaps)
    data = path.read_text("utf-8-sig")
    by_line = path.suffix.lower() != ".json"
    documents = []
    for offset, document in enumerate(data.split("\n") if by_line else [data]):
        try:
            if document.strip():
                documents.append(json.loads(document, object_pairs_hook=hook))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {offset + error.lineno}, column {error.colno}, is not valid JSON: "
                f"{error.msg}. JSON has no comments, single quotes or trailing commas. Name "
                "the file .jsonl if it has one record a line, and otherwise .json."
            ) from error
    tree = documents[0] if documents and not by_line else documents
    # pandas keeps the row numbers of a filtered frame. Anywhere else, a gap is a lost amplitude.
    columns = tree.values() if isinstance(tree, dict) and len(tree) > 1 else ()
    if set(map(id, with_gaps)) - set(map(id, columns)):
        raise InputError(
            f"{path} has objects whose numbered keys skip some numbers. "
            "Give every amplitude of a state, zeros too."
        )
    return Variables.from_tree(str(path), tree)


def _read_object(path: Path, with_gaps: list[Any], pairs: list[tuple[str, Any]]) -> Any:
    """A complex number, a list or a dictionary. A list that skips numbers joins `with_gaps`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"{path} has the key {repeated!r} twice in one object. Keep one.")
    if len(pairs) <= 3 and (parts := part_fields(*members)):
        try:
            return complex(float(members[parts[0]]), float(members[parts[1]]))
        except (TypeError, ValueError):  # Whole arrays of parts are joined later.
            return members
    if pairs and all(map(str.isdecimal, members)):  # A pandas column, or {"00": ..., "01": ...}.
        keys = sorted(members, key=int)
        values, bits = [members[key] for key in keys], len(keys[0])
        if bits > 1 and all(len(key) == bits and not key.strip("01") for key in keys):
            is_complete = len(keys) == 2**bits
        else:
            is_complete = int(keys[0]) <= 1 and int(keys[-1]) - int(keys[0]) == len(keys) - 1
        with_gaps += [] if is_complete else [values]
        return values
    if members.keys() - {"index"} == {"columns", "data"}:  # pandas, with orient="split".
        return [dict(zip(map(str, members["columns"]), r, strict=True)) for r in members["data"]]
    return members
