"""What all candidates of one fit share."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.patterns import Pattern, default_readout, make_layout
from qexpress.circuits.readouts import Readout
from qexpress.circuits.task import Task
from qexpress.learning.policy import POLICY
from qexpress.models.settings import Settings
from qexpress.theory.data_study import DataStudy
from qexpress.theory.study import Study
from qexpress.training.adam import Adam
from qexpress.training.ansatz import Angles, Unitaries
from qexpress.training.circuit import Circuit
from qexpress.training.journal import Journal
from qexpress.training.lbfgs import Lbfgs
from qexpress.training.run import Optimizer, Rules

ADAM_RATE = 0.01
ADAM_EPOCHS = 2000


@dataclass(frozen=True, eq=False)
class Search:
    """The data, the user's settings, and the journal that the runs go into."""

    study: Study
    settings: Settings = field(default_factory=Settings)
    journal: Journal = field(default_factory=lambda: Journal(seed=0))

    @property
    def task(self) -> Task | None:
        return self.study.task if isinstance(self.study, DataStudy) else None

    @property
    def budget(self) -> float:
        """The flops for growing the next circuit: what is left, but never next to nothing."""
        total = POLICY.budget(self.study.n_qubits, len(self.task or ()))
        return max(total - self.journal.spent, total / 5)

    def circuit(self, architecture: Architecture, readout: Readout, depth: int) -> Circuit:
        settings, n_wires = self.settings, architecture.n_wires
        wires = settings.readout or default_readout(n_wires, readout.n_wires)
        layout = _pruned_layout(settings.layout, n_wires, depth, wires)
        ansatz = Angles(layout) if settings.optimizer == "adam" else Unitaries(layout)
        return Circuit(architecture, ansatz, readout, settings.device, depth)

    def descent(self, n_samples: int, max_iter: int, patience: int = 60) -> Optimizer:
        """The optimizer for a loss that has only a gradient."""
        settings = self.settings
        if settings.optimizer != "adam":
            return Lbfgs(patience)
        rate = settings.learning_rate or ADAM_RATE
        return Adam(rate, max_iter, n_samples, settings.batch_size, self.journal.seed)

    def iterations(self, budget: float, step_flops: float) -> int:
        """The most that one run may take."""
        if self.settings.max_iter or self.settings.optimizer == "adam":
            return self.settings.max_iter or ADAM_EPOCHS
        return int(np.clip(budget / step_flops, 20, 5000))

    def rules(self, max_iter: int, goal: float, min_gain: float) -> Rules:
        never = Rules(max_iter, -np.inf)
        return never if self.settings.tol == 0 else Rules(max_iter, goal, min_gain)


@lru_cache(maxsize=256)
def _pruned_layout(pattern: Pattern, n_wires: int, depth: int, readout: tuple[int, ...]) -> Layout:
    return make_layout(pattern, n_wires, depth, readout).pruned()
