#!/usr/bin/env bash
# The batch script of every SLURM job. Usage: job.sh PYTHON TASKS.json
set -e
# shellcheck source=experiments/cluster.sh
source "$CLUSTER_SETTINGS"
# A `module load` in the settings may have added other versions of the pinned packages.
[[ ! $PYTHONPATH ]] || PYTHONPATH=$("$1" -Pm experiments.environment)
# exec replaces the shell, so that SLURM's signals are delivered to Python.
exec "$1" -Pm experiments.runner.job "$2"
