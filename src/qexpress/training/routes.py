"""A loss and its slopes, by pushing either a basis of the span or the states themselves.

Each route is written once. Python interprets it around threads or a GPU. Where it holds only
arrays, as with a serial engine, kernels compile the same lines.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from qexpress.engine.jit import kernel, shared, shared_methods
from qexpress.engine.kernels import hermitian_parts
from qexpress.hilbert.losses import FeatureLoss, QuadraticLoss, VectorLoss
from qexpress.hilbert.penalties import penalise
from qexpress.support.arrays import Real
from qexpress.training.blocks import Blocks
from qexpress.training.gates import Point, Slopes, add_tied, no_slopes
from qexpress.training.meters import Meter, measure_basis, measure_states
from qexpress.training.readout import add_scale_slopes, term_slopes

# These are registered here so that `hilbert`, and with it the floors, need not load Numba.
shared(penalise, paste=False)
shared_methods(FeatureLoss)
shared_methods(QuadraticLoss)


class Route(Protocol):
    def evaluate(self, point: Point, backward: bool) -> tuple[float, Slopes]:
        """The loss and, if `backward`, its slopes."""


class SpanRoute(NamedTuple):
    meter: Meter
    basis: Any
    identity: Real
    loss: VectorLoss

    @shared
    def evaluate(self, point: Point, backward: bool) -> tuple[float, Slopes]:
        meter, total = self.meter, no_slopes(point)
        vectors = measure_basis(meter, point, self.basis, self.identity)
        loss, slopes = self.loss.with_slopes(vectors)
        if backward:
            add_scale_slopes(point.scale, point.shift, vectors, self.identity, slopes, total.output)
            terms = term_slopes(meter.coefficients, point.scale, slopes, meter.n_terms)
            environments = meter.engine.backward_from_operators(hermitian_parts(terms))
            add_tied(environments, meter.ties, total.environments)
        return loss, total


class StateRoute(NamedTuple):
    meter: Meter
    blocks: Blocks
    labels: Real
    weights: Real
    margin: float | None

    @shared
    def evaluate(self, point: Point, backward: bool) -> tuple[float, Slopes]:
        meter, step, loss, total = self.meter, self.blocks.step, 0.0, no_slopes(point)
        for start in range(0, len(self.weights), step):
            labels, weights = (
                self.labels[:, start : start + step],
                self.weights[start : start + step],
            )
            ones = np.ones(len(weights))
            outputs = measure_states(meter, point, self.blocks.block(start), ones)
            part, slopes = penalise(outputs, labels, weights, self.margin)
            loss += part
            if backward:
                add_scale_slopes(point.scale, point.shift, outputs, ones, slopes, total.output)
                terms = term_slopes(meter.coefficients, point.scale, slopes, meter.n_terms)
                add_tied(
                    meter.engine.backward_from_expectations(terms), meter.ties, total.environments
                )
        return loss, total


evaluate_compiled = kernel(StateRoute.evaluate)
