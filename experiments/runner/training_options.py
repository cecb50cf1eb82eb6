"""Interpret the options of `train` stages with each model's own argument parser."""

import argparse
import os
import pkgutil
from pathlib import Path
from typing import Any

from experiments.runner.stage import Stage, compute_checksum
from lmcore.cli.command import CommandParser, build_integer_type
from lmcore.errors import UserError

# Resolved on first use, because the models import DyNet and NumPy, which most calls of the runner do not need.
SETTINGS_TYPES = {
    "baseline.train": "lmcore.lm.settings:WordSettings",
    "tlm.train": "tlm.settings:TLMSettings",
    "ctc_tree.train": "ctc_tree.settings:CTCSettings",
}
RECIPE_CONTROLLED_OPTIONS = {"--train", "--dev", "--outdir"}


def _get_module(stage: Stage) -> str | None:
    """Return the module of `stage` if it is a model's `train` command."""
    return next((module for module in stage.command[2:3] if module in SETTINGS_TYPES), None)


def _build_parser(module: str) -> CommandParser:
    from lmcore.cli.options import build_training_parser

    parser = build_training_parser(None, pkgutil.resolve_name(SETTINGS_TYPES[module]))
    if module != "ctc_tree.train":
        parser.add_argument("--dynet-mem", type=build_integer_type(1))
    return parser


def parse_command(stage: Stage, *extra_arguments: str) -> tuple[Any, argparse.Namespace]:
    """Return the settings and the options of the `train` stage `stage`. Raise UserError if a value is invalid."""
    from lmcore.cli.options import build_settings

    module, *arguments = [*stage.command[2:], *extra_arguments]
    options, _ = _build_parser(module).parse_known_args(arguments)  # the baseline ignores some TLM options
    return build_settings(pkgutil.resolve_name(SETTINGS_TYPES[module]), options), options


def forward_training_options(stages: list[Stage], arguments: list[str]) -> tuple[list[str], list[str]]:
    """Append each option in `arguments`, with its value, to the `train` stages whose model has it.

    Returns:
        The arguments from the first that no model has onwards, and the names of all the models' options.

    Raises:
        UserError: A model rejects a value.
    """
    training_stages = [(stage, module) for stage in stages if (module := _get_module(stage))]
    actions = {module: _build_parser(module)._option_string_actions for _, module in training_stages}
    all_actions = {name: action for by_name in actions.values() for name, action in by_name.items()}
    names = sorted(all_actions.keys() - RECIPE_CONTROLLED_OPTIONS)
    while arguments and arguments[0] in names:
        length = 1 if all_actions[arguments[0]].nargs == 0 else 2
        for stage, module in training_stages:
            if arguments[0] in actions[module]:
                stage.command += arguments[:length]
        arguments = arguments[length:]
    if not arguments:
        for stage, _ in training_stages:
            parse_command(stage, "--outdir", os.devnull)  # a damaged run must not prevent its own retraining
    return arguments, names


def has_trained_run(stage: Stage) -> bool:
    """Return whether `stage` is a `train` stage whose run directory records the settings and data of its command."""
    if not (module := _get_module(stage)):
        return False
    from lmcore.run_directory import RunDirectory

    try:
        settings, options = parse_command(stage)
        run, model = RunDirectory(options.outdir), module.removesuffix(".train")
        data = run.read_description(model)["data"]
        same_data = all(file["sha256"] == compute_checksum(Path(vars(options)[split])) for split, file in data.items())
        return same_data and run.read_settings(model, type(settings)) == settings
    except UserError:
        return False
