"""A matrix product state as ITensor writes it to HDF5, from Julia or from C++."""

from math import prod

import numpy as np

from qexpress.batches.mps import MPS
from qexpress.inputs.files.hdf5_nodes import Node
from qexpress.inputs.mps_objects import check_finite_chain, from_named_axes
from qexpress.support.arrays import Complex, Index


def read_itensor_mps(group: Node) -> MPS:
    """The first state of each site index, which ITensor calls "Up" or "0", is |0>."""
    check_finite_chain("finite" if group.attribute("type") == "MPS" else "infinite")
    sites = [group[f"MPS[{site + 1}]"] for site in range(int(group["length"].read()))]
    return from_named_axes([_tensor(site) for site in sites])


def _tensor(tensor: Node) -> tuple[Complex, list[tuple[int, int]]]:
    """The dense entries, and the id and prime level that name each axis."""
    listed = tensor["inds"]
    indices = [listed[f"index_{k + 1}"] for k in range(int(listed["length"].read()))]
    names = [(int(index["id"].read()), int(index["plev"].read())) for index in indices]
    storage = tensor["storage" if "storage" in tensor else "store"]
    data = storage["data"].read()
    if "__complex__" in storage["data"].item.attrs:  # C++ writes pairs of real numbers.
        data = data.ravel().view(complex)
    if not storage.attribute("type").startswith("BlockSparse"):
        return data.reshape([int(index["dim"].read()) for index in indices], order="F"), names

    sizes: list[Index] = [index["space"]["dims"].read() for index in indices]
    blocks = []
    # Each row is a block's number along each axis, from 1, and where its entries start.
    for row in storage["offsets"].read().reshape(-1, len(indices) + 1):
        numbers, start = row[:-1] - 1, row[-1]
        shape = [dims[number] for dims, number in zip(sizes, numbers, strict=True)]
        blocks.append((numbers, data[start : start + prod(shape)].reshape(shape, order="F")))
    return storage.assemble([np.cumsum([0, *dims]) for dims in sizes], blocks), names
