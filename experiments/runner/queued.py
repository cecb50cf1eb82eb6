"""The files that assign stages to submitted jobs, and the state of those jobs in SLURM's queue.

A stage's job.json names its job. A job's tasks file lists the stages of each of its tasks.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from experiments.runner.commands import run_slurm_command
from experiments.runner.stage import RECORDS_DIRECTORY, Stage, read_record
from lmcore.runtime.files import read_json, write_json

JOB_FILE = "job.json"


@dataclass
class QueuedJob:
    """A job that squeue lists, as seen from one of its stages.

    Attributes:
        id: The job id, such as 12, or 12_3 for a task of an array.
        comment: The job's unique comment, which is also the name of its tasks file.
        state: The job's state in squeue, such as PENDING.
        command: The stage's command at submission.
        stage_state: The stage's state within this job: pending, running, done or failed.
    """

    id: str
    comment: str
    state: str
    command: list[str]
    stage_state: str


def get_tasks_file(output_directory: Path, comment: str) -> Path:
    """Return the path of the tasks file of the job or job array with this `comment`."""
    return output_directory / RECORDS_DIRECTORY / ".jobs" / f"{comment}.json"


def read_record_time(stage: Stage) -> float | None:
    """Return the time of the record of `stage`, or None if it never started."""
    return read_record(Path(stage.out), stage.name).get("time")


def write_job_file(stage: Stage, job_id: str, comment: str, record_time: float | None) -> None:
    """Assign `stage` to a job. `record_time` is the result of `read_record_time` from before the submission."""
    job = {"id": job_id, "comment": comment, "command": stage.command, "record_time": record_time}
    write_json(stage.record_directory / JOB_FILE, job)


def find_queued_jobs(output_directory: Path) -> dict[str, QueuedJob]:
    """Return the jobs of `output_directory` that squeue still lists, by stage name."""
    records = output_directory / RECORDS_DIRECTORY
    submitted = {str(path.parent.relative_to(records)): read_json(path) for path in records.rglob(JOB_FILE)}
    if not submitted or not shutil.which("squeue"):
        return {}
    # SLURM reuses job ids, so a job is also matched by its comment (%k), which is unique.
    lines = run_slurm_command("squeue", "--me", "--all", "--array", "--noheader", "--format=%i %k %T").split("\n")
    states = dict(line.rsplit(" ", 1) for line in lines if line)
    jobs = {}
    for name, job in submitted.items():
        if state := states.get(f"{job['id']} {job['comment']}"):
            record = read_record(output_directory, name)
            is_own_record = record.get("time") != job["record_time"] if "record_time" in job else state != "PENDING"
            # A requeued job repeats every stage that is not done.
            valid_states = ["done"] if state == "PENDING" else ["done", "failed", "running"]
            stage_state = record["state"] if is_own_record and record.get("state") in valid_states else "pending"
            jobs[name] = QueuedJob(job["id"], job["comment"], state, job["command"], stage_state)
    return jobs


def remove_stages(stages: list[Stage], jobs: dict[str, QueuedJob]) -> None:
    """Remove `stages` from their `jobs`, and cancel each job that has no stage left."""
    empty_job_ids = []
    for stage in stages:
        job = jobs[stage.name]
        tasks_file = get_tasks_file(Path(stage.out), job.comment)
        tasks = read_json(tasks_file)
        index = int(job.id.partition("_")[2] or 0)
        tasks[index] = [fields for fields in tasks[index] if fields["name"] != stage.name]
        (stage.record_directory / JOB_FILE).unlink()
        write_json(tasks_file, tasks)
        if not tasks[index]:
            empty_job_ids.append(job.id)
    if empty_job_ids:
        run_slurm_command("scancel", *empty_job_ids)
