"""Decide which stages to submit, and group them into as few jobs as their dependencies and resources allow."""

import itertools

from experiments.runner.queued import QueuedJob
from experiments.runner.stage import Stage
from lmcore.errors import UserError

type Task = list[Stage]  # the stages that one job, or one task of a job array, runs in sequence


def _group_array_tasks(stages: list[Stage]) -> list[Task]:
    """Return one task for each run of a job array, and one for each other stage."""
    groups = itertools.groupby(stages, lambda stage: (stage.array, stage.run_name if stage.array else stage.name))
    return [list(group) for _, group in groups]


def select_new_stages(stages: list[Stage], jobs: dict[str, QueuedJob]) -> list[Stage]:
    """Return those of the pending `stages` that no job in `jobs` will run with the current command and inputs.

    Raises:
        UserError: Such a stage is running.
    """
    new_stages: dict[str, Stage] = {}
    is_job_replaced: dict[str, bool] = {}

    def is_queued(stage: Stage) -> bool:
        job = jobs.get(stage.name)
        if not job or is_job_replaced.get(job.id) or (job.stage_state in ("done", "failed") and not stage.array):
            return False
        return job.command == stage.command and new_stages.keys().isdisjoint(stage.after)

    for task in _group_array_tasks(stages):
        is_new = not all(map(is_queued, task))
        for stage in task:
            if job := jobs.get(stage.name):
                if is_new and (job.state != "PENDING" if stage.array else job.stage_state == "running"):
                    raise UserError(
                        f"{stage.name} has changed since job {job.id} started; wait, or run `scancel {job.id}`"
                    )
                # A job has the dependencies of its first stage, so it is replaced together with that stage.
                is_job_replaced.setdefault(job.id, is_new and job.stage_state == "pending")
            if is_new:
                new_stages[stage.name] = stage
    return list(new_stages.values())


def group_stages(stages: list[Stage], job_ids: dict[str, str]) -> list[Task]:
    """Group `stages` into tasks, in an order in which each task follows its dependencies.

    A short stage joins the first task of its run that has the same resources and already waits for all of the stage's
    dependencies. Joining therefore never delays the start of a task, and cannot create a dependency cycle.

    Args:
        stages: The stages to submit, in the recipe's order.
        job_ids: The job id of each stage that is already queued.
    """
    tasks: list[Task] = []
    # A job is identified by its index in `tasks`, or by its id if it is queued.
    job_by_stage: dict[str, int | str] = dict(job_ids)
    ancestors: dict[int | str, set[int | str]] = {}  # each includes the job itself
    for group in _group_array_tasks(stages):
        parents = {job_by_stage[name] for stage in group for name in stage.after if name in job_by_stage}
        candidates = (index for index, task in enumerate(tasks) if _can_share_job(task[0], group[0]))
        index = next((index for index in candidates if parents <= ancestors[index]), len(tasks))
        if index == len(tasks):
            tasks.append([])
            ancestors[index] = {index, *parents}.union(*(ancestors.get(parent, ()) for parent in parents))
        tasks[index] += group
        job_by_stage |= {stage.name: index for stage in group}
    return tasks


def _can_share_job(first: Stage, stage: Stage) -> bool:
    """Return whether `stage` is a short stage of the run of `first`, with the same resources."""
    if stage.resumes or first.array or stage.array or first.summary or stage.summary:
        return False
    return all(getattr(first, name) == getattr(stage, name) for name in ("run_name", "ranks", "cpus", "memory", "time"))
