"""A grid of fits over architectures, depths and seeds."""

from collections.abc import Iterable
from hashlib import sha256
from itertools import product, starmap
from math import inf
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.task import Task, classification_task, regression_task
from qexpress.engine.devices import engine_for
from qexpress.experiments.sweep_folder import SweepFolder
from qexpress.experiments.sweep_run import Experiment, GridPoint
from qexpress.experiments.sweep_workers import workers
from qexpress.inputs.arrays import to_array
from qexpress.inputs.batches import as_many_body
from qexpress.inputs.labels import as_class_labels, as_labels, as_weights
from qexpress.inputs.states import as_states
from qexpress.models.estimators import QNNClassifier, estimator_for
from qexpress.models.selection.architectures import group_by_replicas
from qexpress.models.settings import Settings
from qexpress.report.sweep import plot_sweep
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import Complex
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError, warn
from qexpress.support.tolerances import VERDICT_LOSS
from qexpress.theory.data_study import DataStudy
from qexpress.theory.problem import QUICK
from qexpress.training.journal import Progress, Reporter

Axis = int | Iterable[int]

_RESULT_COLUMNS = (
    "loss", "floor", "output", "optimizer", "n_iter", "stop_reason", "status", "model", "warnings",
    "error",
)  # fmt: skip


def sweep(
    states: Any,
    labels: Any,
    *,
    out: PathLike,
    replicas: Axis = (1, 2),
    ancillas: Axis = (0, 1),
    depth: Axis = (4, 8, 16, 32),
    seeds: Axis = 3,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    classify: bool | None = None,
    sample_weight: Any = None,
    progress: Reporter | None = None,
    **estimator_parameters: Any,
) -> list[dict[str, Any]]:
    """Fit a model for every combination of replicas, ancillas, depth and seed.

    The folder `out` gets `results.csv`, `loss.png` and the models. A run that is already there,
    for the same data and settings, is not repeated. A run that fails does not stop the others.

    Args:
        states: (N, 2**n) vectors, (N, 2**n, 2**n) density matrices, or N matrix product states
            that are short enough to be vectors.
        labels: (N,) or (N, K) numbers, or (N,) classes.
        out: The folder.
        replicas: The numbers of copies of the state to try.
        ancillas: The numbers of extra wires to try.
        depth: The numbers of rows of gates to try.
        seeds: How many, counting from 0; or a list of them.
        n_jobs: Local processes, each with one thread. By default, one for each core.
        scheduler: The address of a Dask scheduler, to use in place of local processes.
        classify: Whether the labels are classes. By default they are if they are not numbers.
        sample_weight: (N,) weights of the states. By default they are equal.
        progress: Called with a `Progress` at the start and after each run.
        estimator_parameters: Any other parameters of `QNNRegressor` but `ansatz`, for every run.

    Returns:
        This grid's rows, in its order. `status` is "finished" or "failed". In `results.csv` they
        follow those of any other grids with the same data and settings.

    Raises:
        InputError: The data, an axis of the grid or an estimator's parameter is not valid.
        UnavailableError: The device or the scheduler cannot be reached.

    Example:
        >>> import qexpress as qx
        >>> states = qx.states.haar(n_qubits=2, n_states=100, seed=0)
        >>> labels = qx.targets.RenyiMoment(2, 2, [0])(states)
        >>> rows = qx.sweep(states, labels, out="grid", depth=[2, 4], seeds=2)  # doctest: +SKIP
    """
    estimator = _estimator(labels, classify, estimator_parameters)
    settings = estimator._settings()
    if scheduler is None:
        engine_for(settings.device)
    experiment, task = _experiment(estimator, states, labels, sample_weight)
    sizes = product(_axis("replicas", replicas, 1), _axis("ancillas", ancillas, 0))
    architectures = _architectures(task, estimator, list(sizes))
    seeds = seeds if isinstance(seeds, Iterable) else range(check_integer("seeds", seeds))
    axes = architectures, _axis("depth", depth, 1), _axis("seeds", seeds, 0)
    grid = [GridPoint(*values) for values in product(*axes)]

    with workers(n_jobs, scheduler) as run:
        folder = SweepFolder(out, _digest(experiment, settings))
        rows = {point: _row(point, folder.finished(point)) for point in grid}
        pending = [point for point in grid if rows[point]["status"] == "pending"]
        # The longest start first, so that no worker is left with one when the rest are done.
        pending.sort(key=lambda point: (-point.architecture.n_wires, -point.depth))
        table = _publish(rows, task.n_qubits, folder, progress)
        for result in run(experiment, pending) if pending else ():
            rows[result.point] = _row(result.point, folder.keep(result))
            table = _publish(rows, task.n_qubits, folder, progress)

    plot_sweep(table, VERDICT_LOSS * task.variance, folder.plot)
    if failed := [point for point in grid if rows[point]["status"] == "failed"]:
        warn(
            f"{len(failed)} of {len(grid)} runs failed, and a rerun tries them again. "
            f"The first is {failed[0].name}: {rows[failed[0]]['error']}"
        )
    return list(rows.values())


