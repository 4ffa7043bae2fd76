"""Check the labels that came from a file, where they may be numbers or class names."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.files.names import is_index_name
from qexpress.inputs.files.numbers import is_missing
from qexpress.inputs.labels import as_class_labels, as_labels
from qexpress.support.errors import InputError, warn

_QUANTITY = re.compile(r"\D{0,2}[\d,]*[.,]\d+ ?\D{0,8}")


def by_row(labels: NDArray[Any], count: int) -> NDArray[Any]:
    """Labels with a row for each of `count` states, if they were saved with a column for each."""
    is_across = labels.ndim == 2 and len(labels) != count and labels.shape[1] == count
    return labels.T if is_across else np.atleast_1d(labels)


def checked_labels(labels: NDArray[Any], n_states: int, name: str) -> NDArray[Any]:
    """(N,) or (N, K) floats, or (N,) class names."""
    labels = by_row(labels, n_states)
    if labels.dtype.kind == "O" and any(isinstance(label, str) for label in labels.flat):
        labels = as_class_labels(labels, n_states, name=name).astype(str)
    if labels.dtype.kind != "U":
        return as_labels(labels, n_states, name=name)
    # Only the count shows that a list of class names has a header.
    if len(labels) == n_states + 1 and labels[0] not in labels[1:]:
        if is_index_name(labels[0]) and len(set(labels)) == len(labels):
            raise InputError(f"{name} are missing: the only column is the key {str(labels[0])!r}.")
        labels = labels[1:]
    classes = np.unique(labels).tolist()
    if len(classes) == len(labels) > 2 and all(map(_QUANTITY.fullmatch, classes)):
        raise InputError(f"{name} have a unit, as in {classes[0]!r}. Write plain numbers.")
    if marked := {f"{mark}{label}" for mark in "#%" for label in classes}.intersection(classes):
        raise InputError(
            f"{name} include {min(marked)!r}, which may be a class or start a comment. "
            "Rename the class, or put a space after the comment's mark."
        )
    _warn_of_respellings(classes, name)
    missing = list(filter(is_missing, classes))
    return as_class_labels(np.where(np.isin(labels, missing), "", labels), n_states, name=name)


def _warn_of_respellings(classes: list[str], name: str) -> None:
    spellings: dict[str, str] = {}
    for label in classes:
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, label)) != label:
            warn(
                f"{name} include both {other!r} and {label!r}, which count as two classes. "
                "If they are one, spell it one way."
            )
            return
