"""Compile every kernel to PTX, with the argument types that the engine launches it with.

This needs no GPU: host arrays stand in for the device's, and a launch compiles and does not run.
"""

from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np
from cuda_comparison import FIVE_WIRES, SMALL, exercise
from numba import cuda

from qexpress.engine import cuda_engine, cuda_runtime


class HostArray(np.ndarray):
    def copy_to_device(self, values):
        self[...] = values

    def copy_to_host(self, values):
        values[...] = self


def compile_launched_kernels():
    """The PTX of each kernel, by its name and signature."""
    compiled = {}

    def launch(kernel, *_):
        def compile_once(*arguments):
            plain = (np.asarray(a) if isinstance(a, HostArray) else a for a in arguments)
            signature = tuple(map(numba.typeof, plain))
            if (key := (kernel.__name__, signature)) not in compiled:
                compiled[key] = cuda.compile_ptx(
                    kernel.py_func, signature, cc=gpu.compute_capability
                )[0]

        return compile_once

    gpu = SimpleNamespace(compute_capability=(8, 0))
    with (
        # numba-cuda asks the GPU what to compile a kernel's inner functions for.
        patch("numba.cuda.dispatcher.get_current_device", lambda: gpu),
        patch.object(cuda, "is_available", lambda: True),
        patch.object(cuda, "to_device", np.asarray),
        patch.object(cuda, "device_array", lambda *a: np.zeros(*a).view(HostArray)),
        patch.object(cuda_runtime, "require_device_memory"),
        patch.object(cuda_engine, "require_device_memory"),
        patch.object(cuda_engine, "launch", launch),
        patch.object(cuda_engine.CudaEngine, "geometry", SMALL),
    ):
        exercise("cuda", FIVE_WIRES, [0b01000], [3])
    return compiled


if __name__ == "__main__":
    for (name, _), ptx in compile_launched_kernels().items():
        assert ".entry" in ptx
        print(name)
