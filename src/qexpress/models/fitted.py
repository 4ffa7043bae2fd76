"""Everything that a fit produces."""

from dataclasses import dataclass

from qexpress.circuits.measurement import Measurement
from qexpress.circuits.network import Network
from qexpress.models.candidates import Candidates
from qexpress.models.domain import Domain
from qexpress.support.arrays import Index, Real
from qexpress.training.run import Stop

HISTORY_FIELDS = ("train_loss", "validation_loss")


@dataclass(frozen=True, eq=False)
class Fitted:
    """A measurement, with the record of its training.

    Attributes:
        history: (n_iterations, 1) training losses, or (n_iterations, 2) with validation losses.
        held_out: The error on states that it was not trained on, if that is known.
        classes: A classifier's sorted classes.
        feature_names: The columns of the data frame that it was trained on, if they had names.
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

    @property
    def network(self) -> Network:
        """For a model that is one network on the whole state."""
        return self.measurement.network
