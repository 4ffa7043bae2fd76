"""The matrix product states of quimb, TeNPy and Aer, as ours."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from qexpress.batches.mps import MPS
from qexpress.inputs.arrays import is_instance, to_array
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_TENPY_ZERO = ("up", "empty", "0")
"""TeNPy's names for the state of a site that is our |0>."""


def is_mps(state: Any) -> bool:
    """Whether `as_mps` takes this."""
    return (
        isinstance(state, MPS)
        or is_instance(state, "quimb.tensor", "MatrixProductState")
        or is_instance(state, "tenpy.networks.mps", "BaseMPSExpectationValue")
        or _is_vidal(state)
    )


def as_mps(state: Any) -> MPS:
    """One state of any of the frameworks. Site k is qubit k, and spin up is |0>."""
    if isinstance(state, MPS):
        return state
    if _is_vidal(state):
        return _from_aer(*state)
    return _from_tenpy(state) if hasattr(state, "get_B") else _from_quimb(state)


def saved_by_aer(result: Any) -> list[Any]:
    """What `save_matrix_product_state` left in a `Result`, or in the data of one experiment."""
    if is_instance(result, "qiskit.result", "Result"):
        return [s for k in range(len(result.results)) for s in saved_by_aer(result.data(k))]
    return list(filter(_is_vidal, result.values())) if isinstance(result, Mapping) else []


def check_finite_chain(boundary: str) -> None:
    """Refuse any of TeNPy's boundary conditions but the open chain's."""
    if boundary != "finite":
        raise InputError(
            f"The MPS must be an open, finite chain; this one has bc={boundary!r}. An infinite "
            "MPS or a segment of one is not supported: compute the state with bc_MPS='finite'."
        )


def with_zero_first(tensor: Complex, state_labels: Mapping[str, int]) -> Complex:
    """A TeNPy site's tensor in our basis. Which row is spin up depends on what is conserved."""
    zero = next((state_labels[name] for name in _TENPY_ZERO if name in state_labels), 0)
    return tensor[:, ::-1] if zero else tensor


def check_tenpy_legs(labels: Sequence[str]) -> None:
    if sorted(labels) != ["p", "vL", "vR"]:
        raise InputError(
            f"Each tensor of the MPS must have the legs vL, p and vR of a pure state of one "
            f"qubit; received {list(labels)}."
        )


def from_named_axes(sites: Sequence[tuple[Complex, Sequence[Hashable]]]) -> MPS:
    """The chain of these tensors, whose axes come in any order. A bond is a name that two share."""
    names = [(), *(axes for _, axes in sites), ()]
    bonds = [[name for name in left if name in right] for left, right in pairwise(names)]
    tensors = []
    for site, (array, axes) in enumerate(sites):
        size = dict(zip(axes, array.shape, strict=True))
        free = [name for name in axes if name not in bonds[site] + bonds[site + 1]]
        if sum(size[name] > 1 for name in free) > 1:
            raise InputError(
                f"The MPS must be an open, finite chain of one qubit a site; site {site} has "
                f"{len(free)} indices that its neighbours lack, as in a periodic chain."
            )
        groups = (bonds[site], free, bonds[site + 1])
        ordered = array.transpose([axes.index(name) for group in groups for name in group])
        tensors.append(ordered.reshape([prod(size[name] for name in group) for group in groups]))
    return MPS(tensors)


def _from_tenpy(psi: Any) -> MPS:
    check_finite_chain(psi.bc)
    # Out of canonical form, TeNPy too takes the stored tensors and ignores the singular values.
    form = None if any(form is None for form in psi.form) else "B"
    tensors = []
    for site in range(psi.L):
        tensor = psi.get_B(site, form)
        check_tenpy_legs(tensor.get_leg_labels())
        array = tensor.transpose(["vL", "p", "vR"]).to_ndarray()
        tensors.append(with_zero_first(array, psi.sites[site].state_labels))
    return MPS(tensors)


def _from_quimb(psi: Any) -> MPS:
    if psi.cyclic:
        raise InputError(
            "The MPS must be an open, finite chain; this one is periodic. "
            "Compute the state with cyclic=False."
        )
    if psi.num_tensors != psi.L:
        raise InputError(
            f"The MPS must have one tensor a site; it has {psi.num_tensors} for {psi.L} sites. "
            "Apply gates with contract='swap+split'."
        )
    sites = [psi[psi.site_tag(site)] for site in range(psi.L)]
    return from_named_axes([(to_array(site.data, "A tensor"), site.inds) for site in sites])


def _is_vidal(state: Any) -> bool:
    """Whether it has the form that Aer saves: n pairs of matrices, and n - 1 vectors."""
    if not (isinstance(state, tuple | list) and len(state) == 2):
        return False
    gammas, lambdas = state
    return (
        isinstance(gammas, list)
        and isinstance(lambdas, list)
        and len(gammas) == len(lambdas) + 1
        and all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in gammas)
        and all(getattr(matrix, "ndim", 0) == 2 for pair in gammas for matrix in pair)
    )


def _from_aer(gammas: list[Any], lambdas: list[Any]) -> MPS:
    chain = MPS(np.stack(pair, axis=1) for pair in gammas)
    return MPS(t * np.ravel(w) for t, w in zip(chain.tensors, [*lambdas, 1], strict=True))
