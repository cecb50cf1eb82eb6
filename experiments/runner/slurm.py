"""Submit the pending stages as SLURM jobs with dependencies, without duplicating jobs that are still queued."""

import contextlib
import dataclasses
import itertools
import os
import re
import shlex
import shutil
import sys
import time
import uuid
from pathlib import Path

from experiments.runner.commands import run_slurm_command
from experiments.runner.queued import (
    QueuedJob,
    find_queued_jobs,
    get_tasks_file,
    read_record_time,
    remove_stages,
    write_job_file,
)
from experiments.runner.stage import RECORDS_DIRECTORY, Stage, find_pending_stages, get_log_file
from experiments.runner.tasks import Task, group_stages, select_new_stages
from lmcore.errors import UserError
from lmcore.runtime.files import lock_directory, write_json
from lmcore.runtime.logs import logger

# sbatch's messages for MaxArraySize, and for a limit on submitted jobs, which counts each task of an array.
_ARRAY_SIZE_ERROR = re.compile("Invalid job array specification")
_JOB_LIMIT_ERROR = re.compile("(Max|Grp)Submit|job submit limit|temporarily unavailable")


def require_sbatch() -> None:
    """Raise UserError if sbatch is not on the PATH."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs sbatch, which is not on the PATH; run it on the cluster's login node")


def _wait_for_completing_jobs(output_directory: Path) -> dict[str, QueuedJob]:
    """Return the queued jobs once none is COMPLETING, a state that may end as finished, cancelled or requeued."""
    for _ in range(60):
        jobs = find_queued_jobs(output_directory)
        if all(job.state != "COMPLETING" for job in jobs.values()):
            return jobs
        time.sleep(2)
    raise UserError(f"{output_directory}: a job is still COMPLETING after 120 s; resubmit once it has left the queue")


def submit_stages(stages: list[Stage], array_limit: int | None, dry_run: bool) -> int:
    """Submit the pending stages and print their job ids. Outdated stages that have not started are replaced.

    Args:
        stages: The recipe's stages, in order.
        array_limit: The maximum number of concurrent tasks in a job array; None uses $ARRAY_LIMIT.
        dry_run: Print the sbatch commands instead of running them.

    Returns:
        Exit status 0.

    Raises:
        UserError: A running stage has changed, or a SLURM command fails.
    """
    output_directory = Path(stages[0].out)
    with contextlib.nullcontext() if dry_run else lock_directory(output_directory / RECORDS_DIRECTORY):
        # Read the queue before the records, so that a job which ends between the two reads appears in one of them.
        jobs = _wait_for_completing_jobs(output_directory)
        pending_stages = find_pending_stages(stages)
        new_stages = select_new_stages(pending_stages, jobs)
        job_ids = {stage.name: jobs[stage.name].id for stage in pending_stages if stage not in new_stages}
        for name, job_id in job_ids.items():
            print(f"{job_id}\t{name}\talready queued")
        if outdated_stages := [stage for stage in new_stages if stage.name in jobs]:
            names = ", ".join(f"{stage.name} (job {jobs[stage.name].id})" for stage in outdated_stages)
            logger.info(f"{'would replace' if dry_run else 'replacing'} {names}")
            if not dry_run:
                remove_stages(outdated_stages, jobs)
        new_tasks = group_stages(new_stages, job_ids)
        try:
            for name, tasks in itertools.groupby(new_tasks, lambda task: task[0].array or task[0].name):
                _submit_tasks(name, list(tasks), job_ids, array_limit or int(os.environ["ARRAY_LIMIT"]), dry_run)
        except UserError as error:
            raise _build_submission_error(error, pending_stages, job_ids) from None
    if not job_ids:
        logger.info(f"nothing to submit: every stage in {output_directory} is done")
    elif not dry_run:
        logger.info(f"monitor the jobs with: run_experiments.sh status {shlex.quote(str(output_directory))}")
    return 0


def _build_submission_error(error: UserError, stages: list[Stage], job_ids: dict[str, str]) -> UserError:
    """Extend sbatch's `error` with the `stages` that are not in `job_ids`, and with how to submit them."""
    missing = [stage.name for stage in stages if stage.name not in job_ids]
    names = ", ".join(missing if len(missing) <= 4 else [*missing[:3], "...", missing[-1]])
    is_job_limit = _JOB_LIMIT_ERROR.search(str(error))
    condition = "once fewer of your jobs are queued" if is_job_limit else "once that error is fixed"
    return UserError(
        f"{error}; {len(missing)} of {len(stages)} stages are not submitted ({names}); "
        f"run the same command again {condition}: it keeps the queued jobs and submits only the missing stages"
    )


