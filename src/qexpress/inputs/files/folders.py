"""List the files of a folder that holds one data set."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from qexpress.inputs.files.names import natural_order

Parts = tuple[str, ...]


def files_below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Parts]:
    """The path from `folder` to each file that has one of these suffixes, in any order."""
    for parent, folders, files in os.walk(folder):
        # Notebooks and macOS leave hidden copies, which would count twice.
        folders[:] = [name for name in folders if name[0] != "."]
        above = Path(parent).relative_to(folder).parts
        yield from ((*above, n) for n in files if n[0] != "." and n.lower().endswith(suffixes))


def in_natural_order(paths: Iterable[Parts]) -> list[Parts]:
    return sorted(paths, key=lambda parts: [(natural_order(part), part) for part in parts])
