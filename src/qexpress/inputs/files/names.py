"""What the name of a column or a variable says about its contents."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice

from qexpress.support.errors import InputError

STATES_OPTION = "states=NAME (--states NAME)"
LABELS_OPTION = "labels=NAME (--labels NAME)"

_VECTORS = re.compile(r"psis?|kets?|amplitudes|(state ?)?vectors?|wave ?functions?")
_MATRICES = re.compile(r"rhos?|density ?matri(x|ces)")
_STATES = re.compile(rf"(quantum )?states?|x|{_VECTORS.pattern}|{_MATRICES.pattern}")
_LABELS = re.compile(r"y|(label|target|class)(e?s)?( .+)?")
_INDEX = re.compile(r"(\w+ )?(index|id)|idx|row|file( ?name)?|sample|no|nr|unnamed 0( \d+)?")
_PARTS = {"re": 0, "real": 0, "im": 1, "imag": 1, "imaginary": 1}
_LISTED = 12


def words(name: str) -> list[str]:
    """The lower-case words and numbers of a name: "psiRe_01" gives psi, re and 01."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts a2 before a10."""
    return [(int(word), "") if word.isdecimal() else (-1, word) for word in words(name)]


def is_states_name(name: str) -> bool:
    return _STATES.fullmatch(" ".join(words(name))) is not None


def kind_of_states(name: str) -> str | None:
    """What a variable or the stem of numbered columns says they are: "vectors" or "matrices"."""
    if any(map(_MATRICES.fullmatch, (plain := " ".join(words(name)), *words(name)))):
        return "matrices"
    return (
        "vectors" if _VECTORS.fullmatch(plain) or plain in ("a", "c", "amp", "amplitude") else None
    )


def is_labels_name(name: str) -> bool:
    return _LABELS.fullmatch(" ".join(words(name))) is not None


def is_index_name(name: str) -> bool:
    return _INDEX.fullmatch(" ".join(words(name))) is not None


def complex_part(name: str) -> tuple[int, str] | None:
    """0 for a real part or 1 for an imaginary part, and the rest of the name; else None."""
    parts = words(name)
    if len(parts) == 2 and parts[0] in ("r", "i") and parts[1].isdecimal():
        return "ri".index(parts[0]), parts[1]
    for position, word in enumerate(parts):
        if word in _PARTS:
            return _PARTS[word], "_".join(parts[:position] + parts[position + 1 :])
    return None


@lru_cache
def part_fields(*fields: str) -> tuple[str, ...]:
    """The real and the imaginary field, if a record with these is a complex number; or none."""
    parts = {complex_part(field): field for field in fields if field != "cirq_type"}
    return (parts[0, ""], parts[1, ""]) if set(parts) == {(0, ""), (1, "")} else ()


def find(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The positions that names, patterns such as "a*" and ranges such as "a0:a7" select."""
    return [position for pattern in wanted for position in _matches(pattern, names)]


def require(wanted: Sequence[str], names: Sequence[str], option: str, source: str) -> list[int]:
    """As `find`, but each of `wanted` must select something."""
    for pattern in wanted:
        if not _matches(pattern, names):
            not_a_file = "is not a file, and " if option == "labels" else ""
            raise InputError(
                f"{option}={pattern!r} (--{option}) {not_a_file}names nothing in {source}, "
                f"which has {listed(names)}."
            )
    return find(wanted, names)


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    first = list(islice(names, _LISTED + 1))
    return ", ".join(map(repr, first[:_LISTED])) + (" and more" if len(first) > _LISTED else "")


def _matches(pattern: str, names: Sequence[str]) -> list[int]:
    if pattern in names:
        return [position for position, name in enumerate(names) if name == pattern]
    pattern = pattern.strip("/ ").casefold()
    folded = [name.casefold() for name in names]
    first, _, last = pattern.partition(":")
    if first in folded and last and last in folded:
        return list(range(folded.index(first), folded.index(last) + 1))
    found = [
        position
        for position, name in enumerate(folded)
        if pattern in (name, name.rpartition("/")[2]) or fnmatchcase(name, pattern)
    ]
    return sorted(found, key=lambda position: natural_order(names[position]))
