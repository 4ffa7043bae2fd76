"""Find the matrix product states in an HDF5 file from TeNPy or ITensor.

TeNPy's own loader imports and calls whatever a file names, so the file is read with h5py alone.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from qexpress.batches.mps import MPS
from qexpress.inputs.files.hdf5_nodes import Node
from qexpress.inputs.files.itensor import read_itensor_mps
from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.names import natural_order
from qexpress.inputs.files.tenpy import read_tenpy_mps
from qexpress.inputs.files.variables import Loader
from qexpress.support.errors import InputError

_CHECKPOINT = "resume_data"
"""Where a TeNPy simulation keeps second copies of its state."""


def list_contents(
    file: Any, path: Path, budget: Budget
) -> tuple[dict[str, Callable[[], MPS]], dict[str, Loader]]:
    """A reader for each state, in natural order of their names, and one for each other array."""
    states: dict[str, Callable[[], MPS]] = {}
    others: dict[str, Loader] = {}
    for name, node in _walk(Node(file, path, budget), "", frozenset()):
        if read := _reader(node):
            states[name] = partial(_read_state, read, node, f"{path}: {name or 'the state'}")
        else:
            others[name] = node.read
    return {name: states[name] for name in sorted(states, key=natural_order)}, others


def _walk(node: Node, name: str, above: frozenset[Any]) -> Iterator[tuple[str, Node]]:
    if isinstance(node.item, h5py.Dataset) or _reader(node):
        yield name, node
    elif isinstance(node.item, h5py.Group) and node.item.id not in above:
        kind = node.attribute("type")
        children = dict(node.children())
        if kind in ("list", "tuple") and all(child.is_array() for child in children.values()):
            yield name, node
        elif kind not in ("instance", "MPO", "ITensor"):
            for key, child in children.items():
                if key != _CHECKPOINT:
                    yield from _walk(child, f"{name}/{key}".lstrip("/"), above | {node.item.id})


def _reader(node: Node) -> Callable[[Node], MPS] | None:
    if not isinstance(node.item, h5py.Group):
        return None
    kind = node.attribute("type")
    if kind == "instance" and node.attribute("class").endswith("MPS"):
        return read_tenpy_mps
    return read_itensor_mps if kind in ("MPS", "InfiniteMPS", "InfiniteCanonicalMPS") else None


def _read_state(read: Callable[[Node], MPS], node: Node, name: str) -> MPS:
    try:
        return read(node)
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
