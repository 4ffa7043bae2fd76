"""Walk the groups of an HDF5 file, within the file and within the limit on its size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from qexpress.inputs.files.hdf5 import read_values
from qexpress.inputs.files.limits import Budget
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError


@dataclass(frozen=True)
class Node:
    """A group or a data set. Only hard links are followed, since others can leave the file."""

    item: Any
    path: Path
    budget: Budget

    def __contains__(self, name: str) -> bool:
        return isinstance(self.item.get(name, getlink=True), h5py.HardLink)

    def __getitem__(self, name: str) -> Self:
        if name not in self:
            raise InputError(f"{self.item.name} must hold {name!r}, in this file. Save it again.")
        return type(self)(self.item[name], self.path, self.budget)

    def children(self) -> Iterator[tuple[str, Self]]:
        return ((name, self[name]) for name in self.item if name in self)

    def items(self) -> list[Self]:
        """The elements of one of TeNPy's lists."""
        return [self[str(position)] for position in range(self.item.attrs["len"])]

    def attribute(self, name: str) -> str:
        value = self.item.attrs.get(name, "")
        return value.decode() if isinstance(value, bytes) else str(value)

    def is_array(self) -> bool:
        return isinstance(self.item, h5py.Dataset)

    def read(self) -> Any:
        """A data set's contents, or those of each element of a list."""
        if self.is_array():
            return read_values(self.item, None, self.path, self.budget)
        return [element.read() for element in self.items()]

    def assemble(self, edges: Sequence[Any], blocks: Sequence[tuple[Any, Complex]]) -> Complex:
        """A block-sparse tensor as a dense one.

        Args:
            edges: For each axis, where each block starts, and then the axis's size.
            blocks: Each block's number along each axis, from 0, and its entries.
        """
        shape = [int(bounds[-1]) for bounds in edges]
        self.budget.spend(COMPLEX_BYTES * prod(shape))
        tensor = np.zeros(shape, np.result_type(float, *{block.dtype for _, block in blocks}))
        for numbers, block in blocks:
            ranges = (
                slice(bounds[k], bounds[k + 1]) for bounds, k in zip(edges, numbers, strict=True)
            )
            tensor[tuple(ranges)] = block
        return tensor
