"""Commands on a fitted model: predict and export."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import qexpress as qx
from qexpress.cli.console import progress_bar, say, show
from qexpress.cli.options import Data, Json, ModelFile, Reading, Seed, pairs_or_name
from qexpress.report.tables import csv_text, text_table
from qexpress.support.arguments import check_choice
from qexpress.support.atomic import check_figure_path, check_writable, write_text
from qexpress.support.errors import InputError


def predict(
    model_file: ModelFile,
    data: Data,
    reading: Reading,
    out: Annotated[Path | None, Option(help="Write a CSV file in place of the table.")] = None,
    shots: Annotated[
        int | None, Option(help="Estimate from this many shots, with standard errors.")
    ] = None,
    allow_mixed: Annotated[
        bool, Option("--allow-mixed", help="Take mixed states after training on pure ones.")
    ] = False,
    device: Annotated[str, Option(help="cpu or cuda, whichever it was trained on.")] = "cpu",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """A model's outputs on states."""
    if out is not None:
        check_writable(out, model_file, data, *(reading.labels or []))
    model = qx.load(model_file).set_params(device=device)
    n_qubits = reading.n_qubits or model.n_features_in_.bit_length() - 1
    try:
        states = reading.read(data, n_qubits=n_qubits).states
    except InputError:
        # New states need no labels, so gaps among them are no obstacle.
        states = reading.read(data, n_qubits=n_qubits, labels=False).states
    columns = model.prediction_columns(states, shots=shots, seed=seed, allow_mixed=allow_mixed)
    rows = zip(range(len(states)), *columns.values(), strict=True)
    if out is not None:
        write_text(out, csv_text(["row", *columns], rows))
        say(f"Wrote {out}.")
    if out is None or as_json:
        show(columns, lambda: text_table(["row", *columns], rows, digits=12), as_json)


def export(
    model_file: ModelFile,
    out: Annotated[
        Path | None, Option(help="Write to this file in place of standard output.")
    ] = None,
    form: Annotated[str, Option("--format", help="qasm2, qasm3, or text for a drawing.")] = "qasm2",
    compress: Annotated[
        bool, Option("--compress", help="First search for the fewest CNOTs.")
    ] = False,
    coupling: Annotated[
        str, Option(help="For --compress: line, all-to-all, or pairs such as 0-1,1-2.")
    ] = "line",
    tol: Annotated[
        float | None, Option(help="For --compress: the most that any output may change.")
    ] = None,
    time_limit: Annotated[float, Option(help="For --compress: seconds.")] = 60.0,
    move_inputs: Annotated[
        bool, Option("--move-inputs", help="For --compress: inputs may change wires.")
    ] = False,
    inputs: Annotated[
        str, Option(help="For --compress: all, or span for the training span only.")
    ] = "all",
    save: Annotated[
        Path | None, Option(help="Also write the exported model as a model file.")
    ] = None,
    draw: Annotated[
        Path | None, Option(help="Also draw the circuit, to a .png, .pdf or .svg file.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write a model's circuit, after checking it by simulation."""
    check_choice("--format", form, ("qasm2", "qasm3", "text"))
    outputs = [path for path in (out, save, draw) if path is not None]
    for index, path in enumerate(outputs):
        check_writable(path, model_file, *outputs[:index])
    if draw is not None:
        check_figure_path(draw)
    model: Any = qx.load(model_file)
    if compress:
        before = model.n_cnots_
        with progress_bar() as progress:
            model = qx.compress(
                model,
                pairs_or_name(coupling),
                tol=tol,
                time_limit=time_limit,
                seed=seed,
                move_inputs=move_inputs,
                inputs=inputs,
                progress=progress,
            )
        say(f"Compressed from {before} to {model.n_cnots_} CNOTs.")
    text = model.draw() + "\n" if form == "text" else model.to_qasm(version=int(form[-1]))
    if save is not None:
        model.save(save)
    if out is not None:
        write_text(out, text)
        say(f"Wrote {out}.")
    if out is None or as_json:
        show(model.summary() | {"n_cnots": model.n_cnots_, "circuit": text}, text.rstrip, as_json)
    if draw is not None:
        model.draw(draw)
