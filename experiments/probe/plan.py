"""Check the runs that `probe` is given, and print the name, the model and the directory of each, one on each line.

The arguments are OUT, a table of reading times to check or the empty string, and then the run directories.
"""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from experiments.probe.reading_times import read_reading_times
from experiments.publish import EXCLUDED_NAMES
from experiments.report.results import strip_seed
from lmcore.cli.command import run_command
from lmcore.errors import UserError
from lmcore.run_directory import BEST_WEIGHTS_FILE, RunDirectory
from lmcore.runtime.files import is_locked

RESERVED_NAMES = EXCLUDED_NAMES | {"corpus", "report", "tables"}  # of OUT's other directories and stages
_INVALID_NAME_PATTERN = re.compile(r"[-.].*|.*\.(json|md|pdf|png|txt)|")  # of stages, or of the report's files


@dataclass
class PlannedRun:
    """A run to evaluate.

    Attributes:
        name: The name of its stages, and of its directory in OUT.
        path: Its absolute path. Symbolic links are not resolved, so that a link can rename a run.
        model: `baseline` or `tlm`.
        configuration: What must be equal in runs that the report averages.
    """

    name: str
    path: Path
    model: str
    configuration: dict[str, Any]


def plan_runs(output_directory: Path, paths: Sequence[Path]) -> list[PlannedRun]:
    """Return the runs in `paths`. A run has its directory's name, after its parent's if that alone would conflict.

    Raises:
        UserError: A path is no trained baseline or TLM, is repeated, cannot be named, or would be written to.
    """
    runs = list(map(_read_run, paths))
    for index, run in enumerate(runs):
        if any(run.path.samefile(other.path) for other in runs[:index]):
            raise UserError(f"{run.path}: the run is given twice, expected each once")
    conflicting_settings = {strip_seed(run.name) for run in runs if _has_name_conflict(run, runs)}
    for run in runs:
        if strip_seed(run.name) in conflicting_settings:
            run.name = f"{run.path.parent.name}-{run.name}"
    for run in runs:
        if _has_name_conflict(run, runs):
            cause = f"the name {run.name!r} is reserved, is repeated, or would average runs with different settings"
            raise UserError(f"{run.path}: {cause}; pass a symbolic link to the run that has another name")
    _require_separate_output(output_directory, runs)
    return runs


def _read_run(path: Path) -> PlannedRun:
    absolute_path = path.resolve() if ".." in path.parts else path.absolute()
    if not str(absolute_path).isprintable():
        raise UserError(f"{str(path)!r}: the path has a control character; pass a symbolic link to the run")
    description = RunDirectory(path).read_description()
    if (model := description["model"]) not in ("baseline", "tlm"):
        raise UserError(f"{path}: the model is {model}, expected baseline or tlm, which give each word a surprisal")
    if not (path / BEST_WEIGHTS_FILE).is_file():
        raise UserError(f"{path}: {BEST_WEIGHTS_FILE} is missing, expected a run that has trained for an epoch")
    if is_locked(path):
        raise UserError(f"{path}: the run is being trained, so its weights may change; wait, or pass a copy")
    RunDirectory(path).read_vocabulary()
    training_checksum = description["data"].get("train", {}).get("sha256")
    configuration = description["settings"] | {"model": model, "seed": None, "train": training_checksum}
    return PlannedRun(absolute_path.name, absolute_path, model, configuration)


def _has_name_conflict(run: PlannedRun, runs: Sequence[PlannedRun]) -> bool:
    """Return whether the name of `run` is unusable, is repeated, or would average it with a different model."""
    if run.name in RESERVED_NAMES or _INVALID_NAME_PATTERN.fullmatch(run.name):
        return True
    return any(
        other.name == run.name or _has_other_configuration(run, other)
        for other in runs
        if other is not run and strip_seed(other.name) == strip_seed(run.name)
    )


def _has_other_configuration(run: PlannedRun, other: PlannedRun) -> bool:
    shared_keys = run.configuration.keys() & other.configuration.keys()  # an older run records fewer settings
    return any(run.configuration[key] != other.configuration[key] for key in shared_keys)


def _require_separate_output(output_directory: Path, runs: Sequence[PlannedRun]) -> None:
    """Raise UserError if a directory that the recipe writes to is in a run, or contains one of `runs`."""
    names = [run.name for run in runs]
    for name in [*names, *(f"raw/{name}" for name in names), *sorted(RESERVED_NAMES)]:
        destination = (output_directory / name).resolve()
        enclosing = [path for path in (destination, *destination.parents) if RunDirectory(path).exists()]
        enclosed = [run.path for run in runs if run.path.resolve().is_relative_to(destination)]
        for path in [*enclosing, *enclosed]:
            raise UserError(f"{path}: is a run, and --out {output_directory} would write into it; use another --out")


def main() -> None:
    """Run the command."""
    output_directory, table, *paths = sys.argv[1:]
    runs = plan_runs(Path(output_directory), list(map(Path, paths)))
    if table:
        read_reading_times(Path(table))
    fields: list[str | Path] = [field for run in runs for field in (run.name, run.model, run.path)]
    sys.stdout.buffer.write(b"\n".join(map(os.fsencode, fields)))


if __name__ == "__main__":
    run_command(main)
