"""The paper's enlarged operator (Eqs. 5 and 7), and a unitary that realises it."""

from itertools import permutations
from typing import Any

import numpy as np
from scipy import linalg

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.hilbert.hermitian import adjoint, with_spectrum
from qexpress.hilbert.paulis import pauli_matrix
from qexpress.inputs.operators import as_hermitian
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory
from qexpress.targets import Observable, Target
from qexpress.theory.floors import floor
from qexpress.theory.reachable import Box
from qexpress.theory.verdict import spectral_obstruction

_WORKING_COPIES = 8


def dilate(operator: Any, dimension: int | None = None) -> Complex:
    """An operator with eigenvalues +1 and -1, half of each, whose top-left block is `operator`.

    By default it is Z (x) O + X (x) sqrt(1 - O^2), on one more qubit. A larger even `dimension`
    adds a diagonal of +1 and -1. A smaller one works if enough eigenvalues are at +1 and -1.

    Args:
        operator: O, a Hermitian (d, d) matrix of norm at most 1; or a target, for its operator.
        dimension: D, even and at least d. By default 2 d.

    Returns:
        A Hermitian (D, D) matrix whose square is the identity.

    Raises:
        InputError: The norm is above 1, or D is odd or too small for these eigenvalues.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> dilate([[0.6, 0], [0, 0]]).real.round(12)[0]
        array([0.6, 0. , 0.8, 0. ])
    """
    matrix = operator.operator() if isinstance(operator, Target) else as_hermitian(operator)
    size = len(matrix)
    dimension = check_integer("dimension", 2 * size if dimension is None else dimension, size)
    if dimension % 2:
        raise InputError(f"dimension must be even, to hold as many +1 as -1; received {dimension}.")
    _require_room(dimension)
    values, vectors = np.linalg.eigh(matrix)
    pinned = max(0, size - dimension // 2)
    ends = np.arange(size) < pinned
    box = Box(np.where(ends[::-1], 1.0, -1.0), np.where(ends, -1.0, 1.0))
    obstruction = spectral_obstruction(values, box)
    if obstruction == "norm":
        raise InputError(
            f"operator must have a norm of at most 1; received {np.abs(values).max():.6g}. "
            "Divide it by that."
        )
    if obstruction == "spectrum":
        raise InputError(
            f"In {dimension} dimensions, operator needs {pinned} eigenvalues at +1 and as many "
            "at -1. Add an ancilla."
        )
    values = box.nearest(values)
    # Each free eigenvector gets a partner outside the span, and the pair gives +1 and -1.
    free = slice(pinned, size - pinned)
    partners = np.eye(size - 2 * pinned) if pinned else vectors
    coupling = (vectors[:, free] * np.sqrt(1 - values[free] ** 2)) @ adjoint(partners)
    paired = np.block(
        [
            [with_spectrum(vectors, values), coupling],
            [adjoint(coupling), -with_spectrum(partners, values[free])],
        ]
    )
    return np.asarray(
        linalg.block_diag(paired, np.diag((-1.0) ** np.arange(dimension - len(paired))))
    )


def construct(
    source: Any,
    labels: Any = None,
    *,
    replicas: int | None = None,
    ancillas: int = 1,
    readout: int | None = None,
    mixed: bool = False,
) -> Complex:
    """A unitary U on all wires for which X on the readout wire, after U, gives the labels exactly.

    For an operator O and one ancilla, U^† X U is `dilate(O)`.

    Args:
        source: An operator, a target, or N states.
        labels: With states: (N,) values.
        replicas: Copies of the state. By default the target's degree, or 1.
        ancillas: Extra wires in state 0.
        readout: The measured wire. By default n_wires // 2.
        mixed: Make a target's unitary right on mixed states too, and not only on pure ones.

    Returns:
        U, a dense (2**n_wires, 2**n_wires) matrix, with n_wires = ancillas + replicas * n_qubits.

    Raises:
        InputError: No unitary gives the labels exactly, or they have several columns.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> construct({"Z": 0.5}).shape
        (4, 4)
    """
    if labels is None and not isinstance(source, Target):
        source = Observable(source)
    degree = source.degree if isinstance(source, Target) else None
    replicas = check_integer("replicas", (degree or 1) if replicas is None else replicas)
    if mixed and labels is None:
        architecture = Architecture(
            source.n_qubits, replicas, check_integer("ancillas", ancillas, 0)
        )
        _require_room(2**architecture.n_wires)
        operator = _on_mixed_states(source, replicas)
        basis = np.eye(len(operator))
    else:
        best = floor(source, labels, replicas=replicas, ancillas=ancillas)
        if not best.expressible:
            raise InputError(f"No unitary gives these labels exactly. {best}")
        architecture, operator = best.architecture, best.solution.operators[0]
        if len(best.solution.operators) > 1:
            raise InputError("construct takes one column of labels. Fit a model for several.")
        _require_room(2**architecture.n_wires)
        basis = best.certificate.span.basis()
    n_wires = architecture.n_wires
    wire = n_wires // 2 if readout is None else check_integer("readout", readout, 0)
    Layout(n_wires, (), (wire,))  # Refuses a wire that is out of range.
    inputs = architecture.embed(basis)
    frame = np.hstack([inputs, np.linalg.qr(inputs, mode="complete").Q[:, basis.shape[1] :]])
    # Both operators have ascending eigenvalues -1... +1, so U maps one eigenbasis to the other.
    wanted = frame @ np.linalg.eigh(dilate(operator, 2**n_wires)).eigenvectors
    measured = pauli_matrix("I" * wire + "X" + "I" * (n_wires - wire - 1))
    return np.asarray(np.linalg.eigh(measured).eigenvectors @ adjoint(wanted))


def _on_mixed_states(target: Target, replicas: int) -> Complex:
    """The part of the operator that replicas see: its average over their permutations."""
    if not target.accepts_mixed:
        raise InputError(f"{target!r} is defined only for pure states. Pass mixed=False.")
    operator, dimension = target.operator(), 2**target.n_qubits
    if len(operator) > dimension**replicas:
        raise InputError(
            f"On mixed states {target!r} needs {target.degree} replicas; received {replicas}."
        )
    tensor = np.kron(operator, np.eye(dimension**replicas // len(operator))).reshape(
        [dimension] * 2 * replicas
    )
    orders = [np.array(order) for order in permutations(range(replicas))]
    total = sum(tensor.transpose(*order, *(order + replicas)) for order in orders)
    return np.reshape(total / len(orders), (dimension**replicas, -1))


def _require_room(dimension: int) -> None:
    job = f"A dense matrix of dimension {dimension:,}"
    require_memory(_WORKING_COPIES * COMPLEX_BYTES * dimension**2, job, "Fit a circuit instead.")
