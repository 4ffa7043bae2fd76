import subprocess
import sys

import pytest

import qexpress as qx
from qexpress.support import memory
from qexpress.support.errors import TooLargeError

CAP = 10**8


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def make(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(memory, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_capacity", memory._capacity.__wrapped__)
    return make


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"memory.max": CAP}),
        ("0::/job/step", {"job/memory.max": CAP, "job/step/memory.max": "max", "b/memory.max": 1}),
        ("5:cpu:/\n4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": CAP}),
        (
            "4:memory:/job",
            {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/job/memory.limit_in_bytes": CAP},
        ),
    ],
    ids=["docker", "slurm", "docker-v1", "slurm-v1"],
)
def test_a_job_past_a_cgroups_limit_is_refused(cgroups, memberships, files):
    cgroups(memberships, files)
    assert len(qx.states.haar(10, 10, seed=0)) == 10
    with pytest.raises(TooLargeError, match=r"this process is 0\.08 GB"):
        qx.states.haar(10, 10_000, seed=0)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces these limits.")
@pytest.mark.parametrize(("kind", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_job_past_an_rlimit_is_refused(kind, usage):
    script = f"""
import resource, psutil, qexpress as qx
qx.states.haar(10, 10, seed=0)
limit = psutil.Process().memory_info().{usage} + {CAP}
resource.setrlimit(resource.{kind}, (limit, limit))
qx.states.haar(10, 10, seed=0)
print("The small job ran.")
qx.states.haar(10, 10_000, seed=0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "The small job ran.\n"
    assert "TooLargeError" in done.stderr.splitlines()[-1]
