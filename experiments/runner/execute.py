"""Execute one stage's command and record the result, either locally or inside a SLURM job."""

import contextlib
import functools
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from experiments.runner.outputs import EXIT_USAGE_ERROR, archive_and_retrain, prepare_outputs
from experiments.runner.stage import CHECKPOINT_FILE, Stage, compute_checksum, list_files
from lmcore.runtime.files import atomic_write, lock_directory
from lmcore.runtime.ownership import is_replaceable
from lmcore.runtime.signals import STOP_SIGNALS

SUPERVISOR_SCRIPT = Path(__file__).with_name("supervisor.py")

type StopCondition = Callable[[], bool]


def install_signal_handlers() -> list[int]:
    """Handle STOP_SIGNALS, and return the list to which each received signal's number is appended."""
    received: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))
    return received


def execute_stage(stage: Stage, launcher: list[str], environment: Mapping[str, str], should_stop: StopCondition) -> int:
    """Run the command of `stage` under its lock, and update its record.

    Args:
        stage: The stage to execute.
        launcher: The MPI command prefix, used only if `stage.ranks` is above 1.
        environment: The command's environment variables.
        should_stop: Polled while the command runs. Once it returns True, the command is signalled to save and exit.

    Returns:
        The command's exit status, or 128 plus the number of the signal that killed it.
    """
    command = [sys.executable, *stage.command[1:]] if stage.command[0] == "python" else stage.command
    command = launcher + command if stage.ranks > 1 else command
    for path in [stage.log_file, *map(Path, stage.makes)]:
        path.parent.mkdir(parents=True, exist_ok=True)
    run_process = functools.partial(_run_process, stage, command, environment, should_stop)

    with lock_directory(stage.record_directory):
        key, record = stage.compute_key(), stage.read_record()
        changed = record.get("changed", False) or record.get("key", key) != key or _is_damaged(stage)
        prepare_outputs(stage)
        old_outputs, old_versions = stage.read_outputs(), _read_file_versions(stage)
        recorded_checksums = {path: checksum for path, checksum in old_outputs.items() if checksum}
        # If the runner is killed, this record remains. A stage that resumes may have updated its outputs by then.
        outputs = dict.fromkeys([*stage.list_outputs(), *old_outputs]) | ({} if stage.resumes else recorded_checksums)
        stage.write_record("running", key, changed, outputs)
        exit_status = run_process()
        # A resumed run does not write its vocabulary again, and an older one does not notice that it is missing.
        lacks_vocabulary = any(path.name == "vocabulary.json" and not path.exists() for path in recorded_checksums)
        if (
            changed
            and stage.run_folder
            and (exit_status == EXIT_USAGE_ERROR or (exit_status == 0 and lacks_vocabulary))
        ):
            exit_status = archive_and_retrain(stage, Path(stage.run_folder), run_process)
        state = "done" if exit_status == 0 else "stopped" if should_stop() else "failed"
        own_files = {*stage.list_outputs(), *old_outputs}
        checksums = {
            path: compute_checksum(path)
            for path, version in _read_file_versions(stage).items()
            if path in own_files or version != old_versions.get(path)  # a directory may hold the user's files too
        }
        stage.write_record(state, key, changed and state != "done", checksums)
    return exit_status


def _is_damaged(stage: Stage) -> bool:
    """Return whether an output of `stage` was deleted or modified. Without a checksum, only deletion is detected."""
    outputs = stage.read_outputs()
    required = [*map(Path, stage.makes), *(path for path in outputs if path.name == CHECKPOINT_FILE)] if outputs else []
    is_modified = any(checksum and compute_checksum(path) != checksum for path, checksum in outputs.items())
    return is_modified or any(map(is_replaceable, required))  # replaceable: missing or empty


def _read_file_versions(stage: Stage) -> dict[Path, int]:
    """Return the change time of each existing file in the declared outputs of `stage`."""
    files = (file for path in stage.list_outputs() for file in list_files(path))
    return {file: file.stat().st_ctime_ns for file in files if file.is_file()}


def _run_process(stage: Stage, command: list[str], environment: Mapping[str, str], should_stop: StopCondition) -> int:
    """Run `command` once with the stage's redirections, and return its exit status, or 1 if an output is missing."""
    supervised = [sys.executable, "-I", "-S", str(SUPERVISOR_SCRIPT), str(os.getpid()), *command]
    with stage.log_file.open("a", encoding="utf-8", errors="backslashreplace", buffering=1) as log:
        print(f"{time.strftime('%F %T')} $ {shlex.join(command)}", file=log)
        try:
            with atomic_write(Path(stage.stdout)) if stage.stdout else contextlib.nullcontext(log) as stdout:
                child = subprocess.Popen(
                    supervised, stdin=subprocess.DEVNULL, stdout=stdout, stderr=log, env=environment
                )
                while child.poll() is None and not should_stop():
                    time.sleep(0.05)
                # Trainers save a checkpoint on either signal. srun forwards USR1, but kills its ranks on TERM.
                child.send_signal(signal.SIGUSR1 if stage.ranks > 1 else signal.SIGTERM)
                if child.wait():
                    raise subprocess.CalledProcessError(child.returncode, command)  # discards the partial output
        except subprocess.CalledProcessError as error:
            return error.returncode if error.returncode > 0 else 128 - error.returncode
        except OSError as error:
            print(error, file=log)
            return 1
        if missing := [path for path in stage.makes if not Path(path).exists()]:
            print(f"the command exited with status 0, but did not create its output {missing[0]}", file=log)
            return 1
    return 0
