"""A model's error on new states, and when one such error is clearly below another."""

from dataclasses import dataclass, replace
from math import inf

from qexpress.circuits.task import Task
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
    """

    loss: float
    error: float
    model_error: float
    unit: float
    n_samples: float = inf

    @classmethod
    def of(cls, task: Task, losses: Real, model_shares: Real | float, n_samples: int) -> "HeldOut":
        """From each output's loss, and the share of it that is not noise."""
        errors, unit = losses / task.constant_losses, float(task.constant_losses.mean())
        model_error = float((errors * model_shares).mean())
        return cls(float(losses.mean()), float(errors.mean()), model_error, unit, n_samples)

    @property
    def is_exact(self) -> bool:
        return self.error <= EXACT_LOSS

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

    def beats(self, other: "HeldOut") -> bool:
        """Whether the other error is above this one by more than a near tie."""
        tie = POLICY.tie * self.model_error + POLICY.luck * self.error / self.n_samples
        return other.error > max(self.error + tie, EXACT_LOSS)


UNKNOWN = HeldOut(0.0, 0.0, 0.0, 1.0)
"""Until a candidate has been learned, it may be perfect."""
