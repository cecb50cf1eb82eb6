"""Protect the files that stages would overwrite: refuse foreign files, and move edited or outdated ones aside."""

import itertools
import shutil
from collections.abc import Callable
from pathlib import Path

from experiments.runner.stage import (
    CHECKPOINT_FILE,
    RECORD_HEADER,
    RECORDS_DIRECTORY,
    STAGE_LISTS_FILE,
    Stage,
    compute_checksum,
    find_pending_stages,
    get_log_file,
    list_files,
    read_all_outputs,
)
from lmcore.errors import UserError
from lmcore.runtime.files import is_locked
from lmcore.runtime.logs import logger
from lmcore.runtime.ownership import is_replaceable, require_replaceable

EXIT_USAGE_ERROR = 2  # the exit status of a command that rejected its input before doing any work
SUPERSEDED_DIRECTORY = "superseded"


def check_ownership(stages: list[Stage]) -> None:
    """Raise UserError if a pending stage, its log or its record would overwrite or move a file that no stage made."""
    output_directory = Path(stages[0].out)
    headers = {output_directory / STAGE_LISTS_FILE: b'{\n "stages": '}
    for stage in stages:
        headers[stage.record_directory / "record.json"] = RECORD_HEADER
        headers[stage.record_directory / "job.json"] = b'{\n "id": '
    for path, header in headers.items():
        _require_parent_directories(path)
        require_replaceable(path, "--out", header=header)
    _require_parent_directories(output_directory / SUPERSEDED_DIRECTORY / "archive")
    recorded_outputs = {
        *read_all_outputs(output_directory),
        *(path for stage in stages for path in stage.read_outputs()),
    }
    for stage in find_pending_stages(stages):
        for path in [stage.log_file, *stage.list_outputs()]:
            _require_parent_directories(path)
        for path in [*_list_new_logs(stage), *_list_destinations(stage)]:
            if path not in recorded_outputs:
                require_replaceable(path, "--out")


def _require_parent_directories(path: Path) -> None:
    for parent in path.parents:
        if parent.exists() and not parent.is_dir():
            raise UserError(f"{parent}: is a file, expected a directory; move it, or use another --out")


def _list_new_logs(stage: Stage) -> list[Path]:
    """Return the logs of `stage` and of its SLURM job that no earlier execution or submission can have written."""
    logs = [] if any(stage.record_directory.glob("*.json")) else [stage.log_file]
    if stage.array and not Path(stage.out, RECORDS_DIRECTORY, ".jobs").exists():
        logs.append(get_log_file(Path(stage.out), stage.array))
    return logs


def _list_destinations(stage: Stage) -> list[Path]:
    """Return the paths that `stage` may overwrite or move. A directory's files count until the stage has used it."""
    recorded = stage.read_outputs()
    if stage.marker:
        path, header = Path(stage.marker[0]), stage.marker[1].encode()
        is_genuine = not is_replaceable(path) and is_replaceable(path, header=header)
        if is_genuine and recorded.get(path) != compute_checksum(path):  # the command was run outside the recipe
            return []
    paths = stage.list_outputs()
    if stage.run_folder and not stage.shares_run_folder and not stage.read_record():
        paths.append(Path(stage.run_folder))
    paths = [path for path in paths if not any(output.is_relative_to(path) for output in recorded)]
    return [file for path in paths for file in list_files(path)]


def prepare_outputs(stage: Stage) -> None:
    """Move aside each existing output of `stage` that differs from what was recorded, so that it is made again.

    Unmodified optional outputs of a stage that does not resume are deleted, because it may not make them again.
    """
    recorded, all_outputs = stage.read_outputs(), read_all_outputs(Path(stage.out))
    if stage.run_folder:
        checkpoint = Path(stage.run_folder, CHECKPOINT_FILE)
        # A run that was continued outside the recipe is consistent, so it is resumed or archived as a whole.
        if is_locked(checkpoint.parent) or not is_replaceable(checkpoint, [recorded.get(checkpoint)]):
            recorded = dict.fromkeys(recorded)
    declared, manifest = stage.list_outputs(), stage.read_manifest()
    paths = {*declared, *(path for path in recorded if any(map(path.is_relative_to, declared)))}
    for path in sorted(filter(Path.is_file, paths)):
        if manifest and stage.marker and path == Path(stage.marker[0]):
            continue
        if not is_replaceable(path, [*all_outputs.get(path, ()), *manifest.get(path, ())]):
            if recorded.get(path) or not stage.resumes:
                archive = _allocate_archive(stage, path)
                path.move(archive)
                cause = f"it differs from what {stage.name} wrote" if recorded.get(path) else "it may have been edited"
                logger.warning(f"moved   {path} to {archive}, because {cause}")
        elif not path.stat().st_size or (not stage.resumes and any(map(path.is_relative_to, stage.may_make))):
            path.unlink()


def archive_and_retrain(stage: Stage, run_directory: Path, run_process: Callable[[], int]) -> int:
    """Move a run that cannot resume into OUT/superseded, and train again.

    With `stage.shares_run_folder`, only the files that stages made are moved.

    Returns:
        The exit status from `run_process`, or EXIT_USAGE_ERROR if `run_directory` has no run or is locked.
    """
    files = list_files(run_directory, pattern="*")
    if stage.shares_run_folder:
        outputs = {*read_all_outputs(Path(stage.out)), *stage.list_outputs()}
        files = [path for path in files if path in outputs]
    if not run_directory.is_dir() or not files or is_locked(run_directory):
        return EXIT_USAGE_ERROR
    archive = _allocate_archive(stage, run_directory)
    if stage.shares_run_folder:
        _move_files(files, run_directory, archive)
    else:
        run_directory.move(archive)
    logger.info(f"moved   {run_directory} to {archive}, because its settings, data or files changed")
    exit_status = run_process()
    # A second usage error means that the new command is invalid, so the archived run is restored.
    if exit_status == EXIT_USAGE_ERROR and not (run_directory / CHECKPOINT_FILE).exists():
        _move_files(list_files(archive, pattern="*"), archive, run_directory)
        shutil.rmtree(archive)
        logger.info(f"moved   {archive} back to {run_directory}")
    return exit_status


def _allocate_archive(stage: Stage, path: Path) -> Path:
    """Return an unused, numbered path for `path` in OUT/superseded, and create its parent directory."""
    name = path.relative_to(stage.out) if path.parent.is_relative_to(stage.out) else path.name
    candidates = (Path(stage.out, SUPERSEDED_DIRECTORY, f"{name}.{number}") for number in itertools.count(1))
    archive = next(candidate for candidate in candidates if not candidate.exists(follow_symlinks=False))
    archive.parent.mkdir(parents=True, exist_ok=True)
    return archive


def _move_files(files: list[Path], source: Path, destination: Path) -> None:
    for path in files:
        target = destination / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.move(target)
