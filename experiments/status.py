"""Show the progress of each run in a recipe's output directory, and the stages that are queued or have failed."""

from pathlib import Path

from experiments.runner.queued import JOB_FILE, QueuedJob, find_queued_jobs
from experiments.runner.stage import RECORDS_DIRECTORY, get_log_file, read_record, read_stage_lists
from lmcore.cli.command import CommandParser
from lmcore.errors import UserError
from lmcore.runtime.files import is_locked, read_json
from lmcore.runtime.logs import logger


def list_planned_stages(output_directory: Path) -> list[str]:
    """Return the stage names of the latest recipe in `output_directory`, or [] if they were not recorded."""
    return read_stage_lists(output_directory).get("", [])


def list_planned_runs(output_directory: Path) -> list[str]:
    """Return the name of each planned run whose first stage is NAME/train."""
    first_stages: dict[str, str] = {}
    for name in list_planned_stages(output_directory):
        first_stages.setdefault(name.partition("/")[0], name)
    return [run_name for run_name, name in first_stages.items() if name == f"{run_name}/train"]


def format_duration(seconds: float) -> str:
    """Format `seconds` as `2 h 05 min`, `5 min` or `20 s`."""
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min" if minutes else f"{seconds:.0f} s"


def build_run_row(name: str, run_directory: Path, job: QueuedJob | None) -> list[str]:
    """Return a run's name, state, epoch, best score, speed and remaining time. `job` is its training job, if queued."""
    progress = read_json(run_directory / "progress.json")
    state, score, speed, eta = (progress[key] for key in ("state", "best_score", "tokens_per_second", "seconds_left"))
    # On some shared file systems a lock is not visible from other nodes, so the SLURM job's state is checked too.
    if state == "running" and not is_locked(run_directory) and not (job and job.state == "RUNNING"):
        state = "killed"
    if state != "finished" and job and job.state == "PENDING":
        state = "queued"
    return [
        name,
        state,
        f"{progress['epoch']:.2f}/{progress['epochs']}",
        "-" if score is None else f"{score:.2f} {progress['score_name']} (epoch {progress['best_epoch']})",
        "-" if speed is None else f"{speed:,.0f}",
        "-" if eta is None or state in ("finished", "failed") else format_duration(eta),
    ]


def find_stage_states(output_directory: Path, jobs: dict[str, QueuedJob]) -> dict[str, str]:
    """Return the state of each stage that was planned, submitted or started, sorted by name."""
    records = output_directory / RECORDS_DIRECTORY
    states = dict.fromkeys(list_planned_stages(output_directory), "not started")
    for directory in {path.parent for name in ("record.json", JOB_FILE) for path in records.rglob(name)}:
        name = str(directory.relative_to(records))
        state = read_record(output_directory, name).get("state", "cancelled")
        if job := jobs.get(name):
            state = job.state.lower() if job.stage_state == "running" else job.stage_state
        elif state == "running" and not is_locked(directory):
            state = "killed"
        states[name] = state
    return dict(sorted(states.items()))


def build_stage_rows(output_directory: Path, states: dict[str, str], jobs: dict[str, QueuedJob]) -> list[list[str]]:
    """Return the name, state and log file of each started or submitted stage in `states` that is not done."""
    rows = []
    for name, state in states.items():
        if state not in ("done", "not started"):
            job_suffix = f" (job {jobs[name].id})" if name in jobs else ""
            log_file = get_log_file(output_directory, name)
            rows.append([name, state + job_suffix, str(log_file) if log_file.exists() else "-"])
    return rows


def format_table(rows: list[list[str]]) -> str:
    """Format `rows` as left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)


def main(arguments: list[str]) -> None:
    """Run `run_experiments.sh status` with the command-line `arguments`."""
    parser = CommandParser(prog="run_experiments.sh status", description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="a recipe's output directory, or one run's directory")
    root = parser.parse_args(arguments).out
    try:
        jobs = find_queued_jobs(root)
    except UserError as error:  # the progress files and stage records are readable without squeue
        logger.warning(f"warning: {error}")
        jobs = {}
    run_rows = []
    for pattern in ("progress.json", "corpus/parser/progress.json", "*/progress.json"):
        for directory in sorted(path.parent for path in root.glob(pattern)):
            name = str(directory.relative_to(root))
            job = jobs.get("corpus" if name == "corpus/parser" else f"{name}/train")
            run_rows.append(build_run_row(name, directory, job))
    states = find_stage_states(root, jobs)
    for name in list_planned_runs(root):
        if (state := states[f"{name}/train"]) != "done" and not (root / name / "progress.json").exists():
            run_rows.append([name, "queued" if state == "pending" else state, "-", "-", "-", "-"])
    if not run_rows and not (root / RECORDS_DIRECTORY).exists():
        raise UserError(f"{root}: contains no runs, expected a recipe's output directory such as runs/demo")
    if run_rows:
        print(format_table([["run", "state", "epoch", "best score", "tokens/s", "time left"], *run_rows]), end="\n\n")
    rows = build_stage_rows(root, states, jobs)
    print(format_table([["stage", "state", "log"], *rows]) if rows else "No stage is running, queued or failed.")