def _submit_tasks(name: str, tasks: list[Task], job_ids: dict[str, str], array_limit: int, dry_run: bool) -> None:
    """Submit `tasks` as one job or job array, or as consecutive smaller arrays if the cluster rejects its size."""
    array_size, previous_id = len(tasks), None
    while tasks:
        try:
            previous_id = _submit_job(name, tasks[:array_size], job_ids, array_limit, previous_id, dry_run)
            tasks = tasks[array_size:]
        except UserError as error:
            array_size = min(array_size, len(tasks)) // 2
            if not array_size or not (_ARRAY_SIZE_ERROR.search(str(error)) or _JOB_LIMIT_ERROR.search(str(error))):
                raise


def _submit_job(
    name: str, tasks: list[Task], job_ids: dict[str, str], array_limit: int, previous_id: str | None, dry_run: bool
) -> str:
    """Submit `tasks` as one job or job array, add the id of each of their stages to `job_ids`, and return its id.

    It starts after the array `previous_id` has ended, so that `array_limit` holds for a sweep of several arrays.
    """
    stages = [stage for task in tasks for stage in task]
    log_file, is_array = get_log_file(Path(stages[0].out), name), bool(stages[0].array)
    comment = uuid.uuid4().hex
    tasks_file = get_tasks_file(Path(stages[0].out), comment)
    extra_options = shlex.split(os.environ["EXTRA_SBATCH_OPTIONS"])
    command = ["sbatch", "--parsable", f"--job-name={name}", f"--comment={comment}"]
    command += [f"--array=0-{len(tasks) - 1}%{array_limit}"] if is_array else []
    command += _build_resource_options(stages, extra_options) + _build_dependency_options(stages, job_ids, previous_id)
    command += ["--requeue", f"--signal=B:USR1@{os.environ['WARNING_SECONDS']}", "--export=ALL"]
    command += [f"--output={_escape_filename_pattern(str(log_file))}", "--open-mode=append", *extra_options]
    command += [str(Path(__file__).with_name("job.sh")), sys.executable, str(tasks_file)]
    record_times = {stage.name: read_record_time(stage) for stage in stages}
    if dry_run:
        job_id = f"<{name}>"
        print(shlex.join(command), *(f"    # {shlex.join(stage.command)}" for stage in stages), sep="\n")
    else:
        for directory in [tasks_file.parent, log_file.parent, *(stage.record_directory for stage in stages)]:
            directory.mkdir(parents=True, exist_ok=True)
        write_json(tasks_file, [[dataclasses.asdict(stage) for stage in task] for task in tasks])
        job_id = run_slurm_command(*command).strip().split(";")[0]
    for index, task in enumerate(tasks):
        for stage in task:
            job_ids[stage.name] = f"{job_id}_{index}" if is_array else job_id
            if not dry_run:
                write_job_file(stage, job_ids[stage.name], comment, record_times[stage.name])
                print(f"{job_ids[stage.name]}\t{stage.name}")
    return job_id


def _build_resource_options(stages: list[Stage], extra_options: list[str]) -> list[str]:
    """Return the sbatch options that request the resources of the largest of `stages`, before `extra_options`."""
    stage = max(stages, key=lambda stage: (stage.ranks, stage.cpus, stage.memory))
    # --mem is per node, and the ranks may be allocated on any number of nodes.
    memory = f"--mem-per-cpu={stage.memory * 1024 // stage.cpus}M" if stage.ranks > 1 else f"--mem={stage.memory}G"
    # A repeated option overrides the earlier one, but --mem, --mem-per-cpu and --mem-per-gpu are mutually exclusive.
    memory_options = [] if any(re.match("--mem($|=|-per-)", option) for option in extra_options) else [memory]
    return [f"--ntasks={stage.ranks}", f"--cpus-per-task={stage.cpus}", *memory_options, f"--time={stage.time}"]


def _build_dependency_options(stages: list[Stage], job_ids: dict[str, str], previous_id: str | None) -> list[str]:
    """Return the sbatch options that make a job wait for `previous_id` and the queued dependencies of `stages`."""
    conditions = {f"afterany:{previous_id}"} if previous_id else set()
    for stage in stages:
        for job_id in (job_ids[name] for name in stage.after if name in job_ids):
            array_id, _, task_id = job_id.rpartition("_")
            # A summary runs after a sweep whatever its exit statuses, so that it can list the failed runs.
            is_sweep_summary = stage.summary and task_id.isdecimal() and array_id
            conditions.add(f"afterany:{array_id}" if is_sweep_summary else f"afterok:{job_id}")
    return [f"--dependency={','.join(sorted(conditions))}", "--kill-on-invalid-dep=yes"] if conditions else []


def _escape_filename_pattern(path: str) -> str:
    """Escape `path` for `sbatch --output`, which expands %, or only unescapes backslashes if the path has any."""
    return path.replace("\\", "\\\\") if "\\" in path else path.replace("%", "%%")
