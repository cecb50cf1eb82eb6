# shellcheck shell=bash
# Provides a clone with the Python of .python-version and the packages of requirements.txt.
# run_experiments.sh sources this file. It is shell because the required Python may not exist yet.

python_version=$(<"${root:?}/.python-version")
venv_directory=$root/.venv
bootstrap_directory=$root/.bootstrap # the lock file, uv, its log and the Python that it installs
bootstrap_log=$bootstrap_directory/uv.log

# Prints the arguments as a one-line error and exits with status 2.
exit_with_error() {
    echo "error: $*" >&2
    exit 2
}

# Exits with an error if glibc is older than the oldest for which NumPy and DyNet have wheels.
require_glibc() {
    local version
    version=$(getconf GNU_LIBC_VERSION 2>/dev/null) || return 0
    if [[ $version =~ ^glibc\ 2\.([0-9]+) ]] && ((BASH_REMATCH[1] < 27)); then
        exit_with_error "this system has $version, expected 2.27 or later (2.28 with MPI) for the pinned packages:" \
            "use a node or a container with a newer Linux, such as Rocky Linux 8 or Debian 10"
    fi
}

# Inspects interpreter $1 with one start-up, and sets:
#   state: "ready", "incomplete" (it lacks requirements) or "unsupported" (missing, broken or another version)
#   python, base_python: its executable and that of its base installation, unless it is unsupported
inspect_python() {
    local output
    # sys.abiflags excludes free-threaded and debug builds, for which DyNet has no wheel.
    if output=$("$1" -Pc '
import sys
if sys.implementation.cache_tag + sys.abiflags != "cpython-" + sys.argv[1].replace(".", ""):
    sys.exit(1)
from experiments.environment import has_requirements
print("ready" if has_requirements() else "incomplete", sys.executable, sys._base_executable, sep="\n")
' "$python_version" 2>/dev/null </dev/null); then
        { read -r state && read -r python && read -r base_python; } <<<"$output"
    else
        state=unsupported
    fi
}

# Installs the uv that pyproject.toml pins into its own environment.
install_uv() {
    local uv_directory=$bootstrap_directory/uv pin
    pin=$(grep -Eo '\buv==[0-9.]+' "$root/pyproject.toml") || return
    [[ -e $uv_directory/$pin ]] && return
    # Inside the clone, a pyenv shim follows .python-version and fails if that version is not installed.
    (cd "$root/.." && python3 -m venv --clear "$uv_directory") &&
        "$uv_directory/bin/python" -m pip install "$pin" &&
        touch "$uv_directory/$pin"
}

# Runs `uv python` in directory $1, with the remaining arguments.
run_uv_python() {
    (cd "$1" && "$bootstrap_directory/uv/bin/uv" --cache-dir "$bootstrap_directory/cache" python "${@:2}")
}

# Prints the path of the required Python. If uv finds none, it installs one in $bootstrap_directory.
find_or_install_python() {
    local find_arguments=(find --system --no-project --resolve-links "cpython@$python_version+gil")
    install_uv >&2 || return
    # Inside the clone, a pyenv shim selects the required version. If pyenv lacks it, the shim's error ends uv's
    # search, so the search is repeated outside.
    run_uv_python "$root" "${find_arguments[@]}" && return
    run_uv_python "$root/.." "${find_arguments[@]}" && return
    local -x UV_PYTHON_INSTALL_DIR=$bootstrap_directory/python
    run_uv_python "$root" install --no-bin "$python_version" >&2 && run_uv_python "$root" "${find_arguments[@]}"
}

# Replaces .venv with an empty environment of interpreter $1, or of the one that uv provides if $1 is empty.
create_venv() {
    local interpreter=$1
    if [[ ! $interpreter ]]; then
        [[ -t 2 ]] && echo "finding or downloading Python $python_version with uv" >&2
        interpreter=$(find_or_install_python 2>"$bootstrap_log") ||
            exit_with_error "found no Python $python_version and could not download it (see $bootstrap_log):" \
                "run this again with network access, or set PYTHON=/path/to/python$python_version"
    fi
    # Deleting bin first keeps a partly deleted environment from looking usable. A symlink's target is not deleted.
    [[ -L $venv_directory ]] || rm -rf "${venv_directory:?}/bin"
    rm -rf "$venv_directory"
    mkdir "$venv_directory"
    touch "$venv_directory/unfinished"
    "$interpreter" -I -m venv "$venv_directory" >&2 ||
        exit_with_error "$interpreter -m venv could not create $venv_directory: fix the error above, or set PYTHON"
}

# Creates, repairs or updates .venv under an exclusive lock. $1 is a supported interpreter, or empty.
# The subshell's children inherit the lock, so it is held until the last installer process exits.
prepare_venv() (
    interpreter=$1
    require_glibc
    mkdir -p "$bootstrap_directory" || exit 2
    exec 9>"$bootstrap_directory/lock"
    flock 9

    inspect_python "$venv_directory/bin/python"
    [[ $state == ready ]] && return # another process held the lock and completed the installation
    if [[ $state == unsupported ]]; then
        create_venv "$interpreter"
    elif [[ -e $venv_directory/unfinished || ! -e $venv_directory/bin/pip ]]; then
        # An interrupted pip can leave a partial package that it can neither detect nor uninstall.
        create_venv "${interpreter:-$base_python}"
    fi

    echo "installing the requirements into $venv_directory, which takes about a minute" >&2
    touch "$venv_directory/unfinished"
    pip_status=0
    # -I ignores PYTHONPATH, whose packages pip would treat as installed in .venv.
    "$venv_directory/bin/python" -I -m pip install --quiet --requirement "$root/requirements.txt" >&2 || pip_status=$?
    # Unless a signal killed pip, the environment is consistent: a failed download must not cause its deletion.
    ((pip_status > 128)) || rm "$venv_directory/unfinished"
    ((pip_status == 0)) ||
        exit_with_error "pip exited with status $pip_status for $root/requirements.txt, expected 0:" \
            "fix the error above and run this again"
)

# Sets `python` to $PYTHON or python3 if that has the requirements, and otherwise to the Python of .venv.
select_python() {
    local state base_python interpreter found
    inspect_python "${PYTHON:-python3}"
    [[ $state == ready ]] && return
    if [[ $state == unsupported && $PYTHON ]]; then
        found=$("$PYTHON" -VV 2>/dev/null </dev/null) || found="not a working interpreter"
        exit_with_error "PYTHON=$PYTHON is ${found%% (*}, expected CPython $python_version:" \
            "unset PYTHON to get that version automatically, or set PYTHON=/path/to/python$python_version"
    fi
    interpreter=$base_python

    inspect_python "$venv_directory/bin/python"
    [[ $state == ready ]] || prepare_venv "$interpreter"
    python=$venv_directory/bin/python
}

# Installs the clone in editable mode into the environment of $python. The arguments are passed to `pip install`.
install_project() {
    if [[ $1 == -h || $1 == --help ]]; then
        echo "usage: run_experiments.sh install [PIP_OPTION ...]"
        echo "Install this clone in editable mode, so that its commands run in any directory."
        return
    fi
    "$python" -m pip install --quiet --editable "$root" "$@" ||
        exit_with_error "pip exited with status $? for $root, expected 0: fix the error above and run this again"
    echo "installed in the environment of $python"
    if [[ $python == "$venv_directory"/* ]]; then
        printf 'activate it with: source %q\n' "$venv_directory/bin/activate"
    fi
}
