"""The input of the commands that use a trained model: its options, its preparation and its division into chunks."""

import argparse
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from lmcore.cli.command import CommandParser
from lmcore.cli.options import add_format_options, get_input_format
from lmcore.data.reader import HeadPolicy, Sentence, check_sentence_length, read_raw_texts, read_sentences
from lmcore.data.vocabulary import UNK
from lmcore.runtime.logs import logger
from lmcore.trained_model import TrainedModel

CHUNK_WORD_COUNT = 100_000


def add_input_options(parser: CommandParser) -> None:
    """Add FILE and the options that `read_input` uses."""
    parser.add_argument("file", type=Path, nargs="?", default="-", metavar="FILE", help="CoNLL-U or text; - is stdin")
    add_format_options(parser)
    parser.add_argument("--truecase", action=argparse.BooleanOptionalAction, help="case FILE as the training corpus is")
    add_tokenise_options(parser, "FILE has one raw sentence on each line")


def add_tokenise_options(parser: CommandParser, description: str) -> None:
    """Add --language and --tokenise, whose help starts with `description`."""
    help_text = f"{description}: tokenise and case it as the training corpus is"
    parser.add_argument("--tokenise", action=argparse.BooleanOptionalAction, help=help_text)
    add_language_option(parser)


def add_language_option(parser: CommandParser) -> None:
    """Add --language."""
    parser.add_argument("--language", metavar="CODE", help="the tokeniser's language (default: the run's, else en)")


def read_input(model: TrainedModel, options: argparse.Namespace, heads: HeadPolicy = "ignore") -> Iterator[Sentence]:
    """Yield the sentences of FILE, tokenised and cased as `options` ask. `heads` is as in `read_sentences`."""
    if options.tokenise:
        for number, text in read_raw_texts(options.file, get_input_format(options)):
            check_sentence_length(words := model.prepare(text, options.language), f"{options.file}:{number}")
            if words:
                yield Sentence(words)
    else:
        for sentence in read_sentences(options.file, heads, get_input_format(options)):
            yield replace(sentence, words=model.truecase(sentence)) if options.truecase else sentence


def read_input_chunks(
    model: TrainedModel, options: argparse.Namespace, heads: HeadPolicy = "ignore"
) -> Iterator[list[Sentence]]:
    """Yield the sentences of `read_input` in chunks of bounded size, and then log the number of unknown words.

    A regular file is validated first, so that a malformed one produces no output.
    """
    if options.file.is_file():
        path, form = options.file, get_input_format(options)
        deque(read_raw_texts(path, form) if options.tokenise else read_sentences(path, heads, form), maxlen=0)
    chunk: list[Sentence] = []
    chunk_end, word_count, unknown_count = CHUNK_WORD_COUNT, 0, 0
    for sentence in read_input(model, options, heads):
        if word_count >= chunk_end:
            yield chunk
            chunk, chunk_end = [], word_count + CHUNK_WORD_COUNT
        chunk.append(sentence)
        word_count += len(sentence.words)
        unknown_count += model.vocabulary.encode(sentence.words).count(UNK)
    yield chunk
    logger.info(f"{unknown_count:,} of {word_count:,} words are unknown")


def log_unknown_words(model: TrainedModel, words: Iterable[str], source: str) -> None:
    """Log how many of `words`, which come from `source`, the model does not know."""
    if ids := model.vocabulary.encode(words):
        logger.info(f"{source}: {ids.count(UNK):,} of {len(ids):,} words are unknown")
