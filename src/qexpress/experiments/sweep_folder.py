"""A sweep's files. Each combination of data and settings has its own folder of runs.

results.csv, loss.png     of every run with the latest sweep's data and settings
runs/DIGEST/NAME.qx       a run's model
runs/DIGEST/NAME.json     its entries in the table, written once any model is on disk
runs/DIGEST/results.csv   a copy, which outlives a sweep of other data or settings
"""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import astuple
from hashlib import sha256
from typing import Any

from qexpress.experiments.sweep_run import GridPoint, Result
from qexpress.report.tables import csv_text
from qexpress.support.atomic import PathLike, atomic_write, make_folder, write_text
from qexpress.support.errors import InputError, warn

TABLE, PLOT = "results.csv", "loss.png"
_UNREADABLE = (OSError, ValueError, LookupError, TypeError)


class SweepFolder:
    def __init__(self, out: PathLike, digest: str) -> None:
        self._root, self._runs = make_folder(out), f"runs/{digest}"
        self.plot = self._root / PLOT
        self._check_what_is_replaced()
        make_folder(self._root / self._runs)
        self.plot.unlink(missing_ok=True)

    def _check_what_is_replaced(self) -> None:
        table, copies = self._root / TABLE, list(self._root.glob(f"runs/*/{TABLE}"))
        for path in (table, self.plot):
            if path.is_dir() or (path.exists() and not copies):
                raise InputError(
                    f"{path} is not from a sweep, and would be replaced. "
                    "Move it, or choose another folder."
                )
        if copies and self._root / self._runs / TABLE not in copies:
            warn(
                f"{self._root} holds runs of other data or settings, which this sweep does not "
                f"use. Their models and tables stay in {self._root / 'runs'}; {TABLE} and {PLOT} "
                "now show this sweep."
            )

    def finished(self, point: GridPoint) -> dict[str, Any] | None:
        """The entries of a run whose model is still as it was written."""
        with suppress(*_UNREADABLE):
            record, model = self._record(point), self._root / self._model_name(point)
            if record["sha256"] == sha256(model.read_bytes()).hexdigest():
                return dict(record["cells"])
        return None

    def runs_outside(
        self, grid: Collection[GridPoint], n_qubits: int
    ) -> dict[GridPoint, dict[str, Any]]:
        """The entries that sweeps of other grids have left, or are leaving now."""
        names = {path.stem for path in (self._root / self._runs).glob("*.json")}
        points = (GridPoint.named(name, n_qubits) for name in names - {p.name for p in grid})
        runs = {}
        for point in sorted(filter(None, points), key=astuple):
            with suppress(*_UNREADABLE):
                runs[point] = dict(self._record(point)["cells"])
        return runs

    def _record(self, point: GridPoint) -> Any:
        return json.loads((self._root / self._model_name(point)).with_suffix(".json").read_bytes())

    def keep(self, result: Result) -> dict[str, Any]:
        """Store a run, and return its entries."""
        name, cells, digest = self._model_name(result.point), result.cells, None
        if result.model is not None:
            with atomic_write(self._root / name) as stream:
                stream.write(result.model)
            cells, digest = cells | {"model": name}, sha256(result.model).hexdigest()
        record = {"sha256": digest, "cells": cells}
        write_text((self._root / name).with_suffix(".json"), json.dumps(record, indent=1) + "\n")
        return cells

    def write_table(self, rows: list[dict[str, Any]]) -> None:
        text = csv_text(list(rows[0]), (list(row.values()) for row in rows))
        for folder in (self._root / self._runs, self._root):
            write_text(folder / TABLE, text)

    def _model_name(self, point: GridPoint) -> str:
        return f"{self._runs}/{point.name}.qx"
