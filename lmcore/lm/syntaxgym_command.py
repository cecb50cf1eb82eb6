"""The `syntaxgym` command of the left-to-right models."""

import io
import json
from collections.abc import Container, Iterable
from pathlib import Path

from lmcore.cli.command import CommandParser
from lmcore.cli.input import add_language_option
from lmcore.data.suites import find_suite_files, read_suites
from lmcore.data.writer import write_delimited
from lmcore.lm.commands import load_model
from lmcore.lm.interface import LanguageModel
from lmcore.lm.syntaxgym import ItemScore, get_circuit, score_items, summarise_items
from lmcore.runtime.files import write_text
from lmcore.runtime.ownership import require_output_file

ITEM_SCORE_COLUMNS = ("suite", "circuit", "item", "correct", "all_correct", "in_score", "token_count", "unknown_count")


def run_syntaxgym(model_type: type[LanguageModel], parser: CommandParser) -> None:
    """Run the `syntaxgym` command of `model_type`, whose `parser` comes from `build_model_parser`."""
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="a test suite in SyntaxGym's JSON, or a directory of them")
    add("--item-scores", type=Path, metavar="FILE", help="also write a row for each item: TSV, or CSV if named .csv")
    add_language_option(parser)
    options = parser.parse_args()
    files, output_path = find_suite_files(options.paths), options.item_scores
    if output_path:
        require_output_file(output_path, "--item-scores", _format_item_scores([], (), output_path).encode(), files)
    suites, model = read_suites(files), load_model(model_type, options)
    scores = score_items(model, suites, options.language)
    summary = summarise_items(scores, model.particles)
    if output_path:
        write_text(output_path, _format_item_scores(scores, summary["excluded_suites"], output_path))
    print(json.dumps(summary, indent=1))


def _format_item_scores(scores: Iterable[ItemScore], excluded_suites: Container[str], path: Path) -> str:
    rows = [
        (
            *(score.suite, get_circuit(score.suite), score.item),
            *(int(score.correct), int(all(score.predictions)), int(score.suite not in excluded_suites)),
            *(score.token_count, score.unknown_count),
        )
        for score in scores
    ]
    table = io.StringIO()
    write_delimited(table, [ITEM_SCORE_COLUMNS, *rows], "," if path.suffix.lower() == ".csv" else "\t")
    return table.getvalue()
