"""Which cause holds an ansatz's loss up: the first, in a fixed order, that bars a tenfold gain."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from qexpress.models.advice import SMALL_ERROR, least_error
from qexpress.models.trainability import Trainability
from qexpress.support.words import counted
from qexpress.theory.ansatz_floor import AnsatzFloor, AnsatzStudy
from qexpress.theory.data_study import DataStudy
from qexpress.theory.missing_terms import leading_terms_outside, missing_terms
from qexpress.theory.pauli_reach import reachable_at_any_depth
from qexpress.theory.pauli_regression import Regression

GAIN = 10
"""A bound matters if the loss cannot fall this many times without lifting it."""
PLATEAU_REACH = 0.03
"""On a plateau, random parameters move the outputs by less than this share of their size."""
UNEXPLAINED_SHARE = 0.5
"""Of the labels' variance. More than this is seldom noise."""

_OTHER_GATES = "add rotations about other axes, or gates between other wires"


class Cause(NamedTuple):
    """`bound` is the loss that it alone accounts for, if a floor tells that."""

    name: str
    sentence: str
    bound: float = 0.0
    is_proved: bool = False
    missing: tuple[str, ...] = ()


class Evidence:
    """The floors and the experiments for one ansatz.

    Args:
        own_loss: That of the user's fitted model, if they passed one.
    """

    def __init__(
        self,
        study: DataStudy,
        bounds: AnsatzStudy,
        floor: AnsatzFloor,
        training: Trainability,
        own_loss: float | None,
    ) -> None:
        self._study, self._bounds, self._floor = study, bounds, floor
        self._training, self._own_loss = training, own_loss
        self._replicas, self._loss = bounds.architecture.replicas, training.best.loss
        # The least loss of any operator on the replicas, where the samples determine it.
        self._free: float | None = None
        self._noise = 0.0
        if bounds.spectral_upper is not None and study.is_determined(self._replicas):
            problem = study.problem(self._replicas)
            self._free = problem.minimum
            self._noise = problem.minimum + problem.noise_margin
        self._small = SMALL_ERROR * study.variance

    def causes(self) -> list[Cause]:
        """The first is the verdict. The others are bounds that would remain after its cure."""
        # Neither of the spectrum and the gates comes before the other, so the larger bound does.
        others = sorted([*self._spectrum_causes(), *self._gate_causes()], key=lambda c: -c.bound)
        return [*self._replica_causes(), *others] or [self._training_cause()]

    def _matters(self, bound: float | None, base: float) -> bool:
        """Whether a bound is well above `base`, which an earlier cause or the noise explains."""
        excess = min(self._loss - base, self._study.variance)
        return bound is not None and bound - base > max(excess / GAIN, self._small)

    def _replica_causes(self) -> Iterator[Cause]:
        study, replicas, free = self._study, self._replicas, self._free
        if free is None or not self._matters(free, 0.0):
            return
        facts = f"no operator on {counted(replicas, 'replica')} gets below {free:.3g}"
        if study.needs_more_replicas(replicas):
            least = least_error(study, replicas)
            more = next(m for m in range(replicas + 1, 99) if not least.beats(study.error(m)))
            yield Cause(
                "replicas",
                f"Too few replicas hold the loss up: {facts}, so build the ansatz on {more} "
                f"replicas of the state, which are {more * study.n_qubits} wires.",
            )
        elif free > UNEXPLAINED_SHARE * study.variance and not (
            study.is_worth_examining(replicas + 1) and study.is_determined(replicas + 1)
        ):
            yield Cause(
                "replicas",
                f"Too few replicas hold the loss up, unless the labels are mostly noise: {facts}, "
                "so add a replica of the state, and samples.",
            )

    def _spectrum_causes(self) -> Iterator[Cause]:
        floor, upper, regression = self._floor, self._bounds.spectral_upper, self._bounds.any_depth
        assert floor.any_depth is not None
        bound, base = floor.spectral_lower, self._noise
        # What the strings could fit, but for the length of their coefficients, counts here too.
        if regression is not None and not self._matters(bound, base):
            bound, base = floor.any_depth.lower, max(base, _unexplained(regression))
        is_proved = self._matters(bound, base)
        if not is_proved:
            if upper is None or upper > 1.01 * self._loss or upper - self._noise < self._loss / 2:
                return
            bound = upper
        if is_proved or self._matters(bound, self._noise):
            cure = "output='affine' and " * (floor.output == "bare")
            yield Cause(
                "spectrum",
                "The readout's spectrum holds the loss up: with this observable's eigenvalues no "
                f"depth {'gets' if is_proved else 'is expected to get'} below {bound:.3g}, so use "
                f"{cure}an ancilla, or measure an observable with the target's eigenvalues.",
                bound,
                is_proved,
            )

    def _gate_causes(self) -> Iterator[Cause]:
        floor, deepest, own = self._floor, self._bounds.any_depth, self._bounds.own
        assert floor.any_depth is not None
        base = self._noise
        if deepest is not None and self._matters(_unexplained(deepest), base):
            missing, bound = self._missing(deepest), floor.any_depth.lower
            if missing or self._free is not None:
                yield Cause(
                    "gates",
                    f"The gates cannot reach the operator: at any depth they miss "
                    f"{_listed(missing)} and the loss stays above {bound:.3g}, so {_OTHER_GATES}.",
                    _unexplained(deepest),
                    bound > base,
                    missing,
                )
                return
            base = _unexplained(deepest)
            if not self._matters(self._loss, base) or self._loss < 2 * base:
                yield Cause(
                    "noise",
                    f"No depth gets below {bound:.3g}, and no Pauli term that was examined would "
                    "help: the labels are noisy, or need more replicas than the samples show.",
                )
                return
        if self._free is None and self._loss > self._small:
            yield from self._suspected_gates()
        if own is not None and self._matters(_unexplained(own), base):
            missing = self._missing(own)
            if missing or self._free is not None:
                yield Cause(
                    "layers",
                    f"Too few layers hold the loss up: at this depth the circuit misses "
                    f"{_listed(missing)} and stays above {floor.lower:.3g}, so add layers.",
                    0.0,
                    floor.lower > base,
                    missing,
                )

    def _suspected_gates(self) -> Iterator[Cause]:
        """With more strings than samples no floor is proved, but a few large terms still show."""
        if (strings := reachable_at_any_depth(self._floor.ansatz)) is None:
            return
        gains = leading_terms_outside(self._study, self._bounds.architecture, strings)
        if sum(gains.values()) > self._loss / 2:
            yield Cause(
                "gates",
                f"The gates seem unable to reach the operator: the labels follow "
                f"{_listed(tuple(gains))}, which they miss at any depth, so {_OTHER_GATES}.",
                sum(gains.values()),
                missing=tuple(gains),
            )

    def _missing(self, regression: Regression) -> tuple[str, ...]:
        return tuple(missing_terms(self._study, self._bounds.architecture, regression))

    def _training_cause(self) -> Cause:
        """No bound explains the loss, so the experiments must."""
        training, loss, noise = self._training, self._loss, self._noise
        typical = float(np.median(training.random_losses))
        enough = noise + self._small
        is_solved = self._own_loss is not None and self._own_loss <= enough
        # Exact gradients can crawl off a plateau on few wires, so it counts even if these runs did.
        if training.output_variance < PLATEAU_REACH * training.output_size and not is_solved:
            return Cause(
                "plateau",
                "A barren plateau holds the loss up: at random parameters the gradient's variance "
                f"is only {training.gradient_variances.mean():.2g}, so start from small angles "
                f"(which reached {min(training.small_losses):.3g}), or use fewer layers or a local "
                "observable.",
            )
        own = typical if self._own_loss is None else self._own_loss
        if noise > self._small and max(own, loss) <= enough:
            return Cause(
                "noise",
                f"The labels' noise holds the loss up: the ansatz reaches {loss:.3g}, and no "
                "operator or number of replicas that was examined does clearly better, so there is "
                "nothing to change in the circuit.",
            )
        is_overtaken = self._own_loss is not None and own - noise > GAIN * (loss - noise)
        is_saturated = training.doubled_rank <= training.rank
        is_free = is_saturated and training.rank >= self._reachable_rank()
        if loss <= enough or is_overtaken or is_free:
            return Cause(
                "optimizer",
                f"The circuit is not what holds the loss up: the best of several starts reached "
                f"{loss:.3g}, so above that it is the optimizer; fit with optimizer='auto', which "
                "restarts, or start from this report's parameters.",
            )
        if is_saturated:
            return Cause(
                "gates",
                f"The gates seem unable to reach the operator: training stalls at {loss:.3g}, and "
                f"more layers leave the Jacobian's rank at {training.rank}, so untie shared "
                "parameters, break the circuit's symmetry, or change the observable.",
            )
        return Cause(
            "layers",
            f"Too few layers hold the loss up: the best of several starts stalls at {loss:.3g}, "
            f"and twice the layers would raise the Jacobian's rank from {training.rank} to "
            f"{training.doubled_rank}, so add layers.",
        )

    def _reachable_rank(self) -> float:
        """The most directions in which the outputs could move, at a fixed norm and constant."""
        regression = self._bounds.any_depth
        n_strings = inf if regression is None else regression.directions.shape[1] - 2
        return min(self._training.n_samples, self._bounds.spectrum.n_directions, n_strings)


def _unexplained(regression: Regression) -> float:
    return float(np.sum(regression.unexplained(regression.labels) ** 2))


def _listed(missing: tuple[str, ...]) -> str:
    if not missing:
        return "many small Pauli terms"
    return f"the Pauli term{'s' * (len(missing) > 1)} {', '.join(missing)}"
