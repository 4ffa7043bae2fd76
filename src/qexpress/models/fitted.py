"""Everything that a fit produces."""

from dataclasses import dataclass

from qexpress.ansatz.ansatz import Ansatz
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.network import Network
from qexpress.models.candidates import Candidates
from qexpress.models.domain import Domain
from qexpress.support.arrays import Index, Real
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


@dataclass(frozen=True, eq=False)
class Fitted:
    """A measurement, with the record of its training.

    Attributes:
        history: (n_iterations, 1) training losses, or (n_iterations, 2) with validation losses.
        held_out: The error on states that it was not trained on, if that is known.
        classes: A classifier's sorted classes.
        feature_names: The columns of the data frame that it was trained on, if they had names.
        calibration: It holds only for its own circuits, so a new `measurement` drops it.
    """

    measurement: Measurement
    domain: Domain
    depth: int
    loss: float
    history: Real
    held_out: float | None
    optimizer: str
    stop: Stop
    seed: int
    candidates: Candidates
    classes: Index | None = None
    feature_names: list[str] | None = None
    calibration: Calibration | None = None
    tuned: Tuned | None = None

    def __post_init__(self) -> None:
        if self.calibration and self.calibration.ideal is not self.measurement:
            object.__setattr__(self, "calibration", None)

    @property
    def network(self) -> Network:
        """For a model that is one network on the whole state."""
        return self.measurement.network
