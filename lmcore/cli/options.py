"""The command-line options that several commands share."""

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from lmcore.cli.command import CommandParser, build_integer_type
from lmcore.data.formats import FORMATS, InputFormat
from lmcore.run_directory import RunDirectory
from lmcore.settings import LanguageModelSettings, format_option_name
from lmcore.training import CHECKPOINT_INTERVAL


def add_threads_option(parser: argparse.ArgumentParser) -> None:
    """Add `--threads`."""
    default = os.environ.get("SLURM_CPUS_PER_TASK", "1")
    help_text = "number of threads, which does not affect results; defaults to the SLURM job's CPUs per task, else 1"
    parser.add_argument("--threads", type=build_integer_type(1), metavar="N", default=default, help=help_text)


def build_training_parser(description: str | None, settings_type: type[LanguageModelSettings]) -> CommandParser:
    """Build the parser of a `train` command, with an option for each field of `settings_type`."""
    parser = CommandParser(description=description)
    for option, metavar, help_text in (
        ("--train", "FILE", "training set"),
        ("--dev", "FILE", "development set, which selects the best epoch"),
        ("--outdir", "RUN", "run directory to create or resume"),
    ):
        parser.add_argument(option, type=Path, required=True, metavar=metavar, help=help_text)
    add_format_options(parser)
    add_settings_options(parser, settings_type)
    add_runtime_options(parser)
    return parser


def add_runtime_options(parser: argparse.ArgumentParser) -> None:
    """Add `--threads` and `--checkpoint-every`, which may change when a run is resumed."""

    def seconds(text: str) -> float:  # argparse prints this name: "invalid seconds value"
        if not float(text) >= 0:
            raise argparse.ArgumentTypeError(f"must be at least 0, not {text}")
        return float(text)

    add_threads_option(parser)
    parser.add_argument(
        "--checkpoint-every", type=seconds, default=CHECKPOINT_INTERVAL, metavar="SECONDS", help="checkpoint interval"
    )


def build_model_parser(description: str | None, particles: int | None = None) -> CommandParser:
    """Build the parser of a command that loads a run. If `particles` is given, add `--particles` with that default."""
    parser = CommandParser(description=description)
    parser.add_argument("run", type=Path, metavar="RUN", help="run directory of a trained model")
    parser.add_argument("--seed", type=build_integer_type(0), default=1, metavar="N", help="random seed for sampling")
    parser.set_defaults(particles=1)
    if particles:
        help_text = "number of derivations that the particle filter tracks; 1 gives the thesis's estimate"
        parser.add_argument("--particles", type=build_integer_type(1), default=particles, metavar="N", help=help_text)
    add_threads_option(parser)
    return parser


def add_format_options(parser: CommandParser) -> None:
    """Add --format and --column, which `get_input_format` reads."""
    parser.add_argument("--format", choices=FORMATS, help="the input's format (default: detected)")
    parser.add_argument("--column", metavar="NAME", help="the column of a table, or the key of JSON, that has the text")


def get_input_format(options: argparse.Namespace) -> InputFormat:
    """Return the input format that `options` specify."""
    return InputFormat(options.format, options.column)


def add_settings_options(parser: argparse.ArgumentParser, settings_type: type[LanguageModelSettings]) -> None:
    """Add `--preset` and an option for each field of `settings_type`. Only explicit options enter the namespace."""
    preset = settings_type.define_small_preset({})
    values = " ".join(
        format_option_name(name) + ("" if value is True else f"={value}") for name, value in preset.items()
    )
    help_text = f"defaults for a model that trains in minutes; explicit options override them: {values}"
    parser.add_argument("--preset", choices=["small"], help=help_text)
    for setting in fields(settings_type):
        value_type, choices, help_text = (setting.metadata[key] for key in ("type", "choices", "help"))
        metavar = "|".join(map(str, choices)) or ("N" if value_type is int else "X")
        form: dict[str, Any] = {"type": value_type, "metavar": metavar}
        if value_type is bool:
            form = {"action": argparse.BooleanOptionalAction}
        help_text += "" if setting.default is None else f" (default: {setting.default})"
        parser.add_argument(format_option_name(setting.name), default=argparse.SUPPRESS, help=help_text, **form)


def build_settings[T: LanguageModelSettings](settings_type: type[T], options: argparse.Namespace) -> T:
    """Build settings from parsed `options`; raise `UserError` if a value is invalid.

    A run in --outdir that has no checksums predates the data-dependent default of --min-count, and keeps its value.
    """
    explicit = {
        setting.name: getattr(options, setting.name) for setting in fields(settings_type) if setting.name in options
    }
    preset = settings_type.define_small_preset(explicit) if options.preset else {}
    run = RunDirectory(options.outdir)
    description = run.read_description() if run.exists() else {"checksums": {}}
    recorded = {} if "checksums" in description else {"min_count": description["settings"].get("min_count")}
    return settings_type(**recorded | preset | explicit)
