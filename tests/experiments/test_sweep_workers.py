"""Local processes and a Dask cluster give the same files, whichever workers die."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dask
import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from distributed.utils import get_mp_context
from joblib.externals.loky import ProcessPoolExecutor, get_reusable_executor

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.experiments import sweep_workers
from qexpress.experiments.sweep_run import Experiment, GridPoint, fit_point
from qexpress.support.threads import thread_count
from qexpress.training.journal import Journal

STATES = qx.states.haar(2, 200, seed=0)
LABELS = qx.targets.RenyiMoment(2, 2, [0])(STATES)


def files_of_sweep(out, sweep=qx.sweep, **options):
    grid = {"replicas": [1, 2], "ancillas": 1, "depth": [2, 8], "seeds": 2, "max_iter": 20}
    rows = sweep(STATES, LABELS, out=out, **grid, **options)
    names = ["results.csv", *(row["model"] for row in rows)]
    return {name: (out / name).read_bytes() for name in names}


@pytest.fixture(scope="module", autouse=True)
def no_idle_processes():
    yield
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """From one process that loads the kernels, as workers do.

    A process that has just compiled them can round differently in the last bit.
    """

    def in_a_new_process(*arguments, **options):
        with ProcessPoolExecutor(1) as executor:
            return executor.submit(qx.sweep, *arguments, **options).result()

    files_of_sweep(tmp_path_factory.mktemp("compiling"), n_jobs=1)
    return files_of_sweep(tmp_path_factory.mktemp("alone"), in_a_new_process, n_jobs=1)


@pytest.fixture(scope="module")
def cluster():
    """Its workers and their heirs are forks of one server, which imports the library for all."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(["distributed", "qexpress.experiments.sweep"])
        with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
            yield cluster


def test_local_processes_give_the_same_files(expected, tmp_path):
    assert files_of_sweep(tmp_path, n_jobs=2) == expected


def test_local_processes_start_with_accelerate_on_one_thread(monkeypatch):
    def report(point, _):
        return SimpleNamespace(point=point, threads=os.environ["VECLIB_MAXIMUM_THREADS"])

    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "8")
    monkeypatch.setattr(sweep_workers, "fit_point", report)
    with sweep_workers.workers(2, None) as run:
        assert [result.threads for result in run(None, [0, 1])] == ["1", "1"]


def test_dead_local_process_fails_only_its_own_run(monkeypatch):
    def fit_or_die(point, _):
        if point == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return SimpleNamespace(point=point, cells={"status": "finished"})

    monkeypatch.setattr(sweep_workers, "fit_point", fit_or_die)
    with sweep_workers.workers(2, None) as run:
        results = sorted((r.point, r.cells["status"]) for r in run(None, [0, 1, 2]))
    assert results == [(0, "finished"), (1, "failed"), (2, "finished")]


def test_runs_in_threads_of_one_process_keep_one_thread_and_their_own_warnings(monkeypatch):
    counts, begin = set(), Journal.begin
    monkeypatch.setattr(Journal, "begin", lambda *a: counts.add(thread_count()) or begin(*a))
    experiment = Experiment(qx.QNNRegressor(max_iter=3), STATES, LABELS, None)
    points = [GridPoint(Architecture(2, 2, 1), depth, 0) for depth in (1, 2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fit_point, points, [experiment] * 4))
    assert counts == {1}
    for result in results:
        assert result.cells["warnings"].count("at depth") == 1
        assert f"at depth {result.point.depth}" in result.cells["warnings"]


def test_dask_gives_the_same_files(expected, cluster, tmp_path):
    assert files_of_sweep(tmp_path, scheduler=cluster.scheduler_address) == expected


def test_dask_gives_the_same_files_when_workers_are_killed(expected, cluster, tmp_path):
    class DieInSecondRun(WorkerPlugin):
        """Kills the first workers, and with them every copy of the data. Their heirs live."""

        n_started = 0

        def transition(self, key, start, finish, **_):
            self.n_started += finish == "executing" and key.startswith("fit_point")
            if self.n_started == 2 and os.getpid() in doomed:
                os.kill(os.getpid(), signal.SIGKILL)

    with Client(cluster) as client:
        doomed = list(client.run(os.getpid).values())
        client.register_plugin(DieInSecondRun())
    assert files_of_sweep(tmp_path, scheduler=cluster.scheduler_address) == expected
    assert not all(map(psutil.pid_exists, doomed))


def test_unreachable_scheduler_is_an_error_before_any_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(qx.QexpressError, match="Cannot reach a Dask scheduler"):
            files_of_sweep(tmp_path, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert not list(tmp_path.iterdir())
