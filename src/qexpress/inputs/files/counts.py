"""Read a JSON file of count dictionaries."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from qexpress.inputs.files.limits import MAX_JSON_BYTES, Budget, check_file
from qexpress.support.errors import InputError


def read_counts_file(path: Path) -> Any:
    """The document as it is. `model.estimate` checks what it holds."""
    check_file(path, MAX_JSON_BYTES)
    Budget(path).spend(path.stat().st_size)
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as a JSON file of counts: {error}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {repeated!r:.60} is twice in one dictionary")
    return members
