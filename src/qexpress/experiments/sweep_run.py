"""One run of a sweep, which gives the same result in any process on any machine of one kind."""

import re
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.base import clone

from qexpress.circuits.architecture import Architecture
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.errors import QexpressError, QexpressWarning
from qexpress.support.threads import own_threads
from qexpress.training.run import Stop

# BLAS's thread count and the warning filters belong to the process, so its runs take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class GridPoint:
    architecture: Architecture
    depth: int
    seed: int

    @property
    def name(self) -> str:
        return f"{self.architecture.name}-depth{self.depth}-seed{self.seed}"

    @classmethod
    def named(cls, name: str, n_qubits: int) -> "GridPoint | None":
        """The point that has this `name`, if any has."""
        match = re.fullmatch(r"(?:([SDT])|R(\d+))(\+(\d*)A)?-depth(\d+)-seed(\d+)", name)
        if match is None:
            return None
        letter, replicas, has_ancillas, ancillas, depth, seed = match.groups()
        sizes = int(replicas or " SDT".index(letter)), int(ancillas or bool(has_ancillas))
        return cls(Architecture(n_qubits, *sizes), int(depth), int(seed))


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all runs share: an unfitted estimator, and checked data."""

    estimator: Any
    states: Complex
    labels: Index
    sample_weight: Real | None


@dataclass(frozen=True, eq=False)
class Result:
    """What a worker sends back.

    Attributes:
        cells: The run's entries in the table.
        model: The model file's contents, since a worker may share no disk. None on failure.
    """

    point: GridPoint
    cells: dict[str, Any]
    model: bytes | None = None

    @classmethod
    def failure(cls, point: GridPoint, error: BaseException) -> "Result":
        kind = "" if isinstance(error, QexpressError) else f"{type(error).__name__}: "
        return cls(point, {"status": "failed", "error": f"{kind}{error}"})


def fit_point(point: GridPoint, experiment: Experiment) -> Result:
    """Fit on one thread, because the last bits of a sum depend on how it is shared out."""
    with _TURN, own_threads(1), warnings.catch_warnings(record=True) as caught:
        # Not those of other libraries, which come and go with what a process has done before.
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", QexpressWarning)
        try:
            model = _fitted_model(point, experiment)
            contents = _file_contents(model)
        except Exception as error:
            return Result.failure(point, error)
    cells = {
        "loss": float(model.loss_),
        "floor": model.explain().proved_floor,
        "output": model.output_,
        "optimizer": model.optimizer_,
        "n_iter": model.n_iter_,
        "stop_reason": model.stop_reason_,
        "status": "finished",
        "warnings": " ".join(dict.fromkeys(str(warning.message) for warning in caught)) or None,
    }
    return Result(point, cells, contents)


def _fitted_model(point: GridPoint, experiment: Experiment) -> Any:
    model = clone(experiment.estimator).set_params(
        replicas=point.architecture.replicas,
        ancillas=point.architecture.ancillas,
        depth=point.depth,
        random_state=point.seed,
    )
    model.fit(experiment.states, experiment.labels, experiment.sample_weight)
    if model.stop_reason_ == Stop.INTERRUPTED:
        # A fit takes Ctrl-C as a request for its best so far. That is no result for a table.
        raise KeyboardInterrupt
    return model


def _file_contents(model: Any) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save(path)
        return path.read_bytes()
