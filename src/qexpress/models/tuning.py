"""What a fit of a user's own circuit adds to a model, and its explanation."""

from dataclasses import replace

from qexpress.ansatz.observed import ObservedCircuit
from qexpress.models.explanation import Explanation
from qexpress.models.fitted import Fitted, Tuned
from qexpress.models.selection.search import Search
from qexpress.support.tolerances import EXACT_LOSS
from qexpress.theory.ansatz_floor import AnsatzStudy
from qexpress.theory.study import Study
from qexpress.training.run import Run, Stop

NEAR_FLOOR = 1.1


def with_tuning(fitted: Fitted, search: Search, run: Run | None) -> Fitted:
    ansatz = search.settings.ansatz
    if ansatz is None or run is None or not isinstance(run.circuit, ObservedCircuit):
        return fitted
    output = run.circuit.affine_map(run.point)
    scale, shift = float(output.scale[-1]), float(output.shift[-1])
    tuned = Tuned(ansatz, run.point.parameters, output.name, scale, shift)
    # Its few parameters fix the circuit on all states, not only on the span of the samples.
    return replace(fitted, tuned=tuned, domain=replace(fitted.domain, span=None))


def explain_tuning(study: Study | None, fitted: Fitted) -> Explanation:
    """Only the floor is found here. What holds a loss above it takes more training to tell."""
    tuned, loss, lower = fitted.tuned, fitted.loss, None
    assert tuned is not None
    if study is not None:
        architecture = fitted.measurement.networks[0].architecture
        lower = AnsatzStudy(study, tuned.ansatz.on(architecture), tuned.output).floor().lower
    held_out, constant = fitted.held_out, fitted.candidates.constant_loss
    advice = "For what holds the loss up, call qexpress.diagnose(states, labels, ansatz=model)."
    if held_out is not None and constant and held_out <= EXACT_LOSS * constant:
        advice = "Nothing to change: the fit is exact on the held-out states."
    elif held_out is not None and constant and held_out >= constant:
        advice = f"On held-out states it does no better than a constant. {advice}"
    elif lower and loss <= NEAR_FLOOR * lower:
        advice = f"The loss is at this ansatz's floor. {advice}"
    elif fitted.stop == Stop.MAX_ITER:
        advice = f"Training ran out of iterations, so raise max_iter. {advice}"
    gap = None if held_out is None or fitted.classes is not None else held_out - loss
    return Explanation(loss, None, None, None, gap, lower, None, advice)
