"""Default fits on few and noisy samples, beside kernel ridge and a fidelity-kernel SVM.

An error is the mean squared error on new states, against clean labels, over their variance.
Noise is a share of the labels' standard deviation. Every task is drawn afresh `N_DRAWS` times,
or five times as often below 50 samples, where single draws vary tenfold.
"""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from measuring import duration, heading, row, timed
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

import qexpress as qx
from qexpress import states, targets

N_DRAWS = int(os.environ.get("DRAWS", 20))
N_NEW = 500


@dataclass(frozen=True)
class Problem:
    """`draw(count, rng)` gives states and their clean labels."""

    draw: Callable
    n_samples: int
    noise: float = 0.0
    repeats: int = 1

    @property
    def n_draws(self) -> int:
        return N_DRAWS * (5 if self.n_samples < 50 else 1)

    def sample(self, seed: int):
        """Training states and labels; new states, and their clean and noisy labels."""
        rng = np.random.default_rng([seed, self.n_samples])
        batch, clean = self.draw(self.n_samples + N_NEW, rng)
        rows = np.repeat(np.arange(len(batch)), [self.repeats] * self.n_samples + [1] * N_NEW)
        batch, clean = batch[rows], clean[rows]
        noisy = (
            clean + self.noise * clean.std() * rng.normal(size=len(clean)) if self.noise else clean
        )
        return batch[:-N_NEW], noisy[:-N_NEW], batch[-N_NEW:], clean[-N_NEW:], noisy[-N_NEW:]


def labelled(target, ensemble=states.haar, **options):
    def draw(count, rng):
        batch = ensemble(target.n_qubits, count, seed=rng, **options)
        return batch, target(batch)

    return draw


def ground(family, low, high, n_couplings=1, target=None):
    """Labelled with a target, or else with the first coupling."""

    def draw(count, rng):
        couplings = rng.uniform(low, high, (count, n_couplings))
        batch = states.ground_states(family, couplings)
        return batch, couplings[:, 0] if target is None else target(batch)

    return draw


def thermal(family, target=None):
    """At any coupling and temperature, labelled with a target or else with the temperature."""

    def draw(count, rng):
        couplings, betas = rng.uniform(0.3, 1.7, count), rng.uniform(0.2, 2, count)
        batch = np.concatenate(
            [
                states.thermal(family.hamiltonian([c]), [b])
                for c, b in zip(couplings, betas, strict=True)
            ]
        )
        return batch, 1 / betas if target is None else target(batch)

    return draw


def pure_noise(count, rng):
    return states.haar(2, count, seed=rng), rng.normal(size=count)


def entropy(n_qubits: int, subsystem: int):
    def of(vector):
        weights = np.linalg.svd(vector.reshape(2**subsystem, -1), compute_uv=False) ** 2
        return -weights @ np.log2(weights + 1e-300)

    return targets.Function(of, n_qubits)


