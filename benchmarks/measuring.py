"""Clocks, fresh processes and tables, for every benchmark."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def timed(work: Callable, *arguments, **options) -> tuple[float, object]:
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def fastest(work: Callable, seconds: float = 2.0) -> float:
    """The least time of at least three calls, and of as many more as fit in `seconds`."""
    times = [timed(work)[0] for _ in range(3)]
    while sum(times) < seconds:
        times.append(timed(work)[0])
    return min(times)


def peak_megabytes() -> float:
    """This process's peak resident memory, on Linux. `getrusage` would include its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def isolated(work: Callable, *arguments):
    """Run in a fresh process, so that it has the cores and its peak memory to itself."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells) -> None:
    """One line of a Markdown table."""
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
