"""A PennyLane QNode's gates as plain data.

A QNode is Python code, and has no symbols. So it is recorded at a few chosen weights, which tell
how each angle depends on them, and at random ones, which check that.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from qexpress.ansatz import gates
from qexpress.ansatz.parameters import ParameterForm
from qexpress.circuits.parametrised import Angle, Gate
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError

LINEAR_TOLERANCE = 1e-11
# Angles this large show a clip, a modulus or a branch.
_CHECK_SPREADS = (1.0, 10.0, 100.0)
_MAX_MATRIX_WIRES = 6
_IGNORED = (qml.Barrier, qml.Snapshot, qml.WireCut, qml.GlobalPhase, qml.Identity)
_NOT_UNITARY = (
    qml.operation.Channel,
    qml.operation.StatePrepBase,
    qml.QubitDensityMatrix,
    qml.ops.MidMeasure,
    qml.ops.Conditional,
)


class _Step(NamedTuple):
    """A gate with a generator and an angle, or else with a matrix."""

    name: str
    wires: tuple[Any, ...]
    generator: gates.Generator | None
    value: float | Complex


def read_pennylane(
    qnode: Any, form: ParameterForm, weights: Real
) -> tuple[list[Gate], dict[str, float]]:
    """The gates and the observable's terms."""
    if not isinstance(qnode, qml.QNode):
        raise InputError(f"qnode must be a PennyLane QNode; received {type(qnode).__name__}.")
    recorder = _Recorder(qnode, form, weights)
    angles = iter(_linear_angles(recorder.angles, form.size, recorder.rotation_names))
    read: list[Gate] = []
    for name, labels, generator, value in recorder.steps:
        wires = tuple(recorder.wire_of[label] for label in labels)
        if generator is None:
            read.append(gates.fixed_gate(name, wires, value))
        else:
            read.extend(gates.rotations(wires, generator, next(angles)))
    return read, recorder.observable


class _Recorder:
    """A QNode's steps at the user's weights, and its angles at any others."""

    def __init__(self, qnode: Any, form: ParameterForm, weights: Real) -> None:
        self._qnode, self._form = qnode, form
        self._known: dict[str, tuple[gates.Generator | None, Complex | None]] = {}
        tape = self._tape(weights)
        self.wire_of = _numbered(list(qnode.device.wires or ()), list(tape.wires))
        self.steps, self.observable = self._steps(tape), self._terms(tape)
        self.rotation_names = [step.name for step in self.steps if step.generator is not None]

    def angles(self, weights: Real) -> Real:
        with np.errstate(all="ignore"):
            tape = self._tape(weights)
        steps = self._steps(tape)
        for own, other in zip(self.steps, steps, strict=False):
            if own[:3] != other[:3] or not (
                own.generator or np.array_equal(own.value, other.value)
            ):
                raise gates.not_linear(own.name, "a matrix or a place")
        if len(steps) != len(self.steps) or self._terms(tape) != self.observable:
            raise InputError("The QNode's gates and observable must be the same for all weights.")
        return np.array([step.value for step in steps if step.generator is not None], float)

    def _tape(self, weights: Real) -> Any:
        values, signature = self._form.shaped(weights.copy()), inspect.signature(self._qnode.func)
        needed = [n for n, p in signature.parameters.items() if p.default is p.empty]
        record = qml.workflow.construct_tape(self._qnode, level="user")
        if len(needed) <= 1:
            return record(values)
        if isinstance(values, np.ndarray) or len(values) != len(needed):
            raise InputError(
                f"The QNode takes {', '.join(needed)}, so weights must be a tuple with an array "
                "for each. Leave the state's preparation, and its argument, out of the QNode."
            )
        return record(**values) if isinstance(values, dict) else record(*values)

    def _terms(self, tape: Any) -> dict[str, float]:
        measured = tape.measurements
        is_mean = len(measured) == 1 and isinstance(measured[0], qml.measurements.ExpectationMP)
        if not is_mean or measured[0].obs is None:
            raise InputError(f"The QNode must return one qml.expval; it returns {measured}.")
        observable = measured[0].obs
        if observable.pauli_rep is None and len(observable.wires) <= _MAX_MATRIX_WIRES:
            observable = qml.pauli_decompose(qml.matrix(observable), wire_order=observable.wires)
        n_wires = max(self.wire_of.values()) + 1
        return gates.pauli_observable(observable.map_wires(self.wire_of), n_wires)

    def _steps(self, tape: Any) -> list[_Step]:
        return [step for operation in tape.operations for step in self._expanded(operation)]

    def _expanded(self, operation: Any, owner: str | None = None) -> Iterator[_Step]:
        wires, data = operation.wires.labels, operation.data
        name = owner or f"{operation.name} on wires {list(wires)}"
        if isinstance(operation, _IGNORED):
            return
        if isinstance(operation, _NOT_UNITARY):
            raise gates.not_unitary(name)
        if operation.batch_size is not None:
            raise InputError(f"The gate {name} has a batch of angles, and must have one.")
        generator, matrix = self._description(operation)
        if generator is not None:
            yield _Step(name, wires, generator, float(data[0]))
        elif matrix is not None:
            yield _Step(name, wires, None, matrix)
        elif operation.has_decomposition:
            for part in operation.decomposition():
                yield from self._expanded(part, name)
        else:
            raise gates.no_decomposition(name)

    def _description(self, operation: Any) -> tuple[gates.Generator | None, Complex | None]:
        """A generator if it has one angle, or a matrix if it has none; else it is decomposed."""
        is_standard = type(operation) is getattr(qml, operation.name, None)
        if not (is_standard and operation.name in _SAME_EVERY_TIME):
            return _generator(operation), _matrix(operation)
        if operation.name not in self._known:
            self._known[operation.name] = _generator(operation), _matrix(operation)
        return self._known[operation.name]


