"""The least loss that any circuit on an architecture can have."""

from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import STRUCTURES
from qexpress.circuits.parametrised import ParametrisedCircuit, check_circuit
from qexpress.circuits.task import regression_task
from qexpress.support.arguments import (
    check_choice,
    check_integer,
    check_number,
    check_shots,
    check_windows,
)
from qexpress.support.errors import InputError
from qexpress.support.threads import own_threads
from qexpress.support.tolerances import VERDICT_LOSS
from qexpress.targets.base import Target
from qexpress.theory.ansatz_floor import AnsatzFloor, AnsatzStudy, verify_ansatz_floor
from qexpress.theory.certificate import Certificate, Checker, shot_bound
from qexpress.theory.data_study import DataStudy
from qexpress.theory.definitions import defined_loss
from qexpress.theory.expressibility import VERDICT_WORDS, is_expressible
from qexpress.theory.landscape import ANY_WIDTH, Solution
from qexpress.theory.problem import QUICK, THOROUGH, Effort
from qexpress.theory.regression import DataProblem
from qexpress.theory.shots import ShotLoss
from qexpress.theory.structure_floors import StructureFloor, structure_floor, verify_structure_floor
from qexpress.theory.study import Study, TargetStudy
from qexpress.theory.tables import joint_measurements

OUTPUTS = ("bare", "affine")


@dataclass(frozen=True, eq=False)
class Floor:
    """What `floor` returns: bounds on the least loss that an architecture allows.

    The floor lies between `lower` and `upper`, in the labels' units squared.

    Attributes:
        architecture: The replicas and ancillas that it holds for.
        output: "bare", "affine" or "table".
        lower: Proved: no circuit of any depth or layout has a smaller loss.
        upper: Attained: a deep enough circuit has this loss.
        expressible: True if `upper` is at most `tolerance` times `variance`, False if `lower` is
            above that, and None where the bracket leaves it open.
        obstruction: Why the floor is not zero: "degree", "norm", "spectrum" or "incompatible"; or
            "noise", where neither more replicas nor more wires help; or "shots". None unless
            `expressible` is False.
        obstruction_is_proved: Whether lifting that constraint provably lowers the floor. If not,
            `obstruction` is an estimate. From samples, "degree" and "noise" always are.
        scale: The scale of an affine output that reaches the best fit, given enough ancillas.
        domain: The states on which the verdict holds.
        variance: The labels' variance.
        solution: The operators that attain `upper`, in the basis `certificate.span.basis()`.
        shots: If given, the loss is the expected squared error of a mean of this many shots, and
            `lower` holds for every measurement on these replicas, with any ancillas.
        tolerance: The loss that counts as zero, relative to `variance`.
        certificate: The proof of `lower`, which `verify` checks.

    Example:
        >>> import qexpress as qx
        >>> result = qx.floor(qx.targets.Observable({"Z": 2}))
        >>> result.expressible, result.obstruction
        (False, 'norm')
    """

    architecture: Architecture
    output: str
    lower: float
    upper: float
    expressible: bool | None
    obstruction: str | None
    obstruction_is_proved: bool
    scale: float
    domain: str
    variance: float
    tolerance: float
    solution: Solution = field(repr=False)
    certificate: Certificate = field(repr=False)
    shots: int | None = None

    def __str__(self) -> str:
        verdict = VERDICT_WORDS[self.expressible]
        status = "" if self.obstruction_is_proved else ", estimated"
        cause = f" ({self.obstruction}{status})" if self.obstruction else ""
        shots = f" and {self.shots:,} shot{'s' * (self.shots > 1)}" if self.shots else ""
        return (
            f"{self.architecture.name}, {self.output} output{shots}, over {self.domain}: "
            f"{verdict}{cause}. The floor is at least {self.lower:.6g} (proved) "
            f"and at most {self.upper:.6g} (attained)."
        )