PURITY = targets.RenyiMoment(2, 2, [0])
# The first seven are the cases that the selection was designed on.
REGRESSION = {
    "Tr rho_A^2, 2 qubits": Problem(labelled(PURITY), 100, 0.4),
    "magnetization, 2 qubits": Problem(labelled(targets.Magnetization(2)), 25, 0.3),
    "Ising field, 4 qubits": Problem(ground(states.ising(4), 0.2, 2), 60, 0.1),
    "Tr rho_A^2, 2 qubits, each state 5 times": Problem(labelled(PURITY), 60, 0.3, repeats=5),
    "pure noise, 2 qubits": Problem(pure_noise, 50),
    "echo, 3 qubits": Problem(labelled(targets.LoschmidtEcho.random(3, seed=1)), 1000, 0.1),
    "temperature, Ising chain of 3": Problem(thermal(states.ising(3)), 80, 0.05),
    "variance of X, 1 qubit": Problem(labelled(targets.Variance("X")), 10, 0.1),
    "stabilizer purity, 1 qubit": Problem(labelled(targets.StabilizerPurity(1)), 200, 0.2),
    "entropy, 2 qubits": Problem(labelled(entropy(2, 1)), 300),
    "purity, mixed 2 qubits": Problem(labelled(targets.Purity(2), states.mixed, rank=2), 150, 0.1),
    "fidelity, 3 qubits": Problem(labelled(targets.Fidelity(states.haar(3, 1, seed=3)[0])), 40),
    "XZYX + ZZII, 4 qubits": Problem(
        labelled(targets.Observable({"XZYX": 1, "ZZII": 2})), 1000, 0.2
    ),
    "h1, cluster-Ising chain of 4": Problem(ground(states.cluster_ising(4), 0, 1.5, 2), 100, 0.1),
    "half-cut entropy, XXZ chain of 4": Problem(
        ground(states.xxz(4), -0.8, 2, target=entropy(4, 2)), 15, 0.02
    ),
    "purity, thermal Ising chain of 4": Problem(
        thermal(states.ising(4), targets.Purity(4)), 200, 0.05
    ),
}


def overlaps(first, second):
    if first.ndim == 2:
        return abs(first.conj() @ second.T) ** 2
    return (first.reshape(len(first), -1).conj() @ second.reshape(len(second), -1).T).real


def kernel_ridge(batch, labels, new):
    """With Tr(rho sigma)^m and an intercept; m and the ridge by leaving each state out."""
    _, first, groups = np.unique(batch.reshape(len(batch), -1), True, True, axis=0)
    batch, labels = batch[first], np.bincount(groups, labels) / np.bincount(groups)
    single, cross, n = overlaps(batch, batch), overlaps(new, batch), len(batch)
    centre = np.linalg.svd(np.ones((n, 1)))[0][:, 1:]
    best = np.inf, None
    for replicas in (1, 2, 3):
        kernel = single**replicas
        values, vectors = np.linalg.eigh(centre.T @ kernel @ centre)
        vectors, values = centre @ vectors, values.clip(0)
        for ridge in values[-1] * np.logspace(-12, 3, 46):
            weights = vectors @ (labels @ vectors / (values + ridge))
            error = np.mean((weights / (vectors**2 @ (1 / (values + ridge)))) ** 2)
            if error < best[0]:
                best = error, cross**replicas @ weights + np.mean(labels - kernel @ weights)
    return best[1]


def fidelity_svm(batch, labels, new):
    """With the power of the fidelity, and C, by stratified cross-validation."""
    folds = StratifiedKFold(min(5, np.unique(labels, return_counts=True)[1].max()))
    single, grid = overlaps(batch, batch), {"C": [1, 10, 100, 1000]}
    searches = [
        GridSearchCV(SVC(kernel="precomputed"), grid, cv=folds).fit(single**m, labels)
        for m in (1, 2, 3)
    ]
    power = int(np.argmax([search.best_score_ for search in searches]))
    return searches[power].predict(overlaps(new, batch) ** (power + 1))


def compare(problems: dict[str, Problem], **options) -> None:
    heading(
        "Task", "Samples", "Noise", "Our error", "Kernel ridge", "Ratio of medians",
        "Draws within 3x", "Held-out within 2x", "CNOTs", "Spread of a shot", "Slowest fit",
    )  # fmt: skip
    for name, problem in problems.items():
        results = []
        for seed in range(problem.n_draws):
            batch, labels, new, clean, noisy = problem.sample(seed)
            seconds, model = timed(qx.QNNRegressor(random_state=seed, **options).fit, batch, labels)
            outputs = model.predict(new)
            ours, theirs = (
                max(np.mean((each - clean) ** 2) / clean.var(), 1e-12)
                for each in (outputs, kernel_ridge(batch, labels, new))
            )
            least = 1e-12 * clean.var()
            honesty = max(model.held_out_loss_, least) / max(np.mean((outputs - noisy) ** 2), least)
            scale = np.sqrt(model.variance(new[:50]).mean())
            results.append((ours, theirs, honesty, model.n_cnots_, scale, seconds))
        ours, theirs, honesty, n_cnots, scales, times = np.array(results).T
        row(
            name,
            problem.n_samples,
            f"{problem.noise:.0%}",
            np.median(ours),
            np.median(theirs),
            np.median(ours) / np.median(theirs),
            f"{np.sum(ours <= 3 * theirs)} of {problem.n_draws}",
            f"{np.sum(abs(np.log2(honesty)) <= 1)} of {problem.n_draws}",
            f"{np.median(n_cnots):.0f}",
            np.median(scales),
            duration(times.max()),
        )


