"""Time a loss and its gradient on a GPU, beside the same network under `jax.jit` on that GPU.

pip install '.[cuda]' 'jax[cuda12]'
python benchmarks/gpu.py
"""

import os
import timeit
from functools import partial

import jax
import numpy as np
from cases import CASES, Case
from peers import plain_jax

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.task import regression_task
from qexpress.engine.devices import engine_for
from qexpress.support.errors import TooLargeError, UnavailableError
from qexpress.training.ansatz import Angles
from qexpress.training.circuit import Circuit, Point
from qexpress.training.objectives import Loss

# JAX keeps a state for each gate, 1 GB at 26 wires, so that case is shallow.
COMPARED = {name: CASES[name] for name in ("W4", "W5", "W6")} | {"26 wires": Case(25, 1, 1, 3, 1)}
LARGEST = Case(29, 1, 1, 8, 1)


def qexpress_gradient(case):
    """angles -> (loss, gradient), as the peers give it."""
    architecture = Architecture(case.n_qubits, case.replicas, case.ancillas)
    layout = Layout(case.n_wires, tuple(case.pairs), tuple(case.readout))
    task = regression_task(case.states(), case.labels())
    objective = Loss()(Circuit(architecture, Angles(layout), task.readout, "cuda"), task)

    def step(angles):
        loss, gradient = objective.with_gradient(Point(angles, task.readout.coefficients))
        return loss, gradient.reshape(angles.shape)

    return step


def measure(make_step, case, repeats=5):
    """The loss, the gradient and the best milliseconds. The first call compiles, untimed."""
    step = partial(make_step(case), case.angles())
    loss, gradient = step()
    return loss, gradient, 1e3 * min(timeit.repeat(step, number=1, repeat=repeats))


def main():
    # JAX would take most of the memory as it starts. It never gives any back, so it goes last.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    try:
        engine_for("cuda")
    except UnavailableError as error:
        raise SystemExit(str(error)) from None
    if jax.default_backend() != "gpu":
        raise SystemExit("JAX finds no GPU. Run: pip install 'jax[cuda12]'")
    print(jax.devices()[0].device_kind)

    ours = {name: measure(qexpress_gradient, case) for name, case in COMPARED.items()}
    try:
        print(f"{LARGEST.n_wires} wires: {measure(qexpress_gradient, LARGEST, 1)[2]:,.0f} ms")
    except TooLargeError as error:
        print(f"{LARGEST.n_wires} wires: {error}")

    print(f"{'case':<10}{'qexpress, ms':>14}{'JAX, ms':>12}{'ratio':>8}")
    for name, (loss, gradient, time) in ours.items():
        peer_loss, peer_gradient, peer_time = measure(plain_jax, COMPARED[name])
        np.testing.assert_allclose(loss, peer_loss, rtol=1e-10)
        np.testing.assert_allclose(gradient, peer_gradient, atol=1e-10)
        print(f"{name:<10}{time:>14.2f}{peer_time:>12.2f}{peer_time / time:>8.1f}")


if __name__ == "__main__":
    main()
