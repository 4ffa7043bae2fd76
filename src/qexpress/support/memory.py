"""Refuse a job that cannot fit before it takes the memory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import log10
from pathlib import Path

import psutil

from qexpress.support.errors import TooLargeError

USABLE_FRACTION = 0.8
MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """Bytes that one job may take."""
    return int(USABLE_FRACTION * min([_capacity(), *_room_under_rlimits()]))


@cache
def _capacity() -> int:
    return min([int(psutil.virtual_memory().total), *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Docker's or SLURM's. A limit on any group above the process's own binds it too."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        # Version 2 has one tree, which names no controller. Version 1 has a tree for each.
        if not controllers or "memory" in controllers.split(","):
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                # A container sees only part of the tree, and no limit is written "max".
                with suppress(OSError, ValueError):
                    yield int((CGROUPS / controllers / folder / file).read_text())


def _room_under_rlimits() -> Iterator[int]:
    """Under `ulimit -v` and `-d`. They count mappings, of which libraries and threads have many."""
    if psutil.LINUX:
        import resource

        for kind, usage in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield max(0, limit - getattr(psutil.Process().memory_info(), usage))


def require_memory(n_bytes: int, job: str, remedy: str) -> None:
    """Raise `TooLargeError`, naming the job and the remedy, if it needs more than the limit."""
    if n_bytes > (limit := memory_limit()):
        raise TooLargeError(
            f"{job} needs about {_gigabytes(n_bytes)} of memory, and the limit for this process "
            f"is {_gigabytes(limit)}. {remedy}"
        )


def _gigabytes(n_bytes: int) -> str:
    # Sizes are exponential in the qubits, and can be past what a float holds.
    return f"{n_bytes / 1e9:,.2f} GB" if n_bytes < 10**18 else f"1e{log10(n_bytes) - 9:.0f} GB"
