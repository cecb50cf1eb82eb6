"""Run a recipe locally or on SLURM. A rerun skips finished stages, unless their command or inputs have changed."""

import argparse
import importlib.util
import os
import sys
from pathlib import Path

from experiments import download, environment, publish, status
from experiments.runner import local, slurm
from experiments.runner.outputs import check_ownership
from experiments.runner.recipe import check_inputs, find_recipe, list_recipes, read_help, read_recipe, select_stages
from experiments.runner.stage import Stage, write_stage_lists
from experiments.runner.upgrade import upgrade_records
from lmcore.cli.command import CommandParser, build_integer_type, run_command
from lmcore.errors import UserError
from lmcore.runtime.cpu import require_avx2

COMMANDS = {
    "status": "status OUT: show the state, epoch, best score, speed and remaining time of each run",
    "publish": "publish OUT: copy a recipe's results, without weights, to experiments/results/",
    "install": "install a clone in editable mode, so that its commands run in any directory",
    "benchmark": "time training and scoring against PyTorch",
    "test": "run the tests; further arguments are passed to pytest",
}


def build_recipe_parser(epilog: str) -> CommandParser:
    """Return the parser of the options that all recipes share. `epilog` is appended to its help."""
    parser = CommandParser(prog="run_experiments.sh", description=__doc__, epilog=epilog, exit_on_error=False)
    add, count = parser.add_argument, build_integer_type(1)
    add("recipe", metavar="RECIPE", help="the name of a built-in recipe, or the path of a recipe file")
    add("--data-dir", type=Path, default="data", metavar="DIR", help="the data directory; missing files are downloaded")
    add("--out", type=Path, metavar="DIR", help="the output directory (default: runs/RECIPE)")
    add("--only", nargs="+", metavar="RUN", help="only these runs, their dependencies and the report (default: all)")
    add("--jobs", type=count, metavar="N", help="concurrent stages (default: 1); on SLURM, concurrent runs of a sweep")
    add("--threads", type=count, default=1, metavar="N", help="CPUs for each training process")
    add("--ranks", type=count, default=1, metavar="N", help="MPI ranks for each baseline or TLM")
    add("--slurm", action="store_true", help="submit the stages and exit; settings are in experiments/cluster.sh")
    add("--dry-run", action="store_true", help="print the commands to run or submit, and change nothing")
    return parser


def format_overview() -> str:
    """Return the help text that lists the recipes and the other commands."""
    recipes = {name: read_help(path).split("\n")[0] for name, path in list_recipes().items()}
    sections = {"recipes (see RECIPE --help for their options):": recipes, "other commands:": COMMANDS}
    return "\n\n".join(
        "\n".join([title, *(f"  {name:<16} {text}" for name, text in entries.items())])
        for title, entries in sections.items()
    )


def run_recipe(arguments: list[str]) -> int:
    """Run, submit or print the recipe that the command-line `arguments` name, and return the exit status."""
    has_recipe = arguments and not arguments[0].startswith("-")
    parser = build_recipe_parser(read_help(find_recipe(arguments[0], COMMANDS)) if has_recipe else format_overview())
    try:
        options, recipe_arguments = parser.parse_known_args(arguments or ["--help"])
    except argparse.ArgumentError as error:  # CommandParser.error would report the recipe's options as unknown
        raise UserError(str(error)) from None
    recipe = find_recipe(options.recipe, COMMANDS)
    output_directory = (options.out or Path("runs", recipe.stem)).resolve()
    data_directory = options.data_dir.resolve()
    # Recipes and stages inherit NLTK_DATA, also on SLURM.
    os.environ["NLTK_DATA"] = ":".join(filter(None, [str(data_directory / "nltk_data"), os.environ.get("NLTK_DATA")]))

    runner_options = [f"--{name.replace('_', '-')}" for name in vars(options) if name != "recipe"]
    roots, resources = (output_directory, data_directory), (options.threads, options.ranks)

    def plan_stages() -> tuple[list[Stage], list[Stage], list[str]]:
        all_stages, downloads = read_recipe(recipe, *roots, *resources, recipe_arguments, runner_options)
        stages = select_stages(all_stages, options.only) if options.only else all_stages
        check_ownership(stages)
        return all_stages, stages, downloads

    all_stages, stages, downloads = plan_stages()
    if not options.dry_run:
        if options.slurm:
            slurm.require_sbatch()
        else:
            require_avx2()
    treebanks = [data_directory / name for name in downloads if download.is_treebank_name(name)]
    lacks_treebank = not all(map(Path.exists, treebanks))
    for name in downloads:
        download.fetch_dataset(name, data_directory, options.dry_run)
    if lacks_treebank and not options.dry_run:  # the stages depend on the names of its files
        all_stages, stages, _ = plan_stages()
    if not options.dry_run:
        check_inputs(stages)
        # Prefer an installed mpi4py: a cluster's build is configured for its interconnect.
        if any(stage.ranks > 1 for stage in stages) and not importlib.util.find_spec("mpi4py"):
            environment.require("mpi")
        upgrade_records(all_stages)
        write_stage_lists(all_stages)
    if options.slurm:
        return slurm.submit_stages(stages, options.jobs, options.dry_run)
    return local.print_commands(stages) if options.dry_run else local.run_stages(stages, options.jobs or 1)


def main() -> None:
    """Dispatch to one of COMMANDS, or run a recipe."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for `python` and `mpiexec`
    match sys.argv[1:]:
        case ["status", *arguments]:
            status.main(arguments)
        case ["publish", *arguments]:
            publish.main(arguments)
        case ["benchmark", *arguments]:
            if not {"-h", "--help"} & set(arguments):
                environment.require("benchmark")
            os.execv(sys.executable, [sys.executable, "-Pm", "experiments.benchmark", *arguments])
        case ["test", *arguments]:
            if not (environment.ROOT / "pyproject.toml").exists():
                raise UserError("the tests are not installed with the package: run them from a clone")
            environment.require("test")
            os.chdir(environment.ROOT)
            os.execv(sys.executable, [sys.executable, "-m", "pytest", *arguments])
        case arguments:
            sys.exit(run_recipe(arguments))


if __name__ == "__main__":
    run_command(main)
