"""The commands that use a trained left-to-right model: wrappers around `LanguageModel`."""

import argparse
import io
import itertools
import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from lmcore.cli.command import CommandParser, build_integer_type
from lmcore.cli.input import add_input_options, add_tokenise_options, log_unknown_words
from lmcore.data.reader import (
    MAX_SENTENCE_LENGTH,
    split_words,
)
from lmcore.data.writer import write_delimited
from lmcore.lm.decoding import MAX_BATCH_SENTENCES
from lmcore.lm.interface import LanguageModel, Prediction, Sample
from lmcore.lm.metrics import Evaluation
from lmcore.runtime.files import write_text
from lmcore.runtime.logs import logger
from lmcore.runtime.ownership import require_output_file
from lmcore.runtime.threads import set_thread_count

SCORES_HEADER = b"tokens\tunknown\tlog_prob"


def load_model[Model: LanguageModel](model_type: type[Model], options: argparse.Namespace) -> Model:
    """Load the run that `options` names, and apply its --threads."""
    set_thread_count(options.threads)
    return model_type(options.run, options.seed, options.particles)


def parse_evaluate_options(parser: CommandParser) -> argparse.Namespace:
    """Add the input options and --sentence-scores to `parser`, and parse the command line."""
    add_input_options(parser)
    parser.add_argument("--sentence-scores", type=Path, metavar="TSV", help="also write each sentence's scores")
    options = parser.parse_args()
    if options.sentence_scores:
        require_output_file(options.sentence_scores, "--sentence-scores", SCORES_HEADER, [options.file])
    return options


def print_evaluation(evaluation: Evaluation, options: argparse.Namespace) -> None:
    """Print the summary of `evaluation` as JSON, and write --sentence-scores if `options` has it."""
    summary = evaluation.summary()
    logger.info("{unknown:,} of {tokens:,} tokens are unknown ({unknown_percent:.1f}%)".format_map(summary))
    if evaluation.corpus.heads is None:
        logger.info("the input has no heads, so UAS and the long and short parts are omitted")
    if options.sentence_scores:
        columns, table = evaluation.sum_by_sentence(), io.StringIO()
        rows = zip(*(values.round(3).tolist() for values in columns.values()), strict=True)
        write_delimited(table, [list(columns), *rows], "\t")
        write_text(options.sentence_scores, table.getvalue())
    print(json.dumps(summary, indent=1))


def _add_prefix_options(parser: CommandParser, help_text: str) -> None:
    parser.add_argument("--prefix", default="", metavar="WORDS", help=help_text)
    add_tokenise_options(parser, "the prefix is raw text")


def _read_prefix(model: LanguageModel, options: argparse.Namespace) -> list[str]:
    words = model.prepare(options.prefix, options.language) if options.tokenise else split_words(options.prefix)
    log_unknown_words(model, words, "--prefix")
    return words


def run_predict(model_type: type[LanguageModel], parser: CommandParser) -> None:
    """Run the `predict` command of `model_type`, whose `parser` comes from `build_model_parser`."""
    _add_prefix_options(parser, "the words before the predicted token")
    parser.add_argument(
        "--top-k", type=build_integer_type(0), default=10, metavar="N", help="tokens to print; 0 is all"
    )
    options = parser.parse_args()
    model = load_model(model_type, options)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # _read_prefix logs the unknown words
        predictions = model.predict(_read_prefix(model, options), options.top_k)
    rows = [(token, float(f"{probability:.6g}")) for token, probability in predictions]
    write_delimited(sys.stdout, [Prediction._fields, *rows], "\t")


def add_generate_options(parser: CommandParser) -> None:
    """Add the options that `generate_samples` and `print_samples` use."""
    add, positive = parser.add_argument, build_integer_type(1)
    add("-n", type=positive, default=20, metavar="N", help="the number of sentences")
    _add_prefix_options(parser, "the words that every sentence starts with")
    add("--temperature", type=float, default=1.0, metavar="X", help="below 1 favours probable words")
    add("--top-k", type=build_integer_type(0), default=0, metavar="N", help="sample among the top N words; 0 is all")
    add("--max-length", type=positive, default=MAX_SENTENCE_LENGTH, metavar="N", help="truncate at this many words")
    help_text = "print JSON lines: the words, whether they reached <EOS>, and any heads"
    add("--json", action=argparse.BooleanOptionalAction, help=help_text)


def generate_samples(model: LanguageModel, options: argparse.Namespace) -> Iterator[Sample]:
    """Yield the samples of `model` that `options` ask for, one batch at a time."""
    prefix, max_length = _read_prefix(model, options), min(options.max_length, MAX_SENTENCE_LENGTH)
    for batch in itertools.batched(range(options.n), MAX_BATCH_SENTENCES, strict=False):
        yield from model.sample(len(batch), prefix, options.temperature, options.top_k, max_length)


def print_samples(samples: Iterable[Sample], options: argparse.Namespace) -> None:
    """Print each of `samples` on a line, as JSON if `options` has --json."""
    for sample in samples:
        print(json.dumps(asdict(sample), ensure_ascii=False) if options.json else sample)
