"""Evaluate a recipe to a list of stages, and derive their dependencies from their input and output files."""

import itertools
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from experiments.runner.stage import Stage, find_pending_stages
from experiments.runner.training_options import forward_training_options
from lmcore.cli.command import CommandParser, build_integer_type
from lmcore.errors import UserError, format_suggestion
from lmcore.runtime.logs import logger

LIBRARY_SCRIPT = Path(__file__).parent.parent / "library.sh"


def list_recipes() -> dict[str, Path]:
    """Return the path of each built-in recipe, by name."""
    return {path.stem: path for path in sorted(LIBRARY_SCRIPT.with_name("recipes").glob("*.sh"))}


def _build_name_error(category: str, name: str, choices: Iterable[str]) -> UserError:
    """Return the error for an unknown `name`, which suggests the closest of `choices` or lists them all."""
    choices = list(dict.fromkeys(choices))
    hint = format_suggestion(name, choices) or f"; choose from {', '.join(choices)}"
    return UserError(f"no {category} named {name!r}{hint}")


def find_recipe(name: str, commands: Iterable[str]) -> Path:
    """Return the path of the built-in recipe or the file called `name`.

    Raises:
        UserError: Neither exists. The message suggests a recipe or one of `commands`.
    """
    if name in list_recipes():
        return list_recipes()[name]
    if Path(name).is_file():
        return Path(name).absolute()
    raise _build_name_error("recipe or file", name, [*list_recipes(), *commands])


def read_help(recipe: Path) -> str:
    """Return the leading comment of `recipe`, without shebang and shellcheck lines."""
    lines = recipe.read_text(encoding="utf-8", errors="replace").split("\n")
    comment = itertools.takewhile(lambda line: line.startswith("#"), lines)
    return "\n".join(line[2:] for line in comment if not line.startswith(("#!", "# shellcheck")))


def read_recipe(
    recipe: Path, output_root: Path, data_root: Path, cpus: int, ranks: int, arguments: list[str], options: list[str]
) -> tuple[list[Stage], list[str]]:
    """Evaluate `recipe` with library.sh. No stage is executed.

    Args:
        recipe: The recipe's shell script.
        output_root: The output directory, which the recipe reads as OUT.
        data_root: The data directory, which the recipe reads as DATA.
        cpus: The number of threads for each process.
        ranks: The number of MPI ranks for each baseline or TLM.
        arguments: The command-line arguments that the recipe's `option` calls consume.
        options: The runner's own option names, to suggest for an argument that the recipe does not consume.

    Returns:
        The stages in the recipe's order, and the names of the data sets to download.

    Raises:
        UserError: The recipe fails, defines no valid stages, or leaves an argument unused.
    """
    arguments = [part for text in arguments for part in (text.split("=", 1) if text.startswith("--") else [text])]
    command = ["bash", LIBRARY_SCRIPT, sys.executable, recipe, output_root, data_root, cpus, ranks, *arguments]
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
    if result.returncode == 2:  # the recipe or bash has already printed the error
        sys.exit(2)
    if result.returncode:
        raise UserError(f"{recipe}: the recipe exited with status {result.returncode}, expected 0")
    stages: list[Stage] = []
    downloads: list[str] = []
    for record_type, *fields in _parse_records(result.stdout):
        if record_type == "stage":
            stages.append(_parse_stage(fields, output_root, stages))
        elif record_type == "download":
            downloads += fields
        elif record_type == "option":
            options = options + fields
        elif record_type == "forward":
            unused, training_options = forward_training_options(stages, fields)
            if unused:
                raise _build_name_error("option", unused[0], options + training_options)
        elif record_type == "unused" and fields:
            raise _build_name_error("option", fields[0], options)
    if not stages:
        raise UserError(f"{recipe}: the recipe defines no stages, expected at least one")
    return stages, downloads


