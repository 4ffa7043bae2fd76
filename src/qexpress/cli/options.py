"""Options that several commands share, each group declared once as a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import qexpress as qx
from qexpress.cli.console import say
from qexpress.support.errors import InputError

Data = Annotated[
    Path, Argument(metavar="DATA", help="A file of states, or a folder of OpenQASM files.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that fit wrote.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Plot = Annotated[Path | None, Option(help="Also draw it, to a .png, .pdf or .svg file.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Classify = Annotated[
    bool | None,
    Option(
        "--classify/--regress", help="Whether labels are classes. By default, if they are text."
    ),
]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields, and hand the command the dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def expanded(**values: Any) -> None:
        built = {n: group(**{f: values.pop(f) for f in fields[n]}) for n, group in groups.items()}
        command(**values, **built)

    flat = [p for name, p in parameters.items() if name not in groups]
    flat += [field for group in fields.values() for field in group.values()]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    vars(expanded)["__signature__"] = signature
    expanded.__annotations__ = {p.name: p.annotation for p in flat}
    return expanded


@dataclass(frozen=True)
class Reading:
    labels: Annotated[
        list[str] | None,
        Option(help="A file of labels, or their column or variable. Repeat for several."),
    ] = None
    states: Annotated[
        list[str] | None, Option(help="The states' variable or columns: a name, 'a*' or 'a0:a7'.")
    ] = None
    qubit_order: Annotated[
        str, Option(help="big, or little if qubit 0 is the least significant bit, as in Qiskit.")
    ] = "big"
    states_in: Annotated[
        str | None, Option(help="rows or columns, where the file is ambiguous.")
    ] = None
    complex_parts: Annotated[
        str | None, Option(help="Read plain numbers as Re, Im pairs or blocks.")
    ] = None
    n_qubits: Annotated[
        int | None, Option("--qubits", help="Any other number of qubits is an error.")
    ] = None
    normalize: Annotated[bool, Option("--normalize", help="Rescale every state to norm 1.")] = False
    kind: Annotated[
        str | None, Option(help="vectors, or matrices for flattened density matrices.")
    ] = None
    matrix_order: Annotated[
        str | None, Option(help="row-major, or column-major as MATLAB flattens a matrix.")
    ] = None
    project: Annotated[
        bool, Option("--project", help="Replace each density matrix by the nearest state.")
    ] = False

    def read(self, path: Path, **overrides: Any) -> "qx.Dataset":
        """Read the file, and say what was read."""
        options = {
            name: value[0] if isinstance(value, list) and len(value) == 1 else value
            for name, value in vars(self).items()
        }
        dataset = qx.read_dataset(path, **options | overrides)
        say(f"Read {path}: {dataset.summary()}")
        return dataset

    def for_another_file(self) -> "Reading":
        """A file of labels belongs to one file of states; a column's name serves for all."""
        return replace(self, labels=[n for n in self.labels or [] if not Path(n).is_file()] or None)

    def read_labelled(self, path: Path) -> tuple[Any, Any]:
        dataset = self.read(path)
        if dataset.labels is None:
            raise InputError(
                f"{path} has no labels. Name their column, variable or file with --labels."
            )
        return dataset.states, dataset.labels


@dataclass(frozen=True)
class Training:
    """The estimator's parameters, but for replicas, ancillas, depth and seed."""

    layout: Annotated[
        str,
        Option(help="brickwall, ring, all-to-all, convolutional, recurrent, or pairs: 0-1,1-2."),
    ] = "brickwall"
    placement: Annotated[
        str, Option(help="side-by-side, interleaved, or each input's wire, such as 2,0,1.")
    ] = "side-by-side"
    readout: Annotated[str | None, Option(help="The readout wire, or wires such as 1,2.")] = None
    output: Annotated[str, Option(help="auto, bare, affine or table.")] = "auto"
    structure: Annotated[str, Option(help="auto, whole, window, shared, sum or invariant.")] = (
        "auto"
    )
    windows: Annotated[
        str, Option(help="auto, a width along the chain, or tuples such as 0-1,1-2.")
    ] = "auto"
    shots: Annotated[
        int | None, Option(help="Fit for the least error at this many shots a state.")
    ] = None
    optimizer: Annotated[str, Option(help="auto, adam, lbfgs or lm.")] = "auto"
    learning_rate: Annotated[float | None, Option(help="Adam's.")] = None
    batch_size: Annotated[int | None, Option(help="Adam's. By default, the full batch.")] = None
    max_iter: Annotated[
        int | None, Option(help="The most iterations of a run; for Adam, epochs.")
    ] = None
    tol: Annotated[
        float | None, Option(help="Stop this close to the floor. 0 never stops early.")
    ] = None
    max_wires: Annotated[
        int | None, Option(help="The most wires that an automatic choice takes.")
    ] = None
    time_limit: Annotated[
        float | None, Option(help="Seconds, after which the best so far is kept.")
    ] = None
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu"

    def parameters(self) -> dict[str, Any]:
        return vars(self) | {
            "layout": pairs_or_name(self.layout),
            "windows": number_or_name(self.windows)
            if self.windows.isalnum()
            else pairs_or_name(self.windows),
            "placement": numbers_or_name(self.placement),
            "readout": self.readout and numbers_or_name(self.readout),
        }


@dataclass(frozen=True)
class OwnCircuit:
    ansatz: Annotated[
        Path | None,
        Option(help="Your own circuit: an OpenQASM 3 file with inputs."),
    ] = None
    observable: Annotated[
        str | None,
        Option(help="What the ansatz measures, with qubit 0 leftmost: such as ZZ=0.5,XI."),
    ] = None
    start: Annotated[
        str | None, Option(help="The values of its inputs to start from, such as 0.1,0,-2.")
    ] = None

    def read(self) -> "qx.Ansatz | None":
        if self.ansatz is None and self.observable is None and self.start is None:
            return None
        if self.ansatz is None or self.observable is None:
            raise InputError("Your own circuit needs both --ansatz and --observable.")
        from qexpress.inputs.pauli_terms import written_terms

        ansatz = qx.Ansatz.from_qasm(self.ansatz, written_terms(self.observable))
        if self.start is None:
            return ansatz
        try:
            values = [float(value) for value in self.start.split(",")]
        except ValueError:
            raise InputError(f"--start must list numbers; received {self.start!r}.") from None
        return ansatz.starting_at(values)


def number_or_name(text: str) -> int | str:
    """Text that is no number goes on as it is, for the library to accept or to explain."""
    return int(text) if text.strip().isdecimal() else text


def numbers_or_name(text: str) -> Any:
    items = [number_or_name(item) for item in text.split(",")]
    return items if all(isinstance(item, int) for item in items) else text


def pairs_or_name(text: str) -> Any:
    if not text[:1].isdecimal():
        return text
    return [[number_or_name(wire) for wire in pair.split("-")] for pair in text.split(",")]
