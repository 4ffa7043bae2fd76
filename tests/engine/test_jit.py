import numba
import numpy as np

from qexpress.engine.jit import kernel


def test_a_kernel_runs_where_no_folder_can_cache_it(monkeypatch):
    def refuse(_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)

    @kernel
    def total(values):
        return values[0] + values[1]

    assert total(np.array([1.0, 2.0])) == 3
    assert total.stats.cache_path is None
