"""Commands on data: generate and diagnose."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qexpress as qx
from qexpress.cli.console import progress_bar, show
from qexpress.cli.options import Classify, Data, Json, OwnCircuit, Plot, Reading, Seed
from qexpress.support.atomic import check_figure_path, check_writable
from qexpress.support.errors import InputError

_TARGETS = (
    "magnetization, echo, renyi, observable, variance, purity, fidelity, overlap, meyer-wallach, "
    "concentratable, concurrence, partial-transpose, stabilizer-purity, or phases "
    "(cluster-Ising ground states, labelled by phase)."
)


def generate(
    target: Annotated[str, Argument(help=_TARGETS)],
    out: Annotated[Path, Option(help="The .npz file to write.")],
    n_qubits: Annotated[int, Option("--qubits", help="Of each state.")] = 2,
    n_states: Annotated[int, Option("--samples", help="How many states.")] = 1000,
    ensemble: Annotated[
        str, Option(help="haar, real, product, mixed, thermal or ground.")
    ] = "haar",
    family: Annotated[str, Option(help="For thermal and ground: ising, xxz or cluster.")] = "ising",
    rank: Annotated[int | None, Option(help="For mixed. By default, full.")] = None,
    order: Annotated[int, Option(help="For renyi and partial-transpose.")] = 2,
    subsystem: Annotated[str, Option(help="For those and concurrence: qubits such as 0,2.")] = "0",
    operator: Annotated[
        str | None, Option(help="For observable and variance: such as ZZ=0.5,XI.")
    ] = None,
    reference: Annotated[Path | None, Option(help="For fidelity: a file with the state.")] = None,
    noise: Annotated[float, Option(help="Standard deviation of noise on the labels.")] = 0.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write random states with the labels of a target."""
    recipe = {name: value for name, value in locals().items() if name not in ("out", "as_json")}
    from qexpress.experiments.datasets import Recipe, write_dataset

    check_writable(out, reference)
    dataset = Recipe(**recipe).generate()
    write_dataset(out, dataset)
    result = {"path": str(out), "n_states": len(dataset.states), "n_qubits": dataset.n_qubits}
    show(result, lambda: f"Wrote {out}: {dataset.summary()}", as_json)


def diagnose(
    data: Data,
    reading: Reading,
    own: OwnCircuit,
    ancillas: Annotated[
        int | None, Option(help="How many of the ansatz's wires start in 0.")
    ] = None,
    model: Annotated[Path | None, Option(help="Diagnose this fitted model's circuit.")] = None,
    classify: Classify = None,
    shots: Annotated[
        int | None, Option(help="For each state: adds the least error of any measurement.")
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Say what each architecture can reach on these data, or what holds one circuit back."""
    if plot is not None:
        check_figure_path(plot)
        check_writable(plot, data, own.ansatz, model)
    ansatz = own.read()
    if (ansatz and model) or (ancillas is not None and not ansatz):
        raise InputError("Give either --model, or --ansatz with its --ancillas.")
    subject = qx.load(model) if model else ansatz and ansatz.with_inputs(ancillas=ancillas)
    states, labels = reading.read_labelled(data)
    with progress_bar():
        diagnosis = qx.diagnose(states, labels, classify=classify, ansatz=subject, shots=shots)
    if plot is not None:
        diagnosis.plot(plot)
    show(diagnosis.to_dict(), diagnosis.__repr__, as_json)