def _axis(name: str, values: Any, minimum: int) -> list[int]:
    items = values if np.iterable(values) and not isinstance(values, str) else [values]
    axis = list(dict.fromkeys(check_integer(name, item, minimum) for item in items))
    if not axis:
        raise InputError(f"{name} must hold at least one value.")
    return axis


def _estimator(labels: Any, classify: bool | None, parameters: dict[str, Any]) -> Any:
    kind = estimator_for(labels, classify)
    if "random_state" in parameters:
        raise InputError("A sweep sets each run's random_state. Pass seeds in its place.")
    if parameters.get("ansatz") is not None:
        raise InputError(
            "A sweep varies the wires and the depth of a built-in layout, and an ansatz has its "
            "own. Fit QNNRegressor(ansatz=..., random_state=seed) for each ansatz and seed."
        )
    for name in parameters:
        check_choice("An estimator's parameter", name, kind().get_params())
    return kind(**parameters)


def _experiment(estimator: Any, states: Any, labels: Any, weights: Any) -> tuple[Experiment, Task]:
    """Checked once, and as plain arrays, which a worker can take without the user's packages."""
    states = _as_array(states)
    task: Task
    if isinstance(estimator, QNNClassifier):
        labels = as_class_labels(labels, len(states))
        task = classification_task(states, labels, weights)[0]
    else:
        labels = as_labels(labels, len(states))
        task = regression_task(states, labels, weights)
    weights = None if weights is None else to_array(weights, "sample_weight")
    return Experiment(estimator, states, labels, weights), task


def _as_array(states: Any) -> Complex:
    if (batch := as_many_body(states)) is None:
        return as_states(states)
    if (dense := batch.dense()) is None:
        raise InputError(
            "A sweep trains networks on the whole state, which needs vectors, density matrices or "
            "short matrix product states; received shadows or long ones. Fit an estimator to "
            "these: its candidates_ compares the structures that suit them."
        )
    return np.ascontiguousarray(dense.factors[:, 0])


def _architectures(task: Task, estimator: Any, sizes: list[tuple[int, int]]) -> list[Architecture]:
    """Settings that suit some of them fail run by run. Those that suit none are refused here."""
    refusals = []
    for replicas, ancillas in sizes:
        parameters = estimator.get_params() | {"replicas": replicas, "ancillas": ancillas}
        try:
            group_by_replicas(DataStudy(task, QUICK), Settings.checked(parameters))
        except InputError as refusal:
            refusals.append(refusal)
    if len(refusals) == len(sizes):
        raise refusals[0]
    return [Architecture(task.n_qubits, *size) for size in sizes]


def _digest(experiment: Experiment, settings: Settings) -> str:
    """Of values, not of pickles, so that every machine finds the same one."""
    states, labels = experiment.states, experiment.labels
    digest = sha256(states.data)
    digest.update(as_weights(experiment.sample_weight, len(states)).tobytes())
    kind = type(experiment.estimator).__name__
    digest.update(repr((kind, settings, states.shape, labels.tolist())).encode())
    return digest.hexdigest()[:16]


def _row(point: GridPoint, cells: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "architecture": point.architecture.name,
        "replicas": point.architecture.replicas,
        "ancillas": point.architecture.ancillas,
        "depth": point.depth,
        "seed": point.seed,
        **dict.fromkeys(_RESULT_COLUMNS),
        **(cells or {"status": "pending"}),
    }


def _publish(
    grid: dict[GridPoint, dict[str, Any]],
    n_qubits: int,
    folder: SweepFolder,
    progress: Reporter | None,
) -> list[dict[str, Any]]:
    """Write and return the folder's whole table, and report on this grid's part of it."""
    rows = list(grid.values())
    table = [*starmap(_row, folder.runs_outside(grid, n_qubits).items()), *rows]
    folder.write_table(table)
    if progress is not None:
        n_done = sum(row["status"] != "pending" for row in rows)
        best = min((row["loss"] for row in rows if row["loss"] is not None), default=inf)
        progress(Progress("Runs", n_done, len(rows), best))
    return table
