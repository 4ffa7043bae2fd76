"""The public `Ansatz`."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from qexpress.ansatz import records
from qexpress.ansatz.from_layout import layout_gates
from qexpress.ansatz.gates import check_width, pauli_observable
from qexpress.ansatz.loops import LossInLoops
from qexpress.ansatz.parameters import ParameterForm, Parameters
from qexpress.circuits.parametrised import Gate, ParametrisedCircuit, Rotation, check_circuit
from qexpress.circuits.patterns import default_readout, make_layout
from qexpress.inputs.files.qasm import read_circuit
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Real
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.support.extras import import_extra


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ansatz(ParametrisedCircuit):
    """Your own circuit U(theta) and observable H, without the state's preparation.

    Its output on a state is <0, psi, ..., psi| U^† H U |0, psi, ..., psi>. Wire i is the
    framework's qubit i. The wires hold as many replicas of the state as fit, after one ancilla if
    a wire is left over; `with_inputs` says otherwise. Qubit 0 of a state is its most significant
    bit, and the leftmost letter of a plain Pauli string is on wire 0, whatever the framework.

    Pass it as `ansatz=` to an estimator, `floor` or `diagnose`.

    Make one with `from_qiskit`, `from_pennylane`, `from_cirq`, `from_qasm` or `from_layout`.

    Attributes:
        n_wires: The circuit's width.
        n_parameters: How many free parameters it has.
        parameter_names: In order, for Qiskit, Cirq and OpenQASM.
        start: The flat parameters from which a fit starts, if they were given.
        gates: Its fixed gates and Pauli rotations, in time order.
        observable: The coefficient of each Pauli string of H.
        replicas, ancillas, placement: What `with_inputs` put on the wires.
        form: The shape in which the framework holds the parameters.

    Example:
        >>> from qiskit.circuit.library import real_amplitudes
        >>> ansatz = Ansatz.from_qiskit(real_amplitudes(2, reps=1), "ZI")
        >>> loss, gradient = ansatz.loss_and_gradient([0, 0, 0, 0], [[1, 0, 0, 0]], [0.5])
        >>> round(loss, 12), gradient.shape
        (0.25, (4,))
    """

    form: ParameterForm
    start: Real | None = None
    _loss: LossInLoops = field(default_factory=LossInLoops, init=False)

    def __post_init__(self) -> None:
        if not any(isinstance(gate, Rotation) and gate.angle.terms for gate in self.gates):
            raise InputError("No gate of the circuit has a free parameter. Pass it unbound.")
        if not self.strings:
            raise InputError("observable must have a term other than the identity.")

    @classmethod
    def from_qiskit(cls, circuit: Any, observable: Any) -> Self:
        """From a `QuantumCircuit`, whose parameters keep the order of `circuit.parameters`.

        Args:
            circuit: Measurements at its very end are ignored.
            observable: A `SparsePauliOp` or `Pauli` of the circuit's width, in Qiskit's order; or
                plain strings such as {"ZZI": 0.5}, whose leftmost letter is on qubit 0.

        Returns:
            The ansatz. The class's own example shows this method.

        Raises:
            InputError: For a step that is not unitary, or an angle that is not linear.
        """
        from qexpress.ansatz.from_qiskit import read_gates

        gates = read_gates(circuit)
        form = ParameterForm.named([parameter.name for parameter in circuit.parameters])
        terms = pauli_observable(observable, circuit.num_qubits)
        return cls._of(gates, terms, form)

    @classmethod
    def from_pennylane(cls, qnode: Any, weights: Any) -> Self:
        """From a QNode that takes the weights and returns one `qml.expval`.

        Args:
            qnode: The circuit, without the state's preparation.
            weights: An array, or a tuple or dictionary of arrays. They give the parameters' shape,
                and a fit starts from them.

        Returns:
            The ansatz, whose parameters have the shape of `weights`.

        Raises:
            InputError: For a step that is not unitary, or an angle that is not linear.
            UnavailableError: PennyLane is not installed.

        Example:
            >>> import pennylane as qml
            >>> @qml.qnode(qml.device("default.qubit"))
            ... def circuit(weights):
            ...     qml.RY(weights[0], wires=0)
            ...     return qml.expval(qml.Z(0))
            >>> Ansatz.from_pennylane(circuit, np.array([0.1])).n_parameters
            1
        """
        import_extra("pennylane", "pennylane")
        from qexpress.ansatz.from_pennylane import read_pennylane

        form = ParameterForm.like(weights)
        start = form.flattened(weights)
        return replace(cls._of(*read_pennylane(qnode, form, start), form), start=start)

    @classmethod
    def from_cirq(cls, circuit: Any, observable: Any) -> Self:
        """From a `cirq.Circuit`, whose parameters are its symbols, sorted by name.

        Args:
            circuit: `LineQubit(i)` is wire i, and other qubits count in their sorted order.
                Measurements at its very end are ignored.
            observable: A `PauliSum` or `PauliString`; or plain strings such as {"ZZI": 0.5}.

        Returns:
            The ansatz, with the symbols' names as its `parameter_names`.

        Raises:
            InputError: For a step that is not unitary, or an angle that is not linear.
            UnavailableError: Cirq is not installed.

        Example:
            >>> import cirq, sympy
            >>> circuit = cirq.Circuit(cirq.ry(sympy.Symbol("a"))(cirq.LineQubit(0)))
            >>> Ansatz.from_cirq(circuit, "Z").parameter_names
            ('a',)
        """
        import_extra("cirq", "cirq")
        from qexpress.ansatz.from_cirq import read_cirq

        gates, terms, names = read_cirq(circuit, observable)
        return cls._of(gates, terms, ParameterForm.named(names))

    @classmethod
    def from_qasm(cls, path: PathLike, observable: Any) -> Self:
        """From an OpenQASM 3 file, whose parameters are its inputs in the order of declaration.

        Args:
            path: The file. It declares each parameter as in `input float theta;`.
            observable: A Pauli string, or a sum such as {"ZZI": 0.5}, whose leftmost letter is on
                qubit 0.

        Returns:
            The ansatz, with the inputs' names as its `parameter_names`.

        Raises:
            InputError: The file cannot be read, a step is not unitary, or an angle is not linear.
        """
        from qexpress.ansatz.from_qiskit import read_gates

        circuit, names = read_circuit(Path(path))
        terms = pauli_observable(observable, circuit.num_qubits)
        return cls._of(read_gates(circuit, names), terms, ParameterForm.named(names))

    @classmethod
    def from_layout(
        cls, n_wires: int, depth: int, layout: Any = "brickwall", readout: int | None = None
    ) -> Self:
        """The built-in network that an estimator trains with these options, to be diagnosed.

        Each of its general gates has 15 parameters, and it measures X on the readout wire.

        Args:
            n_wires: The circuit's width.
            depth: Rows of gates.
            layout: "brickwall", "ring", "all-to-all", "convolutional", or a list of wire pairs.
            readout: The measured wire. By default, the one in the middle.

        Returns:
            The ansatz, without the gates that cannot affect the readout.

        Raises:
            InputError: The layout is unknown, or a wire is out of range.

        Example:
            >>> ansatz = Ansatz.from_layout(n_wires=2, depth=1)
            >>> ansatz.starting_at(np.zeros(15)).start.shape
            (15,)
            >>> ansatz.with_inputs(replicas=2).replicas
            2
            >>> Ansatz.from_dict(ansatz.to_dict()).n_parameters
            15
        """
        n_wires = check_width(check_integer("n_wires", n_wires))
        depth = check_integer("depth", depth)
        wires = (
            default_readout(n_wires) if readout is None else (check_integer("readout", readout, 0),)
        )
        pruned = make_layout(layout, n_wires, depth, wires).pruned()
        string = "".join("IX"[wire in wires] for wire in range(n_wires))
        size = pruned.n_distinct * (15 if n_wires > 1 else 3)
        return cls._of(layout_gates(pruned), {string: 1.0}, ParameterForm(((size,),)))

    @classmethod
    def _of(cls, gates: Iterable[Gate], observable: dict[str, float], form: ParameterForm) -> Self:
        return cls(tuple(gates), observable, form.size, form=form)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return self.form.names

    def starting_at(self, parameters: Any) -> Self:
        """The same circuit, whose fits start from these parameters.

        Args:
            parameters: In the framework's order and shape, or a dictionary by name.

        Returns:
            A new ansatz. This one does not change.

        Raises:
            InputError: The parameters do not suit the circuit.
        """
        return replace(self, start=self.form.flattened(parameters))

    def loss_and_gradient(
        self, parameters: Any, states: Any, labels: Any
    ) -> tuple[float, Parameters]:
        """The mean of (output - label)^2 over the states, and its exact gradient.

        Args:
            parameters: In the framework's order and shape, or a dictionary by name.
            states: (N, 2**n) vectors or (N, 2**n, 2**n) density matrices.
            labels: (N,) numbers.

        Returns:
            The loss, and the gradient in the framework's order and shape.

        Raises:
            InputError: If the shapes, or the states' width, do not suit the circuit.
        """
        loss, gradient = self._loss(self, self.form.flattened(parameters), states, labels)
        return loss, self.form.shaped(gradient)

    def to_dict(self) -> dict[str, Any]:
        """The whole ansatz as a dictionary of plain values, which JSON can hold."""
        start = None if self.start is None else self.start.tolist()
        return records.circuit_record(self) | {"form": vars(self.form), "start": start}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """The ansatz that `to_dict` turned into this `record`."""
        form = records.read_form(record["form"])
        ansatz = cls._of(*records.read_circuit(record, form.size), form).with_inputs(
            **record["inputs"]
        )
        return ansatz if record["start"] is None else ansatz.starting_at(np.array(record["start"]))

    def __repr__(self) -> str:
        """Checkpoints tell circuits apart by this, so it has a digest of the contents."""
        digest = hashlib.sha256(json.dumps(self.to_dict()).encode()).hexdigest()[:16]
        return f"<Ansatz {digest}: {self.n_wires} wires, {self.n_parameters} parameters>"


def check_ansatz(value: Any) -> Ansatz:
    return cast(Ansatz, check_circuit(value))
