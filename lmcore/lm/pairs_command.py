"""The `pairs` command of the left-to-right models."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

from lmcore.cli.command import CommandParser
from lmcore.cli.input import add_language_option
from lmcore.data.pairs import BAD_KEY, GOOD_KEY, find_pair_files, read_pairs
from lmcore.data.writer import write_delimited
from lmcore.lm.commands import load_model
from lmcore.lm.interface import LanguageModel
from lmcore.lm.minimal_pairs import PairScore, score_pairs, summarise_pairs
from lmcore.runtime.files import write_text
from lmcore.runtime.ownership import require_output_file

PAIR_SCORE_COLUMNS = (
    *("pair_id", "phenomenon", "paradigm", "item", "location", "good", "bad"),
    *("good_log_prob", "bad_log_prob", "difference", "correct", "tie"),
    *("good_token_count", "bad_token_count", "good_unknown_count", "bad_unknown_count"),
)


def run_pairs(model_type: type[LanguageModel], parser: CommandParser) -> None:
    """Run the `pairs` command of `model_type`, whose `parser` comes from `build_model_parser`."""
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="JSON Lines, a JSON array, CSV or TSV, or a directory")
    add("--good-key", default=GOOD_KEY, metavar="NAME", help="the key or column of the acceptable sentence")
    add("--bad-key", default=BAD_KEY, metavar="NAME", help="the key or column of the unacceptable sentence")
    add("--format", choices=("json", "csv", "tsv"), help="the format of every file (default: detected)")
    add("--pair-scores", type=Path, metavar="FILE", help="also write a row for each pair: TSV, or CSV if named .csv")
    add_language_option(parser)
    options = parser.parse_args()
    files = find_pair_files(options.paths, options.good_key)
    if options.pair_scores:
        header = _format_pair_scores([], options.pair_scores).encode()
        require_output_file(options.pair_scores, "--pair-scores", header, files)
    pairs = read_pairs(files, options.good_key, options.bad_key, options.format)
    scores = score_pairs(load_model(model_type, options), pairs, options.language)
    if options.pair_scores:
        write_text(options.pair_scores, _format_pair_scores(scores, options.pair_scores))
    print(json.dumps(summarise_pairs(scores), indent=1))


def _format_pair_scores(scores: Iterable[PairScore], path: Path) -> str:
    rows = [
        (
            *(pair_id, s.pair.phenomenon, s.pair.paradigm, s.pair.item, s.pair.location, s.pair.good, s.pair.bad),
            *(round(value, 6) for value in (s.good_log_prob, s.bad_log_prob, s.good_log_prob - s.bad_log_prob)),
            *(int(s.correct), int(s.tie)),
            *(s.good_token_count, s.bad_token_count, s.good_unknown_count, s.bad_unknown_count),
        )
        for pair_id, s in enumerate(scores, 1)
    ]
    table = io.StringIO()
    write_delimited(table, [PAIR_SCORE_COLUMNS, *rows], "," if path.suffix.lower() == ".csv" else "\t")
    return table.getvalue()
