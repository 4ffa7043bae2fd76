"""Move a classifier's boundaries, which the squared error alone misplaces."""

from dataclasses import dataclass, replace

from qexpress.circuits.task import Task
from qexpress.models.trainer import Trainer, Trial
from qexpress.models.unguided import usual_iterations
from qexpress.training.gates import NEW_PARAMETERS_PER_GATE
from qexpress.training.lbfgs import Lbfgs
from qexpress.training.objectives import make_objective
from qexpress.training.prediction import measure

MARGINS = 0.1, 0.02, 0.004
"""The leads that are asked of the true class, in turn. A smaller one takes more shots to see."""


@dataclass(frozen=True, eq=False)
class Sharpened:
    """A classifier after training on margins.

    Attributes:
        shortfall: What missing the widest margin still cost.
        n_mistakes: On the training samples, each with its weight.
    """

    trial: Trial
    shortfall: float
    n_mistakes: float

    @property
    def n_parameters(self) -> int:
        return NEW_PARAMETERS_PER_GATE * self.trial.shape.circuit.layout.n_distinct

    def errs_less_than(self, other: "Sharpened") -> bool:
        """By more than fitting noise could, which removes about one mistake for each parameter."""
        return self.n_mistakes < other.n_mistakes - self.n_parameters


def sharpen(trainer: Trainer, task: Task, trial: Trial) -> Sharpened:
    best = _train_on_margin(trainer, task, trial, MARGINS[0])
    for margin in MARGINS[1:]:
        if best.n_mistakes <= best.n_parameters:
            break
        finer = _train_on_margin(trainer, task, best.trial, margin)
        if not finer.errs_less_than(best):
            break
        best = replace(finer, shortfall=best.shortfall)
    return best


def _train_on_margin(trainer: Trainer, task: Task, trial: Trial, margin: float) -> Sharpened:
    circuit, limit = trial.shape.circuit, trainer.settings.max_iter
    objective = make_objective(circuit, task.with_margin(margin))
    max_iter = limit - len(trial.records) if limit else usual_iterations(objective)
    if max_iter > 0 and objective.loss(trial.point) > trial.loss * (1 + 1e-6):
        rules = trainer.rules(max_iter, trainer.tolerance, 0.01)
        squared = make_objective(circuit, task)
        trial = trainer.attempt(trial.shape, trial, Lbfgs(), objective, rules, squared)
    outputs = measure(circuit, trial.point, task.factors)
    if len(outputs) == 1:
        is_wrong = (outputs[0] > 0.5) != task.labels[0]
    else:
        is_wrong = outputs.argmax(axis=0) != task.labels.argmax(axis=0)
    n_mistakes = float(len(task) * task.weights @ is_wrong)
    return Sharpened(trial, objective.loss(trial.point) - trial.loss, n_mistakes)