@overload
def floor(source: Any, labels: Any, *, structure: str, **options: Any) -> StructureFloor: ...
@overload
def floor(source: Any, labels: Any = None, *, ansatz: None = None, **options: Any) -> Floor: ...
@overload
def floor(
    source: Any, labels: Any = None, *, ansatz: ParametrisedCircuit, **options: Any
) -> AnsatzFloor: ...
@own_threads()  # type: ignore[misc]
def floor(
    source: Any,
    labels: Any = None,
    *,
    replicas: int | None = None,
    ancillas: int | None = None,
    ansatz: ParametrisedCircuit | None = None,
    structure: str = "auto",
    windows: Any = "auto",
    output: str = "auto",
    shots: int | None = None,
    sample_weight: Any = None,
    tol: float = VERDICT_LOSS,
) -> Floor | AnsatzFloor | StructureFloor:
    """Bracket the least mean squared error of an architecture, without training.

    With s shots, the error of an estimate whose mean operator is O is at least
    mean (y - <O>)^2 + mean (<O^2> - <O>^2) / s. The floor is the minimum of that over all O.

    Args:
        source: A target, whose floor is exact over Haar-random pure states; or states.
        labels: With states: (N,) values, or (N, K) for K outputs.
        replicas: Copies of the state. By default one, or as many as the ansatz holds.
        ancillas: Extra wires in state 0. By default none, or those of the ansatz.
        ansatz: An `Ansatz`, for the floor of that circuit alone.
        structure: "window", "shared", "sum" or "invariant", for the floor of that structure alone.
        windows: Its windows' width, or their qubits. By default, the widest that the fit tries.
        output: "bare", "affine" or "table". By default "bare", or "table" if `shots` is given.
        shots: How many each state gets. By default, the expectation is known exactly.
        sample_weight: (N,) weights of the states.
        tol: The loss that counts as zero, relative to the labels' variance.

    Returns:
        A `Floor`, with a proved `lower`, an attained `upper`, and a certificate for `verify`.
        For an ansatz, an `AnsatzFloor`, with a proved `lower` and that of `any_depth`.
        For a structure, a `StructureFloor`.

    Raises:
        InputError: If `shots` is given with an output other than "table".
        TooLargeError: If the replicas span more than 1,024 dimensions.

    Example:
        >>> import qexpress as qx
        >>> result = qx.floor(qx.targets.Magnetization(3), replicas=1, ancillas=0)
        >>> round(27 * result.lower, 8), result.obstruction
        (1.0, 'spectrum')
        >>> round(qx.floor(qx.targets.Magnetization(3), shots=100).lower, 6)
        0.002743
    """
    shots, tol = None if shots is None else check_shots(shots), check_number("tol", tol)
    is_whole = check_choice("structure", structure, ("auto", *STRUCTURES)) in ("auto", "whole")
    is_auto = isinstance(windows, str) and windows == "auto"
    windows = None if is_auto else check_windows("windows", windows)
    if windows or not is_whole:
        is_for_whole_state = shots or ancillas or ansatz or output in OUTPUTS
        if labels is None or is_for_whole_state or structure == "whole":
            raise InputError(
                "The floor of a structure takes states, labels, windows and replicas. It has no "
                "target, shots, ancillas or ansatz, and its output is a table."
            )
        task, kind = regression_task(source, labels, sample_weight), None if is_whole else structure
        replicas = check_integer("replicas", 1 if replicas is None else replicas)
        return structure_floor(task, kind, windows, replicas, tol)
    if check_choice("output", output, ("auto", *OUTPUTS, "table")) == "auto":
        output = "table" if shots else "bare"
    if shots and output != "table":
        raise InputError(
            f"A floor with shots holds for every measurement, and a table attains it; received "
            f"output={output!r}. Leave output out."
        )
    if ansatz is not None:
        check_choice("The output of an ansatz, which takes no shots,", output, OUTPUTS)
        wired = check_circuit(ansatz).with_inputs(replicas=replicas, ancillas=ancillas)
        study = make_study(source, labels, sample_weight, QUICK)
        return AnsatzStudy(study, wired, output).floor(tol)
    replicas = check_integer("replicas", 1 if replicas is None else replicas)
    ancillas = check_integer("ancillas", 0 if ancillas is None else ancillas, 0)
    study = make_study(source, labels, sample_weight, THOROUGH)
    return find_floor(study, Architecture(study.n_qubits, replicas, ancillas), output, tol, shots)


def make_study(source: Any, labels: Any, sample_weight: Any, effort: Effort) -> Study:
    """The study of a target, or of states and labels."""
    if isinstance(source, Target) != (labels is None):
        raise InputError(
            "Pass either a target alone, such as qexpress.targets.Observable(operator), "
            "or states and their labels."
        )
    if isinstance(source, Target):
        return TargetStudy(source, effort)
    return DataStudy(regression_task(source, labels, sample_weight), effort)


