"""What the shot floors of a diagnosis say of each number of replicas."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.theory.floors import Floor, find_floor
from qexpress.theory.study import Study

CURVE_POINTS = 9


@dataclass(frozen=True, eq=False)
class ShotFloors:
    """The least expected error of any measurement on one number of replicas.

    Attributes:
        at_shots: With the shots that were asked for, each of which consumes a copy a replica.
        at_copies: With only as many copies as there were shots, if that is enough for one shot.
        curve: By number of shots, the proved floor.
    """

    at_shots: Floor
    at_copies: Floor | None
    curve: dict[int, float]

    @classmethod
    def of(cls, study: Study, replicas: int, shots: int) -> "ShotFloors":
        # Enough ancillas to choose among the outputs.
        architecture = Architecture(study.n_qubits, replicas, (len(study.table) - 1).bit_length())
        loss, counts = study.shot_loss(replicas), np.geomspace(1, 100 * shots, CURVE_POINTS)

        def floor(count: int) -> Floor:
            return find_floor(study, architecture, "table", shots=count)

        at_shots = floor(shots)
        curve = {s: loss.lower(loss.best(s), s)[0] for s in map(round, counts.tolist())}
        curve = dict(sorted((curve | {shots: at_shots.lower}).items()))
        return cls(at_shots, floor(shots // replicas) if shots >= replicas else None, curve)

    def to_dict(self) -> dict[str, Any]:
        replicas = self.at_shots.architecture.replicas

        def bracket(floor: Floor) -> dict[str, Any]:
            copies = replicas * (floor.shots or 0)
            return {
                "shots": floor.shots,
                "copies": copies,
                "lower": floor.lower,
                "upper": floor.upper,
            }

        return {
            "replicas": replicas,
            **bracket(self.at_shots),
            "at_copies": self.at_copies and bracket(self.at_copies),
            "curve": {"shots": list(self.curve), "lower": list(self.curve.values())},
        }
