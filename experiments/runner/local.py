"""Run stages on this machine, in the recipe's order."""

import os
import shlex
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from experiments.runner.commands import clean_environment
from experiments.runner.execute import execute_stage, install_signal_handlers
from experiments.runner.outputs import EXIT_USAGE_ERROR
from experiments.runner.stage import Stage, find_pending_stages
from lmcore.runtime.logs import logger


def print_commands(stages: list[Stage]) -> int:
    """Print the command of each pending stage for `--dry-run`, and return exit status 0."""
    for stage in find_pending_stages(stages):
        redirect = f" > {shlex.quote(stage.stdout)}" if stage.stdout else ""
        print(f"{stage.name}: {shlex.join(stage.command)}{redirect}")
    return 0


def run_stages(stages: list[Stage], max_jobs: int) -> int:
    """Run up to `max_jobs` stages concurrently, then print the output of the summary stages.

    Returns:
        128 plus the signal's number if interrupted, 2 if any stage had a usage error, 1 for other failures, or 0.
    """
    logger.info(f"each stage logs to {stages[0].out}/logs")
    signals = install_signal_handlers()
    waiting = list(stages)
    running: dict[Future[int], Stage] = {}
    statuses: dict[str, int] = {}
    with ThreadPoolExecutor(max_jobs) as pool:
        while waiting or running:
            for stage in list(waiting):
                if len(running) == max_jobs or not all(name in statuses for name in stage.after):
                    continue
                waiting.remove(stage)
                if not stage.summary and (exit_status := max((statuses[name] for name in stage.after), default=0)):
                    statuses[stage.name] = exit_status
                else:
                    running[pool.submit(_run_stage, stage, signals)] = stage
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                stage = running.pop(future)
                statuses[stage.name] = future.result()
                # A sweep continues after a failed run. Any other failure aborts the recipe.
                if statuses[stage.name] and not stage.array:
                    waiting.clear()
            if signals:
                waiting.clear()

    if signals:
        logger.info("stopped: run the same command to resume")
        return 128 + signals[0]
    for stage in stages:
        if stage.summary and stage.stdout and statuses.get(stage.name) == 0:
            print(Path(stage.stdout).read_text(encoding="utf-8"), end="")
    return EXIT_USAGE_ERROR if EXIT_USAGE_ERROR in statuses.values() else int(any(statuses.values()))


def _run_stage(stage: Stage, signals: list[int]) -> int:
    """Execute `stage` unless it is done, log the result and return the exit status."""
    if stage.is_done():
        logger.info(f"skipped {stage.name}: already done")
        return 0
    logger.info(f"started {stage.name}")
    start_time = time.monotonic()
    # The commands read their thread count from SLURM's variable, so they behave the same locally and in a job.
    cpu_count = min(stage.cpus, len(os.sched_getaffinity(0)))
    environment = clean_environment(os.environ) | {"SLURM_CPUS_PER_TASK": str(cpu_count)}
    exit_status = execute_stage(stage, ["mpiexec", "-n", str(stage.ranks)], environment, lambda: bool(signals))
    if exit_status == 0:
        logger.info(f"done    {stage.name} in {time.monotonic() - start_time:.0f} s")
    elif not signals:
        last_line = stage.log_file.read_text(encoding="utf-8", errors="replace").rstrip().rsplit("\n", 1)[-1]
        logger.error(f"FAILED  {stage.name} with status {exit_status}: {last_line}\n        see {stage.log_file}")
    return exit_status
