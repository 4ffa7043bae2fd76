"""The runs of one fit, in order, kept on disk so that a killed fit can resume.

A fit is a deterministic sequence of runs. To resume, it starts again from the top: finished runs
return at once from the journal, and the unfinished one goes on from its saved state.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qexpress.circuits.task import Task
from qexpress.support.archive import read_archive, write_archive
from qexpress.support.errors import InputError
from qexpress.support.interrupts import Interrupt
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import CALL_OVERHEAD
from qexpress.training.objectives import Average, Loss
from qexpress.training.run import Optimizer, Rules, Run, Stop, minimise

VERSION = 2
SAVE_INTERVAL = 1.0
REPORT_INTERVAL = 0.1


class Progress(NamedTuple):
    """What a long job is doing, and how far it is. A `progress=` function receives these.

    Attributes:
        label: The present step, in words.
        iteration: How much of that step is done.
        max_iter: The most that it may take.
        loss: The loss so far, where the step has one.

    Example:
        >>> def show(progress):
        ...     print(f"{progress.label}: {progress.iteration} of {progress.max_iter}")
        >>> show(Progress("Training", 3, 100, 0.25))
        Training: 3 of 100
    """

    label: str
    iteration: int
    max_iter: int
    loss: float


Reporter = Callable[[Progress], None]


class TimeIsUp(Exception):
    """Ends a fit early, as Ctrl-C does."""


@dataclass(frozen=True)
class Checkpoint:
    """Where a fit saves its state.

    Attributes:
        fingerprint: A digest of the data and the settings, which must be the same to resume.
    """

    path: Path
    fingerprint: str
    resume: bool


class Journal:
    """It also records the losses of each step, and stops the fit when that is due.

    Args:
        data: For a number of replicas, the data on which the training loss is recorded, and then
            those for the validation loss if there are any. By default, a run's own loss is.
    """

    def __init__(
        self,
        seed: int,
        time_limit: float | None = None,
        checkpoint: Checkpoint | None = None,
        report: Reporter | None = None,
        data: Callable[[int], list[Task | Average]] = lambda _: [],
        interrupt: Interrupt | None = None,
    ) -> None:
        self._data, self._interrupt = data, interrupt or Interrupt()
        self.seed, self._checkpoint, self._report = seed, checkpoint, report
        self._runs: list[Run] = []
        self._next = self._n_aside = 0
        self._recorded: Callable[[Circuit, Task | Average], Any] = Loss()
        now = time.monotonic()
        self._deadline = inf if time_limit is None else now + time_limit
        self._next_save = inf if checkpoint is None else now + SAVE_INTERVAL
        self._next_report = inf if report is None else now
        self._next_chore = now
        if checkpoint is not None and checkpoint.resume and checkpoint.path.exists():
            self._load(checkpoint)

    def begin(self, start: Callable[[np.random.Generator], Point]) -> Run:
        """The next run: from the checkpoint, or else new with its own random stream."""
        if self._next == len(self._runs):
            stream = [self.seed, self._next - self._n_aside]
            self._runs.append(Run(start(np.random.default_rng(stream))))
        self._next += 1
        return self._runs[self._next - 1]

    @property
    def spent(self) -> float:
        """The flops of the gradients so far."""
        runs = self._runs[: self._next]
        return sum(len(run.losses) * (run.step_flops + CALL_OVERHEAD) for run in runs)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """The runs after it get the random streams that they would have had without it."""
        first = self._next
        yield
        self._n_aside += self._next - first

    @contextmanager
    def recording(self, objectives: Callable[[Circuit, Task | Average], Any]) -> Iterator[None]:
        """Within it, the losses that are recorded are those of these objectives."""
        usual, self._recorded = self._recorded, objectives
        try:
            yield
        finally:
            self._recorded = usual

    def is_own_loss(self, data: Any, loss: Any) -> bool:
        """Whether a run on these minimises the very loss that is recorded."""
        is_plain = isinstance(loss, Loss) and loss == Loss(batch_size=loss.batch_size)
        return is_plain and isinstance(data, Task) and data in self._data(1)[:1]

    def advance(
        self, run: Run, optimizer: Optimizer, objective: Any, rules: Rules, is_own_loss: bool
    ) -> None:
        circuit: Circuit = run.circuit
        label = f"{circuit.architecture.name}, depth {circuit.depth}, {optimizer.name}"
        # The losses that are recorded are those of the readout that will be run.
        final = replace(circuit, readout=circuit.readout.trained(circuit.readout.coefficients))
        data = self._data(circuit.architecture.replicas)
        others = [self._recorded(final, each) for each in data[is_own_loss:]]
        uses_own = is_own_loss or not data

        def record() -> None:
            losses = (run.loss,) * uses_own + tuple([other.loss(run.point) for other in others])
            run.records.append(losses)
            if losses[0] < run.best[0]:
                run.best = losses[0], run.point

        def after_step() -> None:
            record()
            if (now := time.monotonic()) >= self._next_chore or self._interrupt.is_pending:
                progress = Progress(label, len(run.records), rules.max_iter, run.records[-1][0])
                self._do_chores(now, progress)

        minimise(optimizer, objective, run, rules, after_step)
        if not run.records:
            record()

    def check(self, progress: Progress) -> None:
        """For work between runs, which a resumed fit repeats: report it, and stop it when due."""
        if (now := time.monotonic()) >= self._next_chore or self._interrupt.is_pending:
            self._do_chores(now, progress)

    def best(self, stop: Stop) -> Run | None:
        """The run with the least training loss, at that point: what a fit cut short keeps."""
        runs = [run for run in self._runs[: self._next] if run.records]
        run = min(reversed(runs), key=lambda run: run.best[0], default=None)
        if run is not None:
            run.point, run.stop = run.best[1], stop
        return run

    def _do_chores(self, now: float, progress: Progress) -> None:
        """Report, save and stop, each if it is due."""
        if now >= self._next_report and self._report is not None:
            self._report(progress)
            self._next_report = now + REPORT_INTERVAL
        is_ending = self._interrupt.is_pending or now >= self._deadline
        if (is_ending or now >= self._next_save) and self._checkpoint is not None:
            self._save(self._checkpoint)
            # However large the state, saving takes at most a twentieth of the time.
            self._next_save = now + max(SAVE_INTERVAL, 20 * (time.monotonic() - now))
        self._interrupt.check()
        if now >= self._deadline:
            raise TimeIsUp
        self._next_chore = min(self._next_report, self._next_save, self._deadline)

    def _save(self, checkpoint: Checkpoint) -> None:
        arrays: dict[str, Any] = {}
        for index, run in enumerate(self._runs):
            parts = {
                "losses": np.array(run.losses),
                "records": np.array(run.records),
                **{f"point/{name}": value for name, value in run.point._asdict().items()},
                **{f"best/{name}": value for name, value in run.best[1]._asdict().items()},
                **{f"memory/{name}": value for name, value in run.memory.items()},
            }
            arrays |= {f"{index}/{name}": value for name, value in parts.items()}
        header = {
            "fingerprint": checkpoint.fingerprint,
            "seed": self.seed,
            "runs": [[run.loss, run.best[0], run.stop] for run in self._runs],
        }
        write_archive(checkpoint.path, "checkpoint", VERSION, header, arrays)

    def _load(self, checkpoint: Checkpoint) -> None:
        remedy = "Delete it, or fit without resuming."
        with read_archive(checkpoint.path, "checkpoint", VERSION, remedy) as (header, arrays):
            if header["version"] != VERSION:
                raise ValueError("another release wrote it")

            def folder(prefix: str) -> dict[str, Any]:
                return {
                    k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)
                }

            self.seed, fingerprint = int(header["seed"]), header["fingerprint"]
            for index, (loss, best_loss, stop) in enumerate(header["runs"]):
                run = Run(Point(**folder(f"{index}/point/")), loss, folder(f"{index}/memory/"))
                run.losses = arrays[f"{index}/losses"].tolist()
                run.records = list(map(tuple, arrays[f"{index}/records"].tolist()))
                run.best = best_loss, Point(**folder(f"{index}/best/"))
                run.stop = stop and Stop(stop)
                self._runs.append(run)
        if fingerprint != checkpoint.fingerprint:
            raise InputError(
                f"{checkpoint.path} is from a fit with other data or settings. {remedy}"
            )
