"""A study's loss as it is defined, against which certificates are checked."""

import numpy as np

from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.span import Span
from qexpress.theory.data_study import DataStudy
from qexpress.theory.haar import HaarLoss
from qexpress.theory.study import Study, TargetStudy


def defined_loss(study: Study, span: Span, replicas: int) -> SampleLoss | HaarLoss | None:
    """On the operators of a certificate's span. None unless the states' replicas lie in it."""
    if (span.state_dimension, span.replicas) != (2**study.n_qubits, replicas):
        return None
    if isinstance(study, TargetStudy):
        return HaarLoss(study.moments, replicas) if span.symmetric and span.is_generic else None
    assert isinstance(study, DataStudy)
    if not span.is_generic:
        basis = span.basis()
        if not np.allclose(basis.conj().T @ basis, np.eye(span.dimension), rtol=0, atol=1e-12):
            return None
    loss = study.task.loss(span)
    weights_inside = loss.samples.expectations(np.eye(span.dimension)[None])
    if (span.symmetric and study.task.is_mixed) or np.abs(weights_inside - 1).max() > 1e-12:
        return None
    return loss
