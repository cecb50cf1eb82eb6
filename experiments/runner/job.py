"""The entry point of a SLURM job: run its stages, and requeue the job near its time limit or when it is preempted."""

import functools
import os
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from experiments.runner.commands import run_slurm_command
from experiments.runner.execute import execute_stage, install_signal_handlers
from experiments.runner.stage import Stage
from lmcore.cli.command import run_command
from lmcore.errors import UserError
from lmcore.runtime.files import read_json
from lmcore.runtime.launcher import select_srun_option
from lmcore.runtime.logs import logger


def build_launcher(stage: Stage) -> list[str]:
    """Return the command prefix that starts the MPI ranks of `stage`, or [] if it has one rank."""
    if stage.ranks == 1:
        return []
    launcher = shlex.split(os.environ["MPI_LAUNCHER"]) or ["srun", select_srun_option()]
    # mpiexec has no option for the CPUs of a rank; for Open MPI's, -c is the number of ranks.
    is_mpiexec = any(Path(word).name.startswith(("mpiexec", "mpirun")) for word in launcher)
    return [*launcher, "-n", str(stage.ranks), *([] if is_mpiexec else ["-c", str(stage.cpus)])]


def is_preempted(job_id: str) -> bool:
    """Return whether `job_id` is in the GraceTime of a preemption, which may signal its MPI ranks but not the job."""
    try:
        fields = run_slurm_command("squeue", "--noheader", f"--jobs={job_id}", "--Format=State,PreemptTime").split()
    except UserError as error:
        logger.warning(f"warning: {error}")
        return False
    return len(fields) == 2 and fields[0] == "RUNNING" and fields[1][0].isdecimal()


def run_task(read_stages: Callable[[], list[Stage]], job_id: str) -> int:
    """Run the unfinished stages in order, except those that depend on a failed one.

    USR1 is SLURM's time-limit warning, and requeues `job_id`, as a preemption does. Any other stop signal is a
    cancellation.

    Args:
        read_stages: Returns the job's current stages. A later submission removes those that it replaces.
        job_id: The id of this job or array task.

    Returns:
        The exit status of the stage that was stopped, else of the first that failed, else 0.
    """
    signals = install_signal_handlers()

    def is_cancelled() -> bool:
        return any(number != signal.SIGUSR1 for number in signals)

    def is_stop_requested(can_requeue: bool) -> bool:
        return is_cancelled() or (can_requeue and bool(signals))

    has_finished_stage = False
    statuses: dict[str, int] = {}
    while stage := next((stage for stage in read_stages() if stage.name not in statuses), None):
        statuses[stage.name] = max((statuses.get(name, 0) for name in stage.after), default=0)
        if statuses[stage.name] or stage.is_done():
            continue
        # Requeue on USR1 only if stage.resumes or an earlier stage finished in this job; otherwise it would time out
        # again.
        should_stop = functools.partial(is_stop_requested, stage.resumes or has_finished_stage)
        launcher = build_launcher(stage)
        exit_status = 128 + signals[0] if should_stop() else execute_stage(stage, launcher, os.environ, should_stop)
        statuses[stage.name] = exit_status
        if not exit_status:
            has_finished_stage = True
            continue
        is_near_time_limit = should_stop() and not is_cancelled()
        if is_near_time_limit or is_preempted(job_id):
            cause = "is near its time limit" if is_near_time_limit else "is preempted"
            logger.info(f"job {job_id}: requeueing {stage.name}, because the job {cause}")
            run_slurm_command("scontrol", "requeue", job_id)
            return exit_status
        logger.error(f"job {job_id}: {stage.name} exited with status {exit_status}; see {stage.log_file}")
        if is_cancelled():
            return exit_status
    return next((statuses[stage.name] for stage in read_stages() if statuses[stage.name]), 0)


def main() -> None:
    """Run this job's task from the JSON file that the first argument names."""
    task_id = os.environ.get("SLURM_ARRAY_TASK_ID")
    # The last task's SLURM_JOB_ID identifies the whole array, and requeueing that would restart every task.
    job_id = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task_id}" if task_id else os.environ["SLURM_JOB_ID"]

    def read_stages() -> list[Stage]:
        return [Stage(**fields) for fields in read_json(Path(sys.argv[1]))[int(task_id or 0)]]

    sys.exit(run_task(read_stages, job_id))


if __name__ == "__main__":
    run_command(main)
