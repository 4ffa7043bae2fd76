"""A model's error on new states, and when one such error is clearly below another."""

from dataclasses import dataclass, replace
from math import inf

from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.policy import POLICY
from qexpress.support.arrays import Real
from qexpress.support.tolerances import EXACT_LOSS


@dataclass(frozen=True)
class HeldOut:
    """An estimate by cross-validation, or a target's exact mean over all states.

    Attributes:
        loss: The mean squared error in the labels' units, or the share of wrong classes.
        error: The same over a constant's, with each output over its own. Choices rest on this.
        model_error: The part of `error` that is not the labels' noise.
        unit: A constant's loss.
        resolution: Errors this close are a near tie, however small they are. Only classes have one.
        optimism: The factor by which `loss` is expected to understate that on new states.
        shot_noise: The part of `loss` that shots add, if they have the least variance.
    """

    loss: float
    error: float
    model_error: float
    unit: float
    n_samples: float = inf
    resolution: float = 0.0
    optimism: float = 1.0
    shot_noise: float = 0.0

    @classmethod
    def of(cls, task: Task, losses: Real, model_shares: Real | float, n_samples: int) -> "HeldOut":
        """From each output's loss, and the share of it that is not noise."""
        errors, unit = losses / task.constant_losses, float(task.constant_losses.mean())
        model_error = float((errors * model_shares).mean())
        class_tie = max(POLICY.class_tie, POLICY.mistake_tie / task.n_distinct)
        resolution = class_tie / unit * isinstance(task, ClassTask)
        loss, error = float(losses.mean()), float(errors.mean())
        return cls(loss, error, model_error, unit, n_samples, resolution)

    @property
    def is_exact(self) -> bool:
        return self.error <= EXACT_LOSS

    @property
    def expected_loss(self) -> float:
        """What is reported. By the rule of succession, no mistake in N means one in N + 2."""
        return (
            max(self.loss, 1 / (self.n_samples + 2))
            if self.resolution
            else self.optimism * self.loss
        )

    @property
    def noise(self) -> float:
        """The rest of the loss: noise, or what this kind of model cannot express."""
        return self.loss * max(1 - self.model_error / self.error, 0.0) if self.error else 0.0

    def plus(self, error: float) -> "HeldOut":
        """With this much more model error."""
        return replace(
            self,
            loss=self.loss + error * self.unit,
            error=self.error + error,
            model_error=self.model_error + error,
        )

    def doubted(self, n_lucky: float) -> "HeldOut":
        """To be chosen as if its error were larger by this many samples' share."""
        factor = 1 + n_lucky / self.n_samples
        return replace(self, error=factor * self.error, model_error=factor * self.model_error)

    def beats(self, other: "HeldOut", ties: float = 1.0) -> bool:
        """Whether the other error is above this one by more than so many near ties."""
        tie = POLICY.tie * self.model_error + POLICY.luck * self.error / self.n_samples
        return other.error > max(self.error + ties * max(tie, self.resolution), EXACT_LOSS)


UNKNOWN = HeldOut(0.0, 0.0, 0.0, 1.0)
"""Until a candidate has been learned, it may be perfect."""
