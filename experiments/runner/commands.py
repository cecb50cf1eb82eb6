"""Run SLURM's commands without the environment variables that would change their meaning."""

import os
import re
import subprocess
from collections.abc import Mapping

from lmcore.errors import UserError

# Variables that describe the caller's own allocation, step or MPI rank, or that filter, reformat or block a command.
# The other SBATCH_* variables, such as SBATCH_PARTITION, are the user's settings.
_REMOVED_VARIABLES = re.compile(
    r"(SLURMD?|SRUN|SQUEUE|SCANCEL|SCONTROL|OMPI_COMM_WORLD)_\w+|PMIX_(?!MCA_)\w+"
    r"|PMI_(FD|JOBID|PORT|RANK|SIZE)|MPI_LOCAL(NRANKS|RANKID)|SBATCH_(ARRAY_INX|WAIT)"
)
# Site configuration, which no allocation sets.
_KEPT_VARIABLES = re.compile(r"SLURM_(CONF\w*|CLUSTERS|JWT|SACK_\w+|HINT|MPI_TYPE)")


def clean_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of `environment` that a SLURM command, and a job that it submits, may inherit."""
    return {
        name: value
        for name, value in environment.items()
        if _KEPT_VARIABLES.fullmatch(name) or not _REMOVED_VARIABLES.fullmatch(name)
    }


def run_slurm_command(*command: str) -> str:
    """Run `command` in a clean environment and return its stdout. Raise UserError with its stderr if it fails."""
    environment = clean_environment(os.environ)
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="surrogateescape", check=False
    )
    if result.returncode:
        raise UserError(f"{command[0]} failed: {' '.join(result.stderr.split())}")
    return result.stdout