def classed(draw, to_classes):
    def draw_classes(count, rng):
        batch, values = draw(count, rng)
        return batch, to_classes(values)

    return draw_classes


def phases(n_qubits: int):
    def draw(count, rng):
        data = states.cluster_ising_data(n_qubits, count, seed=rng)
        return data.states, data.labels

    return draw


def clusters(count, rng):
    """64 classes of four-qubit states, each scattered around a random centre."""
    classes = rng.permutation(count) % 64
    batch = states.haar(4, 64, seed=0)[classes] + 0.7 * states.haar(4, count, seed=rng)
    return batch / np.linalg.norm(batch, axis=1, keepdims=True), classes


CLASSES = {
    "top fifth of Tr rho_A^2, 2 qubits": Problem(
        classed(labelled(PURITY), lambda y: y > np.quantile(y, 0.8)), 400
    ),
    "cluster-Ising phases, 8 qubits": Problem(phases(8), 20),
    "64 clusters, 4 qubits": Problem(clusters, 640),
    "sign of ZX + YI, 2 qubits": Problem(
        classed(labelled(targets.Observable({"ZX": 1, "YI": 1})), np.sign), 50
    ),
    "thirds of the temperature, chain of 2": Problem(
        classed(thermal(states.ising(2)), lambda t: np.digitize(t, [0.7, 1.25])), 90
    ),
}


def compare_classes(problems: dict[str, Problem], **options) -> None:
    heading(
        "Task", "Samples", "Our mistakes", "SVM", "Our balanced accuracy", "SVM",
        "Held-out estimate", "CNOTs: median, 9 in 10, most", "Slowest fit",
    )  # fmt: skip
    for name, problem in problems.items():
        results = []
        for seed in range(problem.n_draws):
            batch, labels, new, truth, _ = problem.sample(seed)
            seconds, model = timed(
                qx.QNNClassifier(random_state=seed, **options).fit, batch, labels
            )
            guesses = model.predict(new), fidelity_svm(batch, labels, new)
            mistakes = [np.mean(each != truth) for each in guesses]
            balanced = [balanced_accuracy_score(truth, each) for each in guesses]
            results.append((*mistakes, *balanced, model.held_out_loss_, model.n_cnots_, seconds))
        medians, most = np.median(results, axis=0), np.max(results, axis=0)
        shares = (f"{share:.1%}" for share in medians[:5])
        n_cnots = np.percentile(np.array(results)[:, 5], [50, 90, 100], method="higher")
        counts = ", ".join(f"{count:.0f}" for count in n_cnots)
        row(name, problem.n_samples, *shares, counts, duration(most[6]))


def main() -> None:
    warnings.simplefilter("ignore")
    # Loads the kernels, so that no fit below is timed with them.
    for problem in (REGRESSION["magnetization, 2 qubits"], Problem(labelled(PURITY), 300)):
        qx.QNNRegressor().fit(*problem.sample(0)[:2])
    for problem in CLASSES.values():
        qx.QNNClassifier().fit(*problem.sample(0)[:2])
    compare(REGRESSION)
    compare_classes(CLASSES)
