"""Commands on a fitted model: predict, export, estimate and calibrate."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import qexpress as qx
from qexpress.cli.console import progress_bar, say, show, show_json
from qexpress.cli.options import Data, Json, ModelFile, Reading, Seed, pairs_or_name
from qexpress.report.columns import as_columns, named_columns
from qexpress.report.tables import cell, csv_text, text_table
from qexpress.support.arguments import check_choice
from qexpress.support.atomic import check_figure_path, check_writable, write_text
from qexpress.support.errors import InputError

if TYPE_CHECKING:
    from qexpress.models.function_model import FunctionModel

Csv = Annotated[Path | None, Option(help="Write a CSV file in place of the table.")]
Counts = Annotated[
    Path,
    Argument(
        metavar="COUNTS",
        help="A JSON file. For each state, a list of the count dictionaries of its circuits.",
    ),
]


def predict(
    model_file: ModelFile,
    data: Data,
    reading: Reading,
    out: Csv = None,
    shots: Annotated[
        int | None, Option(help="Estimate from this many shots, with standard errors.")
    ] = None,
    variance: Annotated[
        bool, Option("--variance", help="Add the variance that one shot contributes.")
    ] = False,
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
    model = _function_in(model_file, device)
    n_qubits = _qubits_expected(model, reading)
    try:
        states = reading.read(data, n_qubits=n_qubits).states
    except InputError:
        # New states need no labels, so gaps among them are no obstacle.
        states = reading.read(data, n_qubits=n_qubits, labels=False).states
    columns = model.prediction_columns(states, shots=shots, seed=seed, allow_mixed=allow_mixed)
    if variance:
        variances = model.variance(states, allow_mixed=allow_mixed)
        columns |= named_columns("variance", variances, model.function.classes)
    _show_columns(columns, out, as_json)


def estimate(model_file: ModelFile, counts: Counts, out: Csv = None, as_json: Json = False) -> None:
    """A model's outputs, from the counts of its exported circuits."""
    if out is not None:
        check_writable(out, model_file, counts)
    model = _function_in(model_file)
    result = model.estimate(_read_counts(counts))
    if result.note:
        say(result.note)
    classes = model.function.classes
    _show_columns(as_columns(result.values, result.standard_errors, classes), out, as_json)


def calibrate(
    model_file: ModelFile,
    data: Data,
    counts: Counts,
    reading: Reading,
    out: Annotated[Path, Option(help="The calibrated model's file.")],
    as_json: Json = False,
) -> None:
    """Refit a model's outcome values on a device's counts for labelled states."""
    check_writable(out, model_file, data, counts, *(reading.labels or []))
    n_qubits = _qubits_expected(_function_in(model_file), reading)
    states, labels = replace(reading, n_qubits=n_qubits).read_labelled(data)
    calibrated = qx.load(model_file).calibrate(states, labels, counts=_read_counts(counts))
    calibrated.save(out)
    say(f"Wrote {out}.")
    left = calibrated.calibration_error_
    errors = left if left is None or isinstance(left, float) else left.tolist()
    show({"calibration_error": errors}, lambda: f"Estimated error left: {cell(errors)}", as_json)


def _function_in(model_file: Path, device: str = "cpu") -> "FunctionModel":
    """In place of an estimator, whose imports take longer than a small job does."""
    from qexpress.models.function_model import FunctionModel

    return FunctionModel.read(model_file, device)


def _qubits_expected(model: "FunctionModel", reading: Reading) -> int | None:
    """It settles how some files are read."""
    return reading.n_qubits or model.n_qubits


def _read_counts(path: Path) -> Any:
    from qexpress.inputs.files.counts import read_counts_file  # Only once a command runs.

    return read_counts_file(path)


def _show_columns(columns: dict[str, list[Any]], out: Path | None, as_json: bool) -> None:
    rows = ((row, *cells) for row, cells in enumerate(zip(*columns.values(), strict=True)))
    if out is not None:
        write_text(out, csv_text(["row", *columns], rows))
        say(f"Wrote {out}.")
    if out is None or as_json:
        show(columns, lambda: text_table(["row", *columns], rows, digits=12), as_json)


def export(
    model_file: ModelFile,
    out: Annotated[
        Path | None,
        Option(
            help="In place of standard output. Several settings go to NAME-0.EXT, NAME-1.EXT..."
        ),
    ] = None,
    form: Annotated[str, Option("--format", help="qasm2, qasm3, or text for a drawing.")] = "qasm2",
    n_qubits: Annotated[
        int | None,
        Option("--qubits", help="The chain's length, for a model that takes any."),
    ] = None,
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
    max_flops: Annotated[
        float | None, Option(help="For --compress: a budget of work, which repeats exactly.")
    ] = None,
    output: Annotated[
        str, Option(help="For --compress: auto, or table to read more wires with fewer CNOTs.")
    ] = "auto",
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
    """Write a model's circuits, one for each setting, after checking them by simulation."""
    check_choice("--format", form, ("qasm2", "qasm3", "text"))
    outputs = [path for path in (out, save, draw) if path is not None]
    for index, path in enumerate(outputs):
        check_writable(path, model_file, *outputs[:index])
    if draw is not None:
        check_figure_path(draw)
    needs_estimator = compress or save is not None or as_json
    model: Any = qx.load(model_file) if needs_estimator else _function_in(model_file)
    if n_qubits is not None:
        model = model.for_length(n_qubits)
    if compress:
        before = model.n_cnots_
        with progress_bar() as progress:
            model = qx.compress(
                model,
                pairs_or_name(coupling),
                output=output,
                tol=tol,
                time_limit=time_limit,
                max_flops=max_flops,
                seed=seed,
                move_inputs=move_inputs,
                inputs=inputs,
                progress=progress,
            )
        say(f"Compressed from {before} to {model.n_cnots_} CNOTs.")
    shares = model.shot_shares_.tolist()
    if len(shares) > 1 and out is None and not as_json:
        raise InputError(
            f"This model takes {len(shares)} circuits, each in a file of its own. Name them with "
            "--out, or print them all with --json."
        )
    files, pictures = (_numbered(path, len(shares)) for path in (out, draw))
    for index, path in enumerate([*files, *pictures]):
        check_writable(path, model_file, save, *files[:index])
    texts = [
        model.draw(setting=k) + "\n"
        if form == "text"
        else model.to_qasm(version=int(form[-1]), setting=k)
        for k in range(len(shares))
    ]
    if save is not None:
        model.save(save)
    if not shares:
        say("This model is a constant, and needs no circuit.")
    for path, text, share in zip(files, texts, shares, strict=False):
        write_text(path, text)
        say(f"Wrote {path}." if share == 1 else f"Wrote {path}, for {share:.1%} of the shots.")
    if as_json:
        circuits = {"circuit": texts[0]} if len(texts) == 1 else {"circuits": texts}
        show_json(model.summary() | {"n_cnots": model.n_cnots_, "shares": shares} | circuits)
    elif out is None:
        print("".join(texts).rstrip())
    for setting, path in enumerate(pictures):
        model.draw(path, setting=setting)


def _numbered(path: Path | None, count: int) -> list[Path]:
    """A file for each setting, numbered so that the names sort in order."""
    if path is None or count == 1:
        return [path] if path else []
    return [path.with_stem(f"{path.stem}-{k:0{len(str(count - 1))}}") for k in range(count)]
