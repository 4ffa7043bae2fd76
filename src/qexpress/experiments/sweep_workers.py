"""Where a sweep's runs take place: in local processes, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from qexpress.experiments.sweep_run import Experiment, GridPoint, Result, fit_point
from qexpress.support.arguments import check_integer
from qexpress.support.errors import InputError, QexpressError, UnavailableError, warn
from qexpress.support.extras import import_extra

CONNECT_SECONDS = 5

Results = Generator[Result, None, None]
Runner = Callable[[Experiment, list[GridPoint]], Results]
"""Starts the runs in the order given, and yields their results as they come."""

_CRASH = QexpressError(
    "The process of this run died, most likely for lack of memory. Use fewer wires or states."
)


@contextmanager
def workers(n_jobs: int | None, scheduler: str | None) -> Iterator[Runner]:
    if scheduler is None:
        count = joblib.cpu_count() if n_jobs in (None, -1) else check_integer("n_jobs", n_jobs)
        yield partial(_run_locally, count)
    elif n_jobs is None:
        with _connect(scheduler) as client:
            yield partial(_run_on_cluster, client)
    else:
        raise InputError("n_jobs counts local processes. With a scheduler, leave it out.")


def _run_locally(n_jobs: int, experiment: Experiment, points: list[GridPoint]) -> Results:
    # With one job, joblib works in this process, which a crash would end.
    size = min(n_jobs, max(len(points), 2))
    # Accelerate takes its number of threads only from the environment that a process starts with.
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_end_with_parent):
        parallel = joblib.Parallel(size, return_as="generator_unordered", batch_size=1)
    left = list(points)
    try:
        for result in parallel(joblib.delayed(fit_point)(point, experiment) for point in points):
            left.remove(result.point)
            yield result
    except TerminatedWorkerError:
        # One death ends the whole pool, with no word of whose it was. Halving finds out.
        if len(points) == 1:
            yield Result.failure(points[0], _CRASH)
            return
        for half in filter(None, (left[::2], left[1::2])):
            yield from _run_locally(n_jobs, experiment, half)


def _end_with_parent() -> None:
    """The processes of a killed sweep would go on with runs that nobody can keep."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _connect(address: str) -> Any:
    distributed = import_extra("distributed", "dask")
    remedy = "Give the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786."
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"scheduler must be an address; received {address!r}. {remedy}")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise UnavailableError(
            f"Cannot reach a Dask scheduler at {address}: {str(error).rstrip('.')}. {remedy}"
        ) from error


def _run_on_cluster(client: Any, experiment: Experiment, points: list[GridPoint]) -> Results:
    dask, distributed = import_extra("dask", "dask"), import_extra("distributed", "dask")
    _warn_of_idle_cores(list(client.nthreads().values()))
    # Scattered data are lost with the workers that hold them. The scheduler keeps a task's
    # arguments, so it can give these to a new worker. They travel once, whatever their size.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        shared = client.submit(_hold, experiment, pure=False)
    futures = client.map(fit_point, points, experiment=shared, pure=False)
    point_of = dict(zip(futures, points, strict=True))
    for future in distributed.as_completed(futures, loop=client.loop):
        try:
            result = future.result()
        except CancelledError as error:
            raise UnavailableError(
                "The Dask scheduler went away, or cancelled the runs. Finished runs are kept; "
                "run the sweep again for the rest."
            ) from error
        except Exception as error:
            is_crash = isinstance(error, distributed.KilledWorker)
            result = Result.failure(point_of[future], _CRASH if is_crash else error)
        # Or the cluster would keep the model, and fit it again if its worker died.
        future.release()
        yield result


def _hold(experiment: Experiment) -> Experiment:
    return experiment


def _warn_of_idle_cores(thread_counts: list[int]) -> None:
    advice = "Start one for each core, with `dask worker ADDRESS --nworkers N --nthreads 1`."
    if not thread_counts:
        warn(f"The cluster has no workers, so the sweep waits for them. {advice}")
    elif max(thread_counts) > 1:
        warn(f"A worker fits one run at a time, however many threads it has. {advice}")
