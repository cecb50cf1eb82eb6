"""What `mpiexec` and `srun` have started, and how `srun` must start this MPI library."""

import os
from pathlib import Path


def count_launched_ranks() -> int:
    """Return the number of processes that `mpiexec` or `srun` started for this command; 1 without a launcher."""
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        return int(os.environ["OMPI_COMM_WORLD_SIZE"])
    # Both srun and MPICH's mpiexec set PMI_SIZE, but only mpiexec sets MPI_LOCALNRANKS.
    if "MPI_LOCALNRANKS" not in os.environ and _has_inherited_step():
        return 1
    return int(os.environ.get("PMI_SIZE", os.environ.get("SLURM_STEP_NUM_TASKS", "1")))


def _has_inherited_step() -> bool:
    """Return whether the variables of a job step come from an `srun --pty` shell, whose commands run only once.

    Everything that starts from that shell inherits SLURM_PTY_PORT, including batch jobs and further steps.
    """
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID", "0") != "0":
        return False
    task_pid = int(os.environ.get("SLURM_TASK_PID", "0"))
    task_stdin = Path(f"/proc/{task_pid}/fd/0")
    # The stdin of a further step is a pipe; that of the shell is a terminal, and that of a batch job is /dev/null.
    if task_pid == os.getpid() or task_stdin.is_fifo():
        return False
    # Unlike an interactive shell, a wrapper script under `srun --mpi --pty` runs its commands in its process group.
    is_wrapped = task_pid == os.getpgrp() and os.path.realpath(task_stdin).startswith("/dev/pts/")
    return not (is_wrapped and ("PMI_SIZE" in os.environ or "PMIX_RANK" in os.environ))


def select_srun_option() -> str:
    """Return the `--mpi` option with which srun connects the ranks of mpi4py's library. MPI is not initialised."""
    try:
        import mpi4py

        mpi4py.rc.initialize = False
        from mpi4py import MPI
    except ImportError, RuntimeError:  # the ranks report this themselves
        return "--mpi=pmi2"
    vendor, version = MPI.get_vendor()
    return "--mpi=pmix" if vendor == "Open MPI" and version[0] >= 5 else "--mpi=pmi2"  # version 5 dropped PMI-2
