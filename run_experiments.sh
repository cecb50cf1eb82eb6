#!/usr/bin/env bash
# Selects or creates a Python environment, then runs experiments/__main__.py in it. Try --help.
set -eo pipefail

script_directory=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
if [[ -f $script_directory/requirements.txt && -d $script_directory/experiments ]]; then
    root=$script_directory
    export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
else # pip installed this script beside the environment's Python
    python=$(PATH=$script_directory:$PATH command -v python3)
    root=$("$python" -Pc 'import experiments, os; print(os.path.dirname(experiments.__path__[0]))')
fi

# The step of an `srun --pty` shell holds the job's CPUs, so the step that mpiexec starts must share them.
[[ ! $SLURM_PTY_PORT ]] || export SLURM_OVERLAP=1

# The cluster settings are sourced first, because their `module load` lines may provide Python.
for argument in "$@"; do
    if [[ $argument == --slurm ]]; then
        # shellcheck source=experiments/cluster.sh
        source "$root/experiments/cluster.sh"
        if [[ $CLUSTER_SETTINGS ]]; then
            CLUSTER_SETTINGS=$(realpath -e -- "$CLUSTER_SETTINGS") || exit 2
            # shellcheck source=/dev/null
            source "$CLUSTER_SETTINGS"
        fi
        export CLUSTER_SETTINGS=${CLUSTER_SETTINGS:-$root/experiments/cluster.sh}
    fi
done

if [[ $root == "$script_directory" ]]; then
    # shellcheck source=experiments/bootstrap.sh
    source "$root/experiments/bootstrap.sh"
    select_python
fi
if [[ $PYTHONPATH && $PYTHONPATH != "$root" ]]; then
    PYTHONPATH=$("$python" -Pm experiments.environment) # the pinned packages take precedence
fi
if [[ $root == "$script_directory" && $1 == install ]]; then
    install_project "${@:2}"
    exit
fi
exec "$python" -Pm experiments "$@"
