# shellcheck shell=bash
# Your cluster's settings, read by `--slurm` when it submits and again by every job. Edit this file, or keep the
# lines that you change in one of your own and set CLUSTER_SETTINGS to its path.

# module load python/3.14

# export SBATCH_PARTITION=cpu
# export SBATCH_ACCOUNT=my-project

# Added to every sbatch command, after the stage's own requests, so they win: "--time=1:00:00 --constraint=avx2".
export EXTRA_SBATCH_OPTIONS=""

# How long before its time limit a job is told to save and requeue itself.
export WARNING_SECONDS=300

# How many runs of a sweep go at once, unless --jobs says otherwise.
export ARRAY_LIMIT=16

# What starts the ranks of an MPI run, such as "mpiexec". If empty, it is "srun --mpi=pmix" for Open MPI 5 or later,
# and "srun --mpi=pmi2" for any other library.
export MPI_LAUNCHER=""
