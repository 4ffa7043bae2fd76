"""Every curve of the paper's Figure 2, trained with Adam, beside its floors."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress import states, targets
from qexpress.models.estimators import QNNRegressor
from qexpress.report.curves import plot_panels
from qexpress.support.arguments import check_integer
from qexpress.support.atomic import PathLike, make_folder, write_text
from qexpress.theory.floors import floor
from qexpress.training.journal import Reporter

N_STATES = 4000


@dataclass(frozen=True)
class Curve:
    """The paper gives no depth, rate or length. These reach the floor, and keep Adam steady."""

    replicas: int
    ancillas: int
    depth: int


@dataclass(frozen=True)
class Panel:
    title: str
    target: targets.Target
    epochs: int
    learning_rate: float
    curves: tuple[Curve, ...]


def _panels(rng: np.random.Generator) -> dict[str, Panel]:
    up_to_two = Curve(1, 0, 4), Curve(1, 1, 12), Curve(2, 0, 20), Curve(2, 1, 48)
    up_to_three = *up_to_two[2:], Curve(3, 0, 100), Curve(3, 1, 170)
    return {
        "a": Panel(
            "magnetization",
            targets.Magnetization(3),
            1000,
            0.002,
            (Curve(1, 0, 12), Curve(1, 1, 16)),
        ),
        "b": Panel(
            "Loschmidt echo", targets.LoschmidtEcho.random(2, seed=rng), 1000, 0.002, up_to_two
        ),
        "c": Panel(r"Tr $\rho_A^2$", targets.RenyiMoment(2, 2, [0]), 2000, 0.005, up_to_two),
        "d": Panel(r"Tr $\rho_A^3$", targets.RenyiMoment(2, 3, [0]), 2200, 0.004, up_to_three),
    }


def reproduce(
    out: PathLike, *, seed: int = 0, progress: Reporter | None = None
) -> list[dict[str, Any]]:
    """Write `figure2.png` and `results.json` to a folder, and return the results.

    `train_floor` is proved for the training set. `haar_floor` bounds only the expected loss, which
    the validation loss estimates.

    Args:
        out: The folder. It is made if it is missing.
        seed: For the states, the random target and the fits.
        progress: Called with a `Progress` while each model trains.

    Returns:
        The rows of `results.json`: one dictionary for each curve of the paper's Fig. 2.

    Raises:
        InputError: The seed is not an integer of at least 0.

    Example:
        >>> import qexpress as qx
        >>> rows = qx.reproduce("results")  # doctest: +SKIP
    """
    rng, folder = np.random.default_rng(check_integer("seed", seed, 0)), make_folder(out)
    results = []
    drawings: dict[str, dict[str, tuple[Any, float]]] = {}
    for letter, panel in _panels(rng).items():
        samples = [states.haar(panel.target.n_qubits, N_STATES, seed=rng) for _ in range(2)]
        training, validation = ((batch, panel.target(batch)) for batch in samples)
        curves = drawings[f"({letter}) {panel.title}"] = {}
        for curve in panel.curves:
            model = QNNRegressor(
                **vars(curve),
                output="bare",
                max_iter=panel.epochs,
                learning_rate=panel.learning_rate,
                tol=0,
                random_state=seed,
            )
            model.fit(
                *training, validation=validation, progress=_prefixed(progress, f"({letter}) ")
            )
            size: dict[str, Any] = {"replicas": curve.replicas, "ancillas": curve.ancillas}
            train_floor = floor(*training, **size)
            curves[model.architecture_] = model.history_, train_floor.lower
            results.append(
                {
                    "panel": letter,
                    "architecture": model.architecture_,
                    **vars(curve),
                    "learning_rate": panel.learning_rate,
                    "epochs": model.n_iter_,
                    "train_loss": model.loss_,
                    "train_floor": train_floor.lower,
                    "train_floor_attained": train_floor.upper,
                    "validation_loss": float(model.history_["validation_loss"][-1]),
                    "haar_floor": floor(panel.target, **size).lower,
                }
            )
    plot_panels(drawings, folder / "figure2.png")
    write_text(folder / "results.json", json.dumps(results, indent=1) + "\n")
    return results


def _prefixed(report: Reporter | None, prefix: str) -> Reporter | None:
    if report is None:
        return None
    return lambda progress: report(progress._replace(label=prefix + progress.label))