def find_floor(
    study: Study,
    architecture: Architecture,
    output: str,
    tol: float = VERDICT_LOSS,
    shots: int | None = None,
) -> Floor:
    n_wires, n_outcomes = architecture.n_wires, study.table.shape[1]
    if 2**n_wires < n_outcomes and output != "table":
        raise InputError(
            f"These labels need {n_outcomes.bit_length() - 1} readout wires, and "
            f"{architecture.name} has only {n_wires}. Add ancillas."
        )
    landscape = study.landscape(architecture.replicas)
    zero, replicas = tol * study.variance, architecture.replicas
    if shots:
        best, lower, certificate = _with_shots(study.shot_loss(replicas), n_wires, shots)
    else:
        best = landscape.best(n_wires, output)
        lower, certificate = landscape.lower(n_wires, output)
    expressible = is_expressible(lower, best.loss, zero)
    # An exact bare fit already shows the operator's range, which saves a second solve.
    fitted = best.operators if expressible or shots else study.estimate(replicas)
    cause: tuple[str | None, bool] = None, False
    if lower > zero and shots and (free := landscape.best(ANY_WIDTH, output).loss) < lower / 2:
        cause = "shots", lower > free + zero
    elif lower > zero:
        cause = _obstruction(study, architecture, output, zero)
    return Floor(
        architecture=architecture,
        output=output,
        lower=float(lower),
        upper=best.loss,
        expressible=expressible,
        obstruction=cause[0],
        obstruction_is_proved=cause[1],
        scale=float(np.ptp(np.linalg.eigvalsh(fitted), axis=1).max() / 2),
        domain=study.domain(architecture.replicas),
        variance=float(study.variance),
        tolerance=tol,
        solution=best,
        certificate=certificate,
        shots=shots,
    )


def _with_shots(loss: ShotLoss, n_wires: int, shots: int) -> tuple[Solution, float, Certificate]:
    operators = loss.best(shots)
    lower, certificate = loss.lower(operators, shots)
    found = [(operators, operators @ operators)]
    if len(operators) > 1:
        assert isinstance(loss.problem, DataProblem)
        found = joint_measurements(operators, loss.problem.samples, n_wires, shots)
    values = [loss.value(means, shots, squares) for means, squares in found]
    best = found[int(np.argmin(values))][0]
    low, high = np.linalg.eigvalsh(best)[:, [0, -1]].T
    solution = Solution(best, min(values), (high - low) / 2, (high + low) / 2)
    return solution, min(lower, solution.loss), certificate


def _obstruction(
    study: Study, architecture: Architecture, output: str, zero: float
) -> tuple[str | None, bool]:
    """The first of the nested constraints that raises the loss by more than noise could.

    With it, whether that is proved: its bound lies above what is attained without it.
    """
    landscape = study.landscape(architecture.replicas)
    problem = landscape.problem
    attained = free = problem.value(problem.least_squares)
    if free > zero and study.needs_more_replicas(architecture.replicas):
        return "degree", isinstance(study, TargetStudy) and landscape.unconstrained_lower() > zero
    allowed = max(zero, free + problem.noise_margin + zero * (free > zero))
    for name, parts, n_wires in (
        ("norm", landscape.singles, ANY_WIDTH),
        ("incompatible", [landscape], ANY_WIDTH),
        ("spectrum", [landscape], architecture.n_wires),
    ):
        upper = np.mean([part.best(n_wires, output).loss for part in parts])
        if upper > allowed:
            lower = np.mean([part.lower(n_wires, output)[0] for part in parts])
            return name, bool(lower > attained + zero)
        attained = float(upper)
    # A residual that an unfinished least-squares search leaves is no evidence of noise.
    return "noise" if problem.start is problem.least_squares else None, False


@own_threads()
def verify(
    floor: Floor | AnsatzFloor | StructureFloor,
    source: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
) -> bool:
    """Whether a floor's certificate proves its `lower` for this target, or these data.

    It evaluates the loss from its definition, and uses nothing that the solvers computed but the
    certificate, whose curvature it checks too.

    Args:
        floor: What `floor` returned.
        source: The target, or the N states, for which it should hold.
        labels: With states: (N,) or (N, K) values.
        sample_weight: (N,) weights of the states. By default they are equal.

    Returns:
        True if the certificate proves the bound, and else False.

    Raises:
        InputError: A target comes with labels, or states come without them.

    Example:
        >>> import qexpress as qx
        >>> target = qx.targets.Observable({"Z": 2})
        >>> qx.verify(qx.floor(target), target)
        True
    """
    study = make_study(source, labels, sample_weight, THOROUGH)
    if isinstance(floor, StructureFloor):
        return isinstance(study, DataStudy) and verify_structure_floor(floor, study.task)
    architecture = floor.architecture
    if isinstance(floor, AnsatzFloor):
        return verify_ansatz_floor(floor, study)
    if (loss := defined_loss(study, floor.certificate.span, architecture.replicas)) is None:
        return False
    checker = Checker(loss, study.table)
    if floor.shots:
        bound = shot_bound(loss, floor.certificate, floor.shots)
    elif floor.output == "table":
        bound = checker.bound(floor.certificate, ANY_WIDTH, "affine")
    else:
        bound = checker.bound(floor.certificate, architecture.n_wires, floor.output)
    return bool(floor.lower <= bound * (1 + 1e-9))
