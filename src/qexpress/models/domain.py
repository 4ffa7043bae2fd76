"""The states that a model was trained for. Elsewhere its answer is arbitrary."""

from dataclasses import dataclass, replace

import numpy as np

from qexpress.batches.base import Batch
from qexpress.batches.dense import DenseBatch
from qexpress.hilbert.factors import imaginary_weight
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError, warn

NEGLIGIBLE_WEIGHT = 1e-6
_CHUNK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Domain:
    """What the training states had in common.

    Attributes:
        span: The span of their replicas, for a network on the whole state.
        is_pure: Whether the model relies on their having been pure.
        is_real: Whether they all had real amplitudes.
    """

    span: Span | None
    is_pure: bool
    is_real: bool

    def check(self, states: Batch, replicas: int, allow_mixed: bool) -> None:
        """Refuse, or warn of, states that training did not cover."""
        dense = states.dense() if self.span or isinstance(states, DenseBatch) else None
        if dense is None:
            return
        factors, span = dense.factors, self.span
        if factors.shape[1] > 1 and self.is_pure:
            if replicas > 1 and not allow_mixed:
                raise InputError(
                    f"This model was trained on pure states with {replicas} replicas, which "
                    "leaves its answer on mixed states arbitrary. Train it on mixed states, or "
                    "pass allow_mixed=True (--allow-mixed) for the circuit's output all the same."
                )
            span = span and replace(span, replicas=1, symmetric=False, subspace=None)
        if span and not span.is_generic:
            _warn_of(_weight_outside(span, factors), "lie outside the span of the training states")
        if self.is_real:
            _warn_of(imaginary_weight(factors), "are complex, and the training states were real")


def _weight_outside(span: Span, factors: Complex) -> Real:
    entries = (factors.shape[1] * span.support_dimension) ** span.replicas
    step = max(1, _CHUNK_ENTRIES // entries) if span.subspace is not None else len(factors)
    if span.subspace is None:
        span = replace(span, replicas=1)
    chunks = (span.coordinates(factors[i : i + step]) for i in range(0, len(factors), step))
    return np.asarray(
        1 - np.concatenate([np.linalg.norm(chunk, axis=(1, 2)) ** 2 for chunk in chunks])
    )


def _warn_of(weights: Real, description: str) -> None:
    rows = np.flatnonzero(weights > NEGLIGIBLE_WEIGHT)
    if len(rows):
        warn(
            f"{len(rows):,} of {len(weights):,} states {description} (the first is "
            f"states[{rows[0]}]; the largest such weight is {weights.max():.2g}). The circuit's "
            "output on that part is arbitrary. Train on states like these."
        )
