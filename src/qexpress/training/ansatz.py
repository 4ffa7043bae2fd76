"""An ansatz maps parameters to gates, and the gates' environments back to a gradient."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.engine.gates import (
    N_ANGLES,
    angle_gradient,
    components,
    gates_from_angles,
    tied_sums,
)
from qexpress.hilbert.paulis import GENERATOR_NAMES
from qexpress.support.arrays import Complex, Index, Real

NEW_PARAMETERS_PER_GATE = 9
"""Of a general gate's 15, the other six only repeat the one-qubit rotations before it."""


class BaseAnsatz(ABC):
    """Optimizers know only flat steps and gradients, of length `n_parameters`."""

    layout: Layout
    n_parameters: int

    @abstractmethod
    def gates(self, parameters: Real) -> Complex:
        """(n_pairs, 4, 4) unitaries, one for each of the layout's pairs."""

    @abstractmethod
    def gradient(self, parameters: Real, environments: Complex) -> Real:
        """From the (n_pairs, 4, 4) environments that the engine defines."""

    @abstractmethod
    def start(self, spread: float, rng: np.random.Generator) -> Real:
        """Random parameters. For general gates, each angle has this standard deviation."""

    def moved(self, parameters: Real, step: Real) -> Real:
        return np.asarray(parameters + step.reshape(parameters.shape))

    @cached_property
    def directions(self) -> Index:
        """(n_pairs, 15) booleans: the Pauli products along which each gate may turn."""
        return np.ones((len(self.layout.pairs), N_ANGLES), bool)

    def jacobian(self, parameters: Real, rows: Real) -> Real:
        """(n_parameters, R) derivatives, from a row of them for each true entry of `directions`."""
        raise NotImplementedError


def directions(*names: str) -> Index:
    """(15,) booleans that pick generators by name."""
    return np.isin(GENERATOR_NAMES, names)


class _GeneralGates(BaseAnsatz):
    """Any two-qubit gates on a layout, which may share their weights.

    Args:
        free: (n_distinct, 15) booleans, the directions in which each may move. By default all, but
            on one wire only those that spare its placeholder.
    """

    def __init__(self, layout: Layout, free: Index | None = None) -> None:
        row = directions("XI", "YI", "ZI") if layout.n_wires == 1 else np.ones(N_ANGLES, bool)
        self.layout, self.ties = layout, np.array(layout.ties, int)
        self.free = np.tile(row, (layout.n_distinct, 1)) if free is None else free
        self.n_parameters = int(self.free.sum())

    def _angles(self, step: Real) -> Real:
        angles = np.zeros(self.free.shape)
        angles[self.free] = step
        return angles

    def _random_angles(self, spread: float, rng: np.random.Generator) -> Real:
        return np.asarray(rng.normal(scale=spread, size=self.free.shape) * self.free)


class Angles(_GeneralGates):
    """The paper's: each gate is exp(i sum_k alpha_k P_k), with (n_distinct, 15) angles alpha."""

    def gates(self, parameters: Real) -> Complex:
        return gates_from_angles(parameters).take(self.ties, axis=0)

    def gradient(self, parameters: Real, environments: Complex) -> Real:
        distinct = tied_sums(environments, self.ties, len(parameters))
        return np.asarray(angle_gradient(parameters, distinct)[self.free])

    def start(self, spread: float, rng: np.random.Generator) -> Real:
        return self._random_angles(spread, rng)

    def moved(self, parameters: Real, step: Real) -> Real:
        return parameters + self._angles(step)


class Unitaries(_GeneralGates):
    """The parameters are the gates, and a step is a small rotation after each.

    Unlike a gate's own angles, these coordinates are never singular.
    """

    def gates(self, parameters: Complex) -> Complex:
        return parameters.take(self.ties, axis=0)

    def gradient(self, parameters: Complex, environments: Complex) -> Real:
        distinct = tied_sums(environments, self.ties, len(parameters))
        return np.asarray(components(distinct)[self.free])

    def start(self, spread: float, rng: np.random.Generator) -> Complex:
        return gates_from_angles(self._random_angles(spread, rng))

    def moved(self, parameters: Complex, step: Real) -> Complex:
        return np.asarray(gates_from_angles(self._angles(step)) @ parameters)

    @cached_property
    def directions(self) -> Index:
        return np.asarray(self.free[self.ties])

    def jacobian(self, parameters: Complex, rows: Real) -> Real:
        if len(self.ties) == len(parameters):
            return rows
        numbers = np.cumsum(self.free).reshape(self.free.shape) - 1
        total = np.zeros((self.n_parameters, rows.shape[1]))
        np.add.at(total, numbers[self.ties][self.directions], rows)
        return total
