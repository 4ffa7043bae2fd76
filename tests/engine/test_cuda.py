import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qexpress.circuits.patterns import make_layout
from qexpress.engine import cuda_runtime
from qexpress.engine.arithmetic import N_SUMS
from qexpress.engine.cuda_engine import CudaEngine
from qexpress.engine.cuda_tiles import run_tiles, shared_amplitudes
from qexpress.engine.devices import engine_for
from qexpress.support.arrays import COMPLEX_BYTES
from qexpress.support.errors import TooLargeError, UnavailableError

SCRIPT = Path(__file__).with_name("cuda_comparison.py")
COMPARISONS = ["small_circuits", "stages", "full_thread_blocks", "objectives"]


def run_python(*arguments, simulate=False):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": str(int(simulate))}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@cache
def has_gpu():
    return run_python("-c", "from numba import cuda; print(cuda.is_available())") == "True"


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_simulated_kernels_match_the_cpu(comparison):
    run_python(SCRIPT, comparison, simulate=True)


@pytest.mark.parametrize("comparison", [*COMPARISONS, "large_circuits"])
def test_kernels_match_the_cpu_on_a_gpu(comparison):
    if not has_gpu():
        pytest.skip("This machine has no GPU.")
    run_python(SCRIPT, comparison)


@pytest.mark.skipif(sys.platform == "darwin", reason="There is no CUDA for macOS.")
def test_every_kernel_compiles_to_ptx():
    sources = Path(cuda_runtime.__file__).parent.glob("cuda_*.py")
    text = "".join(source.read_text("utf-8") for source in sources)
    compiled = run_python(SCRIPT.with_name("cuda_compilation.py")).split()
    assert sorted(compiled) == sorted(re.findall(r"@kernel\ndef (\w+)", text))


def test_kernels_use_no_cache_that_could_be_stale_or_unwritable():
    assert run_tiles.stats.cache_path is None


def test_the_cpu_never_imports_cuda():
    script = """
import sys
import numpy as np
from qexpress.circuits.layout import Layout
from qexpress.engine.devices import engine_for
engine = engine_for("cpu")(Layout(2, ((0, 1),), (0,)), np.array([2]), 4, True)
engine.forward(np.eye(4, dtype=complex)[None], np.eye(4, dtype=complex))
print([name for name in sys.modules if name.startswith(("numba.cuda", "qexpress.engine.cuda"))])
"""
    assert run_python("-c", script) == "[]"


@pytest.mark.parametrize(
    ("package", "message"),
    [(None, r"pip install '\.\[cuda\]'"), (SimpleNamespace(), "needs an NVIDIA GPU")],
)
def test_a_missing_package_or_gpu_is_a_clear_error(monkeypatch, package, message):
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    monkeypatch.setitem(sys.modules, "numba_cuda", package)
    with pytest.raises(UnavailableError, match=message):
        engine_for("cuda")


class Allocating(Exception):
    """The engine got past its check of the memory."""


@pytest.mark.parametrize(
    ("n_wires", "gradients", "outcome"),
    [
        (30, True, Allocating),
        (31, False, Allocating),
        (31, True, TooLargeError),
        (2000, False, TooLargeError),
    ],
)
def test_what_fits_in_80_gigabytes(monkeypatch, n_wires, gradients, outcome):
    def device_array(*_):
        raise Allocating

    context = SimpleNamespace(
        get_memory_info=lambda: SimpleNamespace(free=80 * 10**9),
        memory_manager=SimpleNamespace(deallocations=[]),
    )
    monkeypatch.setattr(cuda_runtime.cuda, "current_context", lambda: context)
    monkeypatch.setattr(cuda_runtime.cuda, "device_array", device_array)
    with pytest.raises(outcome):
        CudaEngine(make_layout("brickwall", n_wires, 40, (0,)), np.array([1]), 1, gradients)


def test_the_largest_tile_fits_in_the_shared_memory_of_any_gpu():
    size, n_threads = 2**CudaEngine.geometry.tile_wires, CudaEngine.geometry.tile_threads
    needed = shared_amplitudes(size, n_threads, backward=True)
    assert 2 * size + N_SUMS * n_threads <= needed <= 48 * 1024 // COMPLEX_BYTES
