"""A matrix product state as TeNPy's `save_to_hdf5` writes it."""

from itertools import pairwise

import numpy as np

from qexpress.batches.mps import MPS
from qexpress.inputs.files.hdf5_nodes import Node
from qexpress.inputs.mps_objects import check_finite_chain, check_tenpy_legs, with_zero_first
from qexpress.support.arrays import Complex, Index
from qexpress.support.errors import InputError


def read_tenpy_mps(group: Node) -> MPS:
    is_uniform = group.attribute("class") in ("UniformMPS", "MomentumMPS")
    check_finite_chain("infinite" if is_uniform else group["boundary_condition"].read())
    sites = zip(group["tensors"].items(), group["sites"].items(), strict=True)
    tensors = [with_zero_first(_tensor(tensor), _state_labels(site)) for tensor, site in sites]
    # A form is the powers of the singular values that a tensor holds on its left and its right.
    forms = group["canonical_form"].read()
    if all(isinstance(form, list) for form in forms):
        for site, (left, right) in enumerate(pairwise(forms)):
            if missing := 1 - left[1] - right[0]:
                values = group["singular_values"][str(site + 1)]
                if not values.is_array():
                    raise InputError("DMRG's mixer was left on. Call canonical_form() and save.")
                tensors[site] = tensors[site] * values.read() ** missing
    return MPS(tensors)


def _tensor(array: Node) -> Complex:
    labels = array["labels"].read()
    check_tenpy_legs(labels)
    blocks = list(zip(array["block_inds"].read(), array["blocks"].read(), strict=True))
    dense = array.assemble([_block_edges(leg) for leg in array["legs"].items()], blocks)
    return dense.transpose([labels.index(label) for label in ("vL", "p", "vR")])


def _block_edges(leg: Node) -> Index:
    if leg.attribute("format") == "compact":
        return np.append(0, leg["blockcharges"].read()[:, 1])
    return np.asarray(leg["slices"].read())


def _state_labels(site: Node) -> dict[str, int]:
    labels = site["state_labels"]
    if labels.attribute("type") == "dict":  # Some key is no valid name for a data set.
        return dict(zip(labels["keys"].read(), labels["values"].read(), strict=True))
    return {name: int(row.read()) for name, row in labels.children()}
