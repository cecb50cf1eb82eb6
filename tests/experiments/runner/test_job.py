"""The command that starts a job's MPI ranks."""

import sys
from types import SimpleNamespace

import pytest

from experiments.runner.job import build_launcher


@pytest.mark.parametrize(
    ("setting", "vendor", "expected"),
    [
        ("", ("MPICH", (5, 0, 2)), "srun --mpi=pmi2 -n 2 -c 3"),
        ("", ("Open MPI", (4, 1, 6)), "srun --mpi=pmi2 -n 2 -c 3"),
        ("", ("Open MPI", (5, 0, 8)), "srun --mpi=pmix -n 2 -c 3"),
        ("srun --mpi=cray_shasta", None, "srun --mpi=cray_shasta -n 2 -c 3"),
        ("mpiexec", None, "mpiexec -n 2"),
        ("/opt/mpi/bin/mpirun --bind-to none", None, "/opt/mpi/bin/mpirun --bind-to none -n 2"),
    ],
)
def test_build_launcher_matches_setting_and_library(monkeypatch, setting, vendor, expected):
    mpi4py = SimpleNamespace(rc=SimpleNamespace(), MPI=SimpleNamespace(get_vendor=lambda: vendor))
    monkeypatch.setitem(sys.modules, "mpi4py", mpi4py)
    monkeypatch.setenv("MPI_LAUNCHER", setting)
    assert " ".join(build_launcher(SimpleNamespace(ranks=2, cpus=3))) == expected
