"""Read HDF5 files, among them MATLAB's version 7.3."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from qexpress.inputs.files.limits import Budget
from qexpress.inputs.files.names import part_fields
from qexpress.inputs.files.variables import Loader, MatlabObjectError, Variables
from qexpress.support.errors import InputError


@contextmanager
def open_hdf5(path: Path) -> Iterator[Variables]:
    """The data sets of a file, each read when it is first used. Links are not followed."""
    budget = Budget(path)
    with h5py.File(path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        loaders: dict[str, Loader] = {}
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                loaders[name] = partial(_refuse_external, path, name)
            # A name that starts with # is MATLAB's own store for the contents of cells.
            is_data = isinstance(link, h5py.HardLink) and not name.startswith("#")
            if is_data and isinstance(dataset := file[name], h5py.Dataset):
                fields = dataset.dtype.names or ()
                for field in [None] if not fields or part_fields(*fields) else fields:
                    key = name if field is None else f"{name}/{field}"
                    loaders[key] = partial(read_values, dataset, field, path, budget)
        yield Variables(str(path), loaders)


def read_values(dataset: Any, field: str | None, path: Path, budget: Budget) -> Any:
    if dataset.external or dataset.is_virtual:
        _refuse_external(path, dataset.name)
    # Unwritten chunks take no room on disk, so the shape is the only guide to the size.
    budget.spend(prod(dataset.shape or ()) * dataset.dtype.itemsize)
    if h5py.check_string_dtype(dataset.dtype):
        return dataset.asstr("utf-8")[()]
    array = np.asarray(dataset[()] if field is None else dataset[field])
    if parts := part_fields(*dataset.dtype.names or ()):
        array = array[parts[0]] + 1j * array[parts[1]]
    matlab_class = dataset.attrs.get("MATLAB_class")
    if "MATLAB_object_decode" in dataset.attrs or matlab_class in (b"string", "string"):
        raise MatlabObjectError(f"{path}: {dataset.name[1:]}")
    if h5py.check_ref_dtype(dataset.dtype):  # A cell array, or one field of a struct array.
        return [
            np.squeeze(read_values(dataset.file[cell], None, path, budget)) for cell in array.T.flat
        ]
    if matlab_class is None:
        return array
    if dataset.attrs.get("MATLAB_empty"):  # What is stored is then its shape.
        return ""
    array = array.T  # MATLAB stores the axes in reverse order.
    if matlab_class in (b"char", "char"):
        return ["".join(map(chr, row)) for row in np.atleast_2d(array)]
    return array


def _refuse_external(path: Path, name: str) -> None:
    raise InputError(
        f"{path}: {name!r} is stored in another file, and such links are not followed. "
        "Read that file itself, or copy the data into this one."
    )