_SAME_EVERY_TIME = ("RX", "RY", "RZ", "Rot", "Hadamard", "CNOT", "CZ", "IsingZZ")


def _generator(operation: Any) -> gates.Generator | None:
    data = operation.data
    if (
        len(data) != 1
        or np.ndim(data[0])
        or np.iscomplexobj(data[0])
        or not operation.has_generator
    ):
        return None
    wires = operation.wires
    if len(wires) > _MAX_MATRIX_WIRES and operation.generator().pauli_rep is None:
        return None
    generator = operation.generator()
    words = generator.pauli_rep or qml.pauli_decompose(
        qml.matrix(generator, wire_order=wires), wire_order=wires, pauli=True
    )
    # PennyLane's gate is exp(i angle generator).
    terms = {"".join(word[w] for w in wires): -2 * float(np.real(c)) for word, c in words.items()}
    return terms if terms and gates.commute(terms) else None


def _matrix(operation: Any) -> Complex | None:
    is_fixed = not operation.data or isinstance(
        operation, qml.QubitUnitary | qml.DiagonalQubitUnitary
    )
    if is_fixed and len(operation.wires) <= 2 and operation.has_matrix:
        return np.asarray(operation.matrix())
    return None


def _numbered(declared: list[Any], used: list[Any]) -> dict[Any, int]:
    """Wires 0, 1, 2... keep their numbers. Other labels count in the device's order."""
    if strays := [label for label in used if declared and label not in declared]:
        raise InputError(f"The QNode uses wires {strays}, which its device does not have.")
    if declared and set(declared) != set(range(len(declared))):
        return {label: wire for wire, label in enumerate(declared)}
    if not all(isinstance(label, int | np.integer) and label >= 0 for label in used):
        raise InputError(f"The wires {used} have no order. Give them to qml.device as its wires.")
    return {label: int(label) for label in declared or used or [0]}


def _linear_angles(angles_at: Callable[[Real], Real], size: int, names: list[str]) -> list[Angle]:
    rng = np.random.default_rng(0)
    checks = [spread * rng.normal(size=size) for spread in _CHECK_SPREADS]
    expected, offsets = [angles_at(point) for point in checks], angles_at(np.zeros(size))

    def misfits(weights: Real) -> Real:
        errors = np.abs(offsets + checks @ weights.T - expected)
        sizes = 1 + np.abs(offsets) + np.abs(checks) @ np.abs(weights.T)
        return np.flatnonzero(~(errors <= LINEAR_TOLERANCE * sizes).all(axis=0))

    # Most angles follow one weight. Then two recordings tell its factor and its number.
    with np.errstate(all="ignore"):
        factors = angles_at(np.ones(size)) - offsets
        numbers = np.rint((angles_at(np.arange(size, dtype=float)) - offsets) / factors)
        weights = factors[:, None] * (numbers[:, None] == np.arange(size))
        if len(misfits(weights)):
            weights = np.column_stack([angles_at(unit) - offsets for unit in np.eye(size)])
        if len(wrong := misfits(weights)):
            raise gates.not_linear(names[wrong[0]])
    return [
        Angle(tuple((int(k), float(row[k])) for k in np.flatnonzero(row)), float(offset))
        for row, offset in zip(weights, offsets, strict=True)
    ]
