"""Labelled example data, described by plain values so that a command can ask for it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qexpress import states, targets
from qexpress.inputs.dataset import Dataset, read_dataset
from qexpress.inputs.pauli_terms import written_terms
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_choice, check_integer, check_number
from qexpress.support.arrays import Complex
from qexpress.support.atomic import PathLike, atomic_write
from qexpress.support.errors import InputError

_FAMILIES = {"ising": states.ising, "xxz": states.xxz, "cluster": states.cluster_ising}


@dataclass(frozen=True)
class Recipe:
    """A target and an ensemble of states, by name.

    Attributes:
        subsystem: Qubits, such as "0,2".
        operator: A Pauli sum, such as "ZZ=0.5,XI".
        reference: A file whose first state is that of "fidelity"; by default a random one.
        noise: The standard deviation of Gaussian noise on the labels.
    """

    target: str
    n_qubits: int
    n_states: int
    ensemble: str = "haar"
    family: str = "ising"
    rank: int | None = None
    order: int = 2
    subsystem: str = "0"
    operator: str | None = None
    reference: Path | None = None
    noise: float = 0.0
    seed: int = 0

    def generate(self) -> Dataset:
        check_choice("target", self.target, [*_TARGETS, "phases"])
        check_choice("ensemble", self.ensemble, _ENSEMBLES)
        rng = np.random.default_rng(check_integer("seed", self.seed, 0))
        if self.target == "phases":
            data = states.cluster_ising_data(self.n_qubits, self.n_states, seed=rng)
            return Dataset(data.states, data.labels)
        target, ensemble = _TARGETS[self.target](self, rng), _ENSEMBLES[self.ensemble]
        batch = ensemble(self, rng)
        if self.target == "overlap":
            batch = states.pairs(batch, ensemble(self, rng))
        noise = rng.normal(
            scale=check_number("noise", self.noise, allow_zero=True), size=len(batch)
        )
        return Dataset(batch, target(batch) + noise)

    def _qubits(self) -> list[int]:
        try:
            return [int(qubit) for qubit in self.subsystem.split(",")]
        except ValueError:
            raise InputError(
                f"subsystem must be qubits such as 0,2; received {self.subsystem!r}."
            ) from None

    def _terms(self) -> list[tuple[str, str]]:
        if self.operator is None:
            raise InputError(f"{self.target} needs an operator (--operator), such as ZZ=0.5,XI.")
        return written_terms(self.operator)

    def _reference(self, rng: np.random.Generator) -> Complex:
        if self.reference is None:
            return states.haar(self.n_qubits, 1, seed=rng)
        dataset = read_dataset(self.reference, labels=False, n_qubits=self.n_qubits)
        return as_states(dataset.states[:1], name=str(self.reference))

    def _ground_states(self, rng: np.random.Generator) -> Complex:
        family = self._family()
        size = (check_integer("n_states", self.n_states), len(family.terms))
        return states.ground_states(family, rng.uniform(0, 2, size))

    def _thermal_states(self, rng: np.random.Generator) -> Complex:
        family = self._family()
        betas = rng.uniform(0, 2, check_integer("n_states", self.n_states))
        return states.thermal(family.hamiltonian(np.ones(len(family.terms))), betas)

    def _family(self) -> states.Family:
        return _FAMILIES[check_choice("family", self.family, _FAMILIES)](self.n_qubits)


_TARGETS: dict[str, Callable[[Recipe, np.random.Generator], targets.Target]] = {
    "magnetization": lambda r, _: targets.Magnetization(r.n_qubits),
    "echo": lambda r, rng: targets.LoschmidtEcho.random(r.n_qubits, seed=rng),
    "renyi": lambda r, _: targets.RenyiMoment(r.n_qubits, r.order, r._qubits()),
    "observable": lambda r, _: targets.Observable(r._terms(), r.n_qubits),
    "variance": lambda r, _: targets.Variance(r._terms(), r.n_qubits),
    "purity": lambda r, _: targets.Purity(r.n_qubits),
    "fidelity": lambda r, rng: targets.Fidelity(r._reference(rng)),
    "overlap": lambda r, _: targets.Overlap(r.n_qubits),
    "meyer-wallach": lambda r, _: targets.MeyerWallach(r.n_qubits),
    "concentratable": lambda r, _: targets.ConcentratableEntanglement(r.n_qubits),
    "concurrence": lambda r, _: targets.SquaredConcurrence(r.n_qubits, r._qubits()),
    "partial-transpose": lambda r, _: targets.PartialTransposeMoment(
        r.n_qubits, r.order, r._qubits()
    ),
    "stabilizer-purity": lambda r, _: targets.StabilizerPurity(r.n_qubits),
}

_ENSEMBLES: dict[str, Callable[[Recipe, np.random.Generator], Complex]] = {
    "haar": lambda r, rng: states.haar(r.n_qubits, r.n_states, seed=rng),
    "real": lambda r, rng: states.real(r.n_qubits, r.n_states, seed=rng),
    "product": lambda r, rng: states.product(r.n_qubits, r.n_states, seed=rng),
    "mixed": lambda r, rng: states.mixed(r.n_qubits, r.n_states, rank=r.rank, seed=rng),
    "thermal": Recipe._thermal_states,
    "ground": Recipe._ground_states,
}


def write_dataset(path: PathLike, dataset: Dataset) -> None:
    """As an .npz file with the arrays `states` and `labels`."""
    check_choice(f"The suffix of {path}", Path(path).suffix.lower(), [".npz"])
    assert dataset.labels is not None
    with atomic_write(path) as stream:
        np.savez(stream, states=np.asarray(dataset.states), labels=dataset.labels)
