"""The command that trains a grid of models."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import qexpress as qx
from qexpress.cli.console import progress_bar, say, show
from qexpress.cli.options import Classify, Data, Json, Reading, Training, number_or_name
from qexpress.cli.train import INTERRUPTED
from qexpress.report.tables import text_table
from qexpress.support.atomic import check_writable

_SHOWN = ("architecture", "depth", "seed", "output", "loss", "floor", "stop_reason", "status")


def sweep(
    data: Data,
    out: Annotated[Path, Option(help="The folder for results.csv, loss.png and the models.")],
    training: Training,
    reading: Reading,
    replicas: Annotated[str, Option(help="Copies of the input state.")] = "1,2",
    ancillas: Annotated[str, Option(help="Extra wires in state 0.")] = "0,1",
    depth: Annotated[str, Option(help="Rows of gates.")] = "4,8,16,32",
    seeds: Annotated[str, Option(help="How many, from 0; or a list such as 5,6.")] = "3",
    n_jobs: Annotated[
        int | None, Option("--jobs", help="Local processes. By default, one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    classify: Classify = None,
    as_json: Json = False,
) -> None:
    """Train a grid of architectures, depths and seeds. A rerun skips finished runs."""
    from qexpress.experiments.sweep_folder import PLOT, TABLE

    if out.is_dir():
        check_writable(out / TABLE, data, *(reading.labels or []))
    states, labels = reading.read_labelled(data)
    lists = {"replicas": replicas, "ancillas": ancillas, "depth": depth, "seeds": seeds}
    options: dict[str, Any] = training.parameters() | {
        name: [*map(number_or_name, text.split(","))] if "," in text else number_or_name(text)
        for name, text in lists.items()
    }
    options |= {"n_jobs": n_jobs, "scheduler": scheduler, "classify": classify}
    try:
        with progress_bar() as progress:
            rows = qx.sweep(states, labels, out=out, progress=progress, **options)
    except KeyboardInterrupt:
        say("Interrupted. Finished runs are kept; the same command does the rest.")
        raise typer.Exit(INTERRUPTED) from None
    show(rows, lambda: text_table(_SHOWN, ([row[n] for n in _SHOWN] for row in rows)), as_json)
    say(f"Wrote {out / TABLE} and {out / PLOT}.")
    if n_warned := sum(bool(row["warnings"]) for row in rows):
        say(f"{TABLE} holds warnings for {n_warned} of {len(rows)} runs.")
    if any(row["status"] == "failed" for row in rows):
        raise typer.Exit(1)
