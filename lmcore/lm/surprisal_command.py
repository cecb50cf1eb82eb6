"""The `surprisal` command of the left-to-right models: a table of tokens, or a stimulus table with new columns."""

import argparse
import sys
from pathlib import Path
from typing import Any

from lmcore.cli.command import CommandParser
from lmcore.cli.input import add_input_options, read_input_chunks
from lmcore.cli.options import get_input_format
from lmcore.data.formats import open_input, read_table
from lmcore.data.lines import STDIN
from lmcore.data.reader import Sentence
from lmcore.data.stimuli import Stimuli, StimulusColumns
from lmcore.data.writer import write_delimited
from lmcore.errors import UserError
from lmcore.lm.commands import load_model
from lmcore.lm.interface import LanguageModel
from lmcore.lm.regions import measure_stimuli
from lmcore.runtime.logs import logger


def run_surprisal(model_type: type[LanguageModel], parser: CommandParser) -> None:
    """Run the `surprisal` command of `model_type`, whose `parser` comes from `build_model_parser`."""
    add_input_options(parser)
    add = parser.add_argument
    help_text = "a table's rows that agree in these columns are one text (default: each row is a text)"
    add("--group", nargs="+", action="extend", metavar="NAME", help=help_text)
    add("--order", metavar="NAME", help="the column of numbers that orders a group's rows (default: file order)")
    help_text = "add open_surprisal and entropy, and for a parser action_count, stack_depth and reanalysis"
    add("--predictors", action=argparse.BooleanOptionalAction, help=help_text)
    options = parser.parse_args()
    if options.file == STDIN and options.group and Path(name := options.group[-1]).is_file():
        raise UserError(f"--group takes {name!r} as a column name; put FILE directly after RUN")
    if _is_stimulus_table(options):
        _print_stimulus_table(model_type, options)
    elif options.group or options.order is not None:
        raise UserError(f"{options.file}: --group and --order require a CSV or TSV table, and --column")
    else:
        _print_token_table(load_model(model_type, options), options)


def _is_stimulus_table(options: argparse.Namespace) -> bool:
    """Return whether --column selects from a table, and not from JSON. A pipe can be opened only once."""
    input_format = get_input_format(options)
    if input_format.column is None or input_format.format == "json":
        return False
    return not options.file.is_file() or bool(open_input(options.file, options.format, expects_columns=True).delimiter)


def _print_stimulus_table(model_type: type[LanguageModel], options: argparse.Namespace) -> None:
    if options.tokenise is False or options.truecase is False:
        raise UserError(f"{options.file}: a table's cells are always raw text; omit --no-tokenise and --no-truecase")
    selection = StimulusColumns(options.column, options.group or (), options.order)
    table = read_table(options.file, options.format)
    stimuli = Stimuli.from_table(table, selection)
    columns = measure_stimuli(load_model(model_type, options), stimuli, bool(options.predictors), options.language)
    table.write_with_columns(sys.stdout, {name: list(map(_round_cell, cells)) for name, cells in columns.items()})
    logger.info(f"{sum(columns['unknown_count']):,} of {sum(columns['token_count']):,} words are unknown")


def _print_token_table(model: LanguageModel, options: argparse.Namespace) -> None:
    def measure_chunk(chunk: list[Sentence]) -> list[list[dict[str, Any]]]:
        if options.predictors:
            return model.predictors(chunk)
        return [
            [{"token": token, "surprisal": bits, "unknown": unknown} for token, bits, unknown in sentence]
            for sentence in model.surprisal(chunk)
        ]

    sentences = (sentence for chunk in read_input_chunks(model, options) for sentence in measure_chunk(chunk))
    for sentence_id, tokens in enumerate(sentences, 1):
        if sentence_id == 1:
            print("sentence_id", "token_id", *tokens[0], sep="\t")
        rows = [(sentence_id, i, *map(_round_cell, token.values())) for i, token in enumerate(tokens, 1)]
        write_delimited(sys.stdout, rows, "\t")


def _round_cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6) + 0.0  # the addition converts -0.0 to 0.0
    return int(value) if isinstance(value, bool) else value