def _parse_records(output: bytes) -> Iterator[list[str]]:
    """Yield the records of library.sh: a field count, then NUL-terminated fields, which may hold any text."""
    fields = iter(os.fsdecode(output).split("\0")[:-1])
    for field_count in fields:
        yield list(itertools.islice(fields, int(field_count)))


def _parse_stage(arguments: list[str], output_directory: Path, earlier_stages: list[Stage]) -> Stage:
    """Build a stage from the `arguments` of a `stage` call, with its dependencies among `earlier_stages`."""
    name = arguments[0]
    if not re.fullmatch(r"[^-./][^/]*(/[^./][^/]*)*", name) or not name.isprintable():
        raise UserError(f"invalid stage name {name!r}: expected printable text not starting with '.', '-' or '/'")
    if any(name == stage.name for stage in earlier_stages):
        raise UserError(f"two stages are named {name!r}, expected unique names")
    if "--" not in arguments[:-1]:
        raise UserError(f"stage {name!r} has no command, expected one after '--'")
    separator = arguments.index("--")

    parser = CommandParser(prog="stage")
    for option in ("--needs", "--makes", "--may-make"):
        parser.add_argument(option, type=os.path.abspath, nargs="+", action="extend", default=[])
    for option in ("--stdout", "--run-folder"):
        parser.add_argument(option, type=os.path.abspath)
    for option in ("--resumes", "--summary", "--shares-run-folder"):
        parser.add_argument(option, action="store_true")
    for option in ("--cpus", "--ranks", "--memory"):
        parser.add_argument(option, type=build_integer_type(1), default=1)
    for option in ("--time", "--array"):
        parser.add_argument(option)
    parser.add_argument("--marker", nargs=2)
    options = vars(parser.parse_args(arguments[1:separator]))
    stage = Stage(name=name, out=str(output_directory), command=arguments[separator + 1 :], after=[], **options)

    if stage.stdout:
        stage.makes = [*stage.makes, stage.stdout]
    for earlier in earlier_stages:
        if stage.summary and not earlier.summary:
            stage.needs = [*stage.needs, str(earlier.record_directory / "record.json")]
            stage.after.append(earlier.name)
        elif any(_writes_path(earlier, path) for path in stage.needs):
            stage.after.append(earlier.name)
    return stage


def _writes_path(stage: Stage, path: str) -> bool:
    """Return whether `stage` writes `path`, an ancestor of it or a descendant of it."""
    outputs = [*stage.makes, *stage.may_make]
    return any(f"{path}/".startswith(f"{output}/") or output.startswith(f"{path}/") for output in outputs)


def select_stages(stages: list[Stage], names: list[str]) -> list[Stage]:
    """Return the stages of the sweeps, runs or stages in `names`, their dependencies and the summary stages.

    Raises:
        UserError: A name matches no stage.
    """
    aliases = {stage.name: [stage.array or stage.run_name, stage.run_name, stage.name] for stage in stages}
    choices = [name for group in aliases.values() for name in group]
    for name in names:
        if name not in choices:
            raise _build_name_error("run", name, choices)
    selected = {stage.name for stage in stages if stage.summary or set(aliases[stage.name]) & set(names)}
    for stage in reversed(stages):
        if stage.name in selected and not stage.summary:
            selected.update(stage.after)
    for stage in find_pending_stages(stages):
        if stage.name not in selected and stage.stdout and Path(stage.stdout).exists():
            logger.warning(f"warning: {stage.stdout} may be out of date, because --only excludes {stage.name}")
    stages = [stage for stage in stages if stage.name in selected]
    return [replace(stage, after=[name for name in stage.after if name in selected]) for stage in stages]


def check_inputs(stages: list[Stage]) -> None:
    """Raise UserError if a stage needs a path that does not exist and that no earlier stage writes."""
    for index, stage in enumerate(stages):
        for path in [] if stage.summary else stage.needs:
            if not Path(path).exists() and not any(_writes_path(earlier, path) for earlier in stages[:index]):
                raise UserError(f"{path}: no such file or directory, but stage {stage.name} needs it as an input")
