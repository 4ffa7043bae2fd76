"""Commands that train: fit and reproduce."""

from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import qexpress as qx
from qexpress.cli.console import progress_bar, say, show
from qexpress.cli.options import (
    Classify,
    Data,
    Json,
    OwnCircuit,
    Plot,
    Reading,
    Seed,
    Training,
    number_or_name,
)
from qexpress.report.tables import fields_text, text_table
from qexpress.support.atomic import check_figure_path, check_writable, discard_partials, is_stream
from qexpress.support.errors import InputError
from qexpress.support.interrupts import deferred_interrupt

INTERRUPTED = 130
_CUT_SHORT = ("interrupted", "time_limit")


def fit(
    data: Data,
    out: Annotated[Path, Option(help="The model file to write.")],
    training: Training,
    reading: Reading,
    own: OwnCircuit,
    replicas: Annotated[str, Option(help="Copies of the input state.")] = "auto",
    ancillas: Annotated[str, Option(help="Extra wires in state 0.")] = "auto",
    depth: Annotated[str, Option(help="Rows of gates.")] = "auto",
    classify: Classify = None,
    validation: Annotated[
        Path | None, Option(help="Labelled states whose loss is recorded too.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint beside the model file.")
    ] = False,
    plot: Plot = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a model. With no options, it is the best that the data support."""
    inputs = [data, validation, own.ansatz, *(reading.labels or [])]
    check_writable(out, *inputs)
    if plot is not None:
        check_figure_path(plot)
        check_writable(plot, out, *inputs)
    ansatz = own.read()
    states, labels = reading.read_labelled(data)
    held = None if validation is None else reading.for_another_file().read_labelled(validation)
    from qexpress.models.estimators import estimator_for

    sizes = {"replicas": replicas, "ancillas": ancillas, "depth": depth}
    parameters: dict[str, Any] = {
        name: number_or_name(size) for name, size in sizes.items()
    } | training.parameters()
    model = estimator_for(labels, classify)(**parameters, ansatz=ansatz, random_state=seed)
    # A device's folder is no place for a file.
    checkpoint = None if is_stream(out) else out.with_name(out.name + ".checkpoint")
    # One Ctrl-C stops the fit, but never the saving of its result.
    with progress_bar() as progress, deferred_interrupt():
        model.fit(
            states, labels, validation=held, checkpoint=checkpoint, resume=resume, progress=progress
        )
        is_finished = model.stop_reason_ not in _CUT_SHORT
        tag = "" if is_finished else _tag_that_loses_nothing(out, model.loss_)
        model.save(written := _tagged(out, tag))
    for path in filter(None, (out, written, checkpoint)):
        discard_partials(path)
    if plot is not None:
        model.plot(_tagged(plot, tag))
    summary, explanation = model.summary(), model.explain()
    fields = {name: value for name, value in summary.items() if name != "candidates"}
    show(
        summary | {"explanation": explanation.to_dict(), "model": str(written)},
        lambda: f"{fields_text(fields)}\n\n{model.candidates_}\n\n{explanation}",
        as_json,
    )
    if not is_finished:
        kept = f", and left {out} as it was" if tag else ""
        advice = " To go on, add --resume." if checkpoint else ""
        say(f"Wrote the best model so far to {written}{kept}.{advice}")
    elif checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    if model.stop_reason_ == "interrupted":
        raise typer.Exit(INTERRUPTED)


def _tag_that_loses_nothing(out: Path, loss: float) -> str:
    """For the files of a fit that was cut short, which may replace only a worse one of its kind."""
    tags = chain(("", ".unfinished"), (f".unfinished-{number}" for number in count(2)))
    return next(tag for tag in tags if not _is_worth_keeping(_tagged(out, tag), loss))


def _is_worth_keeping(path: Path, loss: float) -> bool:
    try:
        old = qx.load(path)
    except InputError:
        return path.is_file()
    return old.stop_reason_ not in _CUT_SHORT or old.loss_ < loss


def _tagged(path: Path, tag: str) -> Path:
    return path.with_stem(path.stem + tag)


def reproduce(
    out: Annotated[Path, Option(help="The folder for figure2.png and results.json.")],
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train every curve of the paper's Figure 2, and draw it."""
    with progress_bar() as progress:
        results = qx.reproduce(out, seed=seed, progress=progress)
    names = ["panel", "architecture", "train_loss", "train_floor", "validation_loss", "haar_floor"]
    show(
        results,
        lambda: text_table(names, ([row[name] for name in names] for row in results)),
        as_json,
    )
    say(f"Wrote {out / 'figure2.png'} and {out / 'results.json'}.")
