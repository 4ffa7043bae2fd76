"""What every device's engine does, and how one is chosen."""

from typing import Any, Protocol

from qexpress.circuits.layout import Layout
from qexpress.engine.simulator import Simulator
from qexpress.support.arguments import check_choice
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.errors import UnavailableError
from qexpress.support.extras import import_extra

DEVICES = ("cpu", "cuda")


class Engine(Protocol):
    """A layout's light cone, ready to run on (2**width, C) blocks with C up to `n_columns`.

    The readout is a list of X strings, each given as the mask of the row bits that it flips. Every
    method after `forward` refers to the block V = U block that the last `forward` made.

    The backward methods return the (n_gates, 4, 4) Hermitian *environments* K: replacing a gate U
    by exp(i H) U changes the loss by Tr(H K). They use up V.
    """

    def __init__(self, layout: Layout, masks: Index, n_columns: int, gradients: bool) -> None: ...

    @staticmethod
    def batch_columns(layout: Layout) -> int:
        """How many columns to run at a time, where they are independent."""

    def load(self, block: Complex) -> Any:
        """A C-contiguous block as `forward` takes it, which can be used many times."""

    def forward(self, gates: Complex, block: Any) -> None:
        """Apply (n_gates, 4, 4) matrices, one for each of the layout's pairs."""

    def state(self) -> Complex:
        """V."""

    def expectations(self) -> Real:
        """(n_strings, C): the diagonals of `operators`."""

    def operators(self) -> Complex:
        """(n_strings, C, C): V^† X_s V."""

    def backward_from_expectations(self, slopes: Real) -> Complex:
        """From the loss's derivative in each of `expectations`."""

    def backward_from_operators(self, slopes: Complex) -> Complex:
        """From the loss's Hermitian gradient in each of `operators`, which was called before."""

    def backward(self, costate: Complex) -> Complex:
        """From the block for which the loss changes by 2 Re <costate, dV>."""


def engine_for(device: str) -> type[Engine]:
    check_choice("device", device, DEVICES)
    return Simulator if device == "cpu" else _cuda_engine()


def _cuda_engine() -> type[Engine]:
    """Imported on use, so that work on the CPU never loads CUDA."""
    if not import_extra("numba.cuda", "cuda").is_available():
        # Numba answers to `numba.cuda` even without the extra, which is then the likelier cause.
        import_extra("numba_cuda", "cuda")
        raise UnavailableError(
            'device="cuda" needs an NVIDIA GPU, its driver and the CUDA compiler library, and '
            'did not find them all. `numba -s` shows what is missing. Or use device="cpu".'
        )
    from qexpress.engine.cuda_engine import CudaEngine

    return CudaEngine
