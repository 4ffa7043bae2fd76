"""From data and settings to a trained circuit: every automatic choice of a fit."""

from dataclasses import dataclass, replace

from qexpress.circuits.architecture import Architecture
from qexpress.models.candidates import Choice, best_choice, examine, is_redundant, list_candidates
from qexpress.models.guided import GuidedFit
from qexpress.models.margins import sharpen
from qexpress.models.settings import Settings
from qexpress.models.trainer import Trainer, Trial
from qexpress.models.unguided import TrainedChoice, UnguidedFit
from qexpress.support.errors import InputError
from qexpress.theory.data_study import DataStudy
from qexpress.theory.heldout import EXACT
from qexpress.theory.study import USUAL_REPLICAS
from qexpress.training.circuit import require_room
from qexpress.training.journal import TimeIsUp
from qexpress.training.meters import count_columns
from qexpress.training.run import Stop

SMALL_SPAN = 20
MAX_GUIDED_SPAN = 140
MIN_SAMPLES_TO_COMPARE = 30
MAX_RIVAL_GRADIENT = 3e9


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of a search.

    Attributes:
        floor: The loss that the fit aimed at, if it was known.
        held_out: The chosen circuit's error on held-out samples, before it was trained on them too.
    """

    trial: Trial
    floor: float | None = None
    held_out: float | None = None

    def shortfall(self, variance: float, settings: Settings) -> str | None:
        """Why the loss is above what was aimed at, if it is."""
        trial, floor = self.trial, self.floor
        if trial.stop == Stop.INTERRUPTED:
            return (
                f"Training was interrupted. The best model so far has a loss of {trial.loss:.3g}."
            )
        if trial.stop == Stop.TIME_LIMIT:
            return f"Training reached its time limit, at a loss of {trial.loss:.3g}."
        # Adam is not expected to reach rounding error.
        slack = (settings.tol or 0.0) + variance * (1e-3 if trial.optimizer == "adam" else EXACT)
        if floor is None or settings.tol == 0 or trial.loss <= 1.02 * floor + slack:
            return None
        cause = "ran out of iterations" if trial.stop == Stop.MAX_ITER else "stalled"
        return (
            f"Training {cause} at a loss of {trial.loss:.3g} at depth {trial.shape.depth}, "
            f"but {trial.shape.circuit.architecture.name} can reach "
            f"{floor if floor > EXACT * variance else 0:.3g}. Raise depth or max_iter."
        )


def search(trainer: Trainer) -> Outcome:
    """Ctrl-C and the time limit end it with the best circuit so far."""
    try:
        candidates = list_candidates(trainer.study, trainer.settings)
        require_room(candidates[0], 1, trainer.settings.device)
        if isinstance(trainer.study, DataStudy):
            return _SampleSearch(trainer, trainer.study).run(candidates)
        return _fit_target(trainer, candidates)
    except (KeyboardInterrupt, TimeIsUp) as reason:
        if trainer.best is None:
            raise
        stop = Stop.TIME_LIMIT if isinstance(reason, TimeIsUp) else Stop.INTERRUPTED
        return Outcome(replace(trainer.best, stop=stop))


def _guided(trainer: Trainer, architecture: Architecture, output: str | None) -> Outcome:
    output = output or trainer.study.choose_output(architecture)
    solution = trainer.study.landscape(architecture.replicas).estimate(architecture.n_wires, output)
    fit = GuidedFit(trainer, architecture, output, solution)
    return Outcome(fit.run(), solution.loss)


def _fit_target(trainer: Trainer, candidates: list[Architecture]) -> Outcome:
    # The first stays even if it is past the limits, so that its refusal says why.
    affordable = candidates[:1] + [
        c for c in candidates[1:] if trainer.study.fits_limits(c.replicas)
    ]
    choice = best_choice(examine(trainer.study, affordable, trainer.settings.output))
    return _guided(trainer, choice.architecture, choice.output)


class _SampleSearch:
    """Floors judge the candidates where they can; the others are judged by training them."""

    def __init__(self, trainer: Trainer, study: DataStudy) -> None:
        self._trainer, self._settings = trainer, trainer.settings
        self._study, self._task = study, study.task
        self._output = "bare" if self._task.n_classes else self._settings.output
        self._unguided = UnguidedFit(trainer, study.task)

    def run(self, candidates: list[Architecture]) -> Outcome:
        outcome = self._least_squares(candidates)
        if not self._task.n_classes or self._settings.optimizer not in (None, "lbfgs"):
            return outcome
        best = sharpen(self._trainer, self._task, outcome.trial)
        # Pinned eigenvalues can suit the squared error, and yet forbid the right boundary.
        narrow = best.trial.shape.circuit.architecture
        wider = [
            c for c in candidates if c.replicas == narrow.replicas and c.ancillas > narrow.ancillas
        ]
        if wider and best.shortfall > 0.1 and not is_redundant(self._study, wider[0], candidates):
            other = sharpen(self._trainer, self._task, self._least_squares(wider[:1]).trial)
            if other.shortfall < 0.8 * best.shortfall or other.errs_less_than(best):
                best = other
        return Outcome(best.trial, held_out=outcome.held_out)

    def _least_squares(self, candidates: list[Architecture]) -> Outcome:
        first, depth = candidates[0], self._settings.depth
        if len(candidates) == 1:
            is_prescribed = self._settings.optimizer == "adam" and depth and self._output == "bare"
            if not is_prescribed and self._has_floor(first) and not self._is_doubtful(first):
                return _guided(self._trainer, first, self._output)
            if depth and self._output and self._settings.optimizer != "lm":
                return Outcome(self._unguided.train(first, depth, self._task))
        needed = (c for c in candidates if not is_redundant(self._study, c, candidates))
        choices = examine(self._study, filter(self._has_floor, needed), self._output)
        if self._settings.optimizer != "lm":
            self._add_rivals(candidates, choices)
        elif not choices:
            raise InputError(
                f"optimizer='lm' fits operators on a span of at most {MAX_GUIDED_SPAN} dimensions, "
                "and these states are past that. Use optimizer='auto'."
            )
        choice = best_choice(choices)
        if isinstance(choice, TrainedChoice):
            return Outcome(self._unguided.finish(choice.trial), held_out=choice.held_out.loss)
        return _guided(self._trainer, choice.architecture, choice.output)

    def _has_floor(self, architecture: Architecture) -> bool:
        """Whether its floor is affordable, and a circuit that attains it is too."""
        study, replicas = self._study, architecture.replicas
        is_chosen = replicas == self._settings.replicas and study.fits_limits(replicas)
        if not (is_chosen or study.is_worth_examining(replicas)):
            return False
        dimension = study.span(replicas).dimension
        if dimension > MAX_GUIDED_SPAN:
            return False
        if dimension <= SMALL_SPAN or self._settings.optimizer == "lm":
            return True
        # Matching a whole operator is wasted where the samples see only a sliver of it.
        problem = study.problem(replicas)
        return not self._task.n_classes and (
            problem.is_exact or 5 * problem.design.rank >= dimension**2
        )

    def _is_doubtful(self, architecture: Architecture) -> bool:
        """With few samples, a shallow circuit may generalise better than the floor's operator."""
        can_compare = len(self._task) >= MIN_SAMPLES_TO_COMPARE and self._settings.optimizer is None
        return can_compare and not self._study.is_determined(architecture.replicas)

    def _add_rivals(self, candidates: list[Architecture], choices: list[Choice]) -> None:
        for candidate in candidates:
            leader = best_choice(choices).architecture if choices else None
            is_settled = any(choice.held_out.is_exact for choice in choices)
            if is_settled or (choices and len(self._task) < MIN_SAMPLES_TO_COMPARE):
                return
            if choices and not self._is_affordable(candidate):
                continue
            if is_redundant(self._study, candidate, candidates):
                continue
            if self._has_floor(candidate):
                is_narrow = leader is not None and candidate.replicas <= leader.replicas
                is_rival = is_narrow and self._is_doubtful(candidate)
            else:
                is_rival = not self._is_ruled_out(candidate, leader)
            if is_rival:
                choices.append(self._unguided.climb(candidate, *self._study.split))

    def _is_ruled_out(self, candidate: Architecture, leader: Architecture | None) -> bool:
        """Whether more replicas show no gain over a leader whose operator the samples determine."""
        study = self._study
        if leader is None or candidate.replicas <= leader.replicas:
            return False
        if not study.is_determined(leader.replicas):
            return False
        if not study.is_worth_examining(candidate.replicas):
            return candidate.replicas > USUAL_REPLICAS
        return not study.unconstrained_error(candidate.replicas).beats(
            study.unconstrained_error(leader.replicas)
        )

    def _is_affordable(self, candidate: Architecture) -> bool:
        circuit = self._trainer.shape(candidate, candidate.n_wires, "bare").circuit
        n_columns = min(
            count_columns(circuit, self._task.factors),
            2 ** (candidate.n_wires - candidate.ancillas),
        )
        return candidate.replicas == 1 or circuit.gradient_flops(n_columns) <= MAX_RIVAL_GRADIENT
