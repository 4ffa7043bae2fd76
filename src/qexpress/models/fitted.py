"""Everything that a fit produces."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qexpress.circuits.measurement import ChainMeasurement, Measurement
from qexpress.circuits.network import Network
from qexpress.circuits.recurrent import RecurrentMeasurement
from qexpress.models.domain import Domain
from qexpress.support.arrays import Index, Real

if TYPE_CHECKING:  # These load Numba, which a `FittedFunction` does without.
    from qexpress.ansatz.ansatz import Ansatz
    from qexpress.models.candidates import Candidates
    from qexpress.training.run import Stop

HISTORY_FIELDS = ("train_loss", "validation_loss")


@dataclass(frozen=True, eq=False)
class Calibration:
    """How to read a measurement's circuits on one device.

    Attributes:
        ideal: The measurement that was calibrated.
        refitted: The same circuits, with outcome values for the device.
        errors: (K,), the estimated RMS error that is left in each output at infinitely many shots.
    """

    ideal: Measurement
    refitted: Measurement
    errors: Real


@dataclass(frozen=True, eq=False)
class Tuned:
    """A user's circuit at its flat `parameters`. Its output is `scale` <H> + `shift`."""

    ansatz: Ansatz
    parameters: Real
    output: str
    scale: float
    shift: float


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedFunction:
    """What a model computes, which is all that predicting and exporting need.

    Attributes:
        classes: A classifier's sorted classes.
        calibration: It holds only for its own circuits, so a new `measurement` drops it.
    """

    measurement: Measurement
    domain: Domain
    classes: Index | None = None
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if self.calibration and self.calibration.ideal is not self.measurement:
            object.__setattr__(self, "calibration", None)

    @property
    def network(self) -> Network:
        """For a model that is one network on the whole state."""
        return self.measurement.network

    @property
    def on_device(self) -> Measurement:
        """The measurement with the values for a device's bits."""
        return self.calibration.refitted if self.calibration else self.measurement

    @property
    def has_scores(self) -> bool:
        """Whether the outputs are classes' scores, whose softmax gives their probabilities."""
        return self.classes is not None and not self.measurement.is_vote


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(FittedFunction):
    """A function, with the record of its training.

    Attributes:
        history: (n_iterations, 1) training losses, or (n_iterations, 2) with validation losses.
        held_out: The error on states that it was not trained on, if that is known.
        feature_names: The columns of the data frame that it was trained on, if they had names.
    """

    depth: int
    loss: float
    history: Real
    held_out: float | None
    optimizer: str
    stop: Stop
    seed: int
    candidates: Candidates
    feature_names: list[str] | None = None
    tuned: Tuned | None = None


def takes_any_length(measurement: Measurement) -> bool:
    return isinstance(measurement, ChainMeasurement | RecurrentMeasurement)
